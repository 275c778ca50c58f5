//! Requests to the hub.

use std::io::{Read, Write};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::digest::{Digest, is_commit};
use super::failure::Failure;
use super::settings::Settings;

type Response = ureq::http::Response<Body>;

const MAX_REDIRECTS: usize = 10;
/// Before the second and the third attempt.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// If the hub asks for a longer one, the caller is told at once.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

const ESCAPED_IN_REVISIONS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const ESCAPED_IN_NAMES: &AsciiSet = &ESCAPED_IN_REVISIONS.remove(b'/');

pub(super) struct Client<'a> {
    agent: Agent,
    settings: &'a Settings,
    repository: &'a str,
    token: Option<String>,
}

/// What the hub says of a file's name in a revision.
pub(super) struct Lookup {
    /// A mirror may not say it for a file that is absent.
    pub(super) commit: Option<String>,
    pub(super) file: Option<Expected>,
}

/// What a download must match. A mirror may state only one of the two.
pub(super) struct Expected {
    pub(super) digest: Option<Digest>,
    pub(super) bytes: Option<u64>,
}

impl<'a> Client<'a> {
    pub(super) fn new(settings: &'a Settings, repository: &'a str) -> Self {
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("token-count/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections_per_host(10)
            .build();
        Self { agent: config.into(), settings, repository, token: settings.token() }
    }

    pub(super) fn look_up(&self, revision: &str, name: &str) -> Result<Lookup, Failure> {
        let mut commit = None;
        let mut linked_tag = None;
        let response = self.follow(Method::HEAD, self.url(revision, name), |response| {
            if let Some(stated) = header(response, "x-repo-commit") {
                commit = Some(stated.to_owned());
            }
            if let Some(stated) = header(response, "x-linked-etag") {
                linked_tag = Some(stated.to_owned());
            }
            // The redirect to a large file's storage describes the file, and the storage does not.
            // The one for a small file stays on the hub, and lacks the length that ends a download.
            let is_on_hub = header(response, "location").is_some_and(|url| url.starts_with('/'));
            let has_length = header(response, "x-linked-size").is_some();
            commit.is_some() && linked_tag.is_some() && (has_length || !is_on_hub)
        })?;
        if let Some(odd) = commit.as_ref().filter(|commit| !is_commit(commit)) {
            return Err(Failure::Other(format!("it gives {odd:?} as a commit")));
        }
        let status = response.status();
        let is_absent = status == StatusCode::NOT_FOUND
            && matches!(header(&response, "x-error-code"), None | Some("EntryNotFound"));
        if is_absent {
            return Ok(Lookup { commit, file: None });
        }
        if status != StatusCode::OK && !status.is_redirection() {
            return Err(refusal(&response));
        }
        if commit.is_none() {
            return Err(Failure::Other("its answer names no commit; check HF_ENDPOINT".into()));
        }
        let tag = linked_tag.as_deref().or(header(&response, "etag"));
        let own_length = header(&response, "content-length").filter(|_| status.is_success());
        let bytes = header(&response, "x-linked-size").or(own_length);
        let expected = Expected {
            digest: tag
                .and_then(|tag| Digest::parse(tag.trim_start_matches("W/").trim_matches('"'))),
            bytes: bytes.and_then(|bytes| bytes.parse().ok()),
        };
        if expected.digest.is_none() && expected.bytes.is_none() {
            return Err(Failure::Other("it states neither a digest nor a length to check".into()));
        }
        Ok(Lookup { commit, file: Some(expected) })
    }

    /// Writes a file's contents to `output`, and checks that they are `bytes` long.
    pub(super) fn download(
        &self,
        commit: &str,
        name: &str,
        bytes: Option<u64>,
        output: &mut impl Write,
    ) -> Result<(), Failure> {
        let response = self.follow(Method::GET, self.url(commit, name), |_| false)?;
        if response.status() != StatusCode::OK {
            return Err(refusal(&response));
        }
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 128 << 10];
        let mut received = 0;
        while bytes.is_none_or(|bytes| received <= bytes) {
            let length = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if length == 0 {
                break;
            }
            output.write_all(&buffer[..length])?;
            received += length as u64;
        }
        match bytes {
            Some(bytes) if received != bytes => {
                Err(Failure::Other(format!("it states {bytes} bytes, and sent {received}")))
            }
            _ => Ok(()),
        }
    }

