//! The environment variables of Python's `huggingface_hub`, read as it reads them.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use crate::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Settings {
    /// Without a slash at its end.
    pub(super) endpoint: String,
    pub(super) cache: PathBuf,
    token_file: Option<PathBuf>,
    /// The variable that forbids the network, if one does.
    pub(super) offline: Option<&'static str>,
    pub(super) symlinks: bool,
    /// How long the hub may be silent when it is asked about a file.
    pub(super) lookup_timeout: Duration,
    /// How long it may be silent at any point of a download.
    pub(super) download_timeout: Duration,
}

impl Settings {
    pub(super) fn from_environment() -> Result<Self, Error> {
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let in_home = |name: &str| Some(home.as_ref()?.join(name));
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let cache = path("HF_HUB_CACHE")
            .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| in_home("hub"))
            .unwrap_or_else(|| "~/.cache/huggingface/hub".into());
        // There is no home folder, or it is one that `~name` asks for.
        if cache.to_string_lossy().starts_with('~') {
            return Err(Error::BadSetting(format!(
                "the home folder in {}, the hub's cache, is not known; give its full path in HF_HUB_CACHE",
                cache.display()
            )));
        }
        Ok(Self {
            endpoint: endpoint.trim_end_matches('/').into(),
            cache,
            token_file: path("HF_TOKEN_PATH").or_else(|| in_home("token")),
            offline: ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]
                .into_iter()
                .find(|name| text(name).is_some())
                .filter(|name| is_on(name)),
            symlinks: !is_on("HF_HUB_DISABLE_SYMLINKS"),
            lookup_timeout: timeout("HF_HUB_ETAG_TIMEOUT"),
            download_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
        })
    }

    pub(super) fn token(&self) -> Option<String> {
        if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
            return None;
        }
        let token = text("HF_TOKEN")
            .or_else(|| text("HUGGING_FACE_HUB_TOKEN"))
            .or_else(|| fs::read_to_string(self.token_file.as_ref()?).ok())?;
        Some(token.trim().to_owned()).filter(|token| !token.is_empty())
    }
}

fn text(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
}

/// With `~` and `$NAME` expanded, as no shell has done that in a Dockerfile or a service's settings.
fn path(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    let Some(value) = value.to_str() else {
        return Some(value.into());
    };
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    let variable = |name: &str| env::var(name).ok();
    // Variables come first, as their values may start with `~` too.
    let value = shellexpand::env_with_context_no_errors(value, variable);
    Some(shellexpand::tilde_with_context(&value, home).into_owned().into())
}

fn timeout(name: &str) -> Duration {
    match text(name).and_then(|seconds| seconds.parse::<f64>().ok()) {
        // A longer time would overflow the clock.
        Some(seconds) if seconds > 0.0 => Duration::from_secs_f64(seconds.min(i32::MAX.into())),
        _ => DEFAULT_TIMEOUT,
    }
}
