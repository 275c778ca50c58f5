//! A store's folder. A block's file is `<key>-<parent's key or "root">.eng`, so a listing alone
//! gives the whole forest.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::Error;
use crate::eng::{self, Decoded, Metadata};
use crate::key::{Key, Link};

pub(super) const LEDGER_FILE: &str = ".kv-blocks.ledger";
pub(super) const TEMPORARY_FILE: &str = ".kv-blocks.unfinished";
const NO_PARENT: &str = "root";

pub(super) fn name_of(Link { key, parent }: Link) -> String {
    match parent {
        Some(parent) => format!("{key}-{parent}.eng"),
        None => format!("{key}-{NO_PARENT}.eng"),
    }
}

pub(super) fn path_of(folder: &Path, link: Link) -> PathBuf {
    folder.join(name_of(link))
}

pub(super) fn link_of(name: &str) -> Option<Link> {
    let (key, parent) = name.strip_suffix(".eng")?.split_once('-')?;
    Some(Link {
        key: Key::parse(key)?,
        parent: if parent == NO_PARENT { None } else { Some(Key::parse(parent)?) },
    })
}

/// The length of a block's file, if there is one. A link or a folder of that name is not ours.
pub(super) fn size_of(folder: &Path, link: Link) -> Option<u64> {
    fs::symlink_metadata(path_of(folder, link))
        .ok()
        .filter(fs::Metadata::is_file)
        .map(|metadata| metadata.len())
}

pub(super) struct Listed {
    pub(super) link: Link,
    pub(super) bytes: u64,
    pub(super) modified: SystemTime,
}

/// The store's own block files, least recently used first.
pub(super) fn list(folder: &Path) -> io::Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(link) = entry.file_name().to_str().and_then(link_of)
            && let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file)
        {
            listed.push(Listed { link, bytes: metadata.len(), modified: metadata.modified()? });
        }
    }
    listed.sort_unstable_by_key(|file| file.modified);
    Ok(listed)
}

/// What a block's file says of its origin. The checksum covers it, which binds the data to its key.
pub(super) fn metadata_for(link: Link, model_name: &str, depth: usize) -> Metadata {
    Metadata {
        cache_id: link.key.to_string(),
        parent_cache_id: link.parent.map(|parent| parent.to_string()),
        block_index: Some(depth),
        ..Metadata::new(model_name)
    }
}

/// A block's file, if it is sound and is the block that its name says.
pub(super) fn read(folder: &Path, link: Link) -> Result<Decoded, Error> {
    let path = path_of(folder, link);
    checked(&path, link, eng::decode(&path)?)
}

/// `file`, if a store may serve it as the block of `link`.
pub(super) fn checked(path: &Path, link: Link, file: Decoded) -> Result<Decoded, Error> {
    let damaged = |reason: &str| Error::Damaged { path: path.into(), reason: reason.into() };
    let Metadata { cache_id, parent_cache_id, .. } = &file.summary.metadata;
    let stated = (Key::parse(cache_id), parent_cache_id.as_deref().and_then(Key::parse));
    if !file.summary.has_checksum || stated != (Some(link.key), link.parent) {
        return Err(damaged("it is not the block that its name says"));
    }
    if !file.is_finite {
        return Err(damaged("it holds NaN or infinity"));
    }
    Ok(file)
}
