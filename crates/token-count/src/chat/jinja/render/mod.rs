//! Runs a template.

mod expressions;
mod loops;
mod macros;
mod statements;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) use loops::Loop;
pub(crate) use macros::Closure;

use super::builtins::FUNCTIONS;
use super::python::{Buffer, Namespace, Value};
use super::syntax::{Block, Name, Template};
use super::{Result, limits};

impl Template {
    /// The template's text. `variable` is asked once for each name that the template has.
    pub(crate) fn render<'a>(
        &'a self,
        variable: impl Fn(&str) -> Result<Option<Value<'a>>>,
    ) -> Result<String> {
        limits::reset();
        let mut globals = Vec::new();
        for name in &self.names {
            let is_function = FUNCTIONS.contains(&name.as_str());
            let default = if is_function { Value::Function(name) } else { Value::undefined(name) };
            globals.push(variable(name)?.unwrap_or(default));
        }
        let context = Rc::new(Context {
            template: self,
            globals,
            namespaces: RefCell::default(),
            calls: Cell::new(0),
        });
        let frame = Rc::new(Frame { context, parent: None, variables: RefCell::default() });

        limits::deeper(move || {
            let mut out = Buffer::default();
            let outcome = frame
                .enter(&self.body)
                .and_then(|frame| frame.run(&self.body.statements, &mut out));
            for namespace in frame.context.namespaces.borrow().iter() {
                namespace.borrow_mut().clear();
            }
            outcome?;
            // This fails if the steps ran out in a place that could not say so.
            limits::spend(0)?;
            Ok(out.into_string())
        })
    }
}

/// What one rendering shares.
struct Context<'a> {
    template: &'a Template,
    /// The value of each name where no scope has it.
    globals: Vec<Value<'a>>,
    /// They may hold one another, in a ring or in a chain too long to drop by recursion. Held here too,
    /// each is dropped on its own.
    namespaces: RefCell<Vec<Rc<Namespace<'a>>>>,
    /// How many macros are running.
    calls: Cell<usize>,
}

impl<'a> Context<'a> {
    fn keep(&self, namespace: Rc<Namespace<'a>>) {
        let mut namespaces = self.namespaces.borrow_mut();
        if namespaces.len() == namespaces.capacity() {
            namespaces.retain(|kept| Rc::strong_count(kept) > 1);
            let in_use = namespaces.len();
            namespaces.reserve(in_use);
        }
        namespaces.push(namespace);
    }
}

/// The variables of one run of a block.
struct Frame<'a> {
    context: Rc<Context<'a>>,
    parent: Option<Rc<Self>>,
    variables: RefCell<Vec<(Name, Value<'a>)>>,
}

impl<'a> Frame<'a> {
    fn child(self: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self {
            context: self.context.clone(),
            parent: Some(self.clone()),
            variables: RefCell::default(),
        })
    }

    /// The frame for a block that lies directly in this one's.
    fn enter(self: &Rc<Self>, block: &Block) -> Result<Rc<Self>> {
        let hidden = &self.context.template.hidden[block.scope];
        limits::spend(2 + hidden.len())?;
        let frame = self.child();
        let undefined = hidden.iter().map(|&name| (name, Value::undefined(self.spelling(name))));
        frame.variables.borrow_mut().extend(undefined);
        Ok(frame)
    }

    fn spelling(&self, name: Name) -> &'a str {
        &self.context.template.names[name.0]
    }

    fn get(&self, name: Name) -> Result<Value<'a>> {
        for frame in std::iter::successors(Some(self), |frame| frame.parent.as_deref()) {
            let variables = frame.variables.borrow();
            limits::spend(variables.len() / 32)?;
            if let Some((_, value)) = variables.iter().find(|(known, _)| *known == name) {
                return Ok(value.clone());
            }
        }
        Ok(self.context.globals[name.0].clone())
    }

    fn set(&self, name: Name, value: Value<'a>) -> Result<()> {
        let mut variables = self.variables.borrow_mut();
        match variables.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => variables.push((name, value)),
        }
        limits::spend(variables.len() / 32)
    }
}
