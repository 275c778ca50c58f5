//! What the hub sends is verified, and waited for only so long.

use std::fs;

use crate::mock::{Hub, Reply, Stall, commit_id, git_id, lfs_id, plain_sha1};
use crate::{CHAT, COUNT, KV, OFFLINE, Setup, TEMPLATE, UNREACHABLE};

const FILE: &str = "chat_template.jinja";

/// After the template's download has failed, nothing uses it or the config's in its place.
#[track_caller]
fn assert_refused(method: &'static str, fault: fn(&mut Reply), cause: &str) {
    let setup = Setup::new();
    setup.hub.spoil(move |request, reply| {
        if request.is(method, FILE) {
            fault(reply);
        }
    });
    let name = if method == "GET" { "HF_HUB_DOWNLOAD_TIMEOUT" } else { "HF_HUB_ETAG_TIMEOUT" };
    let seconds = if cause == "timed out" { "2" } else { "60" };
    setup.assert_fails(&[(name, seconds)], CHAT, cause);
    for blob in fs::read_dir(setup.cached("blobs")).unwrap().map(Result::unwrap) {
        assert_eq!(*blob.file_name(), *git_id(&fs::read_to_string(blob.path()).unwrap()));
    }
    setup.assert_fails(OFFLINE, CHAT, "HF_HUB_OFFLINE is set");
    setup.hub.mend();
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
}

#[test]
fn an_error_page_is_not_the_file() {
    assert_refused(
        "GET",
        |reply| *reply = Reply::new(429, "b b b").with("retry-after", "300"),
        "429",
    );
    assert_refused("GET", |reply| *reply = Reply::new(503, "later"), "503");
    assert_refused("GET", |reply| *reply = Reply::new(404, "gone"), "404");
    assert_refused("HEAD", |reply| *reply = Reply::new(503, "").with("retry-after", "0"), "503");
}

#[test]
fn the_length_and_the_digest_must_match() {
    assert_refused("GET", |reply| reply.body.truncate(3), "the connection broke");
    assert_refused("GET", |reply| *reply = Reply::new(200, "a a"), "states 5 bytes, and sent 3");
    assert_refused("GET", |reply| *reply = Reply::new(200, "a a a a"), "states 5 bytes");
    assert_refused("GET", |reply| *reply = Reply::new(200, "aaaaa"), "digest");
    assert_refused(
        "HEAD",
        |reply| _ = reply.headers.insert("x-linked-etag", lfs_id("b")),
        "digest",
    );
    assert_refused(
        "HEAD",
        |reply| reply.headers.retain(|name, _| name.starts_with("x-")),
        "neither",
    );
}

#[test]
fn a_mirror_may_state_the_plain_sha1() {
    let setup = Setup::new();
    setup.hub.spoil(|_, reply| _ = reply.headers.insert("etag", plain_sha1(&reply.body)));
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
    assert_eq!(setup.run(OFFLINE, CHAT).unwrap(), "3");
}

/// The hub redirects so for each small file. Only the length would end an endless download.
#[test]
fn the_length_is_learned_behind_a_redirect_within_the_hub() {
    for (sent, cause) in [("a a a a", "states 5 bytes"), ("aaaaa", "digest")] {
        let setup = Setup::new();
        setup.hub.spoil(move |request, reply| {
            if request.path == "/stored" {
                *reply = Reply::new(200, if request.method == "GET" { sent } else { TEMPLATE });
            } else if request.path.ends_with(FILE) {
                *reply = Reply::new(307, "moved")
                    .with("location", "/stored")
                    .with("x-repo-commit", &commit_id(0))
                    .with("x-linked-etag", &git_id(TEMPLATE));
            }
        });
        setup.assert_fails(&[], CHAT, cause);
    }
}

#[test]
fn a_stalled_lookup_times_out() {
    assert_refused("HEAD", |reply| reply.stall = Some(Stall::BeforeHeaders), "timed out");
}

