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

/// Where a bucket is, and the keys to it. Nothing is taken from the environment.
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
            // A miss is cheaper than a wait.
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
            outcome => outcome.map(Some).map_err(io::Error::other),
        }
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([name.into()]).collect()
    }
}

impl Tier for S3Tier {
    fn get(&self, name: &str, deadline: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        let object = self.wait(deadline, self.objects.get(&self.path(name)))?;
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
        Ok(self.wait(deadline, self.objects.head(&self.path(name)))?.is_some())
    }

    fn put(&self, name: &str, bytes: Vec<u8>, deadline: Instant) -> io::Result<()> {
        let put = self.wait(deadline, self.objects.put(&self.path(name), bytes.into()))?;
        put.map(drop).ok_or_else(|| io::Error::other("there is no such bucket"))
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
