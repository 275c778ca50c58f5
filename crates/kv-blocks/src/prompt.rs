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

/// Those of `media`, which are in order, that start among some tokens.
pub(crate) fn starting_in(media: &[Media], tokens: Range<usize>) -> &[Media] {
    let first = media.partition_point(|medium| medium.tokens.start < tokens.start);
    let end = media.partition_point(|medium| medium.tokens.start < tokens.end);
    &media[first..end]
}

/// Whether one of `media`, which are in order, stands for any of some tokens.
pub(crate) fn any_covers(media: &[Media], tokens: Range<usize>) -> bool {
    starting_in(media, 0..tokens.end).last().is_some_and(|medium| medium.tokens.end > tokens.start)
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
        starting_in(self.media, tokens)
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
