use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// A UTF-8 file of up to so many MiB, less the byte-order mark that some programs start one with.
pub fn read_text(path: &Path, most_mib: u64) -> Result<String> {
    let (file, limit, mut bytes) = (File::open(path)?, most_mib << 20, Vec::new());
    // A pipe states no length.
    let fits = file.metadata()?.len() <= limit
        && file.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit;
    ensure!(fits, "it is past the limit of {most_mib} MiB");
    let mut text = String::from_utf8(bytes).context("it is not UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}
