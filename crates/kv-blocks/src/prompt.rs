use std::ops::Range;

use crate::Error;
use crate::key::Digest;

/// An image, sound or video that stands in a prompt as placeholder tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Media {
    pub(crate) tokens: Range<usize>,
    pub(crate) digest: [u8; 32],
}

impl Media {
    /// The positions of its placeholders, and its content or a whole digest of that.
    pub fn new(tokens: Range<usize>, content_or_digest: impl AsRef<[u8]>) -> Self {
        Self { tokens, digest: Digest::new("media").field("content", content_or_digest).finish() }
    }
}

/// Tokens from the start of a context, with any media among them. A reference to a slice, array or
/// `Vec` of tokens converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Prompt<'a> {
    pub(crate) tokens: &'a [u32],
    pub(crate) media: &'a [Media],
}

impl<'a> Prompt<'a> {
    /// `media` are in order, apart from each other, and start within `tokens`.
    pub fn with_media(tokens: &'a [u32], media: &'a [Media]) -> Result<Self, Error> {
        let mut free_from = 0;
        for Media { tokens: at, .. } in media {
            if at.is_empty() || !(free_from..tokens.len()).contains(&at.start) {
                return Err(Error::BadMedia { at: at.clone(), tokens: tokens.len() });
            }
            free_from = at.end;
        }
        Ok(Self { tokens, media })
    }

    /// The media that start among some tokens.
    pub(crate) fn media_in(self, tokens: Range<usize>) -> &'a [Media] {
        let [first, end] = [tokens.start, tokens.end]
            .map(|token| self.media.partition_point(|media| media.tokens.start < token));
        &self.media[first..end]
    }

    pub(crate) fn has_media_at(self, token: usize) -> bool {
        self.media_in(0..token + 1).last().is_some_and(|media| media.tokens.contains(&token))
    }

    /// `len`, or less so as not to end inside a medium, whose tokens may all attend to each other.
    pub(crate) fn whole_media_within(self, len: usize) -> usize {
        self.media_in(0..len)
            .last()
            .filter(|media| media.tokens.end > len)
            .map_or(len, |media| media.tokens.start)
    }
}

impl<'a, T: AsRef<[u32]> + ?Sized> From<&'a T> for Prompt<'a> {
    fn from(tokens: &'a T) -> Self {
        Self { tokens: tokens.as_ref(), media: &[] }
    }
}
