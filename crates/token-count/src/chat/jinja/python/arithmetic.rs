//! Operators that make a new value.

use super::{Buffer, Text, Value, format};
use crate::chat::jinja::{Error, Result, fail, refuse};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
    Power,
    Concatenate,
}

/// An `int`, a `bool` or a `float`.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub(crate) fn to_float(self) -> f64 {
        match self {
            Self::Int(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    pub(crate) fn to_int(self) -> Result<i128> {
        match self {
            Self::Int(number) => Ok(number),
            Self::Float(number) => truncate(number),
        }
    }
}

pub(crate) fn too_large() -> Error {
    Error::unsupported("an integer past 128 bits")
}

pub(crate) fn truncate(number: f64) -> Result<i128> {
    let bound = i128::MAX as f64;
    if (-bound..bound).contains(&number) { Ok(number as i128) } else { Err(too_large()) }
}

impl Value<'_> {
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Float(number) => Some(Number::Float(*number)),
            _ => self.as_int().map(Number::Int),
        }
    }

    pub(crate) fn number(&self) -> Result<Number> {
        self.as_number().ok_or_else(|| self.is_not("a number"))
    }

    /// Applies one of two functions, by the number's type.
    pub(crate) fn map_number(
        &self,
        int: fn(i128) -> Option<i128>,
        float: fn(f64) -> f64,
    ) -> Result<Self> {
        match self.number()? {
            Number::Int(number) => int(number).map(Self::Int).ok_or_else(too_large),
            Number::Float(number) => Self::float(float(number)),
        }
    }
}

impl Operator {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::FloorDivide => "//",
            Self::Modulo => "%",
            Self::Power => "**",
            Self::Concatenate => "~",
        }
    }

    pub(crate) fn apply<'a>(self, left: Value<'a>, right: Value<'a>) -> Result<Value<'a>> {
        if let (Some(left), Some(right)) = (left.as_number(), right.as_number())
            && let Some(result) = self.on_numbers(left, right)?
        {
            return Ok(result);
        }
        match (self, left, right) {
            (Self::Concatenate, left, right) => {
                Ok(left.into_text()?.with_markup(false).append(&right.into_text()?)?.into())
            }
            (Self::Add, Value::Text(left), Value::Text(right)) => {
                let left = right.adopt(left)?;
                let right = left.adopt(right)?;
                Ok(left.append(&right)?.into())
            }
            (Self::Add, Value::Sequence(left), Value::Sequence(right))
                if left.kind == right.kind && !left.kind.is_view() =>
            {
                Value::collect(left.kind, left.iter().chain(right.iter()).cloned().map(Ok))
            }
            (Self::Multiply, times @ (Value::Int(_) | Value::Bool(_)), repeated)
            | (Self::Multiply, repeated, times @ (Value::Int(_) | Value::Bool(_))) => {
                repeat(&repeated, times.count()?)
            }
            (Self::Modulo, Value::Text(pattern), values) => format::percent(&pattern, &values),
            (Self::Subtract, Value::Sequence(view), _)
            | (Self::Subtract, _, Value::Sequence(view))
                if view.kind.is_view() =>
            {
                refuse!("`-` on a {}", view.kind.name())
            }
            (_, left, right) => Err(mismatch(self.symbol(), &left, &right)),
        }
    }

    /// Gives nothing for the operator that is not arithmetic.
    fn on_numbers<'a>(self, left: Number, right: Number) -> Result<Option<Value<'a>>> {
        let x = left.to_float();
        let y = right.to_float();
        if y == 0.0 && matches!(self, Self::Divide | Self::FloorDivide | Self::Modulo) {
            fail!("division by zero");
        }
        if let (Number::Int(left), Number::Int(right)) = (left, right)
            && let Some(exact) = self.on_integers(left, right)?
        {
            return Ok(Some(Value::Int(exact)));
        }
        let result = match self {
            Self::Add => x + y,
            Self::Subtract => x - y,
            Self::Multiply => x * y,
            Self::Divide => x / y,
            Self::FloorDivide => divide_floats(x, y).0,
            Self::Modulo => divide_floats(x, y).1,
            Self::Power => x.powf(y),
            Self::Concatenate => return Ok(None),
        };
        Value::float(result).map(Some)
    }

    /// Gives nothing where the result is not an integer.
    fn on_integers(self, left: i128, right: i128) -> Result<Option<i128>> {
        let rounds_up = |remainder: i128| remainder != 0 && (remainder < 0) != (right < 0);
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::FloorDivide => {
                left.checked_rem(right).map(|rest| left / right - i128::from(rounds_up(rest)))
            }
            Self::Modulo => left
                .checked_rem(right)
                .map(|rest| if rounds_up(rest) { rest + right } else { rest }),
            Self::Power if right >= 0 => {
                u32::try_from(right).ok().and_then(|right| left.checked_pow(right))
            }
            // Python divides these without first rounding them to floats.
            Self::Divide if left.unsigned_abs().max(right.unsigned_abs()) > 1 << 53 => {
                refuse!("`/` on an integer past 53 bits")
            }
            Self::Divide | Self::Power | Self::Concatenate => return Ok(None),
        };
        result.map(Some).ok_or_else(too_large)
    }
}

/// The floor of the quotient, and a remainder with the divisor's sign.
fn divide_floats(x: f64, y: f64) -> (f64, f64) {
    let mut remainder = x % y;
    let mut quotient = (x - remainder) / y;
    if remainder != 0.0 && (remainder < 0.0) != (y < 0.0) {
        remainder += y;
        quotient -= 1.0;
    }
    // The quotient is whole but for the error of its division.
    let whole = quotient.floor() + f64::from(quotient - quotient.floor() > 0.5);
    (whole.copysign(x / y), remainder.copysign(y))
}

fn repeat<'a>(repeated: &Value<'a>, times: usize) -> Result<Value<'a>> {
    match repeated {
        Value::Text(text) => {
            let mut buffer = Buffer::default();
            buffer.repeat(text, times)?;
            Ok(Text::from(buffer).with_markup(text.is_markup).into())
        }
        Value::Sequence(items) if !items.kind.is_view() => {
            let all = items.iter().cycle().take(items.len().saturating_mul(times));
            Value::collect(items.kind, all.cloned().map(Ok))
        }
        _ => Err(repeated.is_not("a number, a string or a list")),
    }
}

/// The error for operands that do not go together.
pub(super) fn mismatch<'a>(symbol: &str, left: &Value<'a>, right: &Value<'a>) -> Error {
    match [left, right].into_iter().find(|operand| operand.is_undefined()) {
        Some(undefined) => undefined.is_not("an operand"),
        None => Error::new(format_args!(
            "`{symbol}` does not take {} and {}",
            left.type_name(),
            right.type_name()
        )),
    }
}
