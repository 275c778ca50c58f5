//! What the reading of every input file shares.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use kindling_cli::read_text;
use setbpe::{Codec, Vocabulary};

/// For actions or tokens.
pub(crate) const MAX_TEXT_MIB: u64 = 4096;
const MAX_CODEC_MIB: u64 = 256;

/// Runs `read`. An error names the file, and says so if it only stands in for the real one.
pub(crate) fn read_file<T>(path: &Path, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let explain = |error| {
        if is_lfs_pointer(path) {
            anyhow!("it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`")
        } else {
            error
        }
    };
    read(path).map_err(explain).with_context(|| path.display().to_string())
}

fn is_lfs_pointer(path: &Path) -> bool {
    // Opening a pipe again would wait for another writer.
    path.is_file()
        && read_text(path, 1).is_ok_and(|text| text.starts_with("version https://git-lfs."))
}

pub(crate) fn read_codec(path: &Path) -> Result<Codec> {
    read_file(path, |path| {
        let text = read_text(path, MAX_CODEC_MIB)?;
        let codec = serde_json::from_str(&text);
        ensure!(
            codec.is_ok() || serde_json::from_str::<Vocabulary>(&text).is_err(),
            "it is a vocabulary from `train`, not a codec from `fit`"
        );
        codec.context("it is not a codec")
    })
}
