//! Makes a counter from a model's files.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use tokenizers::EncodeOptions;

use crate::cuts::Cuts;
use crate::folder::{Folder, Spaces};
use crate::model::{
    MAX_TOKENIZER_MIB, SIDE_FILES, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, read_text,
};
use crate::{Error, Model, TokenCounter};

impl TokenCounter {
    /// Loads the tokenizer of a hub id or a folder, with the tokens and options of its side files.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let model = model.into();
        if model.lone_file().is_some() {
            return Self::from_file(&model.file(TOKENIZER_FILE)?, None);
        }
        let needed = [&[TOKENIZER_FILE], &Folder::FILES[..]].concat();
        let path = model.folder(&needed, &SIDE_FILES)?;
        let folder = Folder::read(&path)?;
        let file = match folder.tokenizer_file() {
            TOKENIZER_FILE => model.existing(path.join(TOKENIZER_FILE), TOKENIZER_FILE)?,
            other => model.file(other)?,
        };
        Self::from_file(&file, Some(&folder))
    }

    /// The tokenizer that the contents of a `tokenizer.json` describe.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        Self::new(json, None)
    }

    fn from_file(path: &Path, folder: Option<&Folder>) -> Result<Self, Error> {
        let bad = |reason: String| Error::BadTokenizer { path: path.into(), reason };
        let json = read_text(path, MAX_TOKENIZER_MIB).map_err(|error| bad(error.to_string()))?;
        Self::new(&json, folder).map_err(|error| match (error, folder) {
            (Error::Tokenizer(reason), Some(folder)) if Self::from_json(&json).is_ok() => {
                let reason = format!("its options make the tokenizer unusable: {reason}");
                folder.bad(TOKENIZER_CONFIG_FILE, reason)
            }
            (Error::Tokenizer(reason), _) => bad(reason),
            (error, _) => error,
        })
    }

    fn new(json: &str, folder: Option<&Folder>) -> Result<Self, Error> {
        if json.trim().is_empty() {
            return Err(unusable("it is empty"));
        }
        let tokenizer = tokenizers::from_json(&canonical(json, folder)?).map_err(unusable)?;
        if tokenizer.get_vocab_size(false) == 0 {
            return Err(unusable("its vocabulary is empty"));
        }
        let splits_special = folder.is_some_and(|folder| folder.is_on("split_special_tokens"));
        let options = EncodeOptions::no_specials().without_padding().without_truncation();
        Ok(Self {
            options: options.with_encode_special_tokens(splits_special),
            spaces: folder.map_or(Spaces::Kept, |folder| folder.spaces(&tokenizer)),
            cuts: Cuts::new(&tokenizer, json, splits_special).into(),
            tokenizer,
            is_known: Arc::default(),
        })
    }
}

/// The form that `tokenizers` reads. Its `from_str` would parse the amended file once more to make it.
fn canonical(json: &str, folder: Option<&Folder>) -> Result<String, Error> {
    let mut file = serde_json::from_str(json).map_err(unusable)?;
    if let Some(folder) = folder {
        folder.amend(&mut file, json)?;
    }
    let mut file = Value::Object(file);
    tokenizers::canonicalize_value(&mut file).map_err(unusable)?;
    serde_json::to_string(&file).map_err(unusable)
}

fn unusable(reason: impl ToString) -> Error {
    Error::Tokenizer(reason.to_string())
}
