//! Parses what is assigned to, and notes it in its scope.

use super::lexer::Token;
use super::parser::{Parser, Place};
use super::scopes::Use;
use super::{Name, Target};
use crate::chat::jinja::{Result, fail};

impl<'s> Parser<'s> {
    /// One target, or with commas a tuple of them.
    pub(super) fn targets(&mut self, target: fn(&mut Self) -> Result<Target>) -> Result<Target> {
        let first = target(self)?;
        if !self.at(",") {
            return Ok(first);
        }
        let mut targets = vec![first];
        while self.take(",") && !self.at(")") && !self.at("%}") {
            targets.push(target(self)?);
        }
        Ok(Target::Tuple(targets))
    }

    pub(super) fn target(&mut self) -> Result<Target> {
        if !self.take("(") {
            return Ok(Target::Variable(self.assignable()?));
        }
        let inner = self.nested(|parser| parser.targets(Self::target))?;
        self.expect(")")?;
        Ok(inner)
    }

    pub(super) fn target_or_attribute(&mut self) -> Result<Target> {
        if *self.peek(1) != Token::Symbol(".") {
            return self.target();
        }
        let namespace = self.assignable_word()?;
        let namespace = self.read(namespace)?;
        self.skip(1);
        Ok(Target::Attribute { namespace, attribute: self.word()?.into() })
    }

    pub(super) fn assignable(&mut self) -> Result<Name> {
        let spelling = self.assignable_word()?;
        self.scopes.variable(spelling, Use::Write)
    }

    fn assignable_word(&mut self) -> Result<&'s str> {
        match self.word()? {
            word @ ("true" | "True" | "false" | "False" | "none" | "None") => {
                fail!("`{word}` cannot be assigned to")
            }
            word => Ok(word),
        }
    }

    /// Notes that a scope starts with a target's variables set.
    pub(super) fn declare(&mut self, place: Place, target: &Target) {
        for name in variables(target) {
            self.scopes.mention(place.scope, name);
        }
    }

    pub(super) fn assign(&mut self, target: &Target) {
        if self.place.is_conditional {
            return self.declare(self.place, target);
        }
        for name in variables(target) {
            self.scopes.assign(self.place.scope, name);
        }
    }
}

fn variables(target: &Target) -> Vec<Name> {
    match target {
        Target::Variable(name) => vec![*name],
        Target::Attribute { .. } => Vec::new(),
        Target::Tuple(targets) => targets.iter().flat_map(variables).collect(),
    }
}
