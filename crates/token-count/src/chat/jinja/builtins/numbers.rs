//! Filters that make numbers.

use std::num::IntErrorKind;

use crate::chat::jinja::python::{Arguments, Number, Operator, Value, too_large, truncate};
use crate::chat::jinja::{Result, fail, limits, refuse};

pub(super) fn int<'a>(value: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [default, base] = arguments
        .bind("int", [("default", Some(Value::Int(0))), ("base", Some(Value::Int(10)))])?;
    if let Value::Text(text) = value {
        if !matches!(base, Value::Int(10)) {
            refuse!("`int` with a `base`");
        }
        let spelling = spelling(text)?;
        return match spelling.parse::<i128>() {
            Ok(number) => Ok(Value::Int(number)),
            Err(error)
                if matches!(
                    error.kind(),
                    IntErrorKind::PosOverflow | IntErrorKind::NegOverflow
                ) =>
            {
                Err(too_large())
            }
            Err(_) => match spelling.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(Value::Int(truncate(number)?)),
                _ => Ok(default),
            },
        };
    }
    number_or_default(value)?.map_or(Ok(default), |number| Ok(Value::Int(number.to_int()?)))
}

pub(super) fn float<'a>(value: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [default] = arguments.bind("float", [("default", Some(Value::Float(0.0)))])?;
    let number = match value {
        Value::Text(text) => spelling(text)?.parse().ok(),
        _ => number_or_default(value)?.map(Number::to_float),
    };
    number.map_or(Ok(default), Value::float)
}

/// Any other value gives the default, but an undefined one fails.
fn number_or_default(value: &Value<'_>) -> Result<Option<Number>> {
    if value.is_undefined() { value.number().map(Some) } else { Ok(value.as_number()) }
}

/// A number as Rust reads it: without the space around it, or underscores between its digits.
fn spelling(text: &str) -> Result<String> {
    limits::spend(text.len())?;
    let text = text.trim();
    let is_other_digit = |character: char| !character.is_ascii() && character.is_numeric();
    if text.contains(is_other_digit)
        && text.chars().all(|character| character.is_ascii() || character.is_numeric())
    {
        refuse!("a number with digits outside ASCII");
    }
    let is_digit = |character: char| character.is_ascii_digit();
    let is_between_digits =
        |at: usize| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    let kept =
        text.char_indices().filter(|&(at, character)| character != '_' || !is_between_digits(at));
    Ok(kept.map(|(_, character)| character).collect())
}

pub(super) fn round<'a>(value: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [precision, method] = arguments
        .bind("round", [("precision", Some(Value::Int(0))), ("method", Some("common".into()))])?;
    let number = value.number()?;
    let Some(places @ 0..=30) = precision.as_int() else {
        refuse!("`round` to a precision outside 0 to 30");
    };
    let to_whole = match (&**method.text()?, number) {
        ("common", Number::Int(number)) => return Ok(Value::Int(number)),
        // Both languages round the exact value, and a tie to the even digit.
        ("common", Number::Float(number)) => {
            let rounded = format!("{number:.*}", places as usize);
            limits::spend(rounded.len())?;
            return Value::float(rounded.parse().unwrap_or(number));
        }
        ("ceil", _) => f64::ceil,
        ("floor", _) => f64::floor,
        _ => fail!("the method of `round` must be `common`, `ceil` or `floor`"),
    };
    let scale = Operator::Power.apply(Value::Int(10), precision)?;
    let scaled = Operator::Multiply.apply(value.clone(), scale.clone())?;
    let whole = scaled.map_number(Some, to_whole)?.number()?.to_int()?;
    Operator::Divide.apply(Value::Int(whole), scale)
}
