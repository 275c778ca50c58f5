//! Python's `str` and `repr`.

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use super::{Buffer, Kind, Range, Sequence, Text, Value};
use crate::chat::jinja::{Result, limits, refuse};

impl<'a> Value<'a> {
    /// `str`, except that markup stays markup.
    pub(crate) fn into_text(self) -> Result<Text<'a>> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Undefined(_) => Ok("".into()),
            _ => self.repr(),
        }
    }

    pub(super) fn repr(&self) -> Result<Text<'a>> {
        let mut out = Buffer::default();
        self.write_repr(&mut out)?;
        Ok(out.into())
    }

    fn write_repr(&self, out: &mut Buffer) -> Result<()> {
        limits::spend(2)?;
        match self {
            Self::Undefined(_) => out.push("Undefined"),
            Self::None => out.push("None"),
            Self::Bool(flag) => out.push(if *flag { "True" } else { "False" }),
            Self::Int(number) => out.push(&number.to_string()),
            Self::Float(number) => out.push(&float(*number)),
            Self::Text(text) if text.is_markup => {
                out.push("Markup(")?;
                write_string(text, out)?;
                out.push(")")
            }
            Self::Text(text) => write_string(text, out),
            Self::Sequence(items) => write_sequence(items, out),
            Self::Range(Range { start, stop, step: 1 }) => {
                out.push(&format!("range({start}, {stop})"))
            }
            Self::Range(Range { start, stop, step }) => {
                out.push(&format!("range({start}, {stop}, {step})"))
            }
            Self::Dict(dict) => {
                out.push("{")?;
                for (position, (key, value)) in dict.iter().enumerate() {
                    out.push(if position > 0 { ", " } else { "" })?;
                    key.write_repr(out)?;
                    out.push(": ")?;
                    value.write_repr(out)?;
                }
                out.push("}")
            }
            // Python prints most of these with their address in memory.
            _ => refuse!("printing a {}", self.type_name()),
        }
    }
}

fn write_sequence(items: &Sequence<'_>, out: &mut Buffer) -> Result<()> {
    let (opening, closing) = match items.kind {
        Kind::List => ("[", "]"),
        Kind::Tuple if items.len() == 1 => ("(", ",)"),
        Kind::Tuple => ("(", ")"),
        view => {
            out.push(view.name())?;
            ("([", "])")
        }
    };
    out.push(opening)?;
    for (position, item) in items.iter().enumerate() {
        out.push(if position > 0 { ", " } else { "" })?;
        item.write_repr(out)?;
    }
    out.push(closing)
}

fn write_string(text: &str, out: &mut Buffer) -> Result<()> {
    limits::spend(text.len() / 2)?;
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push_char(quote)?;
    for character in text.chars() {
        match character {
            '\\' => out.push("\\\\")?,
            '\n' => out.push("\\n")?,
            '\r' => out.push("\\r")?,
            '\t' => out.push("\\t")?,
            '\'' if quote == '\'' => out.push("\\'")?,
            _ if is_printable(character) => out.push_char(character)?,
            _ => out.push(&hex_escape(character))?,
        }
    }
    out.push_char(quote)
}

fn is_printable(character: char) -> bool {
    use GeneralCategoryGroup::{Other, Separator};
    matches!(character, ' '..='~')
        || !matches!(character.general_category_group(), Other | Separator)
}

pub(crate) fn hex_escape(character: char) -> String {
    match u32::from(character) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// The fewest digits that read back as the number. Rust turns to an exponent at the same sizes.
pub(super) fn float(number: f64) -> String {
    let shortest = format!("{number:?}");
    let mantissa = shortest.split('e').next().unwrap_or_default();
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    // Where two last digits are as near, Python takes the even one. Rust does so only with a precision.
    let even = if shortest.contains('e') {
        format!("{number:.decimals$e}")
    } else {
        format!("{number:.decimals$}")
    };
    widen_exponent(if even.parse() == Ok(number) { even } else { shortest })
}

/// Gives a number's exponent, if it has one, a sign and at least two digits.
pub(super) fn widen_exponent(number: String) -> String {
    match number.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => number,
    }
}
