//! A pool as a folder of `.eng` files.
//!
//! Each save writes a new generation, `block-<generation>-<index>.eng`, with block 0 last. A load
//! takes the newest generation that has its block 0, so a save that is cut short harms nothing.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use burn::tensor::Device;

use crate::eng::{self, Metadata};
use crate::{BlockPool, Error, parallel};

const BLOCK_SIZE_KEY: &str = "block_size";
/// Held alone while saving, and shared while loading.
const LOCK_FILE: &str = ".pool.lock";
const TEMPORARY_FILE: &str = ".pool.unfinished";

#[derive(Clone, Copy, PartialEq)]
struct FileName {
    generation: u32,
    index: usize,
}

impl FileName {
    fn parse(name: &str) -> Option<Self> {
        let (generation, index) =
            name.strip_prefix("block-")?.strip_suffix(".eng")?.split_once('-')?;
        let parsed = Self { generation: generation.parse().ok()?, index: index.parse().ok()? };
        (parsed.within(Path::new("")) == Path::new(name)).then_some(parsed)
    }

    fn within(self, folder: &Path) -> PathBuf {
        folder.join(format!("block-{:04}-{:05}.eng", self.generation, self.index))
    }
}

fn block_files(folder: &Path) -> Result<Vec<FileName>, Error> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(Error::io(folder))? {
        let name = entry.map_err(Error::io(folder))?.file_name();
        names.extend(name.to_str().and_then(FileName::parse));
    }
    Ok(names)
}

impl BlockPool {
    /// Writes one `.eng` file for each block into `folder`, which is created if need be.
    ///
    /// A pool saved there before is replaced once this one is on disk. Other files are left alone.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = folder.as_ref();
        let (first, rest) = self.blocks().split_first().ok_or(Error::Empty)?;
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let _lock = File::create(folder.join(LOCK_FILE))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(Error::io(folder))?;
        let earlier = block_files(folder)?;
        let generation = earlier.iter().map(|name| name.generation.checked_add(1)).try_fold(
            0,
            |newest, next| {
                let reason = "its files have used up the generation numbers".into();
                next.map(|next| next.max(newest))
                    .ok_or(Error::NotAPool { path: folder.into(), reason })
            },
        )?;

        let save_id = format!("{:016x}", RandomState::new().hash_one(generation));
        let save = |block: &crate::Block| {
            let mut metadata = Metadata::new(self.model_id());
            metadata.agent_id = self.agent_id().into();
            metadata.cache_id = format!("{save_id}-{}", block.index());
            metadata.parent_cache_id = Some(save_id.clone());
            metadata.block_index = Some(block.index());
            metadata.total_blocks = Some(self.blocks().len());
            metadata.extra.insert(BLOCK_SIZE_KEY.into(), self.block_size().to_string());
            let path = FileName { generation, index: block.index() }.within(folder);
            eng::save_through(Some(TEMPORARY_FILE), &path, &block.kv()?, &metadata)
        };
        rest.iter().try_for_each(save)?;
        save(first)?;

        // Block 0 goes first, so that no half-deleted generation looks whole.
        let (firsts, others): (Vec<_>, Vec<_>) =
            earlier.into_iter().partition(|name| name.index == 0);
        for path in firsts.into_iter().chain(others).map(|name| name.within(folder)) {
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        Ok(())
    }

    /// The pool that was last saved in `folder`, on `device`.
    ///
    /// A device that lacks the saved element type gets f32, which holds the same values.
    pub fn load(folder: impl AsRef<Path>, device: &Device) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let refuse = |reason: String| Error::NotAPool { path: folder.into(), reason };
        // Without the file, nothing has saved here: the folder is a copy.
        let lock = File::open(folder.join(LOCK_FILE)).ok();
        lock.iter().try_for_each(File::lock_shared).map_err(Error::io(folder))?;
        let names = block_files(folder)?;
        let generation =
            names.iter().filter(|name| name.index == 0).map(|name| name.generation).max();
        let generation = generation.ok_or_else(|| {
            refuse(
                "there is no file for block 0, `block-*-00000.eng`; `eng::load` reads other files"
                    .into(),
            )
        })?;
        let load = |index| eng::load(FileName { generation, index }.within(folder), device);

        let (first, head) = load(0)?;
        let block_size = head.extra.get(BLOCK_SIZE_KEY).and_then(|size| size.parse().ok());
        let (Some(0), Some(total), Some(block_size)) =
            (head.block_index, head.total_blocks, block_size)
        else {
            return Err(refuse("its first file is not block 0 of a pool".into()));
        };
        let present =
            names.iter().filter(|name| name.generation == generation && name.index < total).count();
        if present != total {
            return Err(refuse(format!("only {present} of its {total} blocks are there")));
        }
        let rest = parallel::map(1..total, |index| {
            let (kv, metadata) = load(index)?;
            if metadata.parent_cache_id != head.parent_cache_id
                || metadata.block_index != Some(index)
            {
                return Err(refuse(format!(
                    "the file for block {index} is another block, or of another save"
                )));
            }
            Ok(kv)
        });
        let rest = rest.into_iter().collect::<Result<Vec<_>, _>>()?;

        let mut pool = Self::with_block_size(head.model_id, block_size)?.for_agent(head.agent_id);
        for kv in [first].iter().chain(&rest) {
            pool.append(kv)?;
        }
        Ok(pool)
    }
}
