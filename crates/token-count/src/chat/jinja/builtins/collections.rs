//! Filters that read all of a collection at once.

use std::cmp::Ordering;

use crate::chat::jinja::python::{Arguments, Kind, Operator, Sequence, Value, is_digits, sorted};
use crate::chat::jinja::{Result, fail, limits, refuse};

/// What a filter reads of each item: an `attribute` such as `function.name` or `0`.
pub(super) struct Getter<'a> {
    path: Sequence<'a>,
    /// For a part of the path that is undefined.
    default: Option<Value<'a>>,
    ignores_case: bool,
}

impl<'a> Getter<'a> {
    pub(super) fn new(attribute: &Value<'a>) -> Result<Self> {
        let mut path = Sequence::new(Kind::List)?;
        match attribute {
            Value::None => {}
            Value::Text(text) => {
                limits::scan(text)?;
                for part in text.split('.') {
                    path.push(match part.parse() {
                        _ if !is_digits(part)? => text.part(part)?.into(),
                        Ok(index) => Value::Int(index),
                        Err(_) => refuse!("the index `{part}`"),
                    })?;
                }
            }
            other => path.push(other.clone())?,
        }
        Ok(Self { path, default: None, ignores_case: false })
    }

    pub(super) fn with_default(self, default: Value<'a>) -> Self {
        Self { default: Some(default).filter(|default| !matches!(default, Value::None)), ..self }
    }

    /// For comparing items.
    pub(super) fn key(attribute: &Value<'a>, case_sensitive: &Value<'a>) -> Result<Self> {
        Ok(Self { ignores_case: !case_sensitive.is_true()?, ..Self::new(attribute)? })
    }

    pub(super) fn get(&self, item: &Value<'a>) -> Result<Value<'a>> {
        limits::spend(1 + self.path.len())?;
        let mut found = item.clone();
        for part in self.path.iter() {
            found = match (found.item(part)?, &self.default) {
                (Value::Undefined(_), Some(default)) => default.clone(),
                (found, _) => found,
            };
        }
        match found {
            Value::Text(text) if self.ignores_case => text.call("lower", Arguments::default()),
            _ => Ok(found),
        }
    }
}

/// The key of `min`, `max` and `unique`.
pub(super) fn bind_key<'a>(name: &str, arguments: Arguments<'a>) -> Result<[Value<'a>; 2]> {
    arguments.bind(name, [("case_sensitive", Some(false.into())), ("attribute", Some(Value::None))])
}

pub(super) fn join<'a>(items: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [separator, attribute] =
        arguments.bind("join", [("d", Some("".into())), ("attribute", Some(Value::None))])?;
    let getter = Getter::new(&attribute)?;
    let texts = items.iterate()?.map(|item| getter.get(&item?)?.into_text());
    separator.into_text()?.with_markup(false).join(texts)
}

pub(super) fn sum<'a>(items: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [attribute, mut total] = arguments
        .bind("sum", [("attribute", Some(Value::None)), ("start", Some(Value::Int(0)))])?;
    if matches!(total, Value::Text(_)) {
        fail!("`sum` does not take strings");
    }
    let getter = Getter::new(&attribute)?;
    let mut rounded_off = 0.0;
    for item in items.iterate()? {
        let item = getter.get(&item?)?;
        let terms = total.as_number().zip(item.as_number());
        total = Operator::Add.apply(total, item)?;
        if let (Value::Float(sum), Some((left, right))) = (&total, terms) {
            let kept_of_right = sum - left.to_float();
            rounded_off +=
                (left.to_float() - (sum - kept_of_right)) + (right.to_float() - kept_of_right);
        }
    }
    // Python adds back what was rounded off, but only since 3.12.
    if matches!(total, Value::Float(sum) if sum + rounded_off != sum) {
        refuse!("a `sum` of floats that depends on Python's version");
    }
    Ok(total)
}

