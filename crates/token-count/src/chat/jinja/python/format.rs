//! The `%` operator on a string, and `str.format`.

use super::field::{Field, take, write_with_spec};
use super::{Arguments, Buffer, Text, Value};
use crate::chat::jinja::{Error, Result, fail, limits, refuse};

/// `pattern % values`.
pub(super) fn percent<'a>(pattern: &Text<'a>, values: &Value<'a>) -> Result<Value<'a>> {
    let mut rest = plain(pattern)?;
    let mut unused = values.as_tuple().unwrap_or(std::slice::from_ref(values)).iter();
    let mut out = Buffer::default();
    while let Some((before, after)) = rest.split_once('%') {
        out.push(before)?;
        rest = after;
        if take(&mut rest, '%') {
            out.push("%")?;
            continue;
        }
        let value = if take(&mut rest, '(') {
            unused = [].iter();
            named_value(&mut rest, values)?
        } else {
            unused.next().ok_or_else(|| Error::new("`%` is given too few values"))?
        };
        Field::after_percent(&mut rest)?.write_for_percent(value, &mut out)?;
    }
    // Python takes anything else that has items for a dict, which need not be used.
    let is_like_dict = match values {
        Value::Sequence(items) => !items.kind.is_view() && values.as_tuple().is_none(),
        other => matches!(other, Value::Dict(_) | Value::Range(_) | Value::Undefined(_)),
    };
    if unused.next().is_some() && !is_like_dict {
        fail!("`%` is given too many values");
    }
    out.push(rest)?;
    Ok(out.into())
}

/// Reads the rest of `%(name)`.
fn named_value<'v, 'a>(rest: &mut &str, values: &'v Value<'a>) -> Result<&'v Value<'a>> {
    let Some((name, after)) = rest.split_once(')').filter(|(name, _)| !name.contains('(')) else {
        refuse!("this name after `%`");
    };
    *rest = after;
    let value = values.dict()?.field(name)?;
    value.ok_or_else(|| Error::new(format_args!("`%` has no value for `{name}`")))
}

/// `pattern.format(...)`.
pub(super) fn braces<'a>(pattern: &Text<'a>, arguments: &Arguments<'a>) -> Result<Value<'a>> {
    let mut rest = plain(pattern)?;
    let mut unnamed = arguments.positional.iter();
    let mut is_numbered = None;
    let mut out = Buffer::default();
    while let Some(start) = rest.find(['{', '}']) {
        out.push(&rest[..start])?;
        rest = &rest[start..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            out.push(&rest[..1])?;
            rest = &rest[2..];
            continue;
        }
        let Some((field, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))
        else {
            fail!("a brace has no partner in `format`");
        };
        rest = after;
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let (name, conversion) = name.split_at(name.find('!').unwrap_or(name.len()));
        if spec.contains('{')
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            refuse!("the field `{{{field}}}` of `format`");
        }
        let value = if !name.bytes().all(|byte| byte.is_ascii_digit()) {
            limits::spend(arguments.keywords.len())?;
            arguments
                .keywords
                .iter()
                .find(|(keyword, _)| **keyword == *name)
                .map(|(_, value)| value)
        } else if *is_numbered.get_or_insert(!name.is_empty()) == name.is_empty() {
            fail!("`format` has fields with and without numbers");
        } else if name.is_empty() {
            unnamed.next()
        } else {
            name.parse().ok().and_then(|position: usize| arguments.positional.get(position))
        };
        let value = match (value, conversion) {
            (None, _) => fail!("`format` has no value for `{{{field}}}`"),
            (Some(value), "") => value.clone(),
            (Some(value), "!s") => value.clone().into_text()?.into(),
            (Some(value), "!r") => value.repr()?.into(),
            _ => refuse!("the conversion `{conversion}`"),
        };
        write_with_spec(value, spec, &mut out)?;
    }
    out.push(rest)?;
    Ok(out.into())
}

fn plain<'t>(pattern: &'t Text<'_>) -> Result<&'t str> {
    if pattern.is_markup {
        refuse!("formatting with the result of `safe` or `escape`");
    }
    limits::spend(pattern.len())?;
    Ok(pattern)
}
