//! The calls that may take long, as futures.

use crate::{Error, Model, TokenCounter};

impl TokenCounter {
    /// [`Self::count`] on a background thread, under any async runtime.
    pub async fn count_async(&self, text: impl Into<String>) -> Result<usize, Error> {
        let (counter, text) = (self.clone(), text.into());
        blocking::unblock(move || counter.count(&text)).await
    }

    /// [`Self::encode`] on a background thread, under any async runtime.
    pub async fn encode_async(&self, text: impl Into<String>) -> Result<Vec<u32>, Error> {
        let (counter, text) = (self.clone(), text.into());
        blocking::unblock(move || counter.encode(&text)).await
    }

    /// [`Self::decode`] on a background thread, under any async runtime.
    pub async fn decode_async(&self, ids: impl Into<Vec<u32>>) -> Result<String, Error> {
        let (counter, ids) = (self.clone(), ids.into());
        blocking::unblock(move || counter.decode(&ids)).await
    }

    /// [`Self::shared`] on a background thread, under any async runtime.
    pub async fn shared_async(model: impl Into<Model>) -> Result<Self, Error> {
        let model = model.into();
        blocking::unblock(move || Self::shared(model)).await
    }
}
