use std::fmt;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use tokenizers::{DecodeOptions, EncodeOptions, Token, Tokenizer};

use crate::model::TOKENIZER_FILE;
use crate::{Error, Model};

/// Batches of less text than this are done sooner than another thread wakes.
const PARALLEL_FROM_BYTES: usize = 16 << 10;

/// A model's tokenizer. Clones share it, and any thread may use it.
///
/// Text is taken as it stands: nothing is added around it, padded or cut off, whatever the
/// tokenizer's file says.
#[derive(Clone)]
pub struct TokenCounter {
    tokenizer: Tokenizer,
    /// By id. Made at the first `decode`, which would otherwise pass over unknown ids in silence.
    is_known: Arc<OnceLock<Vec<bool>>>,
}

impl TokenCounter {
    /// Loads the tokenizer of a hub id, a folder or a `tokenizer.json`.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let path = model.into().file(TOKENIZER_FILE)?;
        let unusable = |reason: String| Error::BadTokenizer { path: path.clone(), reason };
        let json = std::fs::read_to_string(&path).map_err(|error| unusable(error.to_string()))?;
        // Some editors on Windows start a file with a byte-order mark.
        let json = json.trim_start_matches('\u{feff}');
        if json.trim().is_empty() {
            return Err(unusable("it is empty".into()));
        }
        let tokenizer = tokenizers::from_str(json).map_err(|error| unusable(error.to_string()))?;
        if tokenizer.get_vocab_size(false) == 0 {
            return Err(unusable("its vocabulary is empty".into()));
        }
        Ok(Self { tokenizer, is_known: Arc::default() })
    }

    /// How many tokens `text` is.
    pub fn count(&self, text: &str) -> Result<usize, Error> {
        self.tokenize(text).map(|tokens| tokens.len())
    }

    /// The ids of its tokens.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>, Error> {
        Ok(self.tokenize(text)?.into_iter().map(Token::id).collect())
    }

    /// The text of `ids`, less any special tokens.
    pub fn decode(&self, ids: &[u32]) -> Result<String, Error> {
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
        self.tokenizer
            .decode(ids, &DecodeOptions::default())
            .map_err(|error| Error::Tokenizer(error.to_string()))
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

    /// [`Self::count`] on a background thread, under any async runtime.
    pub async fn count_async(&self, text: impl Into<String>) -> Result<usize, Error> {
        let (counter, text) = (self.clone(), text.into());
        blocking::unblock(move || counter.count(&text)).await
    }

    /// [`Self::encode`] on a background thread, under any async runtime.
    pub async fn encode_async(&self, text: impl Into<String>) -> Result<Vec<u32>, Error> {
        let (counter, text) = (self.clone(), text.into());
        blocking::unblock(move || counter.encode(&text)).await
    }

    /// [`Self::decode`] on a background thread, under any async runtime.
    pub async fn decode_async(&self, ids: impl Into<Vec<u32>>) -> Result<String, Error> {
        let (counter, ids) = (self.clone(), ids.into());
        blocking::unblock(move || counter.decode(&ids)).await
    }

    fn tokenize(&self, text: &str) -> Result<Vec<Token>, Error> {
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        let mut tokens = Vec::with_capacity(text.len() / 3 + 1);
        self.tokenizer
            .encode_into(text, &options, &mut tokens)
            .map_err(|error| Error::Tokenizer(error.to_string()))?;
        Ok(tokens)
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
