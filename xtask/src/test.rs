//! Every test that this machine can run.

use anyhow::{Result, ensure};

use crate::cargo;
use crate::process::Run;

/// Something outside the checkout that some tests need.
struct Prerequisite {
    name: &'static str,
    /// A test in `tests/tests/prerequisites.rs` that passes if it is there.
    probe: &'static str,
    /// In the name of every test that needs it.
    tests: &'static str,
}

const PREREQUISITES: [Prerequisite; 4] = [
    Prerequisite {
        name: "SeaweedFS's `weed` on the path (`.ci/install-seaweedfs`)",
        probe: "on_seaweedfs_its_program_runs",
        tests: "on_seaweedfs",
    },
    Prerequisite {
        name: "Linux with user namespaces, to mount a small disk",
        probe: "on_a_small_disk_can_be_mounted",
        tests: "on_a_small_disk",
    },
    Prerequisite {
        name: "a wgpu adapter (without a GPU: Debian's mesa-vulkan-drivers)",
        probe: "on_wgpu_tensors_can_be_made",
        tests: "on_wgpu",
    },
    Prerequisite {
        name: "the Hugging Face hub",
        probe: "from_the_hub_files_arrive",
        tests: "from_the_hub",
    },
];

pub(crate) fn run() -> Result<()> {
    cargo::everything("test")?.arg("--no-run").run()?;
    let mut missing = Vec::new();
    for prerequisite in PREREQUISITES {
        let mut probe = cargo::everything("test")?;
        let (passed, _) = probe
            .args(["--test", "prerequisites", "--", "--ignored", prerequisite.probe])
            .capture()?;
        missing.extend((!passed).then_some(prerequisite));
    }

    let mut tests = cargo::everything("test")?;
    // `live_` tests read the references' own data, and belong to `cargo xtask parity`.
    tests.args(["--no-fail-fast", "--", "--include-ignored", "--skip", "live_"]);
    let mut outcome =
        tests.args(missing.iter().flat_map(|missing| ["--skip", missing.tests])).run();
    if missing.iter().all(|missing| missing.tests != "on_wgpu") {
        // Fusion is a compile-time choice that changes the backend's type.
        let mut fused = cargo::everything("test")?;
        fused.args([
            "--features",
            "kindling-tests/fusion",
            "--test",
            "kernels",
            "--",
            "--ignored",
            "on_wgpu",
        ]);
        outcome = outcome.and(fused.run());
    }
    outcome = outcome.and(cargo::for_xtask("test")?.args(["--", "--include-ignored"]).run());
    for Prerequisite { name, tests, .. } in &missing {
        println!("SKIPPED: the tests named *{tests}*, which need {name}");
    }
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    ensure!(missing.is_empty() || !in_ci, "with CI=true, a skipped test is a failure");
    outcome
}
