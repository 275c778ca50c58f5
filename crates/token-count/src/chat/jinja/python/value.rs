//! What an expression gives.

use std::cell::RefCell;
use std::rc::Rc;

use super::methods::Method;
use super::{Buffer, Dict, Generator, Kind, Range, Sequence, Text, too_large};
use crate::chat::jinja::builtins::Joiner;
use crate::chat::jinja::render::{Closure, Loop};
use crate::chat::jinja::{Error, Result, limits, refuse};

/// What `namespace()` makes. Nothing else that a template can change holds values.
pub(crate) type Namespace<'a> = RefCell<Dict<'a>>;

/// It may borrow from the template and the chat.
#[derive(Clone)]
pub(crate) enum Value<'a> {
    /// With the name that was not found, if there is one.
    Undefined(Text<'a>),
    None,
    Bool(bool),
    Int(i128),
    /// Always finite.
    Float(f64),
    Text(Text<'a>),
    Sequence(Rc<Sequence<'a>>),
    Range(Range),
    Dict(Rc<Dict<'a>>),
    Generator(Rc<Generator<'a>>),
    Namespace(Rc<Namespace<'a>>),
    Loop(Rc<Loop<'a>>),
    Macro(Rc<Closure<'a>>),
    Method(Rc<Method<'a>>),
    Function(&'a str),
    Joiner(Rc<Joiner<'a>>),
}

impl<'a> Value<'a> {
    pub(crate) fn undefined(name: &'a str) -> Self {
        Self::Undefined(name.into())
    }

    pub(crate) fn float(number: f64) -> Result<Self> {
        if !number.is_finite() {
            refuse!("a number that is not finite");
        }
        Ok(Self::Float(number))
    }

    /// A part of the chat. The limits grow with its size.
    pub(crate) fn from_json(json: &'a serde_json::Value) -> Result<Self> {
        Self::from_nested_json(json, 0)
    }

    fn from_nested_json(json: &'a serde_json::Value, depth: usize) -> Result<Self> {
        use serde_json::Value as Json;

        limits::allow_for(16 + json.as_str().map_or(0, str::len));
        let inner = |json| Self::from_nested_json(json, limits::depth_around(depth)?);
        match json {
            Json::Null => Ok(Self::None),
            Json::Bool(flag) => Ok(Self::Bool(*flag)),
            Json::Number(number) if number.is_f64() => {
                Self::float(number.as_f64().unwrap_or(f64::NAN))
            }
            Json::Number(number) => number.as_i128().map(Self::Int).ok_or_else(too_large),
            Json::String(text) => Ok(text.as_str().into()),
            Json::Array(items) => {
                limits::deeper(|| Self::collect(Kind::List, items.iter().map(inner)))
            }
            Json::Object(fields) => limits::deeper(|| {
                let mut dict = Dict::new()?;
                dict.is_from_chat = true;
                for (key, value) in fields {
                    dict.insert(key.as_str().into(), inner(value)?)?;
                }
                Ok(dict.into())
            }),
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Undefined(_) => "Undefined",
            Self::None => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(text) if text.is_markup => "Markup",
            Self::Text(_) => "str",
            Self::Sequence(sequence) => sequence.kind.name(),
            Self::Range(_) => "range",
            Self::Dict(_) => "dict",
            Self::Generator(_) => "generator",
            Self::Namespace(_) => "namespace",
            Self::Loop(_) => "loop",
            Self::Macro(_) => "macro",
            Self::Method(_) => "method",
            Self::Function(_) => "function",
            Self::Joiner(_) => "joiner",
        }
    }

    /// How deep a walk of the value goes, or dropping it. Namespaces and loops are emptied apart.
    #[inline]
    pub(crate) fn depth(&self) -> usize {
        match self {
            Self::Sequence(sequence) => sequence.depth,
            Self::Dict(dict) => dict.depth,
            Self::Generator(generator) => generator.depth,
            Self::Method(method) => method.receiver.depth() + 1,
            _ => 0,
        }
    }

    pub(crate) fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_))
    }

    #[inline]
    pub(crate) fn is_true(&self) -> Result<bool> {
        Ok(match self {
            Self::Undefined(_) | Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::Sequence(_) | Self::Range(_) | Self::Dict(_) | Self::Loop(_) => self.len()? > 0,
            Self::Generator(_)
            | Self::Namespace(_)
            | Self::Macro(_)
            | Self::Method(_)
            | Self::Function(_)
            | Self::Joiner(_) => true,
        })
    }

    pub(crate) fn len(&self) -> Result<usize> {
        match self {
            Self::Undefined(_) => Ok(0),
            Self::Text(text) => {
                limits::skim(text.len())?;
                Ok(text.chars().count())
            }
            Self::Sequence(sequence) => Ok(sequence.len()),
            Self::Range(range) => Ok(range.len()),
            Self::Dict(dict) => Ok(dict.len()),
            Self::Loop(state) => state.length(),
            _ => Err(self.is_not("a value with a length")),
        }
    }

    /// The value of an `int` or a `bool`.
    pub(crate) fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some((*flag).into()),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    /// An argument that must be an integer, of a size that Python takes for a count.
    pub(crate) fn integer(&self) -> Result<i64> {
        let number = self.as_int().ok_or_else(|| self.is_not("an integer"))?;
        number.try_into().map_err(|_| Error::unsupported("a count or a position past 64 bits"))
    }

    /// As [`Self::integer`], where a negative one counts as zero.
    pub(crate) fn count(&self) -> Result<usize> {
        Ok(usize::try_from(self.integer()?.max(0)).unwrap_or(usize::MAX))
    }

    /// An option that Python up to 3.11 reads as an integer of 32 bits, and later ones as any value.
    pub(crate) fn flag(&self) -> Result<bool> {
        match self.as_int().map(i32::try_from) {
            Some(Ok(number)) => Ok(number != 0),
            _ => refuse!("this {} in place of `true` or `false`", self.type_name()),
        }
    }

    /// An argument that must be a string.
    pub(crate) fn text(&self) -> Result<&Text<'a>> {
        match self {
            Self::Text(text) => Ok(text),
            _ => Err(self.is_not("a string")),
        }
    }

    pub(crate) fn dict(&self) -> Result<&Dict<'a>> {
        match self {
            Self::Dict(dict) => Ok(dict),
            _ => Err(self.is_not("a dict")),
        }
    }

    pub(crate) fn namespace(&self) -> Result<&Namespace<'a>> {
        match self {
            Self::Namespace(namespace) => Ok(namespace),
            _ => Err(self.is_not("a namespace")),
        }
    }

    /// The error for a value of the wrong type.
    pub(crate) fn is_not(&self, wanted: &str) -> Error {
        match self {
            Self::Undefined(name) if !name.is_empty() => {
                Error::new(format_args!("`{}` is undefined", &**name))
            }
            _ => Error::new(format_args!("expected {wanted}, not {}", self.type_name())),
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Value<'_> {
    fn from(number: usize) -> Self {
        Self::Int(number as i128)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<Text<'a>> for Value<'a> {
    fn from(text: Text<'a>) -> Self {
        Self::Text(text)
    }
}

impl From<Buffer> for Value<'_> {
    fn from(buffer: Buffer) -> Self {
        Self::Text(buffer.into())
    }
}

impl<'a> From<Dict<'a>> for Value<'a> {
    fn from(dict: Dict<'a>) -> Self {
        Self::Dict(Rc::new(dict))
    }
}
