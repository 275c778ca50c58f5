//! `S3Tier` against a small server that answers as AWS documents.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use kv_blocks::{S3Options, S3Tier, Store, StoreOptions};

use super::{found, insert, options, prompt};

/// An HTTP status, and S3's code for the error.
type Refusal = (u16, &'static str);

const DENIED: Refusal = (403, "AccessDenied");

/// Starts a bucket, and gives its address. `refuse` is told each request's method, and whether its
/// object exists.
fn start_bucket(mut refuse: impl FnMut(&str, bool) -> Option<Refusal> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut objects: HashMap<String, Vec<u8>> = HashMap::new();
        for stream in listener.incoming().flatten() {
            let Request { method, path, body } = read_request(&stream);
            let exists = objects.contains_key(&path);
            let missing = (!exists && method != "PUT").then_some((404, "NoSuchKey"));
            if let Some((status, code)) = refuse(&method, exists).or(missing) {
                let error = format!("<Error><Code>{code}</Code></Error>");
                respond(&stream, &method, status, error.as_bytes());
            } else if method == "PUT" {
                objects.insert(path, body);
                respond(&stream, &method, 200, &[]);
            } else {
                respond(&stream, &method, 200, &objects[&path]);
            }
        }
    });
    endpoint
}

struct Request {
    method: String,
    path: String,
    body: Vec<u8>,
}

fn read_request(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let words: Vec<_> = head[0].split(' ').collect();
    Request { method: words[0].into(), path: words[1].into(), body }
}

fn respond(mut stream: &TcpStream, method: &str, status: u16, body: &[u8]) {
    let length = body.len();
    let headers =
        "ETag: \"1\"\r\nLast-Modified: Mon, 05 Jan 2026 00:00:00 GMT\r\nConnection: close";
    write!(stream, "HTTP/1.1 {status} S3\r\nContent-Length: {length}\r\n{headers}\r\n\r\n")
        .unwrap();
    if method != "HEAD" {
        stream.write_all(body).unwrap();
    }
}

fn open(endpoint: &str) -> Store {
    let bucket = S3Options {
        endpoint,
        region: "us-east-1",
        bucket: "bucket",
        prefix: "kv",
        access_key: "key",
        secret_key: "secret",
    };
    let options = StoreOptions {
        shared: Some(Arc::new(S3Tier::new(bucket).unwrap())),
        shared_deadline: Duration::from_secs(30),
        memory_budget: 0,
        ..options(None)
    };
    Store::with_options(options).unwrap()
}

#[test]
fn keys_that_may_not_list_the_bucket_work() {
    let endpoint = start_bucket(|method, exists| (!exists && method != "PUT").then_some(DENIED));
    let store = open(&endpoint);
    assert_eq!(found(&store, &prompt(1, 2)), 0);
    insert(&store, &prompt(1, 2));
    store.flush().unwrap();
    assert_eq!(found(&store, &prompt(1, 3)), 8);
    assert_eq!(store.stats().shared.errors().get(), 0);
}

#[test]
fn keys_that_are_refused_are_an_error_that_names_the_permission() {
    let store = open(&start_bucket(|_, _| Some((403, "SignatureDoesNotMatch"))));
    assert_eq!(found(&store, &prompt(1, 1)), 0);
    assert_eq!(store.stats().shared.errors().get(), 1);
    insert(&store, &prompt(1, 1));
    let message = store.flush().unwrap_err().to_string();
    assert!(
        message.contains("s3:PutObject") && message.contains("SignatureDoesNotMatch"),
        "{message}"
    );
}

#[test]
fn a_server_that_says_to_slow_down_is_waited_for() {
    for refusal in [(503, "SlowDown"), (429, "TooManyRequests")] {
        let mut requests: HashMap<String, usize> = HashMap::new();
        let store = open(&start_bucket(move |method, _| {
            let count = requests.entry(method.into()).or_default();
            *count += 1;
            (*count <= 5).then_some(refusal)
        }));
        insert(&store, &prompt(1, 3));
        store.flush().unwrap();
        assert_eq!(found(&store, &prompt(1, 3)), 12);
    }
}
