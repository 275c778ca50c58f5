//! A shared tier in memory, whose faults a test chooses.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use kv_blocks::{Store, StoreOptions, Tier};

use super::{TIGHT, options};

/// Runs before a call, which it may fail or hold up. It is told how many such calls came before.
type Hook = Arc<dyn Fn(usize) -> io::Result<()> + Send + Sync>;

#[derive(Default)]
pub(super) struct Calls {
    count: AtomicUsize,
    hook: Mutex<Option<Hook>>,
}

impl Calls {
    pub(super) fn count(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }

    pub(super) fn intercept(&self, hook: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static) {
        *self.hook.lock().unwrap() = Some(Arc::new(hook));
    }

    pub(super) fn fail(&self) {
        self.intercept(|_| Err(io::Error::other("the tier is down")));
    }

    pub(super) fn heal(&self) {
        self.intercept(|_| Ok(()));
    }

    fn start(&self) -> io::Result<()> {
        let earlier = self.count.fetch_add(1, Ordering::SeqCst);
        let hook = self.hook.lock().unwrap().clone();
        hook.map_or(Ok(()), |hook| hook(earlier))
    }
}

#[derive(Default)]
pub(super) struct MockTier {
    pub(super) files: Mutex<BTreeMap<String, Vec<u8>>>,
    pub(super) gets: Calls,
    pub(super) puts: Calls,
}

impl MockTier {
    pub(super) fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Those of a store that has this tier and no folder.
    pub(super) fn options(self: &Arc<Self>) -> StoreOptions {
        StoreOptions { shared: Some(self.clone()), ..options(None) }
    }

    pub(super) fn open(self: &Arc<Self>) -> Store {
        Store::with_options(self.options()).unwrap()
    }

    /// A store that also has `folder`, with the smallest budget.
    pub(super) fn open_with_tight_disk(self: &Arc<Self>, folder: &Path) -> Store {
        let options =
            StoreOptions { folder: Some(folder.into()), disk_budget: TIGHT, ..self.options() };
        Store::with_options(options).unwrap()
    }

    pub(super) fn file_count(&self) -> usize {
        self.files.lock().unwrap().len()
    }
}

impl Tier for MockTier {
    fn get(&self, name: &str, _: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        self.gets.start()?;
        let bytes = self.files.lock().unwrap().get(name).cloned();
        Ok(bytes.map(|bytes| (bytes.len() as u64, Box::new(io::Cursor::new(bytes)) as _)))
    }

    fn contains(&self, name: &str, _: Instant) -> io::Result<bool> {
        Ok(self.files.lock().unwrap().contains_key(name))
    }

    fn put(&self, name: &str, bytes: Vec<u8>, _: Instant) -> io::Result<()> {
        self.puts.start()?;
        self.files.lock().unwrap().insert(name.into(), bytes);
        Ok(())
    }
}

impl fmt::Debug for MockTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MockTier")
    }
}
