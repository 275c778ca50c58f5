use std::path::PathBuf;

/// Why there is no count. There is never an estimate in its place.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error("{0:?} is not a file or folder here, nor a hub id such as `openai-community/gpt2`")]
    NoSuchModel(String),
    #[error("{} does not exist; check the model's path and its files", .0.display())]
    MissingFile(PathBuf),
    #[error(
        "{0} is no path here, and the hub has no such model; check the id, or set HF_TOKEN if it is private"
    )]
    UnknownModel(String),
    #[error("{0} is gated: accept its terms on the hub, and set HF_TOKEN")]
    GatedModel(String),
    #[error("the hub has no {0}; check the revision, and the id")]
    UnknownRevision(String),
    #[error("{model} has no {file} on the hub")]
    NotOnHub { model: String, file: String },
    #[error("{model} is no path here, and the hub does not give its {file}: {reason}")]
    Hub { model: String, file: String, reason: String },
    #[error(
        "{model} is no path here, its {file} is not cached, and the hub is out of reach: {reason}"
    )]
    Offline { model: String, file: String, reason: String },
    #[error("{} is not a usable tokenizer.json: {reason}", path.display())]
    BadTokenizer { path: PathBuf, reason: String },
    #[error("the tokenizer failed: {0}")]
    Tokenizer(String),
    #[error("id {id}, at position {position}, is not in this tokenizer's vocabulary")]
    UnknownId { id: u32, position: usize },
    #[error("the text is not UTF-8, from byte {offset}")]
    NotUtf8 { offset: u64 },
    #[error("from byte {offset}, over {} MiB of text have no place where this tokenizer can be cut", crate::MAX_UNCUT_BYTES >> 20)]
    NoCut { offset: u64 },
    #[error("the character at byte {offset} alone is more than {budget} tokens")]
    BudgetTooSmall { offset: usize, budget: usize },
    #[error("cannot read the text: {0}")]
    Read(std::io::Error),
    #[error("{}: {reason}", path.display())]
    BadFile { path: PathBuf, reason: String },
    #[error("{0} has no chat template")]
    NoChatTemplate(String),
    #[error("the chat template failed: {0}")]
    Template(String),
    #[error("the model's config is not usable: {0}")]
    BadConfig(String),
    #[error("this KV layout is not understood: {0}")]
    UnknownLayout(String),
    #[error("{0}")]
    BadSetting(String),
    #[error("the KV cache of {tokens} tokens would take more than 2^64 bytes")]
    Overflow { tokens: u64 },
    #[cfg(feature = "burn")]
    #[error(transparent)]
    Tensor(#[from] kindling_tensor::Error),
}
