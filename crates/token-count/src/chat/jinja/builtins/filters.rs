//! Finds a filter by its name.

use super::{collections, generators, numbers, strings};
use crate::chat::jinja::python::{Arguments, Generator, Operator, Value};
use crate::chat::jinja::{Result, fail, refuse};

/// All that Jinja has, whether or not they are here.
const JINJA_FILTERS: &str = "abs attr batch capitalize center count d default \
    dictsort e escape filesizeformat first float forceescape format groupby indent int items join last \
    length list lower map max min pprint random reject rejectattr replace reverse round safe select \
    selectattr slice sort string striptags sum title tojson trim truncate unique upper urlencode urlize \
    wordcount wordwrap xmlattr";

pub(crate) fn is_filter(name: &str) -> bool {
    JINJA_FILTERS.split(' ').any(|known| known == name)
}

pub(crate) fn filter<'a>(
    name: &str,
    value: Value<'a>,
    mut arguments: Arguments<'a>,
) -> Result<Value<'a>> {
    match name {
        "default" | "d" => {
            let [default, if_false] = arguments.bind(
                name,
                [("default_value", Some("".into())), ("boolean", Some(false.into()))],
            )?;
            let is_missing = value.is_undefined() || (if_false.is_true()? && !value.is_true()?);
            Ok(if is_missing { default } else { value })
        }
        "attr" => {
            let [attribute] = arguments.bind(name, [("name", None)])?;
            let attribute = attribute.text()?;
            let found = value.real_attribute(attribute)?;
            Ok(found.unwrap_or_else(|| Value::Undefined(attribute.clone())))
        }
        "trim" => {
            let only = arguments.bind(name, [("chars", Some(Value::None))])?;
            value.into_text()?.call("strip", Arguments::of(only))
        }
        "center" => {
            let width = arguments.bind(name, [("width", Some(Value::Int(80)))])?;
            value.into_text()?.call(name, Arguments::of(width))
        }
        "lower" | "upper" | "capitalize" => value.into_text()?.call(name, arguments),
        "format" => {
            let values = if arguments.keywords.is_empty() {
                Value::tuple(arguments.positional.drain(..))?
            } else {
                arguments.take_keywords()?.into()
            };
            arguments.finish(name)?;
            Operator::Modulo.apply(value.into_text()?.into(), values)
        }
        "replace" => strings::replace(value, arguments),
        "indent" => strings::indent(&value, arguments),
        "truncate" => strings::truncate(value, arguments),
        "tojson" => strings::to_json(&value, arguments),
        "int" => numbers::int(&value, arguments),
        "float" => numbers::float(&value, arguments),
        "round" => numbers::round(&value, arguments),
        "join" => collections::join(&value, arguments),
        "sum" => collections::sum(&value, arguments),
        "min" | "max" => collections::extreme(name, &value, arguments),
        "sort" => collections::sort(&value, arguments),
        "dictsort" => collections::sort_dict(&value, arguments),
        "groupby" => collections::group_by(&value, arguments),
        "batch" => generators::batch(value, arguments),
        "slice" => generators::columns(value, arguments),
        "unique" => generators::unique(value, arguments),
        "map" => Generator::lazy(value, arguments, generators::map),
        "select" | "reject" | "selectattr" | "rejectattr" => {
            generators::select(name, value, arguments)
        }
        _ => {
            let result = plain_filter(name, value)?;
            arguments.finish(name).map(|()| result)
        }
    }
}

/// The filters that take no argument.
fn plain_filter<'a>(name: &str, value: Value<'a>) -> Result<Value<'a>> {
    Ok(match name {
        "length" | "count" => value.len()?.into(),
        "string" => value.into_text()?.into(),
        "safe" => value.into_text()?.with_markup(true).into(),
        "escape" | "e" => value.into_text()?.escape()?.into(),
        "forceescape" => value.into_text()?.with_markup(false).escape()?.into(),
        "title" => strings::title(&value.into_text()?)?,
        "abs" => value.map_number(i128::checked_abs, f64::abs)?,
        "list" => value.to_list()?.into(),
        "first" => value.iterate()?.next().unwrap_or(Ok(Value::undefined("")))?,
        "last" => collections::last(&value)?,
        "reverse" => generators::reverse(value)?,
        "items" => {
            Generator::lazy(value, Arguments::default(), |value, _| generators::items(&value))?
        }
        _ if is_filter(name) => refuse!("the filter `{name}`"),
        _ => fail!("Jinja has no filter `{name}`"),
    })
}
