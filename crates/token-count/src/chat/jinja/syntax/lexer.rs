//! Cuts a template into tokens, with Jinja's `trim_blocks` and `lstrip_blocks` on.

use std::fmt;

use super::literals;
use crate::chat::jinja::python::is_space;
use crate::chat::jinja::{Result, fail, refuse};

/// Longer ones come first.
const SYMBOLS: [&str; 25] = [
    "//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[", "]", "(", ")", "{", "}",
    ">", "<", "=", ".", ":", "|", ",",
];

#[derive(Clone, PartialEq)]
pub(super) enum Token<'s> {
    /// Text outside tags.
    Data(&'s str),
    /// A name or a keyword.
    Word(&'s str),
    /// An operator, a bracket, or the start or end of a tag.
    Symbol(&'static str),
    Text(String),
    Int(i128),
    Float(f64),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(spelling) | Self::Symbol(spelling) => write!(f, "`{spelling}`"),
            Self::Data(_) | Self::Text(_) => f.write_str("text"),
            Self::Int(_) | Self::Float(_) => f.write_str("a number"),
            Self::End => f.write_str("the end of the template"),
        }
    }
}

pub(super) struct Located<'s> {
    pub(super) token: Token<'s>,
    pub(super) line: usize,
}

/// The tokens of a source whose lines end in `\n`. The last is [`Token::End`].
pub(super) fn tokenize(source: &str) -> Result<Vec<Located<'_>>> {
    let mut lexer = Lexer { source, position: 0, line: 1, tokens: Vec::new() };
    lexer.template().map_err(|error| error.on_line(lexer.line))?;
    lexer.push(Token::End);
    Ok(lexer.tokens)
}

struct Lexer<'s> {
    source: &'s str,
    position: usize,
    line: usize,
    tokens: Vec<Located<'s>>,
}

impl<'s> Lexer<'s> {
    fn rest(&self) -> &'s str {
        &self.source[self.position..]
    }

    fn follows(&self, symbol: &str) -> bool {
        self.source[..self.position].ends_with(symbol)
    }

    fn advance(&mut self, bytes: usize) {
        self.line += self.rest()[..bytes].matches('\n').count();
        self.position += bytes;
    }

    fn skip_space(&mut self) {
        self.advance(self.rest().len() - self.rest().trim_start_matches(is_space).len());
    }

    fn push(&mut self, token: Token<'s>) {
        self.tokens.push(Located { token, line: self.line });
    }

    fn template(&mut self) -> Result<()> {
        while let Some(start) = find_tag(self.rest(), |tag| tag[1..].starts_with(['{', '%', '#'])) {
            let tag = &self.rest()[start..];
            self.open_tag(start);
            if tag.starts_with("{#") {
                self.skip_tag("#}")?;
            } else if tag.starts_with("{{") {
                self.code("{{", "}}")?;
            } else if is_bare_tag(tag, "raw", &["%}", "-%}"]) {
                self.raw()?;
            } else {
                self.code("{%", "%}")?;
            }
        }
        self.push(Token::Data(self.rest()));
        Ok(())
    }

    /// Takes the text before a tag, less the space that the tag removes, and then the tag's opening.
    fn open_tag(&mut self, start: usize) {
        let (mut data, tag) = self.rest().split_at(start);
        let sign = tag[2..].chars().next().filter(|sign| matches!(sign, '-' | '+'));
        if sign == Some('-') {
            data = data.trim_end_matches(is_space);
        } else if sign.is_none() && !tag.starts_with("{{") {
            let line_start = data.rfind('\n').map_or(0, |end| end + 1);
            let starts_line = line_start > 0 || self.position == 0 || self.follows("\n");
            if starts_line && data[line_start..].chars().all(is_space) {
                data = &data[..line_start];
            }
        }
        self.push(Token::Data(data));
        self.advance(start + 2 + usize::from(sign.is_some()));
    }

    /// Takes a tag's closing if it comes next, and the space that it removes.
    fn close_tag(&mut self, closing: &str) -> bool {
        let rest = self.rest();
        let is_block = closing != "}}";
        let has_sign = |sign| rest.strip_prefix(sign).is_some_and(|rest| rest.starts_with(closing));
        if has_sign('-') {
            self.advance(3);
            self.skip_space();
        } else if is_block && has_sign('+') {
            self.advance(3);
        } else if let Some(after) = rest.strip_prefix(closing) {
            self.advance(2 + usize::from(is_block && after.starts_with('\n')));
        } else {
            return false;
        }
        true
    }

    /// Skips a tag's contents, which are not code, and its closing.
    fn skip_tag(&mut self, closing: &str) -> Result<()> {
        let Some(end) = self.rest().find(closing) else {
            fail!("a tag has no `{closing}`");
        };
        let has_sign = self.rest()[..end].ends_with(['-', '+']);
        self.advance(end - usize::from(has_sign));
        self.close_tag(closing);
        Ok(())
    }

    fn raw(&mut self) -> Result<()> {
        // Unlike other tags, this one keeps the line break after it.
        self.advance(self.rest().find("%}").map_or(0, |end| end + 2));
        if self.follows("-%}") {
            self.skip_space();
        }
        let is_end = |tag: &str| is_bare_tag(tag, "endraw", &["%}", "-%}", "+%}"]);
        let Some(end) = find_tag(self.rest(), is_end) else {
            fail!("`raw` has no `endraw`");
        };
        self.open_tag(end);
        self.skip_tag("%}")
    }

    fn code(&mut self, opening: &'static str, closing: &'static str) -> Result<()> {
        self.push(Token::Symbol(opening));
        let mut open_braces = 0_usize;
        loop {
            self.skip_space();
            if open_braces == 0 && self.close_tag(closing) {
                self.push(Token::Symbol(closing));
                return Ok(());
            }
            let (token, length) = self.token(closing)?;
            match token {
                Token::Symbol("{") => open_braces += 1,
                Token::Symbol("}") => open_braces = open_braces.saturating_sub(1),
                _ => {}
            }
            self.push(token);
            self.advance(length);
        }
    }

    /// The next token inside a tag, and its length.
    fn token(&self, closing: &str) -> Result<(Token<'s>, usize)> {
        let rest = self.rest();
        match rest.chars().next() {
            None => fail!("a tag has no `{closing}`"),
            Some('0'..='9') => literals::number(rest, self.follows(".")),
            Some(quote @ ('"' | '\'')) => literals::string(rest, quote),
            Some('a'..='z' | 'A'..='Z' | '_') => {
                let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
                let length = rest.bytes().take_while(is_in_word).count();
                Ok((Token::Word(&rest[..length]), length))
            }
            Some(other) if !other.is_ascii() => refuse!("{other:?} in a name"),
            Some(other) => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
                Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
                None => fail!("unexpected {other:?}"),
            },
        }
    }
}

/// The offset of the first `{` that starts a wanted tag.
fn find_tag(text: &str, is_wanted: impl Fn(&str) -> bool) -> Option<usize> {
    text.match_indices('{').map(|(start, _)| start).find(|&start| is_wanted(&text[start..]))
}

/// Whether a text starts with a tag that holds one word and nothing else.
fn is_bare_tag(text: &str, word: &str, closings: &[&str]) -> bool {
    let Some(inside) = text.strip_prefix("{%") else {
        return false;
    };
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside).trim_start_matches(is_space);
    inside.strip_prefix(word).is_some_and(|rest| {
        let rest = rest.trim_start_matches(is_space);
        closings.iter().any(|closing| rest.starts_with(closing))
    })
}
