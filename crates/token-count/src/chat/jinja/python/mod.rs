//! Python's values, and what its operators and methods do with them.

mod arguments;
mod arithmetic;
mod case;
mod compare;
mod dict;
mod field;
mod format;
mod iterate;
mod json;
mod lookup;
mod methods;
mod print;
mod sequence;
mod split;
mod string_methods;
mod text;
mod value;

pub(crate) use arguments::Arguments;
pub(crate) use arithmetic::{Number, Operator, too_large, truncate};
pub(crate) use case::is_digits;
pub(crate) use compare::{Comparison, sorted};
pub(crate) use dict::Dict;
pub(crate) use iterate::{Generator, Items};
pub(crate) use json::JsonStyle;
pub(crate) use print::hex_escape;
pub(crate) use sequence::{Kind, Range, Sequence};
pub(crate) use split::{is_space, lines};
pub(crate) use text::{Buffer, Text};
pub(crate) use value::{Namespace, Value};
