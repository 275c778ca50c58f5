//! One counter for each model in the process, loaded when it is first wanted.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use crate::{Error, Model, TokenCounter};

/// Each model has a lock of its own, so that one's download holds up no other.
type Slot = Arc<Mutex<Option<TokenCounter>>>;

static SHARED: LazyLock<Mutex<HashMap<Model, Slot>>> = LazyLock::new(Mutex::default);

impl TokenCounter {
    /// The process's counter for `model`, loaded by the first call. A failed load is tried again.
    pub fn shared(model: impl Into<Model>) -> Result<Self, Error> {
        let model = match model.into() {
            // A relative path means another model once the working directory changes.
            Model::Path(path) => Model::Path(std::path::absolute(&path).unwrap_or(path)),
            hub => hub,
        };
        let slot = Arc::clone(lock(&SHARED).entry(model.clone()).or_default());
        let mut loaded = lock(&slot);
        match &*loaded {
            Some(counter) => Ok(counter.clone()),
            None => Ok(loaded.insert(Self::load(model)?).clone()),
        }
    }

    /// Forgets all shared counters, so that they are loaded anew. Those handed out keep working.
    pub fn clear_shared() {
        lock(&SHARED).clear();
    }
}

/// How many tokens `text` is for the [default model](crate::DEFAULT_MODEL).
pub fn count(text: &str) -> Result<usize, Error> {
    TokenCounter::shared(Model::default())?.count(text)
}

/// The ids of `text` for the [default model](crate::DEFAULT_MODEL).
pub fn encode(text: &str) -> Result<Vec<u32>, Error> {
    TokenCounter::shared(Model::default())?.encode(text)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
