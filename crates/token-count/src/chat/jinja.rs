//! minijinja, set up as transformers sets up Jinja.
//!
//! The `hf-chat-template` crate does this too, but prints `None`, lists and small floats in other ways
//! than Python, and keeps its environment to itself.

use std::fmt::Write;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};

use super::python::{self, Json};

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.set_formatter(|output, _, value| match value.as_str() {
        Some(text) => Ok(output.write_str(text)?),
        None => Ok(output.write_str(&python::str(value)?)?),
    });
    // Filters that make text of any value.
    environment.add_filter("string", python::str);
    environment.add_filter("safe", python::str);
    environment
        .add_filter("upper", |value: &Value| python::str(value).map(|text| text.to_uppercase()));
    environment
        .add_filter("lower", |value: &Value| python::str(value).map(|text| text.to_lowercase()));
    environment.add_filter("trim", |value: &Value, only: Option<&str>| {
        let is_space =
            |character: char| character.is_whitespace() || ('\x1c'..='\x1f').contains(&character);
        let is_trimmed =
            |character| only.map_or(is_space(character), |only| only.contains(character));
        python::str(value).map(|text| text.trim_matches(is_trimmed).to_owned())
    });
    environment.add_filter("tojson", to_json);
    let is_collection = |value: &Value| {
        matches!(
            value.kind(),
            ValueKind::String
                | ValueKind::Seq
                | ValueKind::Map
                | ValueKind::Iterable
                | ValueKind::Undefined
        )
    };
    environment.add_test("iterable", is_collection);
    environment.add_test("sequence", is_collection);
    environment
        .add_function("raise_exception", |message: String| Err::<Value, _>(refusal(message)));
    environment.add_function("strftime_now", |format: &str| {
        let mut text = String::new();
        write!(text, "{}", chrono::Local::now().format(format)).map(|()| text).map_err(Error::from)
    });
    environment
}

pub(super) fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

fn to_json(value: &Value, options: Kwargs) -> Result<String, Error> {
    let indent: Option<usize> = options.get("indent")?;
    let [item, key] = match options.get::<Option<Vec<String>>>("separators")? {
        Some(given) => given.try_into().map_err(|_| refusal("tojson takes two separators"))?,
        None => [if indent.is_some() { "," } else { ", " }, ": "].map(String::from),
    };
    let flag = |name| options.get::<Option<bool>>(name).map(|flag| flag == Some(true));
    let style = Json {
        indent: indent.map(|indent| indent.min(64)),
        separators: [&item, &key],
        sort_keys: flag("sort_keys")?,
        ensure_ascii: flag("ensure_ascii")?,
    };
    python::json(value, &style)
}

/// A template as Jinja reads it: with plain line ends, and with transformers' `generation` blocks,
/// which only mark text.
pub(super) fn prepare(source: &str) -> String {
    let source = source.replace("\r\n", "\n");
    let mut tags = source.split("{%");
    let mut prepared = tags.next().unwrap_or_default().to_owned();
    for tag in tags {
        let inside = tag.split_once("%}").map(|(inside, _)| inside.trim_matches(['-', '+']).trim());
        prepared += "{%";
        prepared += &match inside {
            Some("generation") => tag.replacen("generation", "if true", 1),
            Some("endgeneration") => tag.replacen("endgeneration", "endif", 1),
            _ => tag.into(),
        };
    }
    prepared
}
