//! Looking after a store's folder. All of this may run while stores have it open.

use std::collections::BTreeMap;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::layout::{self, Listed};
use super::{Store, StoreOptions};
use crate::durable::folder_of;
use crate::key::Link;
use crate::{Error, eng, parallel};

/// So many block files, of so many bytes in all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Usage {
    pub blocks: usize,
    pub bytes: u64,
}

impl Usage {
    fn of<'a>(files: impl IntoIterator<Item = &'a Listed>) -> Self {
        files.into_iter().fold(Self::default(), |sum, file| Self {
            blocks: sum.blocks + 1,
            bytes: sum.bytes + file.bytes,
        })
    }
}

/// What a folder holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contents {
    /// All blocks.
    pub total: Usage,
    /// Those that no lookup reaches, as one before them is missing.
    pub unreachable: Usage,
    /// The rest, by the model that the first block of their prefix names.
    pub by_model: BTreeMap<String, Usage>,
}

/// Lists a store's folder. It reads one header for each first block, and changes nothing.
pub fn inspect(folder: impl AsRef<Path>) -> Result<Contents, Error> {
    let folder = folder.as_ref();
    let files = list_store(folder)?;
    let (trees, mut by_model) = (trees(&files), BTreeMap::<_, Vec<_>>::new());
    for tree in &trees {
        let summary = eng::inspect(layout::path_of(folder, tree[0].link));
        by_model
            .entry(summary.map_or("(unreadable)".into(), |summary| summary.metadata.model_id))
            .or_default()
            .extend(tree.iter().copied());
    }
    let (total, reached) = (Usage::of(&files), Usage::of(trees.into_iter().flatten()));
    Ok(Contents {
        total,
        unreachable: Usage {
            blocks: total.blocks - reached.blocks,
            bytes: total.bytes - reached.bytes,
        },
        by_model: by_model.into_iter().map(|(model, files)| (model, Usage::of(files))).collect(),
    })
}

/// Reads every block of a store, or one `.eng` file, and returns what is wrong with each that is not sound. It changes nothing.
///
/// `on_block` is called after each, from any thread, with the number of all.
pub fn verify(
    path: impl AsRef<Path>,
    on_block: impl Fn(usize) + Sync,
) -> Result<Vec<Error>, Error> {
    let path = path.as_ref();
    if path.is_dir() {
        return Ok(faults(path, &list_store(path)?, on_block)
            .into_iter()
            .map(|(_, error)| error)
            .collect());
    }
    let outcome = match path.file_name().and_then(|name| layout::link_of(name.to_str()?)) {
        Some(link) => layout::read(folder_of(path), link),
        None => eng::decode(path),
    };
    on_block(1);
    match outcome {
        Err(error @ Error::Io { .. }) => Err(error),
        outcome => Ok(outcome.err().into_iter().collect()),
    }
}

/// Deletes blocks that are damaged or unreachable, and a killed writer's remains; then evicts the
/// least recently used down to `budget`, if there is one, which the folder does not remember. Returns what it deleted.
///
/// `on_block` is as for [`verify`].
pub fn collect_garbage(
    folder: impl AsRef<Path>,
    budget: Option<u64>,
    on_block: impl Fn(usize) + Sync,
) -> Result<Usage, Error> {
    let (folder, io) = (folder.as_ref(), Error::io(folder.as_ref()));
    let options = |disk_budget| StoreOptions {
        folder: Some(folder.into()),
        disk_budget,
        ..StoreOptions::default()
    };
    options(budget.unwrap_or(u64::MAX)).check()?;
    let before = list_store(folder)?;
    let suspects = faults(folder, &before, on_block);

    let store = Store::with_options(options(StoreOptions::UNSTATED_DISK_BUDGET))?;
    let (shared, disk) = (store.shared(), store.shared().disk.as_ref().expect("it has a folder"));
    let mut turn = disk.turn(shared);
    turn.lock_folder().map_err(&io)?;
    // Again under the lock, as a store may have written one anew. A newer format is not damage.
    let is_damaged =
        |link: &Link| matches!(layout::read(folder, *link), Err(Error::Damaged { .. }));
    let damaged: HashSet<_> =
        suspects.into_iter().map(|(link, _)| link).filter(is_damaged).collect();
    let mut files = layout::list(folder).map_err(&io)?;
    let all: Vec<_> = files.iter().map(|file| file.link).collect();
    files.retain(|file| !damaged.contains(&file.link));
    let kept: HashSet<_> = trees(&files).into_iter().flatten().map(|file| file.link).collect();
    all.into_iter()
        .filter(|link| !kept.contains(link))
        .try_for_each(|link| turn.remove(link))
        .map_err(&io)?;
    turn.evict_down_to(budget.unwrap_or(u64::MAX)).map_err(&io)?;

    let left: HashSet<_> =
        layout::list(folder).map_err(&io)?.into_iter().map(|file| file.link).collect();
    Ok(Usage::of(before.iter().filter(|file| !left.contains(&file.link))))
}

fn list_store(folder: &Path) -> Result<Vec<Listed>, Error> {
    let files = layout::list(folder).map_err(Error::io(folder))?;
    let is_store = !files.is_empty() || folder.join(layout::LEDGER_FILE).exists();
    if is_store { Ok(files) } else { Err(Error::NotAStore(folder.into())) }
}

fn faults(folder: &Path, files: &[Listed], on_block: impl Fn(usize) + Sync) -> Vec<(Link, Error)> {
    let fault = |file: &Listed| {
        let outcome = layout::read(folder, file.link);
        on_block(files.len());
        // One that a running store evicted meanwhile is no fault.
        outcome
            .err()
            .filter(|_| layout::size_of(folder, file.link).is_some())
            .map(|error| (file.link, error))
    };
    parallel::map(files.iter(), fault).into_iter().flatten().collect()
}

/// Each first block, followed by all that can be reached from it.
fn trees(files: &[Listed]) -> Vec<Vec<&Listed>> {
    let mut children = HashMap::<_, Vec<_>>::default();
    files.iter().for_each(|file| children.entry(file.link.parent).or_default().push(file));
    let roots = children.remove(&None).unwrap_or_default();
    let tree = |root| {
        let (mut tree, mut visited): (Vec<&Listed>, _) = (vec![root], 0);
        while let Some(file) = tree.get(visited) {
            tree.extend(children.remove(&Some(file.link.key)).unwrap_or_default());
            visited += 1;
        }
        tree
    };
    roots.into_iter().map(tree).collect()
}
