use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// Why features could not be had.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    #[error("no cell is named {0:?}")]
    UnknownCell(String),
    #[error("several cells are named {0:?}; ask for one of them by its row")]
    AmbiguousCell(String),
    #[error("there is no row {row}: the attention has {cells} cells")]
    NoSuchRow { row: usize, cells: usize },
    #[error("there is no gene {gene}: the attention has {genes}")]
    NoSuchGene { gene: usize, genes: usize },
    #[error(
        "cell {cell}, gene {gene}: the column of entry {entry} is not in 0..{genes}; \
         it may have overflowed the integer type that it was stored in"
    )]
    BadColumn { cell: String, gene: usize, entry: usize, genes: usize },
    #[error("cell {cell}, gene {gene}: the value of entry {entry} is NaN or infinite")]
    BadValue { cell: String, gene: usize, entry: usize },
    #[error("the table's row for gene {gene} holds NaN or infinity")]
    BadTableValue { gene: usize },
    #[error("expected {expected} {what}, but got {found}")]
    WrongLength { what: &'static str, expected: usize, found: usize },
    #[error("{0}")]
    BadShape(String),
    #[error("top_k is {top_k}; use 1 to {genes}, the number of genes")]
    BadTopK { top_k: usize, genes: usize },
    #[error("cannot compute statistics: {0}")]
    NoStatistics(&'static str),
    #[error("these statistics are for another {0}; compute them again")]
    OtherStatistics(&'static str),
    #[error("{0}")]
    BadSetting(String),
    #[error("the work was cancelled")]
    Cancelled,
    #[error("{}: {reason}", path.display())]
    BadFile { path: PathBuf, reason: String },
    #[error("{} has changed since it was opened; open it again", path.display())]
    FileChanged { path: PathBuf },
    /// For your own [`RowSource`](crate::RowSource) to return.
    #[error("the row source failed: {0}")]
    Source(Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Tensor(#[from] kindling_tensor::Error),
}

impl Error {
    pub(crate) fn in_file(path: &Path, reason: impl Display) -> Self {
        Self::BadFile { path: path.into(), reason: reason.to_string() }
    }
}

/// Runs a user's own code, and makes a panic there into an error.
pub(crate) fn without_panic<T>(
    into_error: fn(String) -> Error,
    call: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Err(into_error(message.unwrap_or("no message").into()))
    })
}

pub(crate) fn expect_len(what: &'static str, expected: usize, found: usize) -> Result<(), Error> {
    if expected == found { Ok(()) } else { Err(Error::WrongLength { what, expected, found }) }
}
