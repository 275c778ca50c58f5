//! Jinja's tests, as in `x is string`.

use std::rc::Rc;

use super::is_filter;
use crate::chat::jinja::python::{Arguments, Comparison, Operator, Value};
use crate::chat::jinja::{Result, fail, refuse};

/// All that Jinja has, besides the comparisons.
const JINJA_TESTS: &str = "boolean callable defined divisibleby escaped even false filter float in \
    integer iterable lower mapping none number odd sameas sequence string test true undefined upper";

pub(crate) fn is_test(name: &str) -> bool {
    Comparison::named(name).is_some() || JINJA_TESTS.split(' ').any(|known| known == name)
}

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
            is_same(value, &other)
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
        "callable" => {
            matches!(value, Undefined(_) | Loop(_) | Macro(_) | Method(_) | Function(_) | Joiner(_))
        }
        "odd" => has_remainder(value, Int(2), 1)?,
        "even" => has_remainder(value, Int(2), 0)?,
        "lower" | "upper" => {
            let method = if name == "lower" { "islower" } else { "isupper" };
            value.clone().into_text()?.call(method, Arguments::default())?.is_true()?
        }
        "filter" | "test" => match value {
            Text(text) if name == "filter" => is_filter(text),
            Text(text) => is_test(text),
            _ => refuse!("the test `{name}` of this {}", value.type_name()),
        },
        _ => fail!("Jinja has no test `{name}`"),
    })
}

/// Python's `is`.
fn is_same<'a>(left: &Value<'a>, right: &Value<'a>) -> Result<bool> {
    match (left, right) {
        (Value::Dict(left), Value::Dict(right)) if left.is_from_chat || right.is_from_chat => {
            Ok(Rc::ptr_eq(left, right))
        }
        _ if left.type_name() != right.type_name() || !left.equals(right)? => Ok(false),
        (Value::None | Value::Bool(_), _) => Ok(true),
        // Which of these are one object is Python's own affair.
        _ => refuse!("`sameas` between two equal values of type {}", left.type_name()),
    }
}

fn has_remainder<'a>(value: &Value<'a>, divisor: Value<'a>, remainder: i128) -> Result<bool> {
    Operator::Modulo.apply(value.clone(), divisor)?.equals(&Value::Int(remainder))
}
