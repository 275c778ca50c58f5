//! Makes a counter from a model's files.

use std::sync::Arc;

use tokenizers::EncodeOptions;

use crate::cuts::Cuts;
use crate::model::{MAX_TOKENIZER_MIB, TOKENIZER_FILE, read_text};
use crate::{Error, Model, TokenCounter};

impl TokenCounter {
    /// Loads the tokenizer of a hub id, a folder or a `tokenizer.json`.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let path = model.into().file(TOKENIZER_FILE)?;
        let unusable = |reason: String| Error::BadTokenizer { path: path.clone(), reason };
        let json =
            read_text(&path, MAX_TOKENIZER_MIB).map_err(|error| unusable(error.to_string()))?;
        Self::from_json(&json).map_err(|error| match error {
            Error::Tokenizer(reason) => unusable(reason),
            error => error,
        })
    }

    /// The tokenizer that the contents of a `tokenizer.json` describe.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let unusable = Error::Tokenizer;
        if json.trim().is_empty() {
            return Err(unusable("it is empty".into()));
        }
        let tokenizer = tokenizers::from_str(json).map_err(|error| unusable(error.to_string()))?;
        if tokenizer.get_vocab_size(false) == 0 {
            return Err(unusable("its vocabulary is empty".into()));
        }
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        Ok(Self {
            options,
            cuts: Cuts::new(&tokenizer, json).into(),
            tokenizer,
            is_known: Arc::default(),
        })
    }
}
