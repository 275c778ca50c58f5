//! Files from the Hugging Face hub.

use std::path::PathBuf;

use hf_hub::{HFClientSync, HFError};

use crate::Error;

pub(crate) fn fetch(id: &str, file: &str) -> Result<PathBuf, Error> {
    let refused = |reason: String| Error::Hub { model: id.into(), file: file.into(), reason };
    let offline = |reason: String| Error::Offline { model: id.into(), file: file.into(), reason };
    let (owner, name) = hf_hub::split_id(id);
    let repository =
        HFClientSync::new().map_err(|error| refused(error.to_string()))?.model(owner, name);
    let get = |cached_only| {
        repository.download_file().filename(file).local_files_only(cached_only).send()
    };

    // Left to itself, the client asks the network even for a file that it has, and even when offline.
    if let Ok(path) = get(true) {
        return Ok(path);
    }
    let is_set =
        |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
    if std::env::var("HF_HUB_OFFLINE").is_ok_and(is_set) {
        return Err(offline("HF_HUB_OFFLINE is set".into()));
    }
    get(false).map_err(|error| match error {
        HFError::Request { .. } => offline(error.to_string()),
        HFError::AuthRequired { .. } | HFError::Forbidden { .. } => refused(format!(
            "the model is gated, private or unknown; check its id and HF_TOKEN ({error})"
        )),
        _ => refused(error.to_string()),
    })
}
