//! Filters that make text.

use crate::chat::jinja::python::{
    Arguments, Buffer, JsonStyle, Operator, Text, Value, is_space, lines,
};
use crate::chat::jinja::{Result, fail, limits, refuse};

/// Unlike `str.title`, this starts a word only after a space, a hyphen or an opening bracket.
pub(super) fn title<'a>(text: &str) -> Result<Value<'a>> {
    limits::spend(text.len())?;
    let mut out = Buffer::default();
    for word in text.split_inclusive(|character| is_space(character) || "-({[<".contains(character))
    {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        out.push(&first.to_uppercase())?;
        out.push(&rest.to_lowercase())?;
    }
    Ok(out.into())
}

pub(super) fn replace<'a>(value: Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [old, new, count] =
        arguments.bind("replace", [("old", None), ("new", None), ("count", Some(Value::None))])?;
    let count = if matches!(count, Value::None) { Value::Int(-1) } else { count };
    let arguments = Arguments::of([old.into_text()?.into(), new.into_text()?.into(), count]);
    value.into_text()?.with_markup(false).call("replace", arguments)
}

pub(super) fn indent<'a>(value: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [width, first, blank] = arguments.bind(
        "indent",
        [
            ("width", Some(Value::Int(4))),
            ("first", Some(false.into())),
            ("blank", Some(false.into())),
        ],
    )?;
    let indentation = indentation(&width)?;
    let indents_first = first.is_true()?;
    let indents_blank = blank.is_true()?;
    // With one more line break, a last one is kept.
    let text = value.text()?.clone().append("\n")?;
    limits::scan(&text)?;
    let mut out = Buffer::default();
    for (number, line) in lines(&text, false).enumerate() {
        let is_indented =
            if number == 0 { indents_first } else { indents_blank || !line.is_empty() };
        out.push(if number == 0 { "" } else { "\n" })?;
        out.push(if is_indented { &indentation } else { "" })?;
        out.push(line)?;
    }
    Ok(Text::from(out).with_markup(text.is_markup).into())
}

/// A string, or a number of spaces.
fn indentation<'a>(width: &Value<'a>) -> Result<Text<'a>> {
    match width {
        Value::Text(_) => separator(width),
        Value::Bool(_) | Value::Int(_) => {
            Operator::Multiply.apply(" ".into(), width.clone())?.into_text()
        }
        _ => refuse!("a {} as an indent", width.type_name()),
    }
}

fn separator<'a>(value: &Value<'a>) -> Result<Text<'a>> {
    let text = value.text()?;
    if text.is_markup {
        refuse!("an indent or a separator from `safe` or `escape`");
    }
    Ok(text.clone())
}

pub(super) fn truncate<'a>(value: Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [length, cuts_words, end, leeway] = arguments.bind(
        "truncate",
        [
            ("length", Some(Value::Int(255))),
            ("killwords", Some(false.into())),
            ("end", Some("...".into())),
            ("leeway", Some(Value::None)),
        ],
    )?;
    let leeway = if matches!(leeway, Value::None) { Value::Int(5) } else { leeway };
    if [&length, &leeway].iter().any(|number| matches!(number, Value::Float(_))) {
        refuse!("`truncate` to a length that is a float");
    }
    let kept = i128::from(length.integer()?) - end.len()? as i128;
    if kept < 0 || leeway.integer()? < 0 {
        fail!("`truncate` needs a length that holds its `end`, and a leeway that is not negative");
    }
    if value.len()? <= length.count()?.saturating_add(leeway.count()?) {
        return Ok(value);
    }
    let mut start = value.slice(&[Value::None, Value::Int(kept), Value::None])?;
    if !cuts_words.is_true()? {
        let words = start.text()?.call("rsplit", Arguments::of([" ".into(), Value::Int(1)]))?;
        start = words.item(&Value::Int(0))?;
    }
    Operator::Add.apply(start, end)
}

/// transformers' filter, whose first argument is not the indent, as it is in Jinja's.
pub(super) fn to_json<'a>(value: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [ensure_ascii, indent, separators, sort_keys] = arguments.bind(
        "tojson",
        [
            ("ensure_ascii", Some(false.into())),
            ("indent", Some(Value::None)),
            ("separators", Some(Value::None)),
            ("sort_keys", Some(false.into())),
        ],
    )?;
    let indent = if matches!(indent, Value::None) { None } else { Some(indentation(&indent)?) };
    let mut style = JsonStyle {
        after_item: if indent.is_some() { "," } else { ", " }.into(),
        after_key: ": ".into(),
        indent,
        sort_keys: sort_keys.is_true()?,
        ensure_ascii: ensure_ascii.is_true()?,
    };
    if !matches!(separators, Value::None) {
        let separators = separators.unpack(2)?;
        style.after_item = separator(&separators[0])?;
        style.after_key = separator(&separators[1])?;
    }
    let mut out = Buffer::default();
    style.write(value, 0, &mut out)?;
    Ok(out.into())
}
