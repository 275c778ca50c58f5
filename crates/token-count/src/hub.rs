//! Files from the Hugging Face hub.

use std::path::PathBuf;

use hf_hub::{HFClientSync, HFError};

use crate::Error;

pub(crate) fn fetch(id: &str, file: &str) -> Result<PathBuf, Error> {
    let refused = |reason: String| Error::Hub { model: id.into(), file: file.into(), reason };
    let offline = |reason: String| Error::Offline { model: id.into(), file: file.into(), reason };
    let (repository, revision) = id.split_once('@').unwrap_or((id, "main"));
    let (owner, name) = hf_hub::split_id(repository);
    let repository =
        HFClientSync::new().map_err(|error| refused(error.to_string()))?.model(owner, name);
    let get = |cached_only| {
        repository
            .download_file()
            .filename(file)
            .revision(revision)
            .local_files_only(cached_only)
            .send()
    };

    // Left to itself, the client asks the network even for a file that it has, and even when offline.
    let absent = || Error::NotOnHub { model: id.into(), file: file.into() };
    match get(true) {
        Ok(path) => return Ok(path),
        Err(HFError::EntryNotFound { .. }) => return Err(absent()),
        Err(_) => {}
    }
    let is_set =
        |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if std::env::var("HF_HUB_OFFLINE").is_ok_and(is_set) {
        return Err(offline("HF_HUB_OFFLINE is set".into()));
    }
    get(false).map_err(|error| {
        let code = match &error {
            HFError::AuthRequired { context } | HFError::Forbidden { context } => {
                context.error_code.as_deref()
            }
            _ => None,
        };
        match (code, &error) {
            (Some("GatedRepo"), _) => Error::GatedModel(id.into()),
            // The client calls any 404 a missing file, but remembers only one in a revision that exists.
            (_, HFError::EntryNotFound { .. })
                if matches!(get(true), Err(HFError::EntryNotFound { .. })) =>
            {
                absent()
            }
            (_, HFError::EntryNotFound { .. }) if id.contains('@') => {
                Error::UnknownRevision(id.into())
            }
            (Some("RepoNotFound"), _)
            | (_, HFError::AuthRequired { .. } | HFError::EntryNotFound { .. }) => {
                Error::UnknownModel(id.into())
            }
            (_, HFError::Request { .. }) => offline(error.to_string()),
            _ => refused(error.to_string()),
        }
    })
}
