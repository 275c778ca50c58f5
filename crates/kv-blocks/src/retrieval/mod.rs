//! Finding blocks by their keys. Nothing here knows of stores or files.

mod fingerprint;
mod search;

pub use self::fingerprint::RETRIEVAL_LAYERS;
pub(crate) use self::fingerprint::{Fingerprint, fingerprint};
pub(crate) use self::search::Table;
