//! Numbers and strings in a template's source. Each comes with its length there.

use std::str::Chars;

use super::lexer::Token;
use crate::chat::jinja::python::{hex_escape, too_large};
use crate::chat::jinja::{Result, fail, refuse};

/// After a dot a number is an index, so that `a.0.1` has no float.
pub(super) fn number(source: &str, follows_dot: bool) -> Result<(Token<'static>, usize)> {
    let whole = digits(source, 10);
    let length = if follows_dot { whole } else { float_length(source, whole) };
    if length > whole {
        return match source[..length].replace('_', "").parse::<f64>() {
            Ok(number) if number.is_finite() => Ok((Token::Float(number), length)),
            _ => refuse!("the infinite number {}", &source[..length]),
        };
    }

    let (radix, start) = match source.get(..2) {
        Some("0b" | "0B") => (2, 2),
        Some("0o" | "0O") => (8, 2),
        Some("0x" | "0X") => (16, 2),
        _ => (10, 0),
    };
    let end = start + digits(&source[start..], radix);
    let spelling = source[start..end].replace('_', "");
    let has_leading_zero = spelling.starts_with('0') && spelling.contains(|digit| digit != '0');
    if spelling.is_empty() || (radix == 10 && has_leading_zero) {
        refuse!("the number {}", &source[..end]);
    }
    let number = i128::from_str_radix(&spelling, radix).map_err(|_| too_large())?;
    Ok((Token::Int(number), end))
}

/// The length of the leading digits, each of which may follow one underscore.
fn digits(source: &str, radix: u32) -> usize {
    let mut rest = source;
    let is_digit = |character: char| character.is_digit(radix);
    while let Some(after) = rest.strip_prefix('_').unwrap_or(rest).strip_prefix(is_digit) {
        rest = after;
    }
    source.len() - rest.len()
}

/// The length of a number's whole part with any fraction and exponent.
fn float_length(source: &str, whole: usize) -> usize {
    let mut rest = &source[whole..];
    for markers in [&["."][..], &["e+", "e-", "e", "E+", "E-", "E"]] {
        if let Some(after) = markers.iter().find_map(|marker| rest.strip_prefix(marker))
            && after.starts_with(|first: char| first.is_ascii_digit())
        {
            rest = &after[digits(after, 10)..];
        }
    }
    source.len() - rest.len()
}

pub(super) fn string(source: &str, quote: char) -> Result<(Token<'static>, usize)> {
    let mut text = String::new();
    let mut rest = source[1..].chars();
    while let Some(character) = rest.next() {
        match character {
            '\\' => unescape(&mut rest, &mut text)?,
            _ if character == quote => {
                return Ok((Token::Text(text), source.len() - rest.as_str().len()));
            }
            _ => text.push(character),
        }
    }
    fail!("a string has no closing quote")
}

/// Reads what follows a backslash.
fn unescape(rest: &mut Chars<'_>, text: &mut String) -> Result<()> {
    let escape = rest.as_str();
    match rest.next() {
        None | Some('\n') => {}
        Some(plain @ ('\\' | '\'' | '"')) => text.push(plain),
        Some('a') => text.push('\x07'),
        Some('b') => text.push('\x08'),
        Some('f') => text.push('\x0c'),
        Some('n') => text.push('\n'),
        Some('r') => text.push('\r'),
        Some('t') => text.push('\t'),
        Some('v') => text.push('\x0b'),
        Some('x') => text.push(code_point(rest, 2, 16)?),
        Some('u') => text.push(code_point(rest, 4, 16)?),
        Some('U') => text.push(code_point(rest, 8, 16)?),
        Some('0'..='7') => {
            *rest = escape.chars();
            let length = escape.chars().take(3).take_while(|digit| digit.is_digit(8)).count();
            text.push(code_point(rest, length, 8)?);
        }
        Some('N') => refuse!("the escape `\\N`"),
        Some(other) if other.is_ascii() => text.extend(['\\', other]),
        // Jinja first writes the character as an escape, whose backslash ours then cancels.
        Some(other) => text.push_str(&hex_escape(other)),
    }
    Ok(())
}

fn code_point(rest: &mut Chars<'_>, length: usize, radix: u32) -> Result<char> {
    let mut code = 0;
    for _ in 0..length {
        let Some(digit) = rest.next().and_then(|digit| digit.to_digit(radix)) else {
            fail!("an escape in a string needs {length} digits");
        };
        code = code * radix + digit;
    }
    match char::from_u32(code) {
        Some(character) => Ok(character),
        None => refuse!("an escape of U+{code:X}, which is no character,"),
    }
}
