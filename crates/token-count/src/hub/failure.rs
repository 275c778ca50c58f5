//! Why the hub did not give a file.

use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::Error;

pub(super) enum Failure {
    /// There is no connection, or no answer in time.
    Unreachable(String),
    /// The connection broke.
    Dropped(String),
    /// A status such as 429 or 503, with any wait that the hub asks for.
    Busy {
        status: String,
        wait: Option<Duration>,
    },
    Gated,
    NoModel,
    NoRevision,
    Other(String),
}

impl Failure {
    pub(super) fn into_error(self, id: &str, file: &str) -> Error {
        let model = id.to_owned();
        let file = file.to_owned();
        match self {
            Self::Unreachable(reason) | Self::Dropped(reason) => {
                Error::Offline { model, file, reason }
            }
            Self::Busy { status, .. } => {
                let cure = "try again later, or set HF_HUB_OFFLINE=1 to use only what is cached";
                Error::Hub { model, file, reason: format!("it answers {status}; {cure}") }
            }
            Self::Gated => Error::GatedModel(model),
            Self::NoModel => Error::UnknownModel(model),
            Self::NoRevision => Error::UnknownRevision(model),
            Self::Other(reason) => Error::Hub { model, file, reason },
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        match error {
            ureq::Error::Timeout(_) => Self::Unreachable(
                "it timed out; HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT give the seconds to wait"
                    .into(),
            ),
            ureq::Error::Io(error) => match error.kind() {
                BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => {
                    Self::Dropped(format!("the connection broke ({error})"))
                }
                _ => Self::Unreachable(error.to_string()),
            },
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                Self::Other(format!("{error}; check HF_ENDPOINT and HF_TOKEN"))
            }
            _ => Self::Unreachable(error.to_string()),
        }
    }
}

/// An error of the disk. Those of the network are ureq's.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(format!("the cache cannot be written ({error}); HF_HUB_CACHE says where it is"))
    }
}
