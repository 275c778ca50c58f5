//! Filters that give a generator. They do nothing, and so cannot fail, until an item is asked for.

use std::iter;

use super::collections::{Getter, bind_key};
use super::{filter, test};
use crate::chat::jinja::python::{Arguments, Dict, Generator, Items, Kind, Value};
use crate::chat::jinja::{Result, fail, limits, refuse};

pub(super) fn items<'a>(dict: &Value<'a>) -> Result<Items<'a>> {
    if dict.is_undefined() { dict.iterate() } else { dict.dict()?.view(Kind::Items)?.iterate() }
}

pub(super) fn reverse(value: Value<'_>) -> Result<Value<'_>> {
    match value {
        Value::Text(_) => value.slice(&[Value::None, Value::None, Value::Int(-1)]),
        Value::Generator(_) => Ok(value.to_list()?.reversed().into()),
        _ => {
            let reversed = value.to_list()?.reversed().into();
            Generator::lazy(reversed, Arguments::default(), |reversed, _| reversed.iterate())
        }
    }
}

pub(super) fn map<'a>(items: Value<'a>, mut arguments: Arguments<'a>) -> Result<Items<'a>> {
    if !items.is_true()? {
        return Ok(Box::new(iter::empty()));
    }
    if let Some(name) = arguments.take_first() {
        let apply = move |item: Result<Value<'a>>| filter(name.text()?, item?, copy(&arguments)?);
        return Ok(Box::new(items.iterate()?.map(apply)));
    }
    let [attribute, default] =
        arguments.bind("map", [("attribute", None), ("default", Some(Value::None))])?;
    let getter = Getter::new(&attribute)?.with_default(default);
    Ok(Box::new(items.iterate()?.map(move |item| getter.get(&item?))))
}

/// `select`, `reject`, `selectattr` or `rejectattr`.
pub(super) fn select<'a>(
    name: &str,
    items: Value<'a>,
    arguments: Arguments<'a>,
) -> Result<Value<'a>> {
    let wanted = name.starts_with("select");
    let takes_attribute = name.ends_with("attr");
    Generator::lazy(items, arguments, move |items, mut arguments| {
        if !items.is_true()? {
            return Ok(Box::new(iter::empty()));
        }
        let attribute = if takes_attribute { arguments.take_first() } else { Some(Value::None) };
        let Some(attribute) = attribute else {
            fail!("`selectattr` and `rejectattr` need an attribute");
        };
        let getter = Getter::new(&attribute)?;
        let test_name = arguments.take_first();
        keep_if(&items, move |item| {
            let tested = getter.get(item)?;
            let passes = match &test_name {
                Some(name) => test(name.text()?, &tested, copy(&arguments)?)?,
                None => tested.is_true()?,
            };
            Ok(passes == wanted)
        })
    })
}

pub(super) fn unique<'a>(items: Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let bound = Arguments::of(bind_key("unique", arguments)?);
    Generator::lazy(items, bound, |items, bound| {
        let [case_sensitive, attribute] = bind_key("unique", bound)?;
        let getter = Getter::key(&attribute, &case_sensitive)?;
        let mut seen = Dict::new()?;
        keep_if(&items, move |item| seen.insert(getter.get(item)?, Value::None))
    })
}

/// Rows of a given length.
pub(super) fn batch<'a>(items: Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [length, fill] =
        arguments.bind("batch", [("linecount", None), ("fill_with", Some(Value::None))])?;
    let length = positive("batch", &length)?;
    Generator::lazy(items, Arguments::of([fill]), move |items, fill| {
        let mut items = items.iterate()?.peekable();
        Ok(Box::new(iter::from_fn(move || {
            items.peek()?;
            let row = filled(items.by_ref(), &fill.positional[0], length);
            // Jinja takes the next row's first item before it gives this row.
            Some(items.next_if(Result::is_err).unwrap_or(row))
        })))
    })
}

/// The filter `slice`: a given number of lists, the longer ones first.
pub(super) fn columns<'a>(items: Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [count, fill] =
        arguments.bind("slice", [("slices", None), ("fill_with", Some(Value::None))])?;
    let count = positive("slice", &count)?;
    Generator::lazy(items, Arguments::of([fill]), move |items, fill| {
        let items = Value::from(items.to_list()?);
        let length = items.len()?;
        let mut items = items.iterate()?;
        Ok(Box::new((0..count).map(move |column| {
            let taken = length / count + usize::from(column < length % count);
            filled(items.by_ref().take(taken), &fill.positional[0], length / count + 1)
        })))
    })
}

fn positive(name: &str, count: &Value<'_>) -> Result<usize> {
    match count.as_int().map(usize::try_from) {
        Some(Ok(count @ 1..)) => Ok(count),
        _ => refuse!("`{name}` by other than a positive integer"),
    }
}

/// A list of up to so many items. Unless `fill` is none, it makes up the number.
fn filled<'a>(
    items: impl Iterator<Item = Result<Value<'a>>>,
    fill: &Value<'a>,
    length: usize,
) -> Result<Value<'a>> {
    let fill =
        iter::repeat_with(|| Ok(fill.clone())).take_while(|fill| !matches!(fill, Ok(Value::None)));
    Value::collect(Kind::List, items.chain(fill).take(length))
}

fn keep_if<'a>(
    items: &Value<'a>,
    mut keeps: impl FnMut(&Value<'a>) -> Result<bool> + 'a,
) -> Result<Items<'a>> {
    let kept = items.iterate()?.filter_map(move |item| {
        item.and_then(|item| Ok(keeps(&item)?.then_some(item))).transpose()
    });
    Ok(Box::new(kept))
}

fn copy<'a>(arguments: &Arguments<'a>) -> Result<Arguments<'a>> {
    limits::spend(2 + arguments.values().count())?;
    Ok(arguments.clone())
}
