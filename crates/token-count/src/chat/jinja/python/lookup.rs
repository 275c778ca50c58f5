//! `a.b`, `a[b]` and slices, as Jinja's sandbox does them.

use super::methods::Method;
use super::{Range, Text, Value};
use crate::chat::jinja::{Result, limits, refuse};

#[rustfmt::skip]
const STR_METHODS: [&str; 47] = [
    "capitalize", "casefold", "center", "count", "encode", "endswith", "expandtabs", "find",
    "format", "format_map", "index", "isalnum", "isalpha", "isascii", "isdecimal", "isdigit",
    "isidentifier", "islower", "isnumeric", "isprintable", "isspace", "istitle", "isupper",
    "join", "ljust", "lower", "lstrip", "maketrans", "partition", "removeprefix", "removesuffix",
    "replace", "rfind", "rindex", "rjust", "rpartition", "rsplit", "rstrip", "split",
    "splitlines", "startswith", "strip", "swapcase", "title", "translate", "upper", "zfill",
];

/// The attributes that Python has for a value and that are not implemented.
fn refused_attributes(value: &Value<'_>) -> &'static str {
    match value {
        Value::Bool(_) | Value::Int(_) | Value::Float(_) => {
            "as_integer_ratio bit_count bit_length conjugate denominator from_bytes from_number \
            fromhex hex imag is_integer numerator real to_bytes"
        }
        Value::Range(_) => "start step stop",
        Value::Sequence(_) => "isdisjoint mapping",
        Value::Generator(_) => "close send throw gi_running gi_suspended gi_yieldfrom",
        Value::Joiner(_) => "sep used",
        _ => "",
    }
}

impl<'a> Value<'a> {
    /// `a.b`. A real attribute comes first, so the `items` of a dict is its method.
    pub(crate) fn attribute(&self, name: Text<'a>) -> Result<Self> {
        if let Some(found) = self.real_attribute(&name)? {
            return Ok(found);
        }
        if let Self::Dict(dict) = self
            && let Some(found) = dict.field(&name)?
        {
            if name.starts_with("__") && name.ends_with("__") {
                refuse!("the attribute `{}`", &*name);
            }
            return Ok(found.clone());
        }
        Ok(Self::Undefined(name))
    }

    /// `a[b]`. An item comes first.
    pub(crate) fn item(&self, key: &Self) -> Result<Self> {
        let found = match (self, key.as_int()) {
            (Self::Undefined(_), _) => return Err(self.is_not("a value with items")),
            (Self::Dict(dict), _) if key.is_hashable()? => dict.get(key)?.cloned(),
            (Self::Text(text), Some(index)) => character(text, index)?,
            (Self::Sequence(items), Some(index)) if !items.kind.is_view() => {
                position(index, items.len()).map(|at| items[at].clone())
            }
            (Self::Range(range), Some(index)) => {
                position(index, range.len()).map(|at| Self::Int(range.at(at as i64)))
            }
            _ => None,
        };
        Ok(match (found, key) {
            (Some(found), _) => found,
            (None, Self::Text(name)) => {
                self.real_attribute(name)?.unwrap_or_else(|| Self::Undefined(name.clone()))
            }
            (None, _) => Self::undefined(""),
        })
    }

    /// Python's `getattr`. The sandbox makes the methods that change a list or a dict undefined.
    pub(crate) fn real_attribute(&self, name: &Text<'a>) -> Result<Option<Self>> {
        let is_method = match (self, &**name) {
            (Self::Undefined(_), name) if name.starts_with('_') => {
                refuse!("`{name}` of an undefined value")
            }
            (Self::Undefined(_), _) => return Err(self.is_not("a value with attributes")),
            (Self::Namespace(fields), _) => {
                return Ok(fields.borrow().field(name)?.cloned());
            }
            (Self::Loop(_), "cycle" | "changed") => true,
            (Self::Loop(state), name) => return state.attribute(name),
            (Self::Dict(_), "clear" | "pop" | "popitem" | "setdefault" | "update") => {
                return Ok(Some(Self::Undefined(name.clone())));
            }
            (Self::Dict(_), name) => {
                matches!(name, "copy" | "fromkeys" | "get" | "items" | "keys" | "values")
            }
            (Self::Text(text), "escape" | "striptags" | "unescape") => text.is_markup,
            (Self::Text(_), name) => STR_METHODS.contains(&name),
            (Self::Sequence(pair), "grouper") if pair.is_group => return Ok(pair.first().cloned()),
            (Self::Sequence(pair), "list") if pair.is_group => return Ok(pair.last().cloned()),
            (Self::Sequence(items), name) if !items.kind.is_view() => {
                matches!(name, "count" | "index") || (name == "copy" && self.as_tuple().is_none())
            }
            (Self::Range(_), "count" | "index") => true,
            (Self::None | Self::Method(_), _) => false,
            (Self::Macro(_) | Self::Function(_), name) => {
                refuse!("`{name}` of this {}", self.type_name())
            }
            (_, name) if refused_attributes(self).split_whitespace().any(|known| known == name) => {
                refuse!("`{name}` of this {}", self.type_name())
            }
            _ => false,
        };
        is_method.then(|| Method::bind(self.clone(), name.clone())).transpose()
    }

    /// `a[start:stop:step]`.
    pub(crate) fn slice(&self, bounds: &[Self; 3]) -> Result<Self> {
        // Jinja fails on what is refused here too, except among constants, where it gives an undefined value.
        if let Some(bound) = bounds.iter().find(|bound| {
            !matches!(bound, Self::None | Self::Bool(_) | Self::Int(_) | Self::Undefined(_))
        }) {
            refuse!("a {} as the bound of a slice", bound.type_name());
        }
        match self {
            Self::Text(text) => Ok(slice_text(text, positions(bounds, self.len()?)?)?.into()),
            Self::Sequence(items) if !items.kind.is_view() => {
                let taken = positions(bounds, items.len())?.items();
                Self::collect(items.kind, taken.map(|at| Ok(items[at as usize].clone())))
            }
            Self::Range(range) => {
                let taken = positions(bounds, range.len())?;
                let step = i128::from(range.step) * i128::from(taken.step);
                let narrow = |number| Self::Int(number).integer();
                let start = narrow(range.at(taken.start))?;
                let stop = narrow(range.at(taken.stop))?;
                Ok(Self::Range(Range::new(start, stop, narrow(step)?)?))
            }
            Self::Undefined(_) => Err(self.is_not("a string or a list")),
            _ => refuse!("a slice of {}", self.type_name()),
        }
    }
}

fn position(index: i128, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index + length as i128 } else { index };
    usize::try_from(from_start).ok().filter(|&at| at < length)
}

