//! Cutting strings into pieces.

use std::iter;

use super::{Kind, Sequence, Text, Value};
use crate::chat::jinja::{Result, fail};

/// Python's white space has four separators that Unicode's lacks.
pub(crate) fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// `str.splitlines`.
pub(crate) fn lines(mut text: &str, keeps_ends: bool) -> impl Iterator<Item = &str> {
    let is_break = |character| matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    iter::from_fn(move || {
        let (end, line_break) = text.match_indices(is_break).next().unwrap_or((text.len(), ""));
        let next = end + if text[end..].starts_with("\r\n") { 2 } else { line_break.len() };
        let line = &text[..if keeps_ends { next } else { end }];
        text = &text[next..];
        (next > 0).then_some(line)
    })
}

/// The end of a string that a method starts from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
}

impl Side {
    /// The piece on this side of the nearest separator, and the rest.
    fn cut<'t>(self, text: &'t str, separator: Option<&str>) -> Option<(&'t str, &'t str)> {
        let (before, after) = match (self, separator) {
            (Self::Left, Some(separator)) => text.split_once(separator),
            (Self::Left, None) => text.split_once(is_space),
            (Self::Right, Some(separator)) => text.rsplit_once(separator),
            (Self::Right, None) => text.rsplit_once(is_space),
        }?;
        Some(if self == Self::Left { (before, after) } else { (after, before) })
    }

    pub(super) fn trim(self, text: &str, is_trimmed: impl Fn(char) -> bool) -> &str {
        match self {
            Self::Left => text.trim_start_matches(is_trimmed),
            Self::Right => text.trim_end_matches(is_trimmed),
        }
    }
}

impl<'a> Text<'a> {
    /// `split` or `rsplit`. With no separator, it cuts at runs of white space.
    pub(super) fn split_from(
        &self,
        side: Side,
        separator: Option<&str>,
        max_cuts: usize,
    ) -> Result<Value<'a>> {
        if separator == Some("") {
            fail!("a separator cannot be empty");
        }
        let mut pieces = Sequence::new(Kind::List)?;
        let mut rest: &str = self;
        loop {
            if separator.is_none() {
                rest = side.trim(rest, is_space);
            }
            let Some((piece, after)) =
                side.cut(rest, separator).filter(|_| pieces.len() < max_cuts)
            else {
                break;
            };
            pieces.push(self.part(piece)?.into())?;
            rest = after;
        }
        if separator.is_some() || !rest.is_empty() {
            pieces.push(self.part(rest)?.into())?;
        }
        Ok(if side == Side::Left { pieces } else { pieces.reversed() }.into())
    }

    /// `partition` or `rpartition`.
    pub(super) fn partition_from(&self, side: Side, separator: &Self) -> Result<Value<'a>> {
        if separator.is_empty() {
            fail!("a separator cannot be empty");
        }
        let mut pieces = match side.cut(self, Some(separator)) {
            Some((piece, rest)) => {
                let separator =
                    separator.clone().with_markup(self.is_markup || separator.is_markup);
                [self.part(piece)?, separator, self.part(rest)?]
            }
            None => [self.clone(), self.part("")?, self.part("")?],
        };
        if side == Side::Right {
            pieces.reverse();
        }
        Value::tuple(pieces.map(Value::Text))
    }
}
