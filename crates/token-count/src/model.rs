use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Error;

/// The model that [`count`](crate::count) and [`encode`](crate::encode) use.
pub const DEFAULT_MODEL: &str = "Qwen/Qwen3-235B-A22B";

pub(crate) const TOKENIZER_FILE: &str = "tokenizer.json";
pub(crate) const CONFIG_FILE: &str = "config.json";
pub(crate) const TOKENIZER_CONFIG_FILE: &str = "tokenizer_config.json";
pub(crate) const SPECIAL_TOKENS_FILE: &str = "special_tokens_map.json";
pub(crate) const ADDED_TOKENS_FILE: &str = "added_tokens.json";
pub(crate) const TEMPLATE_FILE: &str = "chat_template.jinja";
pub(crate) const DEFAULT_TEMPLATE_FILE: &str = "additional_chat_templates/default.jinja";
pub(crate) const TOOL_TEMPLATE_FILE: &str = "additional_chat_templates/tool_use.jinja";
pub(crate) const PROCESSOR_TEMPLATE_FILE: &str = "chat_template.json";

/// The small files that bear on a count. They are fetched together, so that a model that has counted a
/// text can count a chat offline.
pub(crate) const SIDE_FILES: [&str; 8] = [
    TOKENIZER_CONFIG_FILE,
    CONFIG_FILE,
    SPECIAL_TOKENS_FILE,
    ADDED_TOKENS_FILE,
    TEMPLATE_FILE,
    DEFAULT_TEMPLATE_FILE,
    TOOL_TEMPLATE_FILE,
    PROCESSOR_TEMPLATE_FILE,
];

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
    /// tokenizer or the config, whichever is wanted, and is read alone.
    Path(PathBuf),
}

impl Model {
    /// The local path of one of the model's files. From the hub it is downloaded and verified, unless
    /// the cache that Python's `huggingface_hub` also uses has it. All files are of one commit.
    pub fn file(&self, name: &str) -> Result<PathBuf, Error> {
        let path = match self.lone_file() {
            Some(file) if [TOKENIZER_FILE, CONFIG_FILE].contains(&name) => file.into(),
            // Offline, either of these would be taken for the whole model if it were cached alone.
            _ if [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE].contains(&name) => {
                self.folder(&[name], &SIDE_FILES)?.join(name)
            }
            _ => self.folder(&[name], &[])?.join(name),
        };
        self.existing(path, name)
    }

    pub(crate) fn existing(&self, path: PathBuf, name: &str) -> Result<PathBuf, Error> {
        match self {
            _ if path.exists() => Ok(path),
            Self::Hub(id) => Err(Error::NotOnHub { model: id.clone(), file: name.into() }),
            Self::Path(_) => Err(Error::MissingFile(path)),
        }
    }

    /// The file that was given, if its name does not show it to be part of a model's folder.
    pub(crate) fn lone_file(&self) -> Option<&Path> {
        let Self::Path(path) = self else { return None };
        let is_usual = SIDE_FILES.iter().chain(&[TOKENIZER_FILE]).any(|name| path.ends_with(name));
        (!is_usual && !path.is_dir()).then_some(path)
    }

    /// A folder with those of the `needed` files that the model has. If the hub must be asked for them,
    /// the `related` ones are fetched too.
    pub(crate) fn folder(&self, needed: &[&str], related: &[&str]) -> Result<PathBuf, Error> {
        match self {
            Self::Hub(id) if !is_hub_id(id) => Err(Error::NoSuchModel(id.clone())),
            Self::Hub(id) => match needed.iter().find(|name| !stays_inside(name)) {
                Some(name) => Err(Error::BadSetting(format!("{name:?} is not a file of a model"))),
                None => fetch(id, needed, related),
            },
            Self::Path(folder) if folder.is_dir() => Ok(folder.clone()),
            Self::Path(file) if file.exists() => {
                let depth = SIDE_FILES.iter().find(|name| file.ends_with(name));
                let depth = depth.map_or(1, |name| name.split('/').count());
                Ok(file.ancestors().nth(depth).unwrap_or(file).into())
            }
            Self::Path(missing) => Err(Error::MissingFile(missing.clone())),
        }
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
    if text.starts_with("version https://git-lfs.github.com/") {
        return Err(io::Error::other("it is a Git LFS pointer; run `git lfs pull`"));
    }
    Ok(text)
}

#[cfg(feature = "hub")]
use crate::hub::fetch;

#[cfg(not(feature = "hub"))]
fn fetch(id: &str, needed: &[&str], _related: &[&str]) -> Result<PathBuf, Error> {
    Err(Error::Hub {
        model: id.into(),
        file: needed[0].into(),
        reason: "token-count's feature `hub` is off".into(),
    })
}

/// A hub id's repository and revision.
pub(crate) fn split_revision(id: &str) -> (&str, &str) {
    id.split_once('@').unwrap_or((id, "main"))
}

fn stays_inside(name: &str) -> bool {
    name.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(['\\', ':']))
}

/// Strict, so that an id cannot leave the cache folder, and what can only be a path stays here.
fn is_hub_id(id: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && !name.starts_with(['.', '-'])
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (id, revision) = split_revision(id);
    id.split('/').count() <= 2
        && id.split('/').chain(revision.split('/')).all(is_name)
        && !id.ends_with(".json")
        // The cache spells `a/b` as `a--b`.
        && !id.contains("--")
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
