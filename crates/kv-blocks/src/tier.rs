use std::fmt::Debug;
use std::io::{self, Read};
use std::time::Instant;

/// A place that many stores share their blocks through, behind RAM and disk.
///
/// It holds whole `.eng` files by name, and may lose or damage any: the store verifies all that it
/// reads, and never deletes. Calls come from several of the store's own threads at once. Each call, and
/// each read of what it returns, should give up by `deadline`. The store stops waiting then in any
/// case, and takes a panic for a failure.
///
/// An error of kind [`ResourceBusy`](io::ErrorKind::ResourceBusy) has the store back off and call again.
pub trait Tier: Debug + Send + Sync {
    /// A file's length and its bytes, or `None` if there is no such file.
    fn get(&self, name: &str, deadline: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>>;

    /// Whether there is such a file.
    fn contains(&self, name: &str, deadline: Instant) -> io::Result<bool>;

    /// Adds or replaces a file, whole or not at all.
    fn put(&self, name: &str, bytes: Vec<u8>, deadline: Instant) -> io::Result<()>;
}
