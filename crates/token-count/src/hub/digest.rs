//! The digests by which the hub and its cache name things.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use aws_lc_rs::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Digest {
    /// Git's id of a file. Some mirrors state the plain SHA-1 in its place, which looks the same.
    Git(String),
    /// The SHA-256 of a large file, which Git does not hold itself.
    Lfs(String),
}

impl Digest {
    /// `None` unless `text` is a digest, and so is safe as a file's name.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
            return None;
        }
        match text.len() {
            40 => Some(Self::Git(text.into())),
            64 => Some(Self::Lfs(text.into())),
            _ => None,
        }
    }

    /// Git's id of the file at `path`.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        context.update(format!("blob {}\0", path.metadata()?.len()).as_bytes());
        finish(context, path).map(Self::Git)
    }

    pub(super) fn matches(&self, path: &Path) -> io::Result<bool> {
        let plain = |algorithm| finish(Context::new(algorithm), path);
        Ok(match self {
            Self::Git(id) => Self::of(path)? == *self || plain(&SHA1_FOR_LEGACY_USE_ONLY)? == *id,
            Self::Lfs(id) => plain(&SHA256)? == *id,
        })
    }

    pub(super) fn as_str(&self) -> &str {
        let (Self::Git(text) | Self::Lfs(text)) = self;
        text
    }
}

pub(super) fn is_commit(text: &str) -> bool {
    matches!(Digest::parse(text), Some(Digest::Git(_)))
}

fn finish(mut context: Context, path: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
    loop {
        let bytes = file.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return Ok(hex::encode(context.finish()));
        }
        context.update(bytes);
        file.consume(length);
    }
}
