//! Runs statements.

use std::rc::Rc;

use super::Frame;
use crate::chat::jinja::builtins::set_attribute;
use crate::chat::jinja::python::{Arguments, Buffer, Value};
use crate::chat::jinja::syntax::{Action, Block, Statement, Step, Target};
use crate::chat::jinja::{Result, limits};

/// How statements ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Finished,
    Break,
    Continue,
}

impl<'a> Frame<'a> {
    pub(super) fn run(
        self: &Rc<Self>,
        statements: &'a [Statement],
        out: &mut Buffer,
    ) -> Result<Flow> {
        limits::deeper(|| {
            for Statement { line, action } in statements {
                let flow = self.perform(action, out).map_err(|error| error.on_line(*line))?;
                if flow != Flow::Finished {
                    return Ok(flow);
                }
            }
            Ok(Flow::Finished)
        })
    }

    fn perform(self: &Rc<Self>, action: &'a Action, out: &mut Buffer) -> Result<Flow> {
        limits::spend(1)?;
        match action {
            Action::Text(text) => out.push(text)?,
            Action::Print(value) => out.push(&self.evaluate(value)?.into_text()?)?,
            Action::If { branches, otherwise } => {
                for branch in branches {
                    if self.evaluate(&branch.condition)?.is_true()? {
                        return self.run(&branch.body, out);
                    }
                }
                if !otherwise.is_empty() {
                    return self.run(otherwise, out);
                }
            }
            Action::For(tag) => return self.run_loop(tag, &self.evaluate(&tag.items)?, 0, out),
            Action::Break => return Ok(Flow::Break),
            Action::Continue => return Ok(Flow::Continue),
            Action::Set { target, value } => {
                self.check_namespaces(target)?;
                self.assign(target, self.evaluate(value)?)?;
            }
            Action::SetBlock { target, body, filters } => {
                return self.capture(body, filters, |value| self.assign(target, value));
            }
            Action::FilterBlock { body, filters } => {
                return self.capture(body, filters, |value| out.push(value.text()?));
            }
            Action::With { bindings, body } => {
                let frame = self.enter(body)?;
                for (target, value) in bindings {
                    frame.assign(target, self.evaluate(value)?)?;
                }
                return frame.run(&body.statements, out);
            }
            Action::Macro { name, definition } => {
                self.set(*name, self.define(self.spelling(*name), definition)?)?;
            }
            Action::CallBlock { callee, arguments, caller } => {
                let callee = self.evaluate(callee)?;
                let mut arguments = self.arguments(arguments)?;
                arguments.keywords.push(("caller".into(), self.define("caller", caller)?));
                out.push(self.call(&callee, arguments)?.text()?)?;
            }
            Action::Generation(body) => {
                let body = self.define("generation", body)?;
                out.push(self.call(&body, Arguments::default())?.text()?)?;
            }
        }
        Ok(Flow::Finished)
    }

    /// Runs a block and hands on its filtered text. A `break` or a `continue` discards the text.
    fn capture(
        self: &Rc<Self>,
        body: &'a Block,
        filters: &'a [Step],
        receive: impl FnOnce(Value<'a>) -> Result<()>,
    ) -> Result<Flow> {
        let frame = self.enter(body)?;
        let mut text = Buffer::default();
        let flow = frame.run(&body.statements, &mut text)?;
        if flow == Flow::Finished {
            receive(frame.apply_all(text.into(), filters)?)?;
        }
        Ok(flow)
    }

    /// Jinja checks these before `set ns, ns.a = ...` changes `ns`.
    fn check_namespaces(&self, target: &Target) -> Result<()> {
        if let Target::Tuple(targets) = target {
            for target in targets {
                if let Target::Attribute { namespace, .. } = target {
                    self.get(*namespace)?.namespace()?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn assign(&self, target: &'a Target, value: Value<'a>) -> Result<()> {
        match target {
            Target::Variable(name) => self.set(*name, value),
            Target::Attribute { namespace, attribute } => {
                set_attribute(self.get(*namespace)?.namespace()?, attribute.as_str().into(), value)
            }
            Target::Tuple(targets) => {
                for (target, item) in targets.iter().zip(value.unpack(targets.len())?) {
                    self.assign(target, item)?;
                }
                Ok(())
            }
        }
    }
}
