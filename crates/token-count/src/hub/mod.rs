//! Files from the Hugging Face hub.
//!
//! A branch is resolved once, and every later file is asked for at that commit. Files that are fetched
//! together enter the snapshot only after all of them are verified. Otherwise a template that failed
//! to download would look, offline, like one that the model does not have.

mod cache;
mod client;
mod digest;
mod download;
mod failure;
mod settings;

use std::path::PathBuf;

use self::cache::{Cache, Entry};
use self::client::{Client, with_retries};
use self::download::Download;
use self::failure::Failure;
use self::settings::Settings;
use crate::Error;
use crate::model::{CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, split_revision};

/// The folder of a model's commit, holding those of the `needed` files that the commit has.
///
/// If the hub must be asked, the `related` files are fetched too. If it cannot be, the cache must know
/// of the first needed file, and others that it knows nothing of are taken as absent, as in transformers.
pub(crate) fn fetch(id: &str, needed: &[&str], related: &[&str]) -> Result<PathBuf, Error> {
    let (repository, revision) = split_revision(id);
    let settings = Settings::from_environment()?;
    let cache = Cache::new(&settings.cache, repository, settings.symlinks);
    let pinned = cache.commit_of(revision);
    let entry = |name| pinned.as_ref().map_or(Entry::Unknown, |commit| cache.entry(commit, name));
    let entries: Vec<_> = needed.iter().copied().map(entry).collect();
    let cached = pinned.as_ref().map(|commit| cache.snapshot(commit));
    if let Some(folder) = &cached
        && entries.iter().all(|entry| entry.is_settled())
    {
        return Ok(folder.clone());
    }

    let client = Client::new(&settings, repository);
    let resolved = match settings.offline {
        Some(variable) => Err(Failure::Unreachable(format!("{variable} is set"))),
        None => resolve(&client, pinned.as_deref().unwrap_or(revision), needed),
    };
    let commit = match resolved {
        Ok(commit) => pinned.clone().unwrap_or(commit),
        Err(failure) => {
            let cached = Cached { id, cache: &cache, folder: cached, needed, entries: &entries };
            return cached.without_hub(failure);
        }
    };

    let mut names = needed.to_vec();
    names.extend(related.iter().filter(|name| !needed.contains(name)));
    names.retain(|name| !cache.entry(&commit, name).is_settled());
    Download { id, client: &client, cache: &cache, commit: &commit }.store(&names)?;
    match cache.commit_of(revision) {
        Some(current) if current == commit => {}
        // Another process has given the branch a commit meanwhile, and later calls will use that.
        Some(_) => return fetch(id, needed, related),
        None => cache
            .set_commit(revision, &commit)
            .map_err(|error| Failure::from(error).into_error(id, needed[0]))?,
    }
    Ok(cache.snapshot(&commit))
}

/// The commit of a revision. Once the hub has given that, a plain 404 means that a file is absent.
fn resolve(client: &Client, revision: &str, names: &[&str]) -> Result<String, Failure> {
    let usual = [CONFIG_FILE, TOKENIZER_FILE].into_iter().filter(|name| !names.contains(name));
    for name in names.iter().copied().chain(usual) {
        if let Some(commit) = with_retries(|| client.look_up(revision, name))?.commit {
            return Ok(commit);
        }
    }
    Err(if revision == "main" { Failure::NoModel } else { Failure::NoRevision })
}

/// What the cache has of the needed files.
struct Cached<'a> {
    id: &'a str,
    cache: &'a Cache,
    folder: Option<PathBuf>,
    needed: &'a [&'a str],
    entries: &'a [Entry],
}

impl Cached<'_> {
    fn without_hub(self, failure: Failure) -> Result<PathBuf, Error> {
        let Some(folder) = self.folder else {
            return Err(failure.into_error(self.id, self.needed[0]));
        };
        if let Some(at) = self.entries.iter().position(|&entry| entry == Entry::Damaged) {
            let cause = failure.into_error(self.id, self.needed[at]);
            let reason = format!("it does not match its digest, and is not fetched again: {cause}");
            return Err(Error::BadFile { path: folder.join(self.needed[at]), reason });
        }
        // Whoever cached the tokenizer's config has read the side files, as transformers does.
        // Without it they are a guess, which a hub that is only busy will soon make needless.
        let mut files = self.needed.iter().zip(self.entries);
        let has_side_files =
            files.any(|(&name, entry)| name == TOKENIZER_CONFIG_FILE && entry.is_settled());
        let is_busy = matches!(failure, Failure::Busy { .. });
        if self.entries[0].is_settled() && (has_side_files || !is_busy) {
            return Ok(folder);
        }
        let reference = self.cache.reference(split_revision(self.id).1);
        let failure = match failure {
            Failure::NoRevision if reference.exists() => Failure::Other(format!(
                "it no longer has the cached commit; delete {} to take the newest",
                reference.display()
            )),
            failure => failure,
        };
        let unknown = self.entries.iter().position(|entry| !entry.is_settled()).unwrap_or(0);
        Err(failure.into_error(self.id, self.needed[unknown]))
    }
}
