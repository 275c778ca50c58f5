use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use tokenizers::{DecodeOptions, EncodeOptions, Token, Tokenizer};

use crate::cuts::Cuts;
use crate::folder::Spaces;
use crate::seams::{Mark, Seams, Stretch};
use crate::{Error, long_encode};

/// Batches of less text than this are done sooner than another thread wakes.
const PARALLEL_FROM_BYTES: usize = 16 << 10;

/// A long text is encoded in parts of about this size, whose work stays in the processor's cache.
pub(crate) const PART_BYTES: usize = 32 << 10;

/// A longer part is encoded a window at a time.
pub(crate) const LONGEST_WHOLE_PART: usize = 4 * PART_BYTES;

thread_local!(static TOKENS: RefCell<Vec<Token>> = const { RefCell::new(Vec::new()) });

/// A model's tokenizer. Clones share it, and any thread may use it.
///
/// Text is taken as it stands: nothing is added around it, padded or cut off, whatever the
/// tokenizer's file says.
#[derive(Clone)]
pub struct TokenCounter {
    pub(crate) tokenizer: Tokenizer,
    pub(crate) cuts: Arc<Cuts>,
    pub(crate) options: EncodeOptions,
    pub(crate) spaces: Spaces,
    /// By id. Made at the first `decode`, which would otherwise pass over unknown ids in silence.
    pub(crate) is_known: Arc<OnceLock<Vec<bool>>>,
}

impl TokenCounter {
    /// Whether some places in a text are known to be safe cuts for this tokenizer. If none are, results
    /// are the same, but each text is encoded on one core.
    pub fn has_cuts(&self) -> bool {
        self.cuts.exist()
    }

    /// How many tokens `text` is. A long one is counted on all cores.
    #[inline]
    pub fn count(&self, text: &str) -> Result<usize, Error> {
        if text.len() <= 2 * PART_BYTES {
            return self.with_tokens(text, <[Token]>::len);
        }
        let parts: Vec<_> = self.parts(text, 0..text.len(), PART_BYTES).collect();
        parts.into_par_iter().map(|part| self.count_part(text, part)).sum()
    }