/// `min` or `max`. Of equal items, it gives the first.
pub(super) fn extreme<'a>(
    name: &str,
    items: &Value<'a>,
    arguments: Arguments<'a>,
) -> Result<Value<'a>> {
    let [case_sensitive, attribute] = bind_key(name, arguments)?;
    let getter = Getter::key(&attribute, &case_sensitive)?;
    let better = if name == "min" { Ordering::Less } else { Ordering::Greater };
    let mut best = Value::undefined("");
    let mut best_key = None;
    for item in items.iterate()? {
        let item = item?;
        let key = getter.get(&item)?;
        if best_key.as_ref().map_or(Ok(better), |best_key| key.order(best_key))? == better {
            best = item;
            best_key = Some(key);
        }
    }
    Ok(best)
}

pub(super) fn sort<'a>(items: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [reverse, case_sensitive, attribute] = arguments.bind(
        "sort",
        [
            ("reverse", Some(false.into())),
            ("case_sensitive", Some(false.into())),
            ("attribute", Some(Value::None)),
        ],
    )?;
    let attributes = match &attribute {
        Value::Text(text) => text.call("split", Arguments::of([",".into()]))?,
        _ => Value::tuple([attribute])?,
    };
    let getters = attributes.iterate()?.map(|attribute| Getter::key(&attribute?, &case_sensitive));
    let getters = getters.collect::<Result<Vec<_>>>()?;
    let key = |item: &Value<'a>| {
        Value::collect(Kind::List, getters.iter().map(|getter| getter.get(item)))
    };
    Ok(sorted(items, key, reverse.flag()?)?.into())
}

pub(super) fn sort_dict<'a>(dict: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [case_sensitive, by, reverse] = arguments.bind(
        "dictsort",
        [
            ("case_sensitive", Some(false.into())),
            ("by", Some("key".into())),
            ("reverse", Some(false.into())),
        ],
    )?;
    let position = match &**by.text()? {
        "key" => 0,
        "value" => 1,
        _ => fail!("`dictsort` sorts by `key` or by `value`"),
    };
    let getter = Getter::key(&Value::Int(position), &case_sensitive)?;
    let pairs = dict.dict()?.view(Kind::Items)?;
    Ok(sorted(&pairs, |pair| getter.get(pair), reverse.flag()?)?.into())
}

pub(super) fn group_by<'a>(items: &Value<'a>, arguments: Arguments<'a>) -> Result<Value<'a>> {
    let [attribute, default, case_sensitive] = arguments.bind(
        "groupby",
        [
            ("attribute", None),
            ("default", Some(Value::None)),
            ("case_sensitive", Some(false.into())),
        ],
    )?;
    let key = Getter::key(&attribute, &case_sensitive)?.with_default(default.clone());
    let label = Getter::new(&attribute)?.with_default(default);
    let items = sorted(items, |item| key.get(item), false)?;
    let mut groups = Sequence::new(Kind::List)?;
    let mut rest = &items[..];
    while let Some(first) = rest.first() {
        let wanted = key.get(first)?;
        let mut size = 1;
        while size < rest.len() && key.get(&rest[size])?.equals(&wanted)? {
            size += 1;
        }
        let members = Value::collect(Kind::List, rest[..size].iter().cloned().map(Ok));
        let mut group = Sequence::collect(Kind::Tuple, [label.get(first), members])?;
        group.is_group = true;
        groups.push(group.into())?;
        rest = &rest[size..];
    }
    Ok(groups.into())
}

pub(super) fn last<'a>(items: &Value<'a>) -> Result<Value<'a>> {
    let last = match items {
        Value::Text(_) | Value::Range(_) => return items.item(&Value::Int(-1)),
        Value::Sequence(items) => items.last().cloned(),
        Value::Dict(_) | Value::Undefined(_) => items.to_list()?.last().cloned(),
        _ => return Err(items.is_not("a list")),
    };
    Ok(last.unwrap_or_else(|| Value::undefined("")))
}
