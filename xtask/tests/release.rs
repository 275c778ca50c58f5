//! `release` and `bump`, on a workspace of their own, with a Cargo that only notes what it would publish.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

struct Workspace(TempDir);

impl Workspace {
    /// `a-user` depends on `b-base`, so the order is not the alphabet's.
    fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        workspace.write(
            "Cargo.toml",
            "[workspace]\nresolver = '3'\nmembers = ['crates/*']\n\
             [workspace.dependencies]\nb-base = { path = 'crates/b-base', version = '0.1.0' }\n",
        );
        for (name, rest) in [
            ("a-user", "[features]\ncli = []\n[dependencies]\nb-base.workspace = true"),
            ("b-base", ""),
            ("c-taken", "[package.metadata.release]\ntaken-name = 'c-taken'"),
            ("d-private", "publish = false"),
        ] {
            let head = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n");
            workspace.write(&format!("crates/{name}/Cargo.toml"), &(head + rest));
            workspace.write(&format!("crates/{name}/src/lib.rs"), "pub fn kept() {}\n");
            workspace
                .write(&format!("crates/{name}/CHANGELOG.md"), "# Changelog\n\n## 0.1.0\n\nNew.\n");
        }
        workspace.write(".gitignore", "/target\n/published\n");
        for (name, script) in [
            (
                "cargo",
                r#"if [ "$1" = publish ]; then echo "$@" >> published; else exec cargo "$@"; fi"#,
            ),
            ("cmake", "echo cmake version 4.0.0"),
        ] {
            workspace.write(name, &format!("#!/bin/sh\n{script}\n"));
            fs::set_permissions(workspace.0.path().join(name), PermissionsExt::from_mode(0o755))
                .unwrap();
        }
        workspace.run("cargo", "generate-lockfile --offline");
        workspace.run("git", "init");
        workspace.commit();
        workspace
    }

    fn released() -> Self {
        let workspace = Self::new();
        workspace.run("git", "tag a-user-v0.1.0");
        workspace.run("git", "tag b-base-v0.1.0");
        workspace
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap_or_default()
    }

    fn run(&self, program: &str, line: &str) -> String {
        let output =
            Command::new(program).args(line.split(' ')).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn commit(&self) {
        self.run("git", "add --all");
        self.run("git", "-c user.name=test -c user.email= commit --no-gpg-sign -m change");
    }

    fn xtask(&self, line: &str) -> Result<String, String> {
        let output = Command::new(env!("CARGO_BIN_EXE_xtask"))
            .args(line.split(' '))
            .env("CARGO_MANIFEST_DIR", self.0.path().join("xtask"))
            .env("CARGO", self.0.path().join("cargo"))
            .env("CMAKE", self.0.path().join("cmake"))
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let printed = self.xtask(line).unwrap_err();
        assert!(printed.contains(cause), "{printed}");
        assert_eq!(self.read("published"), "");
    }

    fn change_base(&self, source: &str, notes: &str, version: &str) {
        self.write("crates/b-base/src/lib.rs", source);
        self.write(
            "crates/b-base/CHANGELOG.md",
            &format!("# Changelog\n\n## Unreleased\n\n{notes}\n\n## 0.1.0\n\nNew.\n"),
        );
        self.xtask(&format!("bump b-base {version}")).unwrap();
    }
}

#[test]
fn it_publishes_only_when_told_in_order_once_and_under_no_taken_name() {
    let workspace = Workspace::new();
    let printed = workspace.xtask("release").unwrap();
    assert!(
        printed.contains("Ready for --publish: a-user") && printed.contains("`c-taken` belongs to")
    );
    assert_eq!([workspace.read("published"), workspace.run("git", "tag")], ["", ""]);
    workspace.refuses("release c-taken --publish", "change `package.name`");

    for _ in 0..2 {
        workspace.xtask("release --publish").unwrap();
        let published = workspace.read("published");
        let names: Vec<_> = published.lines().filter_map(|line| line.rsplit(' ').next()).collect();
        assert_eq!(names, ["b-base", "a-user"]);
    }
    assert_eq!(workspace.run("git", "tag"), "a-user-v0.1.0\nb-base-v0.1.0\nc-taken-v0.1.0\n");
}

#[test]
fn a_package_that_does_not_build_or_is_not_committed_or_logged_stops_all() {
    let workspace = Workspace::new();
    workspace
        .write("crates/a-user/src/lib.rs", "#[cfg(feature = \"cli\")] pub use b_base::missing;");
    workspace.refuses("release --publish", "commit these");
    workspace.commit();
    workspace.refuses("release --publish", "failed to verify");
    // The same version again, which no cache may answer for.
    workspace.write("crates/b-base/src/lib.rs", "pub fn missing() {}");
    workspace.xtask("release").unwrap();
    workspace.write("crates/b-base/CHANGELOG.md", "# Changelog\n\n## 0.1.0\n\n## 0.0.1\n\nOld.");
    workspace.refuses("release", "says nothing of 0.1.0");
    workspace.write("crates/b-base/CHANGELOG.md", "# Changelog\n\n## Unreleased\n\nNew.");
    workspace.refuses("release", "not `## 0.1.0`");
}

#[test]
fn a_changed_crate_needs_a_version_and_so_do_those_that_it_breaks() {
    let workspace = Workspace::released();
    assert!(workspace.xtask("release a-user").unwrap().contains("nothing to release"));
    let manifest = workspace.read("Cargo.toml");
    workspace.write("Cargo.toml", &format!("{manifest}[workspace.package]\nlicense = 'MIT'"));
    workspace.refuses("release a-user", "has changed");
    workspace.write("Cargo.toml", &manifest);
    workspace.write("crates/b-base/src/new.rs", "");
    workspace.refuses("release a-user", "cargo xtask bump b-base");
    workspace.refuses("bump b-base 0.2.0", "first say what changed");

    workspace.change_base("", "Less.", "0.1.1");
    workspace.refuses("bump b-base 0.2.0", "needs a step that starts \"To upgrade\"");
    workspace.write("crates/b-base/CHANGELOG.md", "# Changelog\n\n## 0.1.1\n\nTo upgrade, rest.");
    workspace.xtask("bump b-base 0.2.0").unwrap();
    assert!(
        workspace.read("Cargo.toml").contains("0.2.0")
            && workspace.read("Cargo.lock").contains("0.2.0")
    );
    assert!(workspace.read("crates/a-user/Cargo.toml").contains("0.1.0"));
    assert_eq!(
        workspace.read("crates/a-user/CHANGELOG.md"),
        "# Changelog\n\n## Unreleased\n\n- Depends on b-base 0.2.0. To upgrade, do so too if you use its types.\n\n## 0.1.0\n\nNew.\n"
    );
    workspace.refuses("bump a-user 0.1.1", "incompatible");
}

#[test]
#[ignore = "builds cargo-semver-checks"]
fn a_version_must_say_whether_the_api_broke() {
    let workspace = Workspace::released();
    workspace.change_base("pub fn kept() {}\npub fn added() {}\n", "More.", "0.1.1");
    assert!(
        workspace.xtask("release b-base").unwrap().contains("Ready for --publish: b-base 0.1.1")
    );
    workspace.change_base("", "Less.", "0.1.2");
    workspace.refuses("release b-base", "function_missing");
    workspace.change_base("", "To upgrade, call nothing.", "0.2.0");
    assert!(
        workspace.xtask("release b-base").unwrap().contains("Ready for --publish: b-base 0.2.0")
    );
}
