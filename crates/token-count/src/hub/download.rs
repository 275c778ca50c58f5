//! Brings files of one commit into the cache: all of them, or none.

use std::thread;

use super::cache::Cache;
use super::client::{Client, Expected, with_retries};
use super::digest::Digest;
use super::failure::Failure;
use crate::Error;

pub(super) struct Download<'a> {
    pub(super) id: &'a str,
    pub(super) client: &'a Client<'a>,
    pub(super) cache: &'a Cache,
    pub(super) commit: &'a str,
}

impl Download<'_> {
    pub(super) fn store(&self, names: &[&str]) -> Result<(), Error> {
        let blobs = thread::scope(|scope| {
            let start = |&name| {
                scope.spawn(move || self.blob(name).map_err(|why| why.into_error(self.id, name)))
            };
            let threads: Vec<_> = names.iter().map(start).collect();
            threads
                .into_iter()
                .map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect::<Result<Vec<_>, _>>()
        })?;
        // The first file comes last, because it vouches for the others offline.
        for (name, blob) in names.iter().zip(blobs).rev() {
            match blob {
                Some(digest) => self
                    .cache
                    .set_present(self.commit, name, &digest)
                    .map_err(|error| Failure::from(error).into_error(self.id, name))?,
                // A read-only cache still serves, and the hub is asked again next time.
                None => _ = self.cache.set_absent(self.commit, name),
            }
        }
        Ok(())
    }

    /// The cached and verified blob of a file, or `None` if the commit has no such file.
    fn blob(&self, name: &str) -> Result<Option<Digest>, Failure> {
        let lookup = with_retries(|| self.client.look_up(self.commit, name))?;
        if let Some(other) = lookup.commit.filter(|commit| commit != self.commit) {
            return Err(Failure::Other(format!(
                "asked for commit {}, it gives {other}",
                self.commit
            )));
        }
        match lookup.file {
            None => Ok(None),
            Some(Expected { digest: Some(digest), .. }) if self.cache.has_blob(&digest) => {
                Ok(Some(digest))
            }
            Some(expected) => with_retries(|| self.download(name, &expected)).map(Some),
        }
    }

    fn download(&self, name: &str, expected: &Expected) -> Result<Digest, Failure> {
        let mut file = self.cache.new_blob()?;
        self.client.download(self.commit, name, expected.bytes, &mut file)?;
        let digest = match &expected.digest {
            Some(digest) if digest.matches(file.path())? => digest.clone(),
            Some(digest) => {
                let reason = format!("what it sent does not match the digest {}", digest.as_str());
                return Err(Failure::Other(reason));
            }
            None => Digest::of(file.path())?,
        };
        self.cache.keep_blob(file, &digest)?;
        Ok(digest)
    }
}