    /// The ids of its tokens.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, Error> {
        let ids = |part| self.encode_part(text, part);
        if text.len() <= 2 * PART_BYTES {
            return ids(0..text.len());
        }
        let parts: Vec<_> = self.parts(text, 0..text.len(), PART_BYTES).collect();
        if parts.len() == 1 {
            return ids(0..text.len());
        }
        Ok(parts.into_par_iter().map(ids).collect::<Result<Vec<Vec<_>>, _>>()?.concat())
    }

    /// The text of `ids`, less any special tokens.
    pub fn decode(&self, ids: &[u32]) -> Result<String, Error> {
        self.decode_as(ids, true)
    }

    /// The text of `ids`, special tokens too.
    pub fn decode_with_special(&self, ids: &[u32]) -> Result<String, Error> {
        self.decode_as(ids, false)
    }

    fn decode_as(&self, ids: &[u32], skip_special_tokens: bool) -> Result<String, Error> {
        let is_known = self.is_known.get_or_init(|| {
            let ids = 0..self.tokenizer.get_vocab_size(true) as u32;
            ids.map(|id| self.tokenizer.id_to_token(id).is_some()).collect()
        });
        // Ids may have gaps, and so pass the vocabulary's size.
        let is_known = |id: u32| {
            is_known
                .get(id as usize)
                .copied()
                .unwrap_or_else(|| self.tokenizer.id_to_token(id).is_some())
        };
        if let Some(position) = ids.iter().position(|&id| !is_known(id)) {
            return Err(Error::UnknownId { id: ids[position], position });
        }
        let mut options = DecodeOptions::default();
        options.skip_special_tokens = skip_special_tokens;
        let text = self.tokenizer.decode(ids, &options);
        Ok(self.spaces.apply(text.map_err(|error| Error::Tokenizer(error.to_string()))?))
    }

    /// [`Self::count`] of each text, on all cores.
    pub fn count_batch(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<usize>, Error> {
        map_batch(texts, |text| text.as_ref().len(), |text| self.count(text.as_ref()))
    }

    /// [`Self::encode`] of each text, on all cores.
    pub fn encode_batch(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<Vec<u32>>, Error> {
        map_batch(texts, |text| text.as_ref().len(), |text| self.encode(text.as_ref()))
    }

    /// [`Self::decode`] of each sequence, on all cores.
    pub fn decode_batch(
        &self,
        sequences: &[impl AsRef<[u32]> + Sync],
    ) -> Result<Vec<String>, Error> {
        map_batch(sequences, |ids| size_of_val(ids.as_ref()), |ids| self.decode(ids.as_ref()))
    }

    /// `bytes` in parts of at least `size`, but for the last. It starts at a cut or at 0.
    pub(crate) fn parts(
        &self,
        text: &str,
        mut bytes: Range<usize>,
        size: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let end =
                self.cuts.within(text, bytes.start + size..bytes.end).next().unwrap_or(bytes.end);
            Some(std::mem::replace(&mut bytes.start, end)..end).filter(|part| !part.is_empty())
        })
    }

    /// What a part adds to the text before it. It starts at a cut or at 0, and ends anywhere.
    pub(crate) fn count_part(&self, text: &str, part: Range<usize>) -> Result<usize, Error> {
        if part.len() <= LONGEST_WHOLE_PART {
            return self.with_part(text, part, <[Token]>::len);
        }
        Seams::default().count(self.stretch(text, part))
    }

    pub(crate) fn encode_part(&self, text: &str, part: Range<usize>) -> Result<Vec<u32>, Error> {
        if part.len() <= LONGEST_WHOLE_PART {
            return self.encode_at_once(text, part);
        }
        Seams::encode(self.stretch(text, part))
    }

    fn stretch<'a>(&'a self, text: &'a str, part: Range<usize>) -> Stretch<'a> {
        let cut = Mark { bytes: part.start, tokens: 0 };
        Stretch { counter: self, text: &text[..part.end], cut }
    }

    /// [`Self::encode_part`] in one call of the tokenizer, whose memory grows with the part.
    pub(crate) fn encode_at_once(&self, text: &str, part: Range<usize>) -> Result<Vec<u32>, Error> {
        self.with_part(text, part, |tokens| tokens.iter().copied().map(Token::id).collect())
    }

    fn with_part<T>(
        &self,
        text: &str,
        part: Range<usize>,
        read: impl FnOnce(&[Token]) -> T,
    ) -> Result<T, Error> {
        let start = text.floor_char_boundary(part.start.saturating_sub(1));
        let earlier = if part.start == 0 {
            0
        } else {
            self.with_tokens(&text[start..part.start], <[Token]>::len)?
        };
        self.with_tokens(&text[start..part.end], |tokens| read(&tokens[earlier..]))
    }

    #[inline]
    fn with_tokens<T>(&self, text: &str, read: impl FnOnce(&[Token]) -> T) -> Result<T, Error> {
        #[cfg(test)]
        crate::tests::record_work(text.len());
        let encode_into = |tokens: &mut Vec<Token>| {
            let outcome = self.tokenizer.encode_into(text, &self.options, tokens);
            outcome.map_err(|error| Error::Tokenizer(error.to_string()))
        };
        if text.len() > long_encode::FROM_BYTES {
            return Ok(read(&long_encode::run(encode_into)?));
        }
        TOKENS.with_borrow_mut(|tokens| {
            tokens.clear();
            let outcome = encode_into(tokens).map(|()| read(tokens));
            if tokens.capacity() > 32 * PART_BYTES {
                *tokens = Vec::new();
            }
            outcome
        })
    }
}

fn map_batch<T: Sync, U: Send>(
    items: &[T],
    bytes: impl Fn(&T) -> usize,
    work: impl Fn(&T) -> Result<U, Error> + Sync + Send,
) -> Result<Vec<U>, Error> {
    if items.iter().map(bytes).sum::<usize>() < PARALLEL_FROM_BYTES {
        items.iter().map(work).collect()
    } else {
        items.par_iter().map(work).collect()
    }
}

impl fmt::Debug for TokenCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokenCounter")
            .field("vocab_size", &self.tokenizer.get_vocab_size(true))
            .finish()
    }
}