    fn url(&self, revision: &str, name: &str) -> String {
        let revision = utf8_percent_encode(revision, ESCAPED_IN_REVISIONS);
        let name = utf8_percent_encode(name, ESCAPED_IN_NAMES);
        format!("{}/{}/resolve/{revision}/{name}", self.settings.endpoint, self.repository)
    }

    /// Follows redirects up to the last response, or to one that `is_enough`.
    fn follow(
        &self,
        method: Method,
        mut url: String,
        mut is_enough: impl FnMut(&Response) -> bool,
    ) -> Result<Response, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&method, &url)?;
            if is_enough(&response) || !response.status().is_redirection() {
                return Ok(response);
            }
            let location = header(&response, "location").ok_or_else(|| refusal(&response))?;
            url = join(&url, location);
        }
        Err(Failure::Other(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    fn send(&self, method: &Method, url: &str) -> Result<Response, ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        // The token is for the hub alone, not for wherever it sends us.
        if let Some(token) = &self.token
            && origin(url) == origin(&self.settings.endpoint)
        {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let timeout = Some(match *method {
            Method::HEAD => self.settings.lookup_timeout,
            _ => self.settings.download_timeout,
        });
        let request = self
            .agent
            .configure_request(request.body(())?)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_send_request(timeout)
            .timeout_recv_response(timeout)
            .timeout_per_read(timeout)
            .build();
        self.agent.run(request)
    }
}

/// Tries again after failures that tend to pass.
pub(super) fn with_retries<T>(attempt: impl Fn() -> Result<T, Failure>) -> Result<T, Failure> {
    for pause in PAUSES {
        std::thread::sleep(match attempt() {
            Err(Failure::Dropped(_) | Failure::Busy { wait: None, .. }) => pause,
            Err(Failure::Busy { wait: Some(wait), .. }) if wait <= LONGEST_PAUSE => wait,
            outcome => return outcome,
        });
    }
    attempt()
}

fn refusal(response: &Response) -> Failure {
    let status = response.status();
    match (header(response, "x-error-code"), status.as_u16()) {
        (Some("GatedRepo"), _) => Failure::Gated,
        (Some("RevisionNotFound"), _) => Failure::NoRevision,
        (Some("RepoNotFound"), _) | (_, 401) => Failure::NoModel,
        (_, 408 | 429 | 500..) => {
            let seconds = header(response, "retry-after").and_then(|wait| wait.parse().ok());
            Failure::Busy { status: status.to_string(), wait: seconds.map(Duration::from_secs) }
        }
        _ => Failure::Other(match header(response, "x-error-message") {
            Some(message) => format!("it answers {status}: {message}"),
            None => format!("it answers {status}"),
        }),
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The scheme, the host and the port.
fn origin(url: &str) -> &str {
    let host = url.find("://").map_or(0, |at| at + "://".len());
    let length = url[host..].find(['/', '?', '#']);
    length.map_or(url, |length| &url[..host + length])
}

/// Where a redirect from `url` leads.
fn join(url: &str, location: &str) -> String {
    if location.starts_with("https://") || location.starts_with("http://") {
        return location.into();
    }
    let base = if location.starts_with("//") {
        url.split_inclusive(':').next().unwrap_or_default()
    } else if location.starts_with('/') {
        origin(url)
    } else {
        let without_query = url.split('?').next().unwrap_or_default();
        without_query.trim_end_matches(|character| character != '/')
    };
    format!("{base}{location}")
}
