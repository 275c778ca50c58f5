//! Methods, and those of dicts and lists.

use std::rc::Rc;

use super::{Arguments, Kind, Text, Value};
use crate::chat::jinja::limits::Memory;
use crate::chat::jinja::{Result, fail, refuse};

/// A method that is not yet called, such as `x.items`.
pub(crate) struct Method<'a> {
    pub(super) receiver: Value<'a>,
    name: Text<'a>,
    _memory: Memory,
}

impl<'a> Method<'a> {
    pub(super) fn bind(receiver: Value<'a>, name: Text<'a>) -> Result<Value<'a>> {
        let memory = Memory::take(size_of::<Self>())?;
        Ok(Value::Method(Rc::new(Self { receiver, name, _memory: memory })))
    }

    pub(crate) fn call(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        let name = &*self.name;
        match (&self.receiver, name) {
            (Value::Text(text), _) => text.call(name, arguments),
            (Value::Loop(state), "cycle") => state.cycle(arguments),
            (Value::Loop(state), "changed") => state.changed(arguments),
            (Value::Dict(dict), "get") => {
                let [key, default] = arguments
                    .bind_in_order(name, [("key", None), ("default", Some(Value::None))])?;
                Ok(dict.get(&key)?.cloned().unwrap_or(default))
            }
            (Value::Dict(dict), "keys") => arguments.finish(name).and(dict.view(Kind::Keys)),
            (Value::Dict(dict), "values") => arguments.finish(name).and(dict.view(Kind::Values)),
            (Value::Dict(dict), "items") => arguments.finish(name).and(dict.view(Kind::Items)),
            (Value::Dict(dict), "copy") => arguments.finish(name).and(dict.copy().map(Value::from)),
            // Neither the copy nor the original can change.
            (receiver, "copy") => arguments.finish(name).map(|()| receiver.clone()),
            (Value::Sequence(items), "count") => {
                let [wanted] = arguments.bind_in_order(name, [("value", None)])?;
                let mut count = 0_usize;
                for item in items.iter() {
                    count += usize::from(item.equals(&wanted)?);
                }
                Ok(count.into())
            }
            (Value::Sequence(_), "index") if arguments.positional.len() > 1 => {
                refuse!("a list's `index` with a start")
            }
            (Value::Sequence(items), "index") => {
                let [wanted] = arguments.bind_in_order(name, [("value", None)])?;
                for (position, item) in items.iter().enumerate() {
                    if item.equals(&wanted)? {
                        return Ok(position.into());
                    }
                }
                fail!("`index` does not find its argument")
            }
            (receiver, _) => refuse!("the method `{name}` of this {}", receiver.type_name()),
        }
    }
}
