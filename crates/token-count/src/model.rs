use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Error;

/// The model that [`count`](crate::count) and [`encode`](crate::encode) use.
pub const DEFAULT_MODEL: &str = "Qwen/Qwen3-235B-A22B";

pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
pub(crate) const CONFIG_FILE: &str = "config.json";

pub(crate) const MAX_TOKENIZER_MIB: u64 = 256;
/// For a config, or a chat template.
pub(crate) const MAX_CONFIG_MIB: u64 = 32;

/// Where a model's files are.
///
/// A string converts to a path if that exists, and otherwise to a hub id. A `Path` is never sent to
/// the hub.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Model {
    /// A repository on the Hugging Face hub, such as `openai-community/gpt2`, with `@` and a branch,
    /// tag or commit after it unless that is `main`.
    Hub(String),
    /// A folder of the model's files, or one of them. A file of an unusual name is taken for the
    /// tokenizer or the config, whichever is wanted.
    Path(PathBuf),
}

impl Model {
    /// The local path of one of the model's files. From the hub it is downloaded, unless the cache
    /// that Python's `huggingface_hub` also uses has it.
    pub fn file(&self, name: &str) -> Result<PathBuf, Error> {
        let is_usual = |file: &Path| {
            [TOKENIZER_FILE, CONFIG_FILE, "tokenizer_config.json", "chat_template.jinja"]
                .iter()
                .any(|usual| file.ends_with(usual))
        };
        let path = match self {
            Self::Hub(id) if is_hub_id(id) => return fetch(id, name),
            Self::Hub(id) => return Err(Error::NoSuchModel(id.clone())),
            Self::Path(folder) if folder.is_dir() => folder.join(name),
            Self::Path(file)
                if [TOKENIZER_FILE, CONFIG_FILE].contains(&name) && !is_usual(file) =>
            {
                file.clone()
            }
            Self::Path(file) => file.with_file_name(name),
        };
        if path.exists() { Ok(path) } else { Err(Error::MissingFile(path)) }
    }
}

/// A model's file, less the byte-order mark that some editors on Windows start one with.
pub(crate) fn read_text(path: &Path, most_mib: u64) -> io::Result<String> {
    let (file, limit, mut text) = (std::fs::File::open(path)?, most_mib << 20, String::new());
    if file.metadata()?.len() > limit
        || file.take(limit + 1).read_to_string(&mut text)? as u64 > limit
    {
        return Err(io::Error::other(format!("it is past the limit of {most_mib} MiB")));
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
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
    let (id, revision) = id.split_once('@').unwrap_or((id, "main"));
    id.split('/').count() <= 2
        && id.split('/').chain(revision.split('/')).all(is_name)
        && !id.ends_with(".json")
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
