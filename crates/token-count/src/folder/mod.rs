//! What a model's side files say of its tokenizer, as transformers 5.27 reads them.

mod added;
mod class;
mod json;
mod options;
mod special;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use self::class::Class;
pub(crate) use self::json::{parse_object, read_object};
pub(crate) use self::options::Spaces;
use self::special::SpecialTokens;
use crate::Error;
use crate::model::{
    ADDED_TOKENS_FILE, CONFIG_FILE, MAX_CONFIG_MIB, SPECIAL_TOKENS_FILE, TOKENIZER_CONFIG_FILE,
    TOKENIZER_FILE, read_text,
};

type Object = Map<String, Value>;

/// The release of transformers whose reading this follows.
const VERSION: [u32; 3] = [5, 27, 1];

#[derive(Default)]
pub(crate) struct Folder {
    path: PathBuf,
    /// `tokenizer_config.json`.
    pub(crate) config: Object,
    /// `config.json`.
    model_config: Object,
    /// `special_tokens_map.json`.
    special_tokens: Object,
    /// `added_tokens.json`.
    added_tokens: Object,
}

impl Folder {
    /// The files that [`Self::read`] looks for.
    pub(crate) const FILES: [&str; 4] =
        [TOKENIZER_CONFIG_FILE, CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE];

    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let mut folder = Self {
            path: path.into(),
            config: read_object(&path.join(TOKENIZER_CONFIG_FILE))?,
            model_config: read_object(&path.join(CONFIG_FILE))?,
            ..Self::default()
        };
        // This key took the place of the two older files.
        if !folder.config.contains_key("added_tokens_decoder") {
            folder.special_tokens = read_object(&path.join(SPECIAL_TOKENS_FILE))?;
            folder.added_tokens = read_object(&path.join(ADDED_TOKENS_FILE))?;
        }
        Ok(folder)
    }

    /// `tokenizer.json`, unless the config lists files for releases, such as `tokenizer.4.0.0.json`.
    pub(crate) fn tokenizer_file(&self) -> &str {
        let listed = self.config.get("fast_tokenizer_files").and_then(Value::as_array);
        let with_release = |name: &str| -> Option<Vec<u32>> {
            let release = name.strip_prefix("tokenizer.")?.strip_suffix(".json")?;
            release.split('.').map(|number| number.parse().ok()).collect()
        };
        let names = listed.into_iter().flatten().filter_map(Value::as_str);
        names
            .filter(|name| with_release(name).is_some_and(|release| release[..] <= VERSION[..]))
            .max_by_key(|name| with_release(name))
            .unwrap_or(TOKENIZER_FILE)
    }

    /// Adds the folder's tokens and options to `tokenizer`, which was parsed from `text`.
    pub(crate) fn amend(&self, tokenizer: &mut Object, text: &str) -> Result<(), Error> {
        let class = Class::of(self, text);
        let special = SpecialTokens::of(self)?.with_defaults(class, tokenizer);
        added::amend(self, class, &special, tokenizer)?;
        options::amend(self, class, tokenizer);
        Ok(())
    }

    pub(crate) fn bad(&self, name: &str, reason: impl ToString) -> Error {
        Error::BadFile { path: self.path.join(name), reason: reason.to_string() }
    }
}

/// The text of a side file, or `None` if there is no such file.
pub(crate) fn read_optional(path: &Path) -> Result<Option<String>, Error> {
    match read_text(path, MAX_CONFIG_MIB) {
        Ok(text) => Ok(Some(text)),
        // A link that leads nowhere stands for a file that the model does have.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(Error::BadFile { path: path.into(), reason: error.to_string() }),
    }
}

#[cfg(feature = "chat")]
impl Folder {
    pub(crate) fn from_config(config: Object) -> Self {
        Self { config, ..Self::default() }
    }

    /// The special tokens that the templates in `sources` see as variables. The tokenizer's file can
    /// bear on those that no side file states, and `tokenizer` is called for its text only then.
    pub(crate) fn template_variables(
        &self,
        sources: &[(&str, &str)],
        tokenizer: impl FnOnce() -> Result<String, Error>,
    ) -> Result<Object, Error> {
        let mut special = SpecialTokens::of(self)?;
        let is_used = |name| sources.iter().any(|(_, source)| source.contains(name));
        if special.unstated().any(is_used) {
            let text = tokenizer()?;
            let parsed =
                serde_json::from_str(&text).map_err(|why| self.bad(TOKENIZER_FILE, why))?;
            special = special.with_defaults(Class::of(self, &text), &parsed);
        }
        Ok(special
            .named()
            .map(|(name, token)| (name.into(), token.content.clone().into()))
            .collect())
    }
}
