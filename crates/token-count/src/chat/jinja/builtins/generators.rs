//! Filters that give a generator. They do nothing, and so cannot fail, until an item is asked for.

use std::iter;

use super::collections::{Getter, bind_key};
use super::{filter, test};
use crate::chat::jinja::python::{Arguments, Dict, Generator, Items, Kind, Value};
use crate::chat::jinja::{Result, fail, limits};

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
    let mut getter = Getter::new(&attribute)?;
    getter.default = Some(default).filter(|default| !matches!(default, Value::None));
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