fn character<'a>(text: &Text<'a>, index: i128) -> Result<Option<Value<'a>>> {
    let Ok(skipped) = usize::try_from(if index < 0 { -(index + 1) } else { index }) else {
        return Ok(None);
    };
    let found = if index < 0 {
        limits::spend(skipped.min(text.len()) / 8)?;
        text.chars().nth_back(skipped)
    } else {
        limits::skim(skipped.min(text.len()))?;
        text.chars().nth(skipped)
    };
    found.map(|found| Ok(text.similar(found.encode_utf8(&mut [0; 4]))?.into())).transpose()
}

/// The positions that a slice takes of so many items.
fn positions(bounds: &[Value<'_>; 3], length: usize) -> Result<Range> {
    let [start, stop, step] = bounds;
    let step = if matches!(step, Value::None) { 1 } else { step.integer()? };
    let length = length as i64;
    let lowest = if step < 0 { -1 } else { 0 };
    let highest = lowest + length;
    let bound = |given: &Value<'_>, default: i64| {
        if matches!(given, Value::None) {
            return Ok(default);
        }
        let index = given.integer()?;
        Ok((if index < 0 { index + length } else { index }).clamp(lowest, highest))
    };
    if step < 0 {
        Range::new(bound(start, highest)?, bound(stop, lowest)?, step)
    } else {
        Range::new(bound(start, lowest)?, bound(stop, highest)?, step)
    }
}

fn slice_text<'a>(text: &Text<'a>, taken: Range) -> Result<Text<'a>> {
    let count = taken.len();
    if count == 0 {
        return text.part("");
    }
    let start = taken.start as usize;
    if taken.step == 1 {
        return text.part(characters(text, start, count));
    }
    limits::scan(text)?;
    let stride = usize::try_from(taken.step.unsigned_abs()).unwrap_or(usize::MAX);
    let picked: String = if taken.step > 0 {
        text.chars().skip(start).step_by(stride).take(count).collect()
    } else {
        characters(text, 0, start + 1).chars().rev().step_by(stride).take(count).collect()
    };
    text.similar(&picked)
}

/// Up to `count` characters, from the one at `start`.
pub(super) fn characters(text: &str, start: usize, count: usize) -> &str {
    let rest = skip(text, start);
    &rest[..rest.len() - skip(rest, count).len()]
}

fn skip(text: &str, count: usize) -> &str {
    let mut rest = text.chars();
    if let Some(last) = count.checked_sub(1) {
        rest.nth(last);
    }
    rest.as_str()
}
