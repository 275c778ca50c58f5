use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use burn::tensor::DType;

use crate::{FailedWrite, Geometry};

/// Why a call was refused. The pool, store or sequence is then as it was before the call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error(
        "keys are {keys:?} and values {values:?}; both must be [layers, kv_heads, tokens, dim] \
         and agree in the first three"
    )]
    ShapesDisagree { keys: [usize; 4], values: [usize; 4] },
    #[error("a tensor of shape {shape:?} has no layers, heads or width; only tokens may be 0")]
    EmptyAxis { shape: [usize; 4] },
    #[error("keys are {keys:?} and values {values:?}; cast them to one type")]
    TypesDisagree { keys: DType, values: DType },
    #[error("expected tensors on {expected}, but got one on {found}; move it with `to_device`")]
    WrongDevice { expected: String, found: String },
    #[error("expected the KV of {expected}, but got {found}")]
    WrongGeometry { expected: Geometry, found: Geometry },
    #[error("a block size of 0 holds nothing; use 1 or more")]
    ZeroBlockSize,
    #[error("a block holds 1 to {block_size} tokens, not {tokens}; `extend` takes any number")]
    WrongBlockLength { tokens: usize, block_size: usize },
    #[error("there is no block {index}: the pool has {blocks}")]
    NoSuchBlock { index: usize, blocks: usize },
    #[error("there are no tokens to work on: the pool, the selection or the tensors are empty")]
    Empty,
    #[error("cannot write this metadata: {0}")]
    BadMetadata(String),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not a sound .eng file: {reason}", path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} cannot be read as KV data: {reason}", path.display())]
    Unsupported { path: PathBuf, reason: String },
    #[error("{} does not hold a saved pool: {reason}", path.display())]
    NotAPool { path: PathBuf, reason: String },
    #[error("this model's prefixes cannot be cached safely: {0}")]
    UnsupportedModel(String),
    #[error("{0}")]
    BadSetting(&'static str),
    #[error(
        "media at {at:?} is empty, overlaps the one before it, or starts past the {tokens} tokens"
    )]
    BadMedia { at: Range<usize>, tokens: usize },
    #[error(
        "the context must start with the sequence's {tokens} tokens and their media; give all of it"
    )]
    NotAContinuation { tokens: usize },
    #[error(
        "the prompt that was looked up has media at token {at}; give `Prompt::with_media` here too"
    )]
    MissingMedia { at: usize },
    #[error(
        "token {at} is a placeholder that stands for no medium; say which with `Prompt::with_media`"
    )]
    BarePlaceholder { at: usize },
    #[error("the `Rope` does not have the frequencies of the model's theta, which is {theta}")]
    WrongRope { theta: f64 },
    #[error("{} is not a store: it has neither a ledger nor blocks", .0.display())]
    NotAStore(PathBuf),
    #[error(
        "expected the KV of {expected} tokens, but got {found}; if a sliding window has dropped some, \
         give each token's KV before it does"
    )]
    WrongTokenCount { expected: usize, found: usize },
    #[error("there is no layer {layer}: the model has {layers}")]
    NoSuchLayer { layer: usize, layers: usize },
    #[error("the cache has room for {capacity} tokens, but the sequence has {tokens}")]
    CacheTooShort { capacity: usize, tokens: usize },
    /// `failures` has up to 1,000 of them, the earliest in their prompts first.
    #[error("{count} blocks did not reach the disk{}", failures.first().map_or_else(String::new, |first| format!(", such as {}: {}", first.path.display(), first.cause)))]
    WritesFailed { count: usize, failures: Vec<FailedWrite> },
    #[error("{count} blocks did not reach the shared tier: {cause}")]
    NotShared { count: usize, cause: String },
    /// A flush failed in both tiers: `disk` is what it would give alone, and so is `shared`.
    #[error("{disk}; and {shared}")]
    BothTiersFailed { disk: Box<Error>, shared: Box<Error> },
    #[error("cannot set up the shared tier: {0}")]
    BadTier(String),
    #[error("line {line} of the trace {reason}")]
    BadTrace { line: usize, reason: String },

    #[error(transparent)]
    Tensor(#[from] kindling_tensor::Error),
}

impl Error {
    /// For `map_err`.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}
