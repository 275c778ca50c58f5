//! `for`, and its variable `loop`.

use std::cell::{RefCell, RefMut};
use std::iter::Fuse;
use std::rc::Rc;

use super::Frame;
use super::statements::Flow;
use crate::chat::jinja::python::{Arguments, Buffer, Items, Kind, Sequence, Value};
use crate::chat::jinja::syntax::{For, Name, Target};
use crate::chat::jinja::{Error, Result, fail};

impl<'a> Frame<'a> {
    /// `depth` counts the calls of a recursive loop.
    pub(super) fn run_loop(
        self: &Rc<Self>,
        tag: &'a For,
        items: &Value<'a>,
        depth: usize,
        out: &mut Buffer,
    ) -> Result<Flow> {
        let state = State {
            tag,
            frame: self.clone(),
            depth,
            items: self.filtered(tag, items.iterate()?).fuse(),
            ahead: None,
            length: None,
            index: 0,
            previous: Value::undefined("previtem"),
            current: Value::undefined("previtem"),
            last_change: None,
        };
        let progress = Rc::new(Loop(RefCell::new(Some(state))));
        let has_finished_any = self.run_passes(tag, &progress, out);
        // A namespace may keep `loop`. Emptied, it is part of no ring or chain of values.
        progress.0.take();
        match (has_finished_any?, &tag.otherwise) {
            (false, Some(otherwise)) => self.enter(otherwise)?.run(&otherwise.statements, out),
            _ => Ok(Flow::Finished),
        }
    }

    /// Gives whether any pass ran to its end. Jinja runs `else` unless one did.
    fn run_passes(
        self: &Rc<Self>,
        tag: &'a For,
        progress: &Rc<Loop<'a>>,
        out: &mut Buffer,
    ) -> Result<bool> {
        let mut has_finished_any = false;
        while let Some(item) = progress.advance()? {
            let frame = self.enter(&tag.body)?;
            frame.set(Name::LOOP, Value::Loop(progress.clone()))?;
            frame.assign(&tag.target, item)?;
            match frame.run(&tag.body.statements, out)? {
                Flow::Finished => has_finished_any = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        Ok(has_finished_any)
    }

    /// The condition is tested as each item is needed, so it sees what earlier passes did to a namespace.
    fn filtered(self: &Rc<Self>, tag: &'a For, items: Items<'a>) -> Items<'a> {
        let Some(condition) = &tag.condition else {
            return items;
        };
        let frame = self.child();
        let keep = move |item: Result<Value<'a>>| {
            frame.assign(&tag.target, item?)?;
            frame.evaluate(condition)?.is_true()?.then(|| frame.pack(&tag.target)).transpose()
        };
        Box::new(items.filter_map(move |item| keep(item).transpose()))
    }

    /// The value of a loop's target, read as an expression.
    fn pack(&self, target: &Target) -> Result<Value<'a>> {
        match target {
            Target::Variable(name) | Target::Attribute { namespace: name, .. } => self.get(*name),
            Target::Tuple(targets) => {
                Value::collect(Kind::Tuple, targets.iter().map(|target| self.pack(target)))
            }
        }
    }
}

/// The value of `loop`. It is empty once the loop has ended.
pub(crate) struct Loop<'a>(RefCell<Option<State<'a>>>);

struct State<'a> {
    tag: &'a For,
    /// The frame around the loop.
    frame: Rc<Frame<'a>>,
    depth: usize,
    items: Fuse<Items<'a>>,
    /// The next item, if it has been taken early.
    ahead: Option<Value<'a>>,
    /// The number of all the items, once they have been counted.
    length: Option<usize>,
    /// From 1.
    index: usize,
    previous: Value<'a>,
    current: Value<'a>,
    /// The arguments of the last `loop.changed`.
    last_change: Option<Value<'a>>,
}

impl<'a> State<'a> {
    fn peek(&mut self) -> Result<Option<&Value<'a>>> {
        if self.ahead.is_none() {
            self.ahead = self.items.next().transpose()?;
        }
        Ok(self.ahead.as_ref())
    }

    fn length(&mut self) -> Result<usize> {
        if let Some(length) = self.length {
            return Ok(length);
        }
        let rest = Sequence::collect(Kind::List, &mut self.items)?;
        let length = self.index + usize::from(self.ahead.is_some()) + rest.len();
        self.items = Value::from(rest).iterate()?.fuse();
        self.length = Some(length);
        Ok(length)
    }
}

impl<'a> Loop<'a> {
    fn state(&self) -> Result<RefMut<'_, State<'a>>> {
        let state = self.0.try_borrow_mut().ok();
        let state = state.and_then(|state| RefMut::filter_map(state, Option::as_mut).ok());
        state.ok_or_else(|| Error::unsupported("using `loop` outside the body of its loop"))
    }

    fn advance(&self) -> Result<Option<Value<'a>>> {
        let state = &mut *self.state()?;
        state.peek()?;
        let item = state.ahead.take();
        if let Some(item) = &item {
            state.index += 1;
            state.previous = std::mem::replace(&mut state.current, item.clone());
        }
        Ok(item)
    }

    pub(crate) fn length(&self) -> Result<usize> {
        self.state()?.length()
    }

    pub(crate) fn attribute(&self, name: &str) -> Result<Option<Value<'a>>> {
        let mut state = self.state()?;
        Ok(Some(match name {
            "index" => state.index.into(),
            "index0" => (state.index - 1).into(),
            "revindex" => (state.length()? - state.index + 1).into(),
            "revindex0" => (state.length()? - state.index).into(),
            "length" => state.length()?.into(),
            "first" => (state.index == 1).into(),
            "last" => state.peek()?.is_none().into(),
            "previtem" => state.previous.clone(),
            "nextitem" => state.peek()?.cloned().unwrap_or_else(|| Value::undefined("nextitem")),
            "depth" => (state.depth + 1).into(),
            "depth0" => state.depth.into(),
            _ => return Ok(None),
        }))
    }

    pub(crate) fn cycle(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        arguments.forbid_keywords("cycle")?;
        let Some(position) = (self.state()?.index - 1).checked_rem(arguments.positional.len())
        else {
            fail!("`cycle` needs an argument");
        };
        Ok(arguments.positional[position].clone())
    }

    pub(crate) fn changed(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        arguments.forbid_keywords("changed")?;
        let values = Value::tuple(arguments.positional)?;
        match self.state()?.last_change.replace(values.clone()) {
            Some(last) => Ok((!last.equals(&values)?).into()),
            None => Ok(true.into()),
        }
    }

    /// `loop(items)`.
    pub(super) fn recurse(&self, arguments: Arguments<'a>) -> Result<Value<'a>> {
        let [items] = arguments.bind("loop", [("iterable", None)])?;
        let state = self.state()?;
        let State { tag, depth, .. } = *state;
        let frame = state.frame.clone();
        drop(state);
        if !tag.is_recursive {
            fail!("`loop` is called, but its `for` is not `recursive`");
        }
        frame.text_of_call(|out| frame.run_loop(tag, &items, depth + 1, out).map(drop))
    }
}
