//! A [`Tier`] in a bucket, with an async runtime of its own.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Instant;

use bytes::{Buf, Bytes};
use futures_lite::StreamExt;
use futures_lite::stream::Boxed;
use object_store::aws::AmazonS3Builder;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use crate::{Error, Tier};

/// A server that answers with one of these may do better after a pause.
const BUSY_STATUSES: [u16; 5] = [429, 500, 502, 503, 504];

/// Where a bucket is, and the keys to it, which need `s3:GetObject` and `s3:PutObject`. Nothing is taken from the environment.
#[derive(Clone, Copy)]
pub struct S3Options<'a> {
    /// Such as `https://s3.eu-west-1.amazonaws.com`. Plain `http://` is used only if you write that.
    pub endpoint: &'a str,
    /// Such as `eu-west-1`; most other servers take `us-east-1`.
    pub region: &'a str,
    /// It must exist.
    pub bucket: &'a str,
    /// The folder of the blocks within it; may be empty.
    pub prefix: &'a str,
    /// The access key's id.
    pub access_key: &'a str,
    /// Its secret.
    pub secret_key: &'a str,
}

/// Blocks in an S3 bucket, or in any other [`ObjectStore`]. A store may use it under any runtime, but
/// its own [`Tier`] methods block, and must not be called on an async one.
pub struct S3Tier {
    objects: Arc<dyn ObjectStore>,
    prefix: Path,
    /// `Some` until dropped.
    runtime: Option<Runtime>,
}

impl S3Tier {
    /// It makes no request yet.
    pub fn new(options: S3Options<'_>) -> Result<Self, Error> {
        if !["http://", "https://"].iter().any(|scheme| options.endpoint.starts_with(scheme)) {
            return Err(Error::BadSetting("the S3 endpoint must start with https:// or http://"));
        }
        let bucket = AmazonS3Builder::new()
            .with_endpoint(options.endpoint)
            .with_allow_http(options.endpoint.starts_with("http://"))
            .with_region(options.region)
            .with_bucket_name(options.bucket)
            .with_access_key_id(options.access_key)
            .with_secret_access_key(options.secret_key)
            // For a connection that has gone stale. The store itself backs off from a busy server.
            .with_retry(RetryConfig { max_retries: 1, ..RetryConfig::default() })
            .build();
        Self::with_object_store(
            Arc::new(bucket.map_err(|error| Error::BadTier(error.to_string()))?),
            options.prefix,
        )
    }

    /// For other credentials or clouds.
    pub fn with_object_store(objects: Arc<dyn ObjectStore>, prefix: &str) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("kv-blocks s3")
            .enable_all()
            .build();
        Ok(Self {
            objects,
            prefix: prefix.into(),
            runtime: Some(runtime.map_err(|error| Error::BadTier(error.to_string()))?),
        })
    }

    /// `None` if there is no such object.
    fn wait<T>(
        &self,
        deadline: Instant,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> io::Result<Option<T>> {
        let runtime = self.runtime.as_ref().expect("it is not dropped");
        match runtime.block_on(async { tokio::time::timeout_at(deadline.into(), request).await })? {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            outcome => outcome.map(Some).map_err(to_io_error),
        }
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([name.into()]).collect()
    }
}

impl Tier for S3Tier {
    fn get(&self, name: &str, deadline: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        let object = self.wait(deadline, self.objects.get(&self.path(name)));
        let object = object.or_else(missing_if_hidden)?;
        Ok(object.map(|object| {
            (
                object.meta.size,
                Box::new(Body {
                    tier: self,
                    stream: object.into_stream(),
                    arrived: Bytes::new(),
                    deadline,
                }) as _,
            )
        }))
    }

    fn contains(&self, name: &str, deadline: Instant) -> io::Result<bool> {
        let object = self.wait(deadline, self.objects.head(&self.path(name)));
        Ok(object.or_else(missing_if_hidden)?.is_some())
    }

    fn put(&self, name: &str, bytes: Vec<u8>, deadline: Instant) -> io::Result<()> {
        let put = self.wait(deadline, self.objects.put(&self.path(name), bytes.into()));
        match put {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(io::Error::other("there is no such bucket")),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let advice = "the keys must be valid, and have the permission s3:PutObject";
                Err(io::Error::new(error.kind(), format!("{advice}: {error}")))
            }
            Err(error) => Err(error),
        }
    }
}

fn to_io_error(error: object_store::Error) -> io::Error {
    // `object_store` tells an HTTP status only in its message.
    let message = error.to_string();
    let has_status = |status| message.contains(&format!("status code: {status} "));
    let kind = if matches!(error, object_store::Error::PermissionDenied { .. }) {
        io::ErrorKind::PermissionDenied
    } else if BUSY_STATUSES.into_iter().any(has_status) {
        io::ErrorKind::ResourceBusy
    } else {
        io::ErrorKind::Other
    };
    io::Error::new(kind, error)
}

/// To keys without `s3:ListBucket`, S3 denies access to a missing object, and does not say that it is
/// missing. Keys that are not valid get another code.
fn missing_if_hidden<T>(error: io::Error) -> io::Result<Option<T>> {
    let message = error.to_string();
    let has_other_code = message.contains("<Code>") && !message.contains("<Code>AccessDenied<");
    let has_other_cause = has_other_code || message.contains("s3:GetObject");
    if error.kind() == io::ErrorKind::PermissionDenied && !has_other_cause {
        Ok(None)
    } else {
        Err(error)
    }
}

struct Body<'a> {
    tier: &'a S3Tier,
    stream: Boxed<object_store::Result<Bytes>>,
    arrived: Bytes,
    deadline: Instant,
}

impl Read for Body<'_> {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        while self.arrived.is_empty() {
            let Some(bytes) = self.tier.wait(self.deadline, self.stream.try_next())?.flatten()
            else {
                return Ok(0);
            };
            self.arrived = bytes;
        }
        let len = to.len().min(self.arrived.len());
        self.arrived.copy_to_slice(&mut to[..len]);
        Ok(len)
    }
}

impl Drop for S3Tier {
    fn drop(&mut self) {
        // A plain drop would panic within the user's own runtime.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl fmt::Debug for S3Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S3Tier({}, {:?})", self.objects, self.prefix.as_ref())
    }
}
