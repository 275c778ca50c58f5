//! `cargo xtask test` runs these first, to learn which tests this machine can run.

use burn::Tensor;
use kindling_tensor::Backend;
use token_count::Model;

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_tensors_can_be_made() {
    let device = Backend::Wgpu.device().unwrap();
    assert_eq!(Tensor::<1>::ones([3], &device).sum().into_scalar::<f32>(), 3.0);
}

#[test]
#[ignore = "needs the hub"]
fn from_the_hub_files_arrive() {
    assert!(Model::Hub("openai-community/gpt2".into()).file("tokenizer.json").unwrap().is_file());
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_small_disk_can_be_mounted() {
    let (folder, mut unshare) =
        (tempfile::tempdir().unwrap(), std::process::Command::new("unshare"));
    assert!(
        unshare
            .args(["-rm", "mount", "-t", "tmpfs", "none"])
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs SeaweedFS"]
fn on_seaweedfs_its_program_runs() {
    assert!(std::process::Command::new("weed").arg("version").output().unwrap().status.success());
}
