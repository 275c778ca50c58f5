//! A project that is a README's first `toml` block and its first `rust` block, and nothing else.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use tempfile::TempDir;
use toml_edit::{DocumentMut, value};

use super::sources::Sources;
use crate::process::Run;
use crate::{cargo, workspace};

/// Examples that extend a crate from outside: the crate, the example, and the features that it needs.
const EXAMPLES: [[&str; 3]; 3] = [
    ["kv-blocks", "own_tier", ""],
    ["setbpe", "property_test", "proptest"],
    ["sparse-delta", "own_source", ""],
];

pub(super) struct Project<'a> {
    package: &'a Package,
    manifest: DocumentMut,
    folder: TempDir,
    target: &'a Path,
}

impl<'a> Project<'a> {
    pub(super) fn new(package: &'a Package, target: &'a Path) -> Result<Self> {
        let readme = fs::read_to_string(workspace::folder(package).join("README.md"))?;
        let manifest = format!(
            "[package]\nname = \"newcomer\"\nedition = \"2024\"\n\n[profile.dev]\ndebug = false\n\n{}",
            first_block(&readme, "toml")?
        );
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("src"))?;
        fs::write(folder.path().join("src/main.rs"), first_block(&readme, "rust")?)?;
        Ok(Self { package, manifest: manifest.parse()?, folder, target })
    }

    pub(super) fn through_git(mut self, sources: &Sources) -> Result<Self> {
        let url = &mut self.manifest["dependencies"][&*self.package.name]["git"];
        ensure!(url.as_str() == Some("URL"), "its README does not depend on it by `git = \"URL\"`");
        *url = value(&sources.git_url);
        self.save().map(|()| self)
    }

    pub(super) fn through_packages(mut self, sources: &Sources) -> Result<Self> {
        let dependency = &mut self.manifest["dependencies"][&*self.package.name];
        dependency.as_table_like_mut().and_then(|table| table.remove("git"));
        dependency["version"] = value(format!("={}", self.package.version));
        for (name, folder) in &sources.packages {
            self.manifest["patch"]["crates-io"][name]["path"] = value(folder.display().to_string());
        }
        self.save().map(|()| self)
    }

    /// How many crates the project builds, itself and ours aside.
    pub(super) fn fetch_dependencies(&self) -> Result<usize> {
        self.cargo("fetch").run()?;
        cargo::count_dependencies(self.cargo("tree").args(["-p", &self.package.name]))
    }

    pub(super) fn build(&self) -> Result<()> {
        self.cargo("build").run()
    }

    pub(super) fn run(&self) -> Result<()> {
        self.cargo("run").run().context("the README's example")
    }

    /// Each takes the place of the README's.
    pub(super) fn run_examples(mut self) -> Result<()> {
        let name = self.package.name.as_str();
        for [_, example, features] in EXAMPLES.into_iter().filter(|example| example[0] == name) {
            let source = workspace::folder(self.package).join(format!("examples/{example}.rs"));
            fs::write(self.folder.path().join("src/main.rs"), fs::read(source)?)?;
            let mut run = self.cargo("run");
            for feature in features.split_whitespace() {
                // A user of such a feature depends on the crate of its name too.
                self.manifest["dependencies"][feature] = value("*");
                run.args(["--features", &format!("{name}/{feature}")]);
            }
            self.save().and_then(|()| run.run()).context(example)?;
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        Ok(fs::write(self.folder.path().join("Cargo.toml"), self.manifest.to_string())?)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo::plain(subcommand);
        cargo.arg("--quiet").current_dir(&self.folder).env("CARGO_TARGET_DIR", self.target);
        cargo
    }
}

fn first_block<'a>(markdown: &'a str, language: &str) -> Result<&'a str> {
    let mut blocks = markdown.split("\n```").skip(1).step_by(2);
    let block = blocks.find_map(|block| block.strip_prefix(language)?.split_once('\n'));
    Ok(block.with_context(|| format!("its README has no `{language}` block"))?.1)
}
