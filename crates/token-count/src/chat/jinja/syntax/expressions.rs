//! Parses expressions, from the loosest operator to the tightest.

use std::collections::HashSet;

use super::lexer::Token;
use super::parser::Parser;
use super::scopes::Use;
use super::{ArgumentList, Expression, Name, Step};
use crate::chat::jinja::builtins::{is_filter, is_test};
use crate::chat::jinja::python::{Comparison, Operator};
use crate::chat::jinja::{Error, Result, fail, limits, refuse};

/// From the loosest to the tightest. All group from the left, even `**`.
const PRECEDENCE: [&[Operator]; 4] = [
    &[Operator::Add, Operator::Subtract],
    &[Operator::Concatenate],
    &[Operator::Multiply, Operator::Divide, Operator::FloorDivide, Operator::Modulo],
    &[Operator::Power],
];

impl<'s> Parser<'s> {
    /// One item, or with commas a tuple of them.
    pub(super) fn tuple(
        &mut self,
        item: fn(&mut Self) -> Result<Expression>,
    ) -> Result<Expression> {
        let first = item(self)?;
        if !self.at(",") {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.take(",") && !matches!(self.peek(0), Token::Symbol("}}" | "%}" | ")")) {
            items.push(item(self)?);
        }
        Ok(Expression::Tuple(items))
    }

    pub(super) fn expression(&mut self) -> Result<Expression> {
        self.nested(Self::conditional)
    }

    fn conditional(&mut self) -> Result<Expression> {
        let unknown_before = self.unknown.len();
        let then = self.or()?;
        if !self.take("if") {
            return Ok(then);
        }
        let condition = Box::new(self.or()?);
        let otherwise = if self.take("else") { Some(Box::new(self.expression()?)) } else { None };
        if self.at("if") {
            refuse!("`a if b if c`, without brackets,");
        }
        self.unknown.truncate(unknown_before);
        Ok(Expression::If { condition, then: Box::new(then), otherwise })
    }

    pub(super) fn or(&mut self) -> Result<Expression> {
        let mut left = self.and()?;
        while self.take("or") {
            left = left.then(Step::Or(self.and()?));
        }
        Ok(left)
    }

    fn and(&mut self) -> Result<Expression> {
        let mut left = self.not()?;
        while self.take("and") {
            left = left.then(Step::And(self.not()?));
        }
        Ok(left)
    }

    fn not(&mut self) -> Result<Expression> {
        if self.take("not") { Ok(self.nested(Self::not)?.then(Step::Not)) } else { self.compare() }
    }

    fn compare(&mut self) -> Result<Expression> {
        let left = self.binary(0)?;
        let mut comparisons = Vec::new();
        while let Some(comparison) = self.comparison() {
            comparisons.push((comparison, self.binary(0)?));
        }
        Ok(if comparisons.is_empty() { left } else { left.then(Step::Compare(comparisons)) })
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let (comparison, length) = match (self.peek(0), self.peek(1)) {
            (Token::Symbol(symbol), _) => (Comparison::named(symbol)?, 1),
            (Token::Word("in"), _) => (Comparison::In, 1),
            (Token::Word("not"), Token::Word("in")) => (Comparison::NotIn, 2),
            _ => return None,
        };
        self.skip(length);
        Some(comparison)
    }

    fn binary(&mut self, level: usize) -> Result<Expression> {
        let Some(operators) = PRECEDENCE.get(level) else {
            let operand = self.signed()?;
            return self.filters_and_tests(operand);
        };
        let mut left = self.binary(level + 1)?;
        while let Some(&operator) = operators.iter().find(|operator| self.at(operator.symbol())) {
            self.skip(1);
            left = left.then(Step::Binary(operator, self.binary(level + 1)?));
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Expression> {
        if self.take("-") {
            Ok(self.nested(Self::signed)?.then(Step::Minus))
        } else if self.take("+") {
            Ok(self.nested(Self::signed)?.then(Step::Plus))
        } else {
            self.postfix()
        }
    }

    fn postfix(&mut self) -> Result<Expression> {
        let mut value = self.primary()?;
        loop {
            let step = if self.take(".") {
                self.attribute()?
            } else if self.take("[") {
                self.subscript()?
            } else if self.at("(") {
                Step::Call(self.arguments()?)
            } else {
                return Ok(value);
            };
            value = value.then(step);
        }
    }

    fn attribute(&mut self) -> Result<Step> {
        if let Token::Int(index) = *self.peek(0) {
            self.skip(1);
            return Ok(Step::Item(Expression::Int(index)));
        }
        Ok(Step::Attribute(self.word()?.into()))
    }

    fn subscript(&mut self) -> Result<Step> {
        if self.at("]") {
            refuse!("an empty subscript");
        }
        let start = self.bound()?;
        let step = if self.take(":") {
            let stop = self.bound()?;
            let stride = if self.take(":") { self.bound()? } else { Expression::None };
            Step::Slice(Box::new([start, stop, stride]))
        } else {
            Step::Item(start)
        };
        if self.at(",") {
            refuse!("a comma in a subscript");
        }
        self.expect("]")?;
        Ok(step)
    }

    fn bound(&mut self) -> Result<Expression> {
        if self.at(":") || self.at("]") { Ok(Expression::None) } else { self.expression() }
    }

    fn primary(&mut self) -> Result<Expression> {
        let token = self.peek(0).clone();
        self.skip(1);
        Ok(match token {
            Token::Word("true" | "True") => Expression::Bool(true),
            Token::Word("false" | "False") => Expression::Bool(false),
            Token::Word("none" | "None") => Expression::None,
            Token::Word(spelling) => Expression::Variable(self.read(spelling)?),
            Token::Int(number) => Expression::Int(number),
            Token::Float(number) => Expression::Float(number),
            Token::Text(mut text) => {
                while let Token::Text(more) = self.peek(0) {
                    text += more;
                    self.skip(1);
                }
                Expression::Text(text)
            }
            Token::Symbol("(") if self.take(")") => Expression::Tuple(Vec::new()),
            Token::Symbol("(") => {
                let inner = self.tuple(Self::expression)?;
                self.expect(")")?;
                inner
            }
            Token::Symbol("[") => Expression::List(self.separated("]", Self::expression)?),
            Token::Symbol("{") => Expression::Dict(self.separated("}", |parser| {
                let key = parser.expression()?;
                parser.expect(":")?;
                Ok((key, parser.expression()?))
            })?),
            other => fail!("expected an expression, not {other}"),
        })
    }

    pub(super) fn read(&mut self, spelling: &'s str) -> Result<Name> {
        let name = self.scopes.variable(spelling, Use::Read)?;
        self.scopes.mention(self.place.scope, name);
        Ok(name)
    }

    fn filters_and_tests(&mut self, mut value: Expression) -> Result<Expression> {
        loop {
            if self.take("|") {
                value = value.then(self.filter()?);
            } else if self.take("is") {
                let is_negated = self.take("not");
                value = value.then(self.test()?);
                if is_negated {
                    value = value.then(Step::Not);
                }
            } else if self.at("(") {
                value = value.then(Step::Call(self.arguments()?));
            } else {
                return Ok(value);
            }
        }
    }

    pub(super) fn filter(&mut self) -> Result<Step> {
        let name = self.builtin("filter", is_filter)?;
        let arguments = if self.at("(") { self.arguments()? } else { ArgumentList::default() };
        Ok(Step::Filter(name, arguments))
    }

    fn test(&mut self) -> Result<Step> {
        let name = self.builtin("test", is_test)?;
        let mut arguments = ArgumentList::default();
        match self.peek(0) {
            Token::Symbol("(") => arguments = self.arguments()?,
            Token::Word("is") => fail!("tests cannot be chained with `is`"),
            Token::Word("else" | "or" | "and") => {}
            Token::Symbol(symbol) if !matches!(*symbol, "[" | "{") => {}
            _ => arguments.positional.push(self.postfix()?),
        }
        Ok(Step::Test(name, arguments))
    }

    /// The name of a filter or a test.
    fn builtin(&mut self, kind: &str, is_known: fn(&str) -> bool) -> Result<String> {
        let mut name = self.word()?.to_owned();
        while self.take(".") {
            name.push('.');
            name.push_str(self.word()?);
        }
        if !self.place.is_conditional && !is_known(&name) {
            let error = Error::new(format_args!("Jinja has no {kind} `{name}`"));
            self.unknown.push(error.on_line(self.line()));
        }
        Ok(name)
    }

    fn arguments(&mut self) -> Result<ArgumentList> {
        let mut list = ArgumentList::default();
        let mut keywords = HashSet::new();
        self.expect("(")?;
        self.separated(")", |parser| {
            limits::check_arguments(list.positional.len() + list.keywords.len())?;
            if list.more_keywords.is_some() {
                fail!("an argument follows one with `**`");
            } else if parser.take("**") {
                list.more_keywords = Some(Box::new(parser.expression()?));
            } else if list.more_positional.is_none() && parser.take("*") {
                list.more_positional = Some(Box::new(parser.expression()?));
            } else if let (&Token::Word(name), Token::Symbol("=")) =
                (parser.peek(0), parser.peek(1))
            {
                if !keywords.insert(name) {
                    fail!("the argument `{name}` is given twice");
                }
                parser.skip(2);
                list.keywords.push((name.into(), parser.expression()?));
            } else if list.keywords.is_empty() && list.more_positional.is_none() {
                list.positional.push(parser.expression()?);
            } else {
                fail!("a positional argument follows one with a name or `*`");
            }
            Ok(())
        })?;
        Ok(list)
    }
}
