//! JSON as Python writes it.

use std::path::Path;

use super::{Object, read_optional};
use crate::Error;

/// The object in a side file, which is empty if there is no such file.
pub(crate) fn read_object(path: &Path) -> Result<Object, Error> {
    let Some(json) = read_optional(path)? else {
        return Ok(Object::new());
    };
    parse_object(&json)
        .map_err(|error| Error::BadFile { path: path.into(), reason: error.to_string() })
}

pub(crate) fn parse_object(json: &str) -> serde_json::Result<Object> {
    serde_json::from_str(&with_finite_numbers(json))
}

/// Puts `null` for the `NaN` and `Infinity` that Python writes, and leaves strings as they are.
fn with_finite_numbers(json: &str) -> String {
    let mut output = String::with_capacity(json.len());
    let mut rest = json;
    while !rest.is_empty() {
        let (bare, quoted) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
        if bare.contains(['I', 'N']) {
            output +=
                &bare.replace("-Infinity", "NaN").replace("Infinity", "NaN").replace("NaN", "null");
        } else {
            output += bare;
        }
        let (string, after) = quoted.split_at(string_length(quoted));
        output += string;
        rest = after;
    }
    output
}

/// The bytes of the string that `text` starts with, with both of its quotes.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return at + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}
