//! The functions that every template has.

use std::cell::Cell;
use std::rc::Rc;

use chrono::NaiveDateTime;

use crate::chat::jinja::limits::Memory;
use crate::chat::jinja::python::{Arguments, Buffer, Dict, Kind, Namespace, Range, Text, Value};
use crate::chat::jinja::{Result, fail, limits, refuse};

/// All that are defined, whether or not they are here.
pub(crate) const FUNCTIONS: [&str; 8] =
    ["cycler", "dict", "joiner", "lipsum", "namespace", "raise_exception", "range", "strftime_now"];

/// The limit of Jinja's sandbox.
const MAX_RANGE: usize = 100_000;

pub(crate) fn function<'a>(name: &str, arguments: Arguments<'a>) -> Result<Value<'a>> {
    match name {
        "dict" => Ok(dict(name, arguments)?.into()),
        "joiner" => Ok(Value::Joiner(Rc::new(Joiner::new(arguments)?))),
        "namespace" => {
            let namespace = Namespace::new(Dict::new()?);
            for (name, value) in dict(name, arguments)?.iter() {
                set_attribute(&namespace, name.clone(), value.clone())?;
            }
            Ok(Value::Namespace(Rc::new(namespace)))
        }
        "range" => range(&arguments),
        "raise_exception" => {
            let [message] = arguments.bind(name, [("message", None)])?;
            fail!("{}", &*message.into_text()?)
        }
        "strftime_now" => {
            let [format] = arguments.bind(name, [("format", None)])?;
            strftime(chrono::Local::now().naive_local(), format.text()?)
        }
        _ => refuse!("the function `{name}`"),
    }
}

/// What `joiner()` makes. Its first call gives nothing, and each later one the separator.
pub(crate) struct Joiner<'a> {
    separator: Text<'a>,
    is_used: Cell<bool>,
    _memory: Memory,
}

impl<'a> Joiner<'a> {
    fn new(arguments: Arguments<'a>) -> Result<Self> {
        let [Value::Text(separator)] = arguments.bind("joiner", [("sep", Some(", ".into()))])?
        else {
            refuse!("a `joiner` of other than a string");
        };
        let memory = Memory::take(size_of::<Self>())?;
        Ok(Self { separator, is_used: Cell::new(false), _memory: memory })
    }

    pub(crate) fn call(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        arguments.finish("joiner")?;
        Ok(if self.is_used.replace(true) { self.separator.clone().into() } else { "".into() })
    }
}

pub(crate) fn set_attribute<'a>(
    namespace: &Namespace<'a>,
    name: Value<'a>,
    value: Value<'a>,
) -> Result<()> {
    if let Value::Text(name) = &name
        && name.starts_with('_')
    {
        fail!("transformers lets no namespace have `{}`, which starts with `_`", &**name);
    }
    namespace.borrow_mut().insert(name, value).map(drop)
}

fn dict<'a>(name: &str, mut arguments: Arguments<'a>) -> Result<Dict<'a>> {
    let mut dict = Dict::new()?;
    if let Some(source) = arguments.take_first() {
        let pairs = match &source {
            Value::Dict(source) => source.view(Kind::Items)?,
            Value::Undefined(_) => return Err(source.is_not("a dict")),
            _ => source,
        };
        for pair in pairs.iterate()? {
            let pair = pair?.unpack(2)?;
            dict.insert(pair[0].clone(), pair[1].clone())?;
        }
    }
    for (key, value) in arguments.take_keywords()?.iter() {
        dict.insert(key.clone(), value.clone())?;
    }
    arguments.finish(name)?;
    Ok(dict)
}

fn range<'a>(arguments: &Arguments<'a>) -> Result<Value<'a>> {
    arguments.forbid_keywords("range")?;
    let range = match &arguments.positional[..] {
        [stop] => Range::new(0, stop.integer()?, 1)?,
        [start, stop] => Range::new(start.integer()?, stop.integer()?, 1)?,
        [start, stop, step] => Range::new(start.integer()?, stop.integer()?, step.integer()?)?,
        _ => fail!("`range` takes one to three arguments"),
    };
    if range.len() > MAX_RANGE {
        fail!("a range has more than the limit of {MAX_RANGE} items");
    }
    Ok(Value::Range(range))
}

/// chrono is given only the codes that it writes as C does. Python writes dates in C's own locale.
fn strftime<'a>(time: NaiveDateTime, format: &str) -> Result<Value<'a>> {
    limits::spend(format.len().saturating_mul(8))?;
    if format.contains('\0') {
        refuse!("a NUL in `strftime_now`");
    }
    let mut out = Buffer::default();
    let mut rest = format;
    while let Some(start) = rest.find('%') {
        out.push(&rest[..start])?;
        let length = if rest[start..].starts_with("%-") { 3 } else { 2 };
        let code = &rest[start..rest.ceil_char_boundary(start + length)];
        let known =
            if length == 3 { "deHIjklmMSy" } else { "aAbBcCdDeFGhHIjklmMnpPrRStTuUVwWxXyY%" };
        match code {
            "%f" => out.push(&time.format("%6f").to_string())?,
            // Python's `now` has no time zone.
            "%z" | "%Z" => {}
            _ if code.len() == length && code.ends_with(|last| known.contains(last)) => {
                out.push(&time.format(code).to_string())?;
            }
            _ => refuse!("`{code}` in `strftime_now`"),
        }
        rest = &rest[start + code.len()..];
    }
    out.push(rest)?;
    Ok(out.into())
}
