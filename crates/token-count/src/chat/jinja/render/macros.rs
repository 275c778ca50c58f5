//! Macros and their calls.

use std::rc::{Rc, Weak};

use super::Frame;
use crate::chat::jinja::limits::{self, MAX_CALL_DEPTH, Memory};
use crate::chat::jinja::python::{Arguments, Buffer, Value};
use crate::chat::jinja::syntax::{Macro, Name};
use crate::chat::jinja::{Result, fail, refuse};

/// A macro, with the variables around its definition.
pub(crate) struct Closure<'a> {
    name: &'a str,
    definition: &'a Macro,
    /// Weak, because that frame holds the macro.
    home: Weak<Frame<'a>>,
    _memory: Memory,
}

impl<'a> Frame<'a> {
    pub(super) fn define(
        self: &Rc<Self>,
        name: &'a str,
        definition: &'a Macro,
    ) -> Result<Value<'a>> {
        let memory = Memory::take(size_of::<Closure<'_>>() + size_of::<Self>())?;
        Ok(Value::Macro(Rc::new(Closure {
            name,
            definition,
            home: Rc::downgrade(self),
            _memory: memory,
        })))
    }

    /// The text that a macro or a recursive loop writes, in one more level of calls.
    pub(super) fn text_of_call(
        &self,
        write: impl FnOnce(&mut Buffer) -> Result<()>,
    ) -> Result<Value<'a>> {
        let calls = self.context.calls.get();
        if calls == MAX_CALL_DEPTH {
            fail!("it recurses past the limit of {MAX_CALL_DEPTH} calls");
        }
        self.context.calls.set(calls + 1);
        let mut out = Buffer::default();
        write(&mut out)?;
        self.context.calls.set(calls);
        Ok(out.into())
    }
}

impl<'a> Closure<'a> {
    pub(super) fn call(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        let Some(home) = self.home.upgrade() else {
            refuse!("calling `{}` after the block that defines it", self.name);
        };
        home.text_of_call(|out| {
            let body = &self.definition.body;
            let frame = home.enter(body)?;
            self.bind(&frame, arguments)?;
            frame.run(&body.statements, out).map(drop)
        })
    }

    /// Sets the parameters. One that is not given is undefined until its default is evaluated.
    fn bind(&self, frame: &Rc<Frame<'a>>, mut arguments: Arguments<'a>) -> Result<()> {
        let mut defaults = Vec::new();
        for parameter in &self.definition.parameters {
            let spelling = frame.spelling(parameter.name);
            limits::spend(1 + arguments.keywords.len())?;
            let given = arguments.take_first().or_else(|| arguments.take_keyword(spelling));
            if let (None, Some(default)) = (&given, &parameter.default) {
                defaults.push((parameter.name, default));
            }
            frame.set(parameter.name, given.unwrap_or_else(|| Value::undefined(spelling)))?;
        }
        for &name in &self.definition.implicit {
            frame.set(name, implicit_argument(name, &mut arguments)?)?;
        }
        arguments.finish(self.name)?;
        for (name, default) in defaults {
            frame.set(name, frame.evaluate(default)?)?;
        }
        Ok(())
    }
}

/// Takes `caller`, `varargs` or `kwargs` from the arguments that no parameter took.
fn implicit_argument<'a>(name: Name, arguments: &mut Arguments<'a>) -> Result<Value<'a>> {
    match name {
        Name::CALLER => match arguments.take_keyword("caller") {
            None | Some(Value::None) => Ok(Value::undefined("caller")),
            Some(caller) => Ok(caller),
        },
        Name::VARARGS => Value::tuple(arguments.positional.drain(..)),
        _ => Ok(arguments.take_keywords()?.into()),
    }
}
