//! Jinja's tests, as in `x is string`.

use crate::chat::jinja::python::{Arguments, Comparison, Operator, Value};
use crate::chat::jinja::{Result, fail, refuse};

/// All that can follow `is`, whether or not they are here.
pub(crate) const JINJA_TESTS: &str = "boolean callable defined divisibleby eq equalto \
    escaped even false filter float ge greaterthan gt in integer iterable le lessthan lower lt mapping ne \
    none number odd sameas sequence string test true undefined upper";

pub(crate) fn test<'a>(name: &str, value: &Value<'a>, arguments: Arguments<'a>) -> Result<bool> {
    if let Some(comparison) = Comparison::named(name) {
        let [other] = arguments.bind_in_order(name, [("other", None)])?;
        return comparison.holds(value, &other);
    }
    match name {
        "in" => {
            let [items] = arguments.bind(name, [("seq", None)])?;
            Comparison::In.holds(value, &items)
        }
        "divisibleby" => {
            let [divisor] = arguments.bind(name, [("num", None)])?;
            has_remainder(value, divisor, 0)
        }
        "sameas" => {
            let [other] = arguments.bind(name, [("other", None)])?;
            match (value, &other) {
                _ if value.type_name() != other.type_name() => Ok(false),
                (Value::None | Value::Bool(_), _) => value.equals(&other),
                // Which of these are one object is Python's own affair.
                _ => refuse!("`sameas` between two of type {}", value.type_name()),
            }
        }
        _ => {
            let result = plain_test(name, value)?;
            arguments.finish(name).map(|()| result)
        }
    }
}

/// The tests that take no argument.
fn plain_test(name: &str, value: &Value<'_>) -> Result<bool> {
    use Value::*;
    Ok(match name {
        "defined" => !value.is_undefined(),
        "undefined" => value.is_undefined(),
        "none" => matches!(value, None),
        "boolean" => matches!(value, Bool(_)),
        "true" => matches!(value, Bool(true)),
        "false" => matches!(value, Bool(false)),
        "integer" => matches!(value, Int(_)),
        "float" => matches!(value, Float(_)),
        "number" => value.as_number().is_some(),
        "string" => matches!(value, Text(_)),
        "escaped" => matches!(value, Text(text) if text.is_markup),
        "mapping" => matches!(value, Dict(_)),
        "sequence" => match value {
            Sequence(items) => !items.kind.is_view(),
            Loop(_) => refuse!("`loop is sequence`"),
            _ => matches!(value, Undefined(_) | Text(_) | Range(_) | Dict(_)),
        },
        "iterable" => matches!(
            value,
            Undefined(_) | Text(_) | Sequence(_) | Range(_) | Dict(_) | Generator(_) | Loop(_)
        ),
        "callable" => matches!(value, Undefined(_) | Loop(_) | Macro(_) | Method(_) | Function(_)),
        "odd" => has_remainder(value, Int(2), 1)?,
        "even" => has_remainder(value, Int(2), 0)?,
        "lower" | "upper" => {
            let method = if name == "lower" { "islower" } else { "isupper" };
            value.clone().into_text()?.call(method, Arguments::default())?.is_true()?
        }
        "filter" | "test" => refuse!("the test `{name}`"),
        _ => fail!("Jinja has no test `{name}`"),
    })
}

fn has_remainder<'a>(value: &Value<'a>, divisor: Value<'a>, remainder: i128) -> Result<bool> {
    Operator::Modulo.apply(value.clone(), divisor)?.equals(&Value::Int(remainder))
}
