//! Python's environment variables.

use std::fs;

use crate::mock::Hub;
use crate::{CHAT, COUNT, KV, Setup, Variables};

#[test]
fn the_cache_is_where_python_has_it() {
    let cases: [(Variables, &str); 7] = [
        (&[("HF_HOME", "")], ".cache/huggingface/hub"),
        (&[("XDG_CACHE_HOME", "~/x")], "x/huggingface/hub"),
        (&[("HF_HOME", "~/hf"), ("XDG_CACHE_HOME", "x")], "hf/hub"),
        (&[("HF_HOME", "~/$A/${A}"), ("A", "b")], "b/b/hub"),
        (&[("HF_HOME", "$A/hf"), ("A", "~/b")], "b/hf/hub"),
        (&[("HUGGINGFACE_HUB_CACHE", "~/old"), ("HF_HOME", "hf")], "old"),
        (&[("HF_HUB_CACHE", "~/new"), ("HUGGINGFACE_HUB_CACHE", "old")], "new"),
    ];
    for (variables, cache) in cases {
        let setup = Setup::new();
        setup.run(variables, KV).unwrap();
        assert!(setup.home.path().join(cache).join("models--org--model").is_dir(), "{cache}");
    }
}

#[test]
fn a_home_that_is_not_known_does_not_become_a_folder() {
    let setup = Setup::new();
    setup.assert_fails(&[("HF_HOME", "~somebody/hf")], KV, "give its full path");
    assert!(!setup.home.path().join("~somebody").exists());
}

#[test]
fn the_token_is_where_python_has_it() {
    let cases: [(Variables, Option<&str>); 6] = [
        (&[], None),
        (&[("HF_HOME", "~"), ("HF_TOKEN", "")], Some("Bearer saved")),
        (&[("HF_TOKEN_PATH", "~/token")], Some("Bearer saved")),
        (&[("HF_HOME", "~"), ("HUGGING_FACE_HUB_TOKEN", "old")], Some("Bearer old")),
        (&[("HF_TOKEN", "new\r\n"), ("HUGGING_FACE_HUB_TOKEN", "old")], Some("Bearer new")),
        (&[("HF_TOKEN", "new"), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "ON")], None),
    ];
    for (variables, expected) in cases {
        let setup = Setup::new();
        fs::write(setup.home.path().join("token"), "saved\n").unwrap();
        setup.run(variables, KV).unwrap();
        assert_eq!(setup.hub.requests()[0].authorization.as_deref(), expected);
    }
}

#[test]
fn offline_nothing_is_asked() {
    let setup = Setup::new();
    for name in ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"] {
        setup.assert_fails(&[(name, "true")], COUNT, &format!("{name} is set"));
    }
    assert!(setup.hub.requests().is_empty());
}

#[test]
fn any_time_out_is_taken() {
    for seconds in ["1500000000", "1e300", "0", "-1", "soon"] {
        let variables = [("HF_HUB_ETAG_TIMEOUT", seconds), ("HF_HUB_DOWNLOAD_TIMEOUT", seconds)];
        assert_eq!(Setup::new().run(&variables, CHAT).unwrap(), "3");
    }
}

#[test]
fn files_are_copied_where_links_are_not_wanted() {
    let setup = Setup::new();
    assert_eq!(setup.run(&[("HF_HUB_DISABLE_SYMLINKS", "1")], CHAT).unwrap(), "3");
    assert!(fs::symlink_metadata(setup.in_snapshot("config.json")).unwrap().is_file());
}

#[test]
fn a_proxy_is_used() {
    let setup = Setup::new();
    let behind = Hub::start();
    let endpoint = format!("{}/", behind.address);
    let variables = [("HF_ENDPOINT", &*endpoint), ("HTTP_PROXY", &setup.hub.address)];
    assert_eq!(setup.run(&variables, CHAT).unwrap(), "3");
    assert!(behind.requests().is_empty());
}
