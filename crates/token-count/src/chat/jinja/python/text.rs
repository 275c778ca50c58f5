//! Strings, whose memory counts towards the limit.

use std::ops::Deref;
use std::rc::Rc;

use crate::chat::jinja::Result;
use crate::chat::jinja::limits::{self, Memory};

/// A string that is being written.
#[derive(Default)]
pub(crate) struct Buffer {
    string: String,
    memory: Memory,
}

impl Buffer {
    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> Result<()> {
        self.reserve(text.len())?;
        self.string.push_str(text);
        Ok(())
    }

    pub(crate) fn push_char(&mut self, character: char) -> Result<()> {
        self.push(character.encode_utf8(&mut [0; 4]))
    }

    pub(crate) fn repeat(&mut self, text: &str, times: usize) -> Result<()> {
        self.reserve(text.len().saturating_mul(times))?;
        self.string.push_str(&text.repeat(times));
        Ok(())
    }

    #[inline]
    fn reserve(&mut self, more: usize) -> Result<()> {
        let capacity = self.string.capacity();
        let needed = self.string.len().saturating_add(more);
        if needed > capacity {
            // The least size stands for what any string costs besides its bytes.
            let grown = needed.max(2 * capacity).max(64);
            self.memory.grow(grown - capacity)?;
            self.string.reserve_exact(grown - self.string.len());
        }
        Ok(())
    }

    pub(crate) fn into_string(self) -> String {
        self.string
    }
}

/// A `str`, or the `Markup` that the filters `safe` and `escape` make of one.
#[derive(Clone)]
pub(crate) struct Text<'a> {
    storage: Storage<'a>,
    /// Markup escapes the plain text that is added to it.
    pub(crate) is_markup: bool,
}

#[derive(Clone)]
enum Storage<'a> {
    /// A part of the template or of the chat.
    Borrowed(&'a str),
    Owned(Rc<Buffer>),
}

impl<'a> Text<'a> {
    pub(crate) fn copy(text: &str) -> Result<Self> {
        let mut buffer = Buffer::default();
        buffer.push(text)?;
        Ok(buffer.into())
    }

    pub(crate) fn with_markup(self, is_markup: bool) -> Self {
        Self { is_markup, ..self }
    }

    /// A text of the same type as this one.
    pub(crate) fn similar(&self, text: &str) -> Result<Self> {
        Ok(Self::copy(text)?.with_markup(self.is_markup))
    }

    /// As [`Self::similar`], but without a copy where `part` lies in the template or the chat.
    pub(crate) fn part(&self, part: &str) -> Result<Self> {
        if let Storage::Borrowed(whole) = self.storage
            && let Some(start) = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())
            && let Some(part) = whole.get(start..start + part.len())
        {
            return Ok(Self::from(part).with_markup(self.is_markup));
        }
        self.similar(part)
    }

    /// Appends in place, unless the text is shared.
    pub(crate) fn append(mut self, more: &str) -> Result<Self> {
        if let Storage::Owned(buffer) = &mut self.storage
            && let Some(buffer) = Rc::get_mut(buffer)
        {
            buffer.push(more)?;
            return Ok(self);
        }
        let mut buffer = Buffer::default();
        // A short ending usually follows, such as the end of a turn.
        buffer.reserve(self.len() + more.len() + 64)?;
        buffer.push(&self)?;
        buffer.push(more)?;
        Ok(Self::from(buffer).with_markup(self.is_markup))
    }

    /// As markup, escaped for HTML unless it is markup already.
    pub(crate) fn escape(self) -> Result<Self> {
        if self.is_markup {
            return Ok(self);
        }
        limits::scan(&self)?;
        let mut escaped = Buffer::default();
        for character in self.chars() {
            match character {
                '&' => escaped.push("&amp;")?,
                '<' => escaped.push("&lt;")?,
                '>' => escaped.push("&gt;")?,
                '\'' => escaped.push("&#39;")?,
                '"' => escaped.push("&#34;")?,
                _ => escaped.push_char(character)?,
            }
        }
        Ok(Self::from(escaped).with_markup(true))
    }

    /// Another text, as it is when it is put into this one.
    pub(crate) fn adopt(&self, other: Self) -> Result<Self> {
        if self.is_markup { other.escape() } else { Ok(other) }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self { storage: Storage::Borrowed(text), is_markup: false }
    }
}

impl From<Buffer> for Text<'_> {
    fn from(buffer: Buffer) -> Self {
        Self { storage: Storage::Owned(Rc::new(buffer)), is_markup: false }
    }
}

impl Deref for Text<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        match &self.storage {
            Storage::Borrowed(text) => text,
            Storage::Owned(buffer) => &buffer.string,
        }
    }
}
