//! Dicts, which keep their keys in the order of insertion.

use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use super::{Kind, Value, truncate};
use crate::chat::jinja::limits::{self, Memory};
use crate::chat::jinja::{Result, refuse};

pub(crate) struct Dict<'a> {
    entries: IndexMap<Key<'a>, Value<'a>, foldhash::fast::RandomState>,
    /// Whether it is an object of the chat's JSON. Each of those is one object in Python too.
    pub(crate) is_from_chat: bool,
    pub(super) depth: usize,
    memory: Memory,
}

impl<'a> Dict<'a> {
    pub(crate) fn new() -> Result<Self> {
        let memory = Memory::take(2 * size_of::<Self>())?;
        Ok(Self { entries: IndexMap::default(), is_from_chat: false, depth: 1, memory })
    }

    pub(super) fn copy(&self) -> Result<Self> {
        let mut copy = Self::new()?;
        for (key, value) in self.iter() {
            copy.insert(key.clone(), value.clone())?;
        }
        Ok(copy)
    }

    /// A key that is there already keeps its place. Gives whether the key is new.
    pub(crate) fn insert(&mut self, key: Value<'a>, value: Value<'a>) -> Result<bool> {
        self.depth = self.depth.max(limits::depth_around(key.depth().max(value.depth()))?);
        let is_new = self.entries.insert(Key::new(key)?, value).is_none();
        if is_new {
            self.memory.grow(4 * size_of::<Value<'_>>())?;
        }
        Ok(is_new)
    }

    pub(crate) fn get(&self, key: &Value<'a>) -> Result<Option<&Value<'a>>> {
        match key {
            Value::Text(name) => self.field(name),
            _ => Ok(self.entries.get(&Key::new(key.clone())?)),
        }
    }

    /// As [`Self::get`], for the commonest kind of key.
    pub(super) fn field(&self, name: &str) -> Result<Option<&Value<'a>>> {
        limits::skim(name.len())?;
        Ok(self.entries.get(&FieldName(name)))
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn key(&self, position: usize) -> Option<&Value<'a>> {
        self.entries.get_index(position).map(|(key, _)| &key.0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Value<'a>, &Value<'a>)> {
        self.entries.iter().map(|(key, value)| (&key.0, value))
    }

    /// The keys, the values or else the pairs.
    pub(crate) fn view(&self, kind: Kind) -> Result<Value<'a>> {
        let item = |(key, value): (&Value<'a>, &Value<'a>)| match kind {
            Kind::Keys => Ok(key.clone()),
            Kind::Values => Ok(value.clone()),
            _ => Value::tuple([key.clone(), value.clone()]),
        };
        Value::collect(kind, self.iter().map(item))
    }
}

impl Value<'_> {
    /// This also pays for hashing the value.
    pub(super) fn is_hashable(&self) -> Result<bool> {
        limits::spend(1)?;
        if let Some(items) = self.as_tuple() {
            for item in items {
                if !item.is_hashable()? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        match self {
            Self::Text(text) => limits::skim(text.len()).map(|()| true),
            Self::Undefined(_) | Self::None | Self::Bool(_) | Self::Int(_) | Self::Float(_) => {
                Ok(true)
            }
            Self::Sequence(items) if items.kind == Kind::List => Ok(false),
            Self::Dict(_) => Ok(false),
            _ => refuse!("a {} as a key", self.type_name()),
        }
    }
}

/// A hashable value. `1`, `1.0` and `true` are one key.
struct Key<'a>(Value<'a>);

impl<'a> Key<'a> {
    fn new(value: Value<'a>) -> Result<Self> {
        if !value.is_hashable()? {
            return Err(value.is_not("a value that can be a key"));
        }
        Ok(Self(value))
    }
}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        hash(&self.0, state);
    }
}

fn hash(value: &Value<'_>, state: &mut impl Hasher) {
    match value {
        Value::Text(text) => FieldName(text).hash(state),
        Value::Float(number) => match truncate(*number) {
            Ok(whole) if number.fract() == 0.0 => Some(whole).hash(state),
            _ => number.to_bits().hash(state),
        },
        Value::Sequence(items) => {
            items.len().hash(state);
            for item in items.iter() {
                hash(item, state);
            }
        }
        other => other.as_int().hash(state),
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        // Keys fail to compare only when the steps have run out, which fails the rendering anyway.
        self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key<'_> {}

#[derive(Hash)]
struct FieldName<'n>(&'n str);

impl Equivalent<Key<'_>> for FieldName<'_> {
    fn equivalent(&self, key: &Key<'_>) -> bool {
        matches!(&key.0, Value::Text(text) if **text == *self.0)
    }
}
