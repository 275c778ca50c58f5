//! The working tree as others would get it: a git repository, and packages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cargo_metadata::Package;

use crate::cargo;
use crate::process::{Run, git, root, target_dir};

pub(super) struct Sources {
    pub(super) git_url: String,
    /// Each crate's name, and where its package is unpacked.
    pub(super) packages: Vec<(String, PathBuf)>,
}

impl Sources {
    pub(super) fn new(home: &Path, crates: &[Package]) -> Result<Self> {
        let (repository, unpacked) =
            (emptied(home.join("kindling.git"))?, emptied(home.join("packages"))?);
        git(&repository).args(["init", "--quiet", "--bare"]).run()?;
        let snapshot = |arguments: &[&str]| {
            let mut git = git(root());
            git.arg("--git-dir").arg(&repository).args(["--work-tree", "."]).args(arguments);
            // The same tree then makes the same commit, which Cargo has built already.
            for role in ["AUTHOR", "COMMITTER"] {
                let fields = [("NAME", "xtask"), ("EMAIL", ""), ("DATE", "@0 +0000")];
                git.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
            }
            git.run()
        };
        snapshot(&["add", "--all"])?;
        snapshot(&["commit", "--quiet", "--no-gpg-sign", "--no-verify", "-m", "The working tree"])?;

        let mut packaging = cargo::with_cmake("package")?;
        packaging.args(["--quiet", "--no-verify", "--allow-dirty"]);
        packaging.args(crates.iter().flat_map(|package| ["-p", &package.name])).run()?;
        let mut packages = Vec::new();
        for Package { name, version, .. } in crates {
            let archive = target_dir().join(format!("package/{name}-{version}.crate"));
            // With the present time: by the archive's own, Cargo would see no change.
            Command::new("tar").arg("-xmzf").arg(archive).current_dir(&unpacked).run()?;
            packages.push((name.to_string(), unpacked.join(format!("{name}-{version}"))));
        }
        Ok(Self { git_url: format!("file://{}", repository.display()), packages })
    }
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}
