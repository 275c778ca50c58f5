//! A real S3 server on loopback. It needs SeaweedFS's `weed` on the path.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use kv_blocks::{S3Options, S3Tier, Tier};
use tempfile::TempDir;

const SERVICES: [&str; 8] = [
    "s3.port",
    "s3.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

/// The server, which is killed when this is dropped.
pub struct Seaweed {
    /// Its address.
    pub endpoint: String,
    folder: TempDir,
    ports: [u16; 8],
    process: Option<Child>,
}

/// The bucket of the server at `endpoint`. With static keys, the client asks no other address.
pub fn options(endpoint: &str) -> S3Options<'_> {
    S3Options {
        endpoint,
        region: "us-east-1",
        bucket: "cache",
        prefix: "blocks",
        access_key: "kindling",
        secret_key: "not-a-secret",
    }
}

impl Seaweed {
    /// A server that takes requests, with its data in `folder`.
    pub fn start(folder: TempDir) -> Self {
        let listeners = SERVICES.map(|_| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        let mut server = Self {
            endpoint: format!("http://127.0.0.1:{}", ports[0]),
            folder,
            ports,
            process: None,
        };
        server.restart();
        server
    }

    /// Starts it again with the data that it had.
    pub fn restart(&mut self) {
        self.kill();
        let (options, mut weed) = (options(&self.endpoint), Command::new("weed"));
        weed.args([
            "server",
            "-s3",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-s3.port.iceberg=0",
        ])
        .args([
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=30",
            "-filer.localSocket=filer.sock",
            "-s3.localSocket=s3.sock",
        ])
        .args(SERVICES.iter().zip(self.ports).map(|(service, port)| format!("-{service}={port}")))
        .envs([
            ("AWS_ACCESS_KEY_ID", options.access_key),
            ("AWS_SECRET_ACCESS_KEY", options.secret_key),
        ]);
        self.process = Some(
            weed.current_dir(&self.folder)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );

        let (tier, give_up) =
            (S3Tier::new(options).unwrap(), Instant::now() + Duration::from_secs(120));
        // Its first write also makes the bucket.
        while let Err(error) =
            tier.put("ready", vec![0; 1 << 16], Instant::now() + Duration::from_secs(5))
        {
            assert!(Instant::now() < give_up, "SeaweedFS does not start: {error}");
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// It then accepts connections and answers none.
    pub fn freeze(&self) {
        let id = self.process.as_ref().unwrap().id();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -STOP {id}")])
                .status()
                .unwrap()
                .success()
        );
    }

    /// Stops it at once.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            _ = process.kill().and_then(|()| process.wait());
        }
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        self.kill();
    }
}
