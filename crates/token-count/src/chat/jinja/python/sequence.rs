//! Lists, tuples, the views of a dict, and ranges.

use std::ops::Deref;
use std::rc::Rc;

use super::Value;
use crate::chat::jinja::limits::{self, Memory};
use crate::chat::jinja::{Result, fail};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    List,
    Tuple,
    Keys,
    Values,
    Items,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Tuple => "tuple",
            Self::Keys => "dict_keys",
            Self::Values => "dict_values",
            Self::Items => "dict_items",
        }
    }

    /// A view cannot be indexed, added or ordered.
    pub(crate) fn is_view(self) -> bool {
        !matches!(self, Self::List | Self::Tuple)
    }
}

pub(crate) struct Sequence<'a> {
    pub(crate) kind: Kind,
    /// Whether it is a pair from `groupby`, whose items have names.
    pub(crate) is_group: bool,
    pub(super) depth: usize,
    items: Vec<Value<'a>>,
    memory: Memory,
}

impl<'a> Sequence<'a> {
    pub(crate) fn new(kind: Kind) -> Result<Self> {
        Ok(Self {
            kind,
            is_group: false,
            depth: 1,
            items: Vec::new(),
            memory: Memory::take(2 * size_of::<Self>())?,
        })
    }

    pub(crate) fn collect(
        kind: Kind,
        items: impl IntoIterator<Item = Result<Value<'a>>>,
    ) -> Result<Self> {
        let items = items.into_iter();
        let mut sequence = Self::new(kind)?;
        sequence.reserve(items.size_hint().0)?;
        for item in items {
            sequence.push(item?)?;
        }
        Ok(sequence)
    }

    #[inline]
    pub(crate) fn push(&mut self, item: Value<'a>) -> Result<()> {
        self.depth = self.depth.max(limits::depth_around(item.depth())?);
        if self.items.len() == self.items.capacity() {
            self.reserve(self.items.len().max(2))?;
        }
        self.items.push(item);
        Ok(())
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        self.memory.grow(more.saturating_mul(size_of::<Value<'_>>()))?;
        self.items.reserve_exact(more);
        Ok(())
    }

    pub(crate) fn reversed(mut self) -> Self {
        self.items.reverse();
        self
    }
}

impl<'a> Deref for Sequence<'a> {
    type Target = [Value<'a>];

    fn deref(&self) -> &[Value<'a>] {
        &self.items
    }
}

impl<'a> From<Sequence<'a>> for Value<'a> {
    fn from(sequence: Sequence<'a>) -> Self {
        Self::Sequence(Rc::new(sequence))
    }
}

impl<'a> Value<'a> {
    pub(crate) fn collect(
        kind: Kind,
        items: impl IntoIterator<Item = Result<Self>>,
    ) -> Result<Self> {
        Ok(Sequence::collect(kind, items)?.into())
    }

    pub(crate) fn tuple(items: impl IntoIterator<Item = Self>) -> Result<Self> {
        Self::collect(Kind::Tuple, items.into_iter().map(Ok))
    }

    pub(crate) fn as_tuple(&self) -> Option<&[Self]> {
        match self {
            Self::Sequence(items) if items.kind == Kind::Tuple => Some(items),
            _ => None,
        }
    }
}

/// A `range`, or the positions that a slice takes. The step is not zero.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub(super) start: i64,
    pub(super) stop: i64,
    pub(super) step: i64,
}

impl Range {
    pub(crate) fn new(start: i64, stop: i64, step: i64) -> Result<Self> {
        if step == 0 {
            fail!("a step cannot be zero");
        }
        Ok(Self { start, stop, step })
    }

    pub(crate) fn len(self) -> usize {
        if (self.start < self.stop) != (self.step > 0) {
            return 0;
        }
        let length = self.start.abs_diff(self.stop).div_ceil(self.step.unsigned_abs());
        length.try_into().unwrap_or(usize::MAX)
    }

    /// The item at a position, which may be out of range.
    pub(super) fn at(self, position: i64) -> i128 {
        i128::from(self.start) + i128::from(position) * i128::from(self.step)
    }

    pub(super) fn items(self) -> impl Iterator<Item = i128> {
        (0..).take(self.len()).map(move |position| self.at(position))
    }
}
