//! The parser's state, and its steps through the tokens.

use super::lexer::{self, Located, Token};
use super::scopes::Scopes;
use super::{Block, Template};
use crate::chat::jinja::limits::{self, MAX_NESTING, MAX_SOURCE_MIB};
use crate::chat::jinja::{Error, Result, fail};

impl Template {
    pub(crate) fn parse(source: &str) -> Result<Self> {
        if source.len() > MAX_SOURCE_MIB << 20 {
            fail!("it is longer than the limit of {MAX_SOURCE_MIB} MiB");
        }
        let source = source.replace("\r\n", "\n").replace('\r', "\n");
        let mut scopes = Scopes::new();
        let scope = scopes.open(None);
        let mut parser = Parser {
            tokens: lexer::tokenize(source.strip_suffix('\n').unwrap_or(&source))?,
            position: 0,
            nesting: 0,
            scopes,
            place: Place { scope, is_conditional: false, loops: 0 },
            unknown: Vec::new(),
        };
        let statements = parser.statements(&[]).map_err(|error| error.on_line(parser.line()))?;
        if let Some(error) = parser.unknown.into_iter().next() {
            return Err(error);
        }
        let hidden = parser.scopes.hidden();
        Ok(Self {
            body: Block { scope, statements },
            names: parser.scopes.into_spellings(),
            hidden,
        })
    }
}

pub(super) struct Parser<'s> {
    tokens: Vec<Located<'s>>,
    position: usize,
    nesting: usize,
    pub(super) scopes: Scopes<'s>,
    pub(super) place: Place,
    /// Filters and tests that Jinja does not have. Under an `if`, they fail only when they are reached.
    pub(super) unknown: Vec<Error>,
}

/// Where in the template the parser is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) scope: usize,
    /// Whether an `if` of this scope encloses it.
    pub(super) is_conditional: bool,
    /// How many loops enclose it, within the innermost macro.
    pub(super) loops: usize,
}

impl<'s> Parser<'s> {
    fn located(&self, ahead: usize) -> &Located<'s> {
        &self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token<'s> {
        &self.located(ahead).token
    }

    pub(super) fn line(&self) -> usize {
        self.located(0).line
    }

    pub(super) fn skip(&mut self, tokens: usize) {
        self.position += tokens;
    }

    /// Whether this word or symbol comes next.
    pub(super) fn at(&self, spelling: &str) -> bool {
        matches!(self.peek(0), Token::Word(next) | Token::Symbol(next) if *next == spelling)
    }

    /// Takes this word or symbol if it comes next.
    pub(super) fn take(&mut self, spelling: &str) -> bool {
        let is_next = self.at(spelling);
        self.skip(usize::from(is_next));
        is_next
    }

    pub(super) fn expect(&mut self, spelling: &str) -> Result<()> {
        if !self.take(spelling) {
            fail!("expected `{spelling}`, not {}", self.peek(0));
        }
        Ok(())
    }

    pub(super) fn word(&mut self) -> Result<&'s str> {
        let Token::Word(word) = *self.peek(0) else {
            fail!("expected a name, not {}", self.peek(0));
        };
        self.skip(1);
        Ok(word)
    }

    /// Items with commas between them, and perhaps after them, and then a closing bracket.
    pub(super) fn separated<T>(
        &mut self,
        closing: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.at(closing) {
            items.push(item(self)?);
            if !self.take(",") {
                break;
            }
        }
        self.expect(closing)?;
        Ok(items)
    }

    /// Every recursion of the parser passes through this.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            fail!("its tags and brackets are nested past the limit of {MAX_NESTING} levels");
        }
        self.nesting += 1;
        let parsed = limits::deeper(|| parse(self));
        self.nesting -= 1;
        parsed
    }

    /// A place in a new scope inside the present one.
    pub(super) fn inner_place(&mut self, loops: usize) -> Place {
        Place { scope: self.scopes.open(Some(self.place.scope)), is_conditional: false, loops }
    }

    pub(super) fn within<T>(
        &mut self,
        place: Place,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.place, place);
        let parsed = parse(self);
        self.place = outer;
        parsed
    }
}
