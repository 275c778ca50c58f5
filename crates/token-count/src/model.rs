use std::fmt;
use std::path::{Path, PathBuf};

use crate::Error;

/// The model that [`count`](crate::count) and [`encode`](crate::encode) use.
pub const DEFAULT_MODEL: &str = "Qwen/Qwen3-235B-A22B";

pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";

/// Where a model's files are.
///
/// A string converts to a path if that exists, and otherwise to a hub id. A `Path` is never sent to
/// the hub.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Model {
    /// A repository on the Hugging Face hub, such as `openai-community/gpt2`.
    Hub(String),
    /// A folder of the model's files, or its `tokenizer.json` under any name.
    Path(PathBuf),
}

impl Model {
    /// The local path of one of the model's files. From the hub it is downloaded, unless the cache
    /// that Python's `huggingface_hub` also uses has it.
    pub fn file(&self, name: &str) -> Result<PathBuf, Error> {
        let path = match self {
            Self::Hub(id) if is_hub_id(id) => return fetch(id, name),
            Self::Hub(id) => return Err(Error::NoSuchModel(id.clone())),
            Self::Path(folder) if folder.is_dir() => folder.join(name),
            Self::Path(file) if name == TOKENIZER_FILE => file.clone(),
            Self::Path(file) => file.with_file_name(name),
        };
        if path.exists() { Ok(path) } else { Err(Error::MissingFile(path)) }
    }
}

#[cfg(feature = "hub")]
use crate::hub::fetch;

#[cfg(not(feature = "hub"))]
fn fetch(id: &str, name: &str) -> Result<PathBuf, Error> {
    Err(Error::Hub {
        model: id.into(),
        file: name.into(),
        reason: "token-count's feature `hub` is off".into(),
    })
}

/// Strict, so that an id cannot leave the cache folder, and what can only be a path stays here.
fn is_hub_id(id: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with(['.', '-'])
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    id.split('/').count() <= 2 && id.split('/').all(is_name) && !id.ends_with(".json")
}

impl Default for Model {
    fn default() -> Self {
        Self::Hub(DEFAULT_MODEL.into())
    }
}

impl From<&str> for Model {
    fn from(text: &str) -> Self {
        if Path::new(text).exists() { Self::Path(text.into()) } else { Self::Hub(text.into()) }
    }
}

impl From<String> for Model {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Model {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Path> for Model {
    fn from(path: &Path) -> Self {
        Self::Path(path.into())
    }
}

impl From<PathBuf> for Model {
    fn from(path: PathBuf) -> Self {
        Self::Path(path)
    }
}

impl From<&PathBuf> for Model {
    fn from(path: &PathBuf) -> Self {
        Self::Path(path.clone())
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub(id) => id.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}
