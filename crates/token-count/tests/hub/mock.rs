//! A hub on loopback, whose answers a test can spoil.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) authorization: Option<String>,
}

impl Request {
    pub(crate) fn is(&self, method: &str, file: &str) -> bool {
        self.method == method && self.path.ends_with(&format!("/{file}"))
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: BTreeMap<&'static str, String>,
    pub(crate) body: String,
    pub(crate) stall: Option<Stall>,
}

#[derive(Clone, Copy)]
pub(crate) enum Stall {
    BeforeHeaders,
    InBody,
}

impl Reply {
    pub(crate) fn new(status: u16, body: &str) -> Self {
        let reply = Self { status, body: body.into(), ..Self::default() };
        reply.with("content-length", &body.len().to_string())
    }

    pub(crate) fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.insert(header, value.into());
        self
    }

    fn send(&self, method: &str, mut stream: &TcpStream) -> std::io::Result<()> {
        let mut text = format!("HTTP/1.1 {} Status\r\nconnection: close\r\n", self.status);
        for (name, value) in &self.headers {
            text += &format!("{name}: {value}\r\n");
        }
        text += "\r\n";
        if method == "GET" {
            text += &self.body;
        }
        let length = match self.stall {
            None => return stream.write_all(text.as_bytes()),
            Some(Stall::BeforeHeaders) => 0,
            Some(Stall::InBody) => text.len() - 1,
        };
        stream.write_all(&text.as_bytes()[..length])?;
        // Until the client hangs up.
        stream.read(&mut [0]).map(drop)
    }
}

type Files = BTreeMap<String, String>;
type Fault = Box<dyn FnMut(&Request, &mut Reply) + Send>;

#[derive(Default)]
struct State {
    /// `main` and `refs/pr/1` are the last.
    commits: Vec<Files>,
    fault: Option<Fault>,
    requests: Vec<Request>,
}

/// Serves `org/model`.
pub(crate) struct Hub {
    pub(crate) address: String,
    state: Arc<Mutex<State>>,
}

impl Hub {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let hub = Self { address, state: Arc::default() };
        let state = Arc::clone(&hub.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(&stream, &state));
            }
        });
        hub
    }

    /// Moves `main` to a commit that has these files besides the earlier ones.
    pub(crate) fn commit(&self, changes: &[(&str, &str)]) {
        let mut state = self.state.lock().unwrap();
        let mut files = state.commits.last().cloned().unwrap_or_default();
        files.extend(changes.iter().map(|&(name, text)| (name.into(), text.into())));
        state.commits.push(files);
    }

    /// From now on, `fault` may change each reply.
    pub(crate) fn spoil(&self, fault: impl FnMut(&Request, &mut Reply) + Send + 'static) {
        self.state.lock().unwrap().fault = Some(Box::new(fault));
    }

    pub(crate) fn mend(&self) {
        self.state.lock().unwrap().fault = None;
    }

    /// The requests since the last call.
    pub(crate) fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

pub(crate) fn commit_id(number: usize) -> String {
    format!("{number:a>40}")
}

pub(crate) fn git_id(text: &str) -> String {
    plain_sha1(&format!("blob {}\0{text}", text.len()))
}

pub(crate) fn plain_sha1(text: &str) -> String {
    hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()))
}

pub(crate) fn lfs_id(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

fn serve(stream: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let first = lines.next()?;
    let mut words = first.split(' ');
    let mut request =
        Request { method: words.next()?.into(), path: words.next()?.into(), authorization: None };
    for line in lines.take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(": ")?;
        if name.eq_ignore_ascii_case("authorization") {
            request.authorization = Some(value.into());
        }
    }
    let mut state = state.lock().unwrap();
    let mut reply = answer(&state.commits, &request.path);
    if let Some(fault) = &mut state.fault {
        fault(&request, &mut reply);
    }
    state.requests.push(request.clone());
    drop(state);
    reply.send(&request.method, stream).ok()
}

fn answer(commits: &[Files], path: &str) -> Reply {
    let error = |status, code| Reply::new(status, "").with("x-error-code", code);
    let Some((_, rest)) = path.split_once("/org/model/resolve/") else {
        return error(401, "RepoNotFound");
    };
    let (revision, name) = rest.split_once('/').unwrap();
    let is_branch = ["main", "refs%2Fpr%2F1"].contains(&revision);
    let Some(number) =
        (0..commits.len()).rfind(|&number| is_branch || commit_id(number) == revision)
    else {
        return error(404, "RevisionNotFound");
    };
    let reply = match commits[number].get(name) {
        Some(text) => Reply::new(200, text).with("etag", &format!("\"{}\"", git_id(text))),
        None => error(404, "EntryNotFound"),
    };
    reply.with("x-repo-commit", &commit_id(number))
}
