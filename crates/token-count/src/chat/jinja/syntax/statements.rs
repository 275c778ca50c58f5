//! Parses tags.

use std::collections::HashSet;

use super::lexer::Token;
use super::parser::{Parser, Place};
use super::scopes::is_implicit;
use super::{
    Action, Block, Branch, Expression, For, Macro, Name, Parameter, Statement, Step, Target,
};
use crate::chat::jinja::limits::MAX_NESTED_LOOPS;
use crate::chat::jinja::{Result, fail, refuse};

impl Parser<'_> {
    /// Stops before the word of a tag that is one of `ends`. With none, reads to the template's end.
    pub(super) fn statements(&mut self, ends: &[&str]) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            let line = self.line();
            let token = self.peek(0).clone();
            self.skip(1);
            let action = match token {
                Token::Data("") => continue,
                Token::Data(text) => Action::Text(text.into()),
                Token::Symbol("{{") => {
                    let value = self.tuple(Self::expression)?;
                    self.expect("}}")?;
                    Action::Print(value)
                }
                Token::Symbol("{%") if ends.iter().any(|end| self.at(end)) => {
                    return Ok(statements);
                }
                Token::Symbol("{%") => {
                    let action = self.nested(Self::tag)?;
                    self.expect("%}")?;
                    action
                }
                _ => match ends.last() {
                    Some(end) => fail!("`{end}` is missing"),
                    None => return Ok(statements),
                },
            };
            statements.push(Statement { line, action });
        }
    }

    /// The end of an opening tag, and the statements after it.
    fn body(&mut self, ends: &[&str]) -> Result<Vec<Statement>> {
        self.take(":");
        self.expect("%}")?;
        self.statements(ends)
    }

    /// A body with its own scope, and the word that ends it.
    fn block(&mut self, place: Place, end: &str) -> Result<Block> {
        let statements = self.within(place, |parser| parser.body(&[end]))?;
        self.expect(end)?;
        Ok(Block { scope: place.scope, statements })
    }

    fn tag(&mut self) -> Result<Action> {
        match self.word()? {
            "if" => self.within(Place { is_conditional: true, ..self.place }, Self::if_tag),
            "for" => self.for_tag(),
            word @ ("break" | "continue") if self.place.loops == 0 => {
                fail!("`{word}` is outside a loop")
            }
            "break" => Ok(Action::Break),
            "continue" => Ok(Action::Continue),
            "set" => self.set_tag(),
            "filter" => self.filter_tag(),
            "with" => self.with_tag(),
            "macro" => self.macro_tag(),
            "call" => self.call_tag(),
            "generation" => {
                let place = self.inner_place(0);
                Ok(Action::Generation(self.macro_body(place, Vec::new(), "endgeneration")?))
            }
            "autoescape" => self.autoescape_tag(),
            word @ ("block" | "extends" | "from" | "import" | "include" | "print") => {
                refuse!("the tag `{word}`")
            }
            word => fail!("the tag `{word}` is unknown, or out of place"),
        }
    }

    fn if_tag(&mut self) -> Result<Action> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.take("elif") {
            let condition = self.tuple(Self::or)?;
            branches.push(Branch { condition, body: self.body(&["elif", "else", "endif"])? });
        }
        let otherwise = if self.take("else") { self.body(&["endif"])? } else { Vec::new() };
        self.expect("endif")?;
        Ok(Action::If { branches, otherwise })
    }

    fn for_tag(&mut self) -> Result<Action> {
        self.scopes.open_loops += 1;
        let target = self.targets(Self::target)?;
        self.expect("in")?;
        let items = self.tuple(Self::or)?;
        let mut condition = None;
        if self.take("if") {
            let place = self.inner_place(0);
            condition = Some(self.within(place, Self::expression)?);
        }
        let is_recursive = self.take("recursive");
        let outer_loops = if is_recursive { 0 } else { self.place.loops };
        if outer_loops == MAX_NESTED_LOOPS {
            fail!("its loops are nested past the limit of {MAX_NESTED_LOOPS} levels");
        }

        let place = self.inner_place(outer_loops + 1);
        self.declare(place, &target);
        let statements = self.within(place, |parser| parser.body(&["else", "endfor"]))?;
        let body = Block { scope: place.scope, statements };
        let otherwise = if self.take("else") {
            let place = self.inner_place(outer_loops);
            Some(self.block(place, "endfor")?)
        } else {
            self.expect("endfor")?;
            None
        };
        self.scopes.open_loops -= 1;
        Ok(Action::For(Box::new(For { target, items, condition, is_recursive, body, otherwise })))
    }

    fn set_tag(&mut self) -> Result<Action> {
        let target = self.targets(Self::target_or_attribute)?;
        if self.take("=") {
            let value = self.tuple(Self::expression)?;
            self.assign(&target);
            return Ok(Action::Set { target, value });
        }
        self.assign(&target);
        let place = self.inner_place(self.place.loops);
        let filters = if self.take("|") { self.within(place, Self::filters)? } else { Vec::new() };
        if self.scopes.has_new_name(place.scope) {
            // Jinja fails on one unless the template happens to mention it elsewhere.
            refuse!("a variable that is first mentioned in the filter of a `set` block");
        }
        Ok(Action::SetBlock { target, filters, body: self.block(place, "endset")? })
    }

    fn filter_tag(&mut self) -> Result<Action> {
        let filters = self.within(Place { is_conditional: false, ..self.place }, Self::filters)?;
        let place = self.inner_place(self.place.loops);
        Ok(Action::FilterBlock { filters, body: self.block(place, "endfilter")? })
    }

    fn filters(&mut self) -> Result<Vec<Step>> {
        let mut filters = vec![self.filter()?];
        while self.take("|") {
            filters.push(self.filter()?);
        }
        Ok(filters)
    }

    fn with_tag(&mut self) -> Result<Action> {
        let place = self.inner_place(self.place.loops);
        let mut bindings = Vec::new();
        while !self.at("%}") {
            if !bindings.is_empty() {
                self.expect(",")?;
            }
            let target = self.targets(Self::target)?;
            self.declare(place, &target);
            self.expect("=")?;
            bindings.push((target, self.expression()?));
        }
        Ok(Action::With { bindings, body: self.block(place, "endwith")? })
    }

    /// Escaping is off already, so turning it off only opens a scope.
    fn autoescape_tag(&mut self) -> Result<Action> {
        if !matches!(self.expression()?, Expression::Bool(false)) {
            refuse!("the tag `autoescape` with other than `false`");
        }
        let place = self.inner_place(self.place.loops);
        Ok(Action::With { bindings: Vec::new(), body: self.block(place, "endautoescape")? })
    }

    fn macro_tag(&mut self) -> Result<Action> {
        let name = self.assignable()?;
        if is_implicit(name) {
            refuse!("a macro named `caller`, `varargs` or `kwargs`");
        }
        self.assign(&Target::Variable(name));
        let place = self.inner_place(0);
        let parameters = self.within(place, Self::parameters)?;
        Ok(Action::Macro { name, definition: self.macro_body(place, parameters, "endmacro")? })
    }

    fn call_tag(&mut self) -> Result<Action> {
        let place = self.inner_place(0);
        let parameters =
            if self.at("(") { self.within(place, Self::parameters)? } else { Vec::new() };
        if parameters.iter().any(|parameter| is_implicit(parameter.name)) {
            refuse!("`varargs` or `kwargs` as a parameter of `call`");
        }
        let Expression::Chain(first, mut steps) = self.expression()? else {
            fail!("`call` needs a macro to call");
        };
        let Some(Step::Call(arguments)) = steps.pop() else {
            fail!("`call` needs a macro to call");
        };
        if arguments.keywords.iter().any(|(name, _)| name == "caller") {
            fail!("the argument `caller` is given twice");
        }
        Ok(Action::CallBlock {
            callee: Expression::Chain(first, steps),
            arguments: Box::new(arguments),
            caller: self.macro_body(place, parameters, "endcall")?,
        })
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        let mut parameters: Vec<Parameter> = Vec::new();
        let mut names = HashSet::new();
        self.expect("(")?;
        while !self.take(")") {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            let name = self.assignable()?;
            self.scopes.mention(self.place.scope, name);
            let default = if self.take("=") { Some(self.expression()?) } else { None };
            if name == Name::CALLER {
                refuse!("a parameter named `caller`");
            } else if !names.insert(name) {
                fail!("two parameters have one name");
            } else if default.is_none()
                && parameters.last().is_some_and(|last| last.default.is_some())
            {
                fail!("a parameter without a default follows one with a default");
            }
            parameters.push(Parameter { name, default });
        }
        Ok(parameters)
    }

    fn macro_body(
        &mut self,
        place: Place,
        parameters: Vec<Parameter>,
        end: &str,
    ) -> Result<Box<Macro>> {
        let mark = self.scopes.mark();
        let body = self.block(place, end)?;
        let mut implicit = Vec::new();
        for name in [Name::CALLER, Name::VARARGS, Name::KWARGS] {
            let is_explicit = parameters.iter().any(|parameter| parameter.name == name);
            if !is_explicit && self.scopes.is_read_since(mark, name)? {
                implicit.push(name);
            }
        }
        Ok(Box::new(Macro { parameters, implicit, body }))
    }
}
