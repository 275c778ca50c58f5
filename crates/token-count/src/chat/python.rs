//! Values as Python's `str` and `json.dumps` print them.

use std::fmt::Write;

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::jinja::refusal;

const MAX_DEPTH: usize = 200;

pub(super) struct Json<'a> {
    pub(super) indent: Option<usize>,
    /// After an item, and after a key.
    pub(super) separators: [&'a str; 2],
    pub(super) sort_keys: bool,
    pub(super) ensure_ascii: bool,
}

pub(super) fn str(value: &Value) -> Result<String, Error> {
    let mut out = String::new();
    match value.kind() {
        ValueKind::String | ValueKind::Undefined => write!(out, "{value}")?,
        _ => print(value, None, 0, &mut out)?,
    }
    Ok(out)
}

pub(super) fn json(value: &Value, style: &Json<'_>) -> Result<String, Error> {
    let mut out = String::new();
    print(value, Some(style), 0, &mut out).map(|()| out)
}

/// As JSON in some style, or else as `repr`.
fn print(
    value: &Value,
    json: Option<&Json<'_>>,
    depth: usize,
    out: &mut String,
) -> Result<(), Error> {
    let word = |in_json, in_python| if json.is_some() { in_json } else { in_python };
    match value.kind() {
        _ if depth > MAX_DEPTH => return Err(refusal("a value is nested too deeply")),
        ValueKind::Undefined if json.is_some() => {
            return Err(refusal("an undefined value is not JSON"));
        }
        ValueKind::None => *out += word("null", "None"),
        ValueKind::Bool if value.is_true() => *out += word("true", "True"),
        ValueKind::Bool => *out += word("false", "False"),
        ValueKind::Number if !value.is_integer() => float(f64::try_from(value.clone())?, out)?,
        ValueKind::String => match (value.as_str().unwrap_or_default(), json) {
            (text, Some(style)) => json_string(text, style.ensure_ascii, out)?,
            (text, None) => python_string(text, out)?,
        },
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            collection(value, json, depth, out)?
        }
        _ => write!(out, "{value}")?,
    }
    Ok(())
}

fn collection(
    value: &Value,
    json: Option<&Json<'_>>,
    depth: usize,
    out: &mut String,
) -> Result<(), Error> {
    let (is_map, mut items) =
        (value.kind() == ValueKind::Map, value.try_iter()?.collect::<Vec<_>>());
    let [after_item, after_key] = json.map_or([", ", ": "], |style| style.separators);
    let new_line = |out: &mut String, depth: usize| {
        out.extend(
            json.and_then(|style| style.indent)
                .map(|indent| format!("\n{}", " ".repeat(indent * depth))),
        );
    };
    if is_map && json.is_some_and(|style| style.sort_keys) {
        items.sort();
    }
    out.push(if is_map { '{' } else { '[' });
    for (number, item) in items.iter().enumerate() {
        *out += if number > 0 { after_item } else { "" };
        new_line(out, depth + 1);
        if is_map {
            let key = if json.is_some() { Value::from(str(item)?) } else { item.clone() };
            print(&key, json, depth + 1, out)?;
            *out += after_key;
        }
        print(&if is_map { value.get_item(item)? } else { item.clone() }, json, depth + 1, out)?;
    }
    if !items.is_empty() {
        new_line(out, depth);
    }
    out.push(if is_map { '}' } else { ']' });
    Ok(())
}

/// Rust's `{:?}` turns to an exponent at the same sizes, but gives it neither a sign nor two digits.
fn float(number: f64, out: &mut String) -> std::fmt::Result {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => write!(out, "{digits}e{exponent:+03}"),
        None => out.write_str(&text),
    }
}

fn json_string(text: &str, ensure_ascii: bool, out: &mut String) -> std::fmt::Result {
    for character in serde_json::Value::from(text).to_string().chars() {
        if ensure_ascii && character > '~' {
            character
                .encode_utf16(&mut [0; 2])
                .iter()
                .try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        } else {
            out.push(character);
        }
    }
    Ok(())
}

fn python_string(text: &str, out: &mut String) -> std::fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for character in text.chars() {
        // Rust and Python call the same characters printable. After a letter, marks are among them.
        let is_printable = || format!("a{character}").escape_debug().count() == 2;
        match (character, u32::from(character)) {
            ('\\' | '\n' | '\r' | '\t', _) => out.extend(character.escape_default()),
            _ if character == quote => out.extend(['\\', quote]),
            (' '..='~', _) => out.push(character),
            (_, 0x80..) if is_printable() => out.push(character),
            (_, code @ ..0x100) => write!(out, "\\x{code:02x}")?,
            (_, code @ ..0x1_0000) => write!(out, "\\u{code:04x}")?,
            (_, code) => write!(out, "\\U{code:08x}")?,
        }
    }
    out.write_char(quote)
}
