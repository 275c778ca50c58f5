//! What Jinja decides about variables before a template runs.
//!
//! A name is looked up in each enclosing scope and then among the chat's variables, with one exception.
//! If a scope's first mention of a name assigns to it outside any `if`, and no enclosing scope mentions
//! it, then it is undefined there until it is assigned. A loop or a macro that runs earlier sees that.

use std::collections::{HashMap, HashSet};

use super::Name;
use crate::chat::jinja::limits::MAX_NAMES;
use crate::chat::jinja::{Result, fail, refuse};

#[derive(Default)]
struct Scope {
    parent: Option<usize>,
    mentioned: HashSet<Name>,
    assigned_first: Vec<Name>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

#[derive(Default)]
pub(super) struct Scopes<'s> {
    scopes: Vec<Scope>,
    spellings: Vec<String>,
    names: HashMap<&'s str, Name>,
    /// Each use of `caller`, `varargs` and `kwargs`, in the source's order.
    implicit_uses: Vec<(Name, Use)>,
    /// How many `for` tags are being read.
    pub(super) open_loops: usize,
}

impl<'s> Scopes<'s> {
    pub(super) fn new() -> Self {
        let mut scopes = Self::default();
        for spelling in Name::PREDEFINED {
            scopes.name(spelling);
        }
        scopes
    }

    fn name(&mut self, spelling: &'s str) -> Name {
        *self.names.entry(spelling).or_insert_with(|| {
            self.spellings.push(spelling.into());
            Name(self.spellings.len() - 1)
        })
    }

    /// The name for one use of a variable.
    pub(super) fn variable(&mut self, spelling: &'s str, usage: Use) -> Result<Name> {
        let name = self.name(spelling);
        if name.0 == MAX_NAMES {
            fail!("it has more than the limit of {MAX_NAMES} variables");
        } else if spelling == "self" {
            refuse!("the variable `self`");
        } else if name == Name::LOOP && usage == Use::Write && self.open_loops > 0 {
            refuse!("assigning to `loop` in a loop");
        } else if is_implicit(name) {
            self.implicit_uses.push((name, usage));
        }
        Ok(name)
    }

    pub(super) fn open(&mut self, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { parent, ..Scope::default() });
        self.scopes.len() - 1
    }

    pub(super) fn mention(&mut self, scope: usize, name: Name) {
        self.scopes[scope].mentioned.insert(name);
    }

    /// Notes an assignment outside any `if`.
    pub(super) fn assign(&mut self, scope: usize, name: Name) {
        let scope = &mut self.scopes[scope];
        if scope.mentioned.insert(name) {
            scope.assigned_first.push(name);
        }
    }

    /// Marks the start of a macro's body.
    pub(super) fn mark(&self) -> usize {
        self.implicit_uses.len()
    }

    /// Whether the body that starts at a mark reads a name as an implicit parameter.
    pub(super) fn is_read_since(&self, mark: usize, name: Name) -> Result<bool> {
        let mut uses = self.implicit_uses[mark..].iter().filter(|(used, _)| *used == name);
        let is_read = uses.next().is_some_and(|(_, usage)| *usage == Use::Read);
        if is_read && uses.any(|(_, usage)| *usage == Use::Write) {
            refuse!("assigning to a macro's `{}`", self.spellings[name.0]);
        }
        Ok(is_read)
    }

    /// Whether no scope around this one has mentioned a name so far.
    fn is_new(&self, scope: &Scope, name: Name) -> bool {
        let mut enclosing = std::iter::successors(scope.parent, |&at| self.scopes[at].parent);
        !enclosing.any(|at| self.scopes[at].mentioned.contains(&name))
    }

    pub(super) fn has_new_name(&self, scope: usize) -> bool {
        let scope = &self.scopes[scope];
        scope.mentioned.iter().any(|&name| self.is_new(scope, name))
    }

    /// For each scope, the names that start undefined in it.
    pub(super) fn hidden(&self) -> Vec<Vec<Name>> {
        let hidden_in = |scope: &Scope| {
            scope.assigned_first.iter().copied().filter(|&name| self.is_new(scope, name)).collect()
        };
        self.scopes.iter().map(hidden_in).collect()
    }

    pub(super) fn into_spellings(self) -> Vec<String> {
        self.spellings
    }
}

pub(super) fn is_implicit(name: Name) -> bool {
    [Name::CALLER, Name::VARARGS, Name::KWARGS].contains(&name)
}
