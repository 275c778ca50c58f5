use crate::{MAX_BINS, MAX_DIMENSIONS, MAX_VOCAB_SIZE};

/// Why an input was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error("{0} dimensions were given; use 1 to {MAX_DIMENSIONS}")]
    DimensionCount(usize),
    #[error("dimension {dimension} has {bins} bins; use 1 to {MAX_BINS}")]
    BinCount { dimension: usize, bins: u32 },
    #[error("a vocabulary of {0} tokens is past the limit of {MAX_VOCAB_SIZE}")]
    VocabTooLarge(usize),
    #[error("vocab_size {vocab_size} counts the {atoms} atoms too, so it must be at least that")]
    VocabTooSmall { vocab_size: usize, atoms: usize },
    #[error("{cells} cells do not make rows of {dimensions}")]
    RaggedRows { cells: usize, dimensions: usize },
    #[error("a row has {dimensions} dimensions, but {found} were given")]
    RowLength { found: usize, dimensions: usize },
    #[error("row {row} has cell {cell} in dimension {dimension}; use 0..{bins}, or -1 if absent")]
    CellOutOfRange { row: usize, dimension: usize, cell: i32, bins: u32 },
    #[error("row {row} has no cell that is not absent")]
    EmptyRow { row: usize },
    #[error("there are {weights} weights for {rows} rows; give one a row")]
    WeightCount { weights: usize, rows: usize },
    #[error("there is nothing to train on: no rows, or no weight above zero")]
    NoWeight,
    #[error("the weights times the dimensions pass 2^64; scale the weights down")]
    WeightOverflow,
    #[error("{0} rows are past the limit of 2^32 - 1; aggregate them in parts, and give weights")]
    TooManyRows(usize),
    #[error("cannot allocate the trainer's tables: {0}")]
    OutOfMemory(std::io::Error),
    #[error("merge {rank}, of {left} and {right}, {reason}")]
    BadMerge { rank: usize, left: u32, right: u32, reason: &'static str },
    #[error("token {token} is not in this vocabulary of {vocab_size}")]
    UnknownToken { token: u32, vocab_size: usize },
    #[error("token {token} sets dimension {dimension}, which an earlier token has set")]
    Overlap { token: u32, dimension: usize },
    #[error("no token sets dimension {dimension}; if it may be absent, use `decode_active`")]
    Uncovered { dimension: usize },
    #[error("a token sets dimension {dimension}, which is not active")]
    Inactive { dimension: usize },
    #[error("episode {episode}, step {step}, dimension {dimension} is NaN or infinite")]
    NotFinite { episode: usize, step: usize, dimension: usize },
    #[error(
        "episode {episode}, step {step}, dimension {dimension}: floats cannot hold {value:e} to within {tolerance:e}"
    )]
    TooLarge { episode: usize, step: usize, dimension: usize, value: f64, tolerance: f64 },
    #[error("token {token} cannot come at step {step}, dimension {dimension}: {reason}")]
    InvalidToken { token: u32, step: usize, dimension: usize, reason: &'static str },
    #[error("the tokens end after {steps} of {horizon} steps")]
    Unfinished { steps: usize, horizon: usize },
    #[error("{0}")]
    BadSetting(String),
    #[cfg(feature = "burn")]
    #[error(transparent)]
    Tensor(#[from] kindling_tensor::Error),
}
