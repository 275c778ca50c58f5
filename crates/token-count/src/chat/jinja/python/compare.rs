//! Equality, order and membership.

use std::cmp::Ordering;
use std::rc::Rc;

use super::arithmetic::mismatch;
use super::{Kind, Number, Sequence, Value, truncate};
use crate::chat::jinja::{Result, limits, refuse};

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    /// By its symbol, or by its name as a test.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "==" | "eq" | "equalto" => Self::Equal,
            "!=" | "ne" => Self::NotEqual,
            "<" | "lt" | "lessthan" => Self::Less,
            "<=" | "le" => Self::LessOrEqual,
            ">" | "gt" | "greaterthan" => Self::Greater,
            ">=" | "ge" => Self::GreaterOrEqual,
            _ => return None,
        })
    }

    pub(crate) fn holds<'a>(self, left: &Value<'a>, right: &Value<'a>) -> Result<bool> {
        Ok(match self {
            Self::Equal => left.equals(right)?,
            Self::NotEqual => !left.equals(right)?,
            Self::Less => left.order(right)?.is_lt(),
            Self::LessOrEqual => left.order(right)?.is_le(),
            Self::Greater => left.order(right)?.is_gt(),
            Self::GreaterOrEqual => left.order(right)?.is_ge(),
            Self::In => right.contains(left)?,
            Self::NotIn => !right.contains(left)?,
        })
    }
}

impl<'a> Value<'a> {
    pub(crate) fn equals(&self, other: &Self) -> Result<bool> {
        limits::spend(1)?;
        Ok(match (self, other) {
            (Self::Text(left), Self::Text(right)) => {
                limits::skim(left.len().min(right.len()))?;
                **left == **right
            }
            (Self::Undefined(_), Self::Undefined(_)) | (Self::None, Self::None) => true,
            (Self::Sequence(left), Self::Sequence(right)) => {
                if left.kind.is_view() && right.kind.is_view() {
                    refuse!("comparing two views of dicts");
                }
                left.kind == right.kind
                    && left.len() == right.len()
                    && first_difference(left, right)?.is_none()
            }
            (Self::Range(left), Self::Range(right)) => {
                left.len() == right.len() && left.items().take(2).eq(right.items().take(2))
            }
            (Self::Dict(left), Self::Dict(right)) if left.len() == right.len() => {
                for (key, value) in left.iter() {
                    match right.get(key)? {
                        Some(other) if value.equals(other)? => {}
                        _ => return Ok(false),
                    }
                }
                true
            }
            (Self::Generator(left), Self::Generator(right)) => Rc::ptr_eq(left, right),
            (Self::Namespace(left), Self::Namespace(right)) => Rc::ptr_eq(left, right),
            (Self::Loop(left), Self::Loop(right)) => Rc::ptr_eq(left, right),
            (Self::Macro(left), Self::Macro(right)) => Rc::ptr_eq(left, right),
            (Self::Joiner(left), Self::Joiner(right)) => Rc::ptr_eq(left, right),
            (Self::Function(left), Self::Function(right)) => left == right,
            (Self::Method(_), Self::Method(_)) => refuse!("comparing two methods"),
            _ => self.order_as_numbers(other) == Some(Ordering::Equal),
        })
    }

    pub(crate) fn order(&self, other: &Self) -> Result<Ordering> {
        limits::spend(1)?;
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => {
                limits::skim(left.len().min(right.len()))?;
                Ok(str::cmp(left, right))
            }
            (Self::Sequence(left), Self::Sequence(right))
                if left.kind.is_view() && right.kind.is_view() =>
            {
                refuse!("comparing two views of dicts")
            }
            (Self::Sequence(left), Self::Sequence(right)) if left.kind == right.kind => {
                match first_difference(left, right)? {
                    Some(at) => left[at].order(&right[at]),
                    None => Ok(left.len().cmp(&right.len())),
                }
            }
            _ => self.order_as_numbers(other).ok_or_else(|| mismatch("<", self, other)),
        }
    }

    fn order_as_numbers(&self, other: &Self) -> Option<Ordering> {
        match (self.as_number()?, other.as_number()?) {
            (Number::Int(left), Number::Int(right)) => Some(left.cmp(&right)),
            (Number::Float(left), Number::Float(right)) => left.partial_cmp(&right),
            (Number::Int(_), Number::Float(_)) => {
                other.order_as_numbers(self).map(Ordering::reverse)
            }
            // An integer is not rounded to be compared with a float.
            (Number::Float(left), Number::Int(right)) => match truncate(left) {
                Ok(whole) if whole == right => left.fract().partial_cmp(&0.0),
                Ok(whole) => Some(whole.cmp(&right)),
                Err(_) => left.partial_cmp(&0.0),
            },
        }
    }

    fn contains(&self, wanted: &Self) -> Result<bool> {
        match self {
            Self::Text(text) => {
                limits::scan(text)?;
                let wanted: &str = wanted.text()?;
                return Ok(wanted.len() <= text.len() && text.contains(wanted));
            }
            Self::Dict(dict) => return Ok(dict.get(wanted)?.is_some()),
            Self::Sequence(view) if view.kind == Kind::Items => refuse!("`in` on a dict_items"),
            Self::Sequence(view) if view.kind == Kind::Keys && !wanted.is_hashable()? => {
                return Err(wanted.is_not("a value that can be a key"));
            }
            _ => {}
        }
        for item in self.iterate()? {
            if item?.equals(wanted)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn first_difference<'a>(left: &[Value<'a>], right: &[Value<'a>]) -> Result<Option<usize>> {
    for (at, (left, right)) in left.iter().zip(right).enumerate() {
        if !left.equals(right)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// Python's `sorted`. Items with equal keys keep their order, in reverse too.
pub(crate) fn sorted<'a>(
    items: &Value<'a>,
    key: impl Fn(&Value<'a>) -> Result<Value<'a>>,
    in_reverse: bool,
) -> Result<Sequence<'a>> {
    let items = items.to_list()?;
    let keys = Sequence::collect(Kind::List, items.iter().map(key))?;
    let earlier = if in_reverse { Ordering::Greater } else { Ordering::Less };
    let positions = merge_sort(0..keys.len(), &|a, b| Ok(keys[a].order(&keys[b])? == earlier))?;
    Sequence::collect(Kind::List, positions.into_iter().map(|at| Ok(items[at].clone())))
}

/// The standard sorts cannot stop at an error, and may panic on the order that is left after one.
fn merge_sort(
    positions: std::ops::Range<usize>,
    precedes: &impl Fn(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    if positions.len() < 2 {
        return Ok(positions.collect());
    }
    let middle = positions.start.midpoint(positions.end);
    let mut later = merge_sort(middle..positions.end, precedes)?.into_iter().peekable();
    let mut merged = Vec::with_capacity(positions.len());
    for position in merge_sort(positions.start..middle, precedes)? {
        while let Some(&next) = later.peek()
            && precedes(next, position)?
        {
            merged.extend(later.next());
        }
        merged.push(position);
    }
    merged.extend(later);
    Ok(merged)
}
