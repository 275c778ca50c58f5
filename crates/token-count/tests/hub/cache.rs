//! The cache, which Python and earlier releases also write.

use std::fs;

use token_count::Model;

use crate::mock::{Reply, commit_id};
use crate::{CHAT, CONFIG, COUNT, KV, OFFLINE, Setup, TOKENIZER, UNREACHABLE};

/// Caches only the tokenizer, as a program that asks for that one file does.
fn cache_the_tokenizer(setup: &Setup) {
    fs::create_dir_all(setup.in_snapshot("")).unwrap();
    fs::create_dir_all(setup.cached("refs")).unwrap();
    fs::write(setup.in_snapshot("tokenizer.json"), TOKENIZER).unwrap();
    fs::write(setup.cached("refs/main"), commit_id(0)).unwrap();
}

#[test]
fn all_files_are_of_one_commit() {
    let setup = Setup::new();
    let size = setup.run(&[], KV).unwrap();
    setup.hub.commit(&[("chat_template.jinja", "a a"), ("config.json", &CONFIG.replace('8', "4"))]);
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
    assert_eq!(setup.run(OFFLINE, KV).unwrap(), size);
    assert_eq!(fs::read_to_string(setup.cached("refs/main")).unwrap(), commit_id(0));

    for revision in [commit_id(1), "refs/pr/1".into()] {
        let arguments = format!("{CHAT} --revision {revision}");
        assert_eq!(setup.run(&[], &arguments).unwrap(), "2");
        assert_eq!(setup.run(OFFLINE, &arguments).unwrap(), "2");
    }
    assert_eq!(setup.run(OFFLINE, CHAT).unwrap(), "3");
}

#[test]
fn a_commit_that_is_gone_names_the_cure() {
    let setup = Setup::new();
    cache_the_tokenizer(&setup);
    setup.hub.spoil(|_, reply| *reply = Reply::new(404, ""));
    setup.assert_fails(&[], KV, "no longer has the cached commit");
    assert!(!setup.cached(".no_exist").exists());
}

#[test]
fn one_count_caches_the_whole_folder() {
    let setup = Setup::new();
    setup.hub.commit(&[
        ("additional_chat_templates/tool_use.jinja", "{{ eos_token }}a<new>a"),
        ("special_tokens_map.json", r#"{"eos_token": "<end>"}"#),
        ("added_tokens.json", r#"{"<new>": 2}"#),
    ]);
    // A mirror may say no more of an absent file than this.
    setup.hub.spoil(|_, reply| {
        if reply.status == 404 {
            *reply = Reply::new(404, "");
        }
    });
    setup.run(&[], COUNT).unwrap();
    setup.hub.requests();
    for variables in [&[], OFFLINE, UNREACHABLE] {
        assert_eq!(setup.run(variables, CHAT).unwrap(), "3");
        assert_eq!(setup.run(variables, "chat --model org/model tools.json").unwrap(), "4");
    }
    assert!(setup.hub.requests().is_empty());
}

/// No command calls `Model::file` for a tokenizer, so this test runs itself with the mock's variables.
#[test]
fn the_tokenizers_file_is_not_cached_alone() {
    const IS_CHILD: &str = "TOKEN_COUNT_TEST_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        Model::from("org/model").file("tokenizer.json").unwrap();
        return;
    }
    let setup = Setup::new();
    let mut child = setup.command(&std::env::current_exe().unwrap());
    child.env(IS_CHILD, "1").arg("the_tokenizers_file_is_not_cached_alone");
    assert!(child.output().unwrap().status.success());
    assert_eq!(setup.run(OFFLINE, CHAT).unwrap(), "3");
}

#[test]
fn a_tokenizer_that_is_cached_alone_serves_until_the_hub_can_be_asked() {
    let setup = Setup::new();
    cache_the_tokenizer(&setup);
    for variables in [OFFLINE, UNREACHABLE] {
        assert_eq!(setup.run(variables, COUNT).unwrap(), "0");
        setup.assert_fails(variables, CHAT, "out of reach");
    }
    setup.hub.spoil(|_, reply| *reply = Reply::new(429, "").with("retry-after", "0"));
    setup.assert_fails(&[], COUNT, "HF_HUB_OFFLINE=1");
    setup.hub.mend();
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
}

#[test]
fn a_model_that_python_cached_serves_while_the_hub_is_busy() {
    let setup = Setup::new();
    setup.run(&[], COUNT).unwrap();
    // Python does not record every file that a model lacks.
    fs::remove_dir_all(setup.cached(".no_exist")).unwrap();
    setup.hub.spoil(|_, reply| *reply = Reply::new(503, "").with("retry-after", "0"));
    assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
}

#[test]
fn processes_download_side_by_side() {
    let setup = Setup::new();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(setup.run(&[], CHAT).unwrap(), "3"));
        }
    });
    assert_eq!(fs::read_dir(setup.cached("blobs")).unwrap().count(), 4);
}

#[cfg(unix)]
mod links {
    use super::*;
    use crate::TEMPLATE;
    use crate::mock::git_id;

    #[test]
    fn the_layout_is_pythons() {
        let setup = Setup::new();
        setup.run(&[], COUNT).unwrap();
        let link = fs::read_link(setup.in_snapshot("config.json")).unwrap();
        assert_eq!(link.to_str().unwrap(), format!("../../blobs/{}", git_id(CONFIG)));
        assert!(setup.cached(".no_exist").join(commit_id(0)).join("added_tokens.json").is_file());
        let usual = fs::metadata(setup.home.path().join("chat.json")).unwrap().permissions();
        assert_eq!(fs::metadata(setup.in_snapshot("config.json")).unwrap().permissions(), usual);
    }

    #[test]
    fn a_damaged_file_is_refused_offline_and_replaced_online() {
        let setup = Setup::new();
        setup.run(&[], COUNT).unwrap();
        let blob = setup.cached("blobs").join(git_id(TEMPLATE));
        for contents in [Some("Too Many Requests, sorry"), Some(""), None] {
            match contents {
                Some(contents) => fs::write(&blob, contents).unwrap(),
                None => fs::remove_file(&blob).unwrap(),
            }
            setup.assert_fails(OFFLINE, CHAT, "does not match its digest");
            assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
            assert_eq!(fs::read_to_string(&blob).unwrap(), TEMPLATE);
        }
    }

    #[test]
    fn an_edit_of_a_cached_file_is_not_lost() {
        let setup = Setup::new();
        setup.run(&[], COUNT).unwrap();
        fs::write(setup.in_snapshot("chat_template.jinja"), "a a").unwrap();
        assert_eq!(setup.run(&[], CHAT).unwrap(), "3");
        assert_eq!(
            fs::read_to_string(setup.cached("replaced").join(git_id("a a"))).unwrap(),
            "a a"
        );
    }
}