#[test]
fn a_stalled_download_times_out() {
    assert_refused("GET", |reply| reply.stall = Some(Stall::BeforeHeaders), "timed out");
    assert_refused("GET", |reply| reply.stall = Some(Stall::InBody), "timed out");
}

#[test]
fn a_file_of_another_commit_is_refused() {
    assert_refused(
        "HEAD",
        |reply| _ = reply.headers.insert("x-repo-commit", commit_id(7)),
        "commit",
    );
}

#[test]
fn a_passing_failure_is_tried_again() {
    let setup = Setup::new();
    let mut failures =
        vec![Reply::new(503, "later"), Reply::new(200, "a").with("content-length", "5")];
    setup.hub.spoil(move |request, reply| {
        if request.is("GET", FILE)
            && let Some(failure) = failures.pop()
        {
            *reply = failure;
        }
    });
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
}

#[test]
fn headers_never_become_paths() {
    let setup = Setup::new();
    setup.hub.spoil(|_, reply| _ = reply.headers.insert("x-repo-commit", "../../out".into()));
    setup.assert_fails(&[], CHAT, "\"../../out\" as a commit");
    assert!(!setup.home.path().join(".cache").exists());

    // A mirror's tag need not be a digest, nor differ between files.
    setup.hub.spoil(|_, reply| _ = reply.headers.insert("etag", "\"../out\"".into()));
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
    assert!(setup.cached("blobs").join(git_id(TEMPLATE)).exists());
    assert!(!setup.cached("out").exists());
}

#[test]
fn redirects_are_followed_and_the_token_stays_with_the_hub() {
    let setup = Setup::new();
    let storage = Hub::start();
    storage.spoil(|_, reply| *reply = Reply::new(200, TEMPLATE));
    let location = format!("{}/large?signature=1", storage.address);
    setup.hub.spoil(move |request, reply| {
        if !request.path.starts_with("/moved") {
            *reply = Reply::new(307, "moved").with("location", &format!("/moved{}", request.path));
        } else if request.path.ends_with(FILE) {
            *reply = Reply::new(302, "found")
                .with("location", &location)
                .with("x-repo-commit", &commit_id(0))
                .with("x-linked-etag", &format!("\"{}\"", lfs_id(TEMPLATE)))
                .with("x-linked-size", "5");
        }
    });
    assert_eq!(setup.run(&[("HF_TOKEN", "secret")], CHAT).unwrap(), "3");
    assert!(setup.cached("blobs").join(lfs_id(TEMPLATE)).exists());
    for request in setup.hub.requests() {
        assert_eq!(request.authorization.unwrap(), "Bearer secret");
    }
    let [request] = &storage.requests()[..] else { panic!("the storage is asked once") };
    assert_eq!(request.authorization, None);
}

#[test]
fn endless_redirects_end() {
    let setup = Setup::new();
    setup.hub.spoil(|_, reply| *reply = Reply::new(302, "").with("location", "again"));
    setup.assert_fails(&[], KV, "redirects more than");
}

#[test]
fn errors_name_their_cause() {
    let setup = Setup::new();
    setup.assert_fails(UNREACHABLE, COUNT, "out of reach");
    setup.assert_fails(&[], "count --model org/other", "no such model");
    setup.assert_fails(&[], "count --model org/model@v3", "check the revision");
    setup.assert_fails(&[], "count --model org/model@../x", "nor a hub id");
    setup.assert_fails(&[], "count --model org--model", "nor a hub id");
    setup.hub.spoil(|_, reply| *reply = Reply::new(401, "").with("x-error-code", "GatedRepo"));
    setup.assert_fails(&[], COUNT, "is gated");
    setup.hub.spoil(|_, reply| *reply = Reply::new(404, ""));
    setup.assert_fails(&[], COUNT, "no such model");
    setup.hub.spoil(|request, reply| {
        if request.is("HEAD", "tokenizer.json") {
            *reply = Reply::new(404, "");
        }
    });
    setup.assert_fails(&[], COUNT, "has no tokenizer.json");
}
