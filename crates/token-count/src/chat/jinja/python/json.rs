//! Python's `json.dumps`.

use super::{Buffer, Dict, Kind, Text, Value, sorted};
use crate::chat::jinja::{Result, limits};

pub(crate) struct JsonStyle<'a> {
    /// With one, each item has a line.
    pub(crate) indent: Option<Text<'a>>,
    pub(crate) after_item: Text<'a>,
    pub(crate) after_key: Text<'a>,
    pub(crate) sort_keys: bool,
    pub(crate) ensure_ascii: bool,
}

impl JsonStyle<'_> {
    pub(crate) fn write(&self, value: &Value<'_>, depth: usize, out: &mut Buffer) -> Result<()> {
        limits::spend(1)?;
        match value {
            Value::Text(text) => self.write_string(text, out),
            Value::Sequence(items) if !items.kind.is_view() => {
                out.push("[")?;
                self.write_all(items.iter(), depth, out, |item, out| {
                    self.write(item, depth + 1, out)
                })?;
                out.push("]")
            }
            Value::Dict(dict) => {
                out.push("{")?;
                self.write_fields(dict, depth, out)?;
                out.push("}")
            }
            _ => out.push(&scalar(value)?),
        }
    }

    fn write_fields<'a>(&self, dict: &Dict<'a>, depth: usize, out: &mut Buffer) -> Result<()> {
        let write_field = |(key, value): (&Value<'a>, &Value<'a>), out: &mut Buffer| {
            self.write_string(&scalar(key)?, out)?;
            out.push(&self.after_key)?;
            self.write(value, depth + 1, out)
        };
        if !self.sort_keys {
            return self.write_all(dict.iter(), depth, out, write_field);
        }
        let pairs = sorted(&dict.view(Kind::Items)?, |pair| Ok(pair.clone()), false)?;
        let fields = pairs.iter().filter_map(Value::as_tuple).map(|pair| (&pair[0], &pair[1]));
        self.write_all(fields, depth, out, write_field)
    }

    /// What lies between a pair of brackets.
    fn write_all<T>(
        &self,
        items: impl Iterator<Item = T>,
        depth: usize,
        out: &mut Buffer,
        write_item: impl Fn(T, &mut Buffer) -> Result<()>,
    ) -> Result<()> {
        let mut is_empty = true;
        for item in items {
            if !is_empty {
                out.push(&self.after_item)?;
            }
            is_empty = false;
            self.start_line(depth + 1, out)?;
            write_item(item, out)?;
        }
        if is_empty { Ok(()) } else { self.start_line(depth, out) }
    }

    fn start_line(&self, depth: usize, out: &mut Buffer) -> Result<()> {
        if let Some(indent) = &self.indent {
            out.push("\n")?;
            out.repeat(indent, depth)?;
        }
        Ok(())
    }

    fn write_string(&self, text: &str, out: &mut Buffer) -> Result<()> {
        limits::scan(text)?;
        let is_escaped =
            |byte: u8| matches!(byte, ..b' ' | b'"' | b'\\') || (self.ensure_ascii && byte > b'~');
        let mut rest = text;
        out.push("\"")?;
        while let Some(start) = rest.bytes().position(is_escaped) {
            out.push(&rest[..start])?;
            let mut after = rest[start..].chars();
            if let Some(character) = after.next() {
                write_escape(character, out)?;
            }
            rest = after.as_str();
        }
        out.push(rest)?;
        out.push("\"")
    }
}

fn write_escape(character: char, out: &mut Buffer) -> Result<()> {
    limits::spend(1)?;
    match character {
        '"' => out.push("\\\""),
        '\\' => out.push("\\\\"),
        '\n' => out.push("\\n"),
        '\r' => out.push("\\r"),
        '\t' => out.push("\\t"),
        '\x08' => out.push("\\b"),
        '\x0c' => out.push("\\f"),
        _ => {
            for unit in character.encode_utf16(&mut [0; 2]) {
                out.push(&format!("\\u{unit:04x}"))?;
            }
            Ok(())
        }
    }
}

/// The spelling of a value that can be a key. A string is not yet quoted.
fn scalar<'a>(value: &Value<'a>) -> Result<Text<'a>> {
    match value {
        Value::None => Ok("null".into()),
        Value::Bool(flag) => Ok(if *flag { "true" } else { "false" }.into()),
        Value::Int(_) | Value::Float(_) | Value::Text(_) => value.clone().into_text(),
        _ => Err(value.is_not("a value that JSON has")),
    }
}
