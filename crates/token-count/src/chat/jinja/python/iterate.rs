//! Iteration, which is as lazy as Python's: a template can tell.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;

use super::{Arguments, Kind, Sequence, Value};
use crate::chat::jinja::limits::{self, Memory};
use crate::chat::jinja::{Result, fail, refuse};

pub(crate) type Items<'a> = Box<dyn Iterator<Item = Result<Value<'a>>> + 'a>;

/// What `select`, `map` and the like give. It has no length, is always true, and gives each item once.
pub(crate) struct Generator<'a> {
    items: RefCell<Items<'a>>,
    pub(super) depth: usize,
    _memory: Memory,
}

impl<'a> Generator<'a> {
    /// A generator that calls `start` on `held` when its first item is asked for.
    pub(crate) fn lazy(
        held: Value<'a>,
        arguments: Arguments<'a>,
        start: impl FnOnce(Value<'a>, Arguments<'a>) -> Result<Items<'a>> + 'a,
    ) -> Result<Value<'a>> {
        let depth = arguments.values().map(Value::depth).fold(held.depth(), usize::max);
        let memory = Memory::take(512 + 128 * arguments.values().count())?;
        let started = iter::once_with(move || start(held, arguments));
        let items = started
            .flat_map(|items| items.unwrap_or_else(|error| Box::new(iter::once(Err(error)))));
        Ok(Value::Generator(Rc::new(Self {
            items: RefCell::new(Box::new(items)),
            depth: limits::depth_around(depth)?,
            _memory: memory,
        })))
    }

    fn next(&self) -> Result<Option<Value<'a>>> {
        let Ok(mut items) = self.items.try_borrow_mut() else {
            fail!("a generator needs its own items");
        };
        limits::deeper(|| items.next().transpose())
    }
}

impl<'a> Value<'a> {
    pub(crate) fn iterate(&self) -> Result<Items<'a>> {
        Ok(match self.clone() {
            Self::Undefined(_) => Box::new(iter::empty()),
            Self::Text(text) => {
                let text = text.with_markup(false);
                let mut start = 0;
                counted(iter::from_fn(move || {
                    let end = start + text[start..].chars().next()?.len_utf8();
                    let character = text.part(&text[start..end]);
                    start = end;
                    Some(character.map(Self::Text))
                }))
            }
            Self::Sequence(items) => counted((0..items.len()).map(move |at| Ok(items[at].clone()))),
            Self::Range(range) => counted(range.items().map(|item| Ok(Self::Int(item)))),
            Self::Dict(dict) => counted((0..).map_while(move |at| dict.key(at).cloned().map(Ok))),
            Self::Generator(generator) => {
                counted(iter::from_fn(move || generator.next().transpose()))
            }
            Self::Loop(_) => refuse!("iterating over `loop`"),
            _ => return Err(self.is_not("an iterable")),
        })
    }

    pub(crate) fn to_list(&self) -> Result<Sequence<'a>> {
        Sequence::collect(Kind::List, self.iterate()?)
    }

    /// The items of a value that must have so many.
    pub(crate) fn unpack(&self, count: usize) -> Result<Vec<Self>> {
        let items = self.iterate()?.take(count + 1).collect::<Result<Vec<_>>>()?;
        if items.len() != count {
            fail!("a {} does not have the {count} items to unpack", self.type_name());
        }
        Ok(items)
    }
}

/// Each item costs a step.
fn counted<'a>(items: impl Iterator<Item = Result<Value<'a>>> + 'a) -> Items<'a> {
    Box::new(items.map(|item| limits::spend(1).and(item)))
}
