use std::path::PathBuf;

/// Why there is no count. There is never an estimate in its place.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error("{0:?} is not a file or folder here, nor a hub id such as `openai-community/gpt2`")]
    NoSuchModel(String),
    #[error("{} does not exist; the model must have this file", .0.display())]
    MissingFile(PathBuf),
    #[error("{model} is no path here, and the hub does not give its {file}: {reason}")]
    Hub { model: String, file: String, reason: String },
    #[error(
        "{model} is no path here, its {file} is not cached, and the hub is out of reach: {reason}"
    )]
    Offline { model: String, file: String, reason: String },
    #[error("{} is not a usable tokenizer.json: {reason}", path.display())]
    BadTokenizer { path: PathBuf, reason: String },
    #[error("the tokenizer failed on this input: {0}")]
    Tokenizer(String),
    #[error("id {id}, at position {position}, is not in this tokenizer's vocabulary")]
    UnknownId { id: u32, position: usize },
    #[error("the KV cache of {tokens} tokens would take more than 2^64 bytes")]
    Overflow { tokens: u64 },
}
