//! The `sparse-delta` command. It is tested apart, as a child process inherits HDF5's file locks.

#![cfg(feature = "cli")]

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use burn::tensor::{Device, Tensor};

use npyz::{NpyFile, Order, WriterBuilder};
use serde_json::Value;
use sparse_delta::{Attention, CacheWriter, Normalization, RawFeatures, Table, ValueType};

/// The JSON result, or else the error.
fn run(folder: &Path, arguments: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sparse-delta"));
    let output =
        command.args(arguments.split(' ')).arg("--json").current_dir(folder).output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| String::from_utf8_lossy(&output.stderr).into())
}

fn write_npy<T: npyz::AutoSerialize>(
    path: &Path,
    shape: &[u64],
    values: impl IntoIterator<Item = T>,
) {
    let options = npyz::WriteOptions::new().default_dtype().shape(shape).order(Order::Fortran);
    let mut writer = options.writer(File::create(path).unwrap()).begin_nd().unwrap();
    writer.extend(values).and_then(|()| writer.finish()).unwrap();
}

#[test]
fn the_commands_do_what_the_library_does() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, device) = (folder.path(), Device::flex());
    let path = folder.join("cache.h5");
    let mut writer = CacheWriter::create(&path, 9, 3, ValueType::F16).unwrap();
    for cell in 0..4 {
        let waves = Tensor::arange(81 * cell..81 * (cell + 1), &device).float().sin();
        writer.push(&format!("c{cell}"), &waves.reshape([9, 9])).unwrap();
    }
    writer.finish().unwrap();
    write_npy(&folder.join("t.npy"), &[9, 2], (0..18).map(|at| f64::from(at % 9 * 2 + at / 9)));
    write_npy(&folder.join("g.npy"), &[3], [8i64, 0, 8]);
    fs::write(folder.join("p.csv"), "\u{feff}n;Target;source\r\n1;c1; c0\r\n\r\n2;\"c0\";c3\r\n")
        .unwrap();

    assert_eq!(run(folder, "inspect cache.h5")["datasets"][0]["chunk"][1], 9);
    run(folder, "repack cache.h5 -o fast.h5");
    assert_eq!(run(folder, "inspect fast.h5")["datasets"][1]["access"], "in_place");
    assert!(
        run(folder, "bench fast.h5 --table t.npy --top-k 2 --threads 1 --batches 1")["median_ms"]
            .as_f64()
            .unwrap()
            > 0.0
    );
    run(folder, "stats cache.h5 --table t.npy --top-k 2 -o s.json");

    let table = Table::new(&(0..18u8).map(f32::from).collect::<Vec<_>>(), 2).unwrap();
    let features = RawFeatures::new(Attention::open(path).unwrap(), table, 2)
        .unwrap()
        .normalize(Normalization::default())
        .unwrap();
    let (pairs, genes) = ([(0, 1), (3, 0)], [8, 0, 8]);
    let [raw, standard] =
        [features.raw().lookup(&pairs, &genes, &device), features.lookup(&pairs, &genes, &device)]
            .map(|tensor| tensor.unwrap().try_into_vec_as::<f32>().unwrap());
    let lookup = "lookup fast.h5 --table t.npy --pairs p.csv --genes g.npy";
    for (option, expected) in [(" --raw", &raw), ("", &standard), (" --stats s.json", &standard)] {
        assert_eq!(
            run(folder, &format!("{lookup} --top-k 2{option} -o o.npy"))["shape"],
            serde_json::json!([2, 3, 2])
        );
        assert_eq!(
            &NpyFile::new(File::open(folder.join("o.npy")).unwrap())
                .unwrap()
                .into_vec::<f32>()
                .unwrap(),
            expected
        );
    }

    fs::write(folder.join("q.csv"), "source,target\nc0,c9\n").unwrap();
    for (arguments, cause) in [
        (&*format!("{lookup} --top-k 3 --stats s.json -o x.npy"), "another top_k"),
        (&format!("{lookup} --top-k 2 -o fast.h5"), "is an input"),
        (
            "lookup fast.h5 --table t.npy --top-k 2 --pairs q.csv -o x.npy",
            "line 2: no cell is named \"c9\"",
        ),
        ("stats fast.h5", "`pca_basis`: it is missing"),
    ] {
        let outcome = run(folder, arguments);
        assert!(outcome.as_str().is_some_and(|message| message.contains(cause)), "{outcome}");
    }
    assert!(!folder.join("x.npy").exists());
}

/// A folder with the samples `cache.h5` and `pairs.csv`.
fn folder_with_inputs() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy("tests/samples/cache-1.h5", folder.path().join("cache.h5")).unwrap();
    fs::copy("tests/samples/pairs.csv", folder.path().join("pairs.csv")).unwrap();
    folder
}

#[cfg(unix)]
#[test]
fn outputs_go_through_links_and_keep_their_modes() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder_with_inputs();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    for command in ["stats cache.h5", "lookup cache.h5 --pairs pairs.csv --raw"] {
        fs::write(&file, "").unwrap();
        fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
        assert!(run(folder.path(), &format!("{command} --top-k 3 -o link")).is_object());
        let written = file.metadata().unwrap();
        assert!(link.is_symlink() && written.len() > 0);
        assert_eq!(written.permissions().mode() & 0o777, 0o600);
    }
    let refusal = run(folder.path(), "repack cache.h5 -o link");
    assert!(refusal.as_str().unwrap().contains("exists already"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 4);
}

#[test]
fn a_damaged_cache_is_not_overwritten_under_any_name() {
    let folder = folder_with_inputs();
    let bytes = fs::read(folder.path().join("cache.h5")).unwrap();
    fs::write(folder.path().join("cut"), &bytes[..2000]).unwrap();
    let refusal = run(folder.path(), "stats cache.h5 --top-k 3 -o cut");
    assert!(refusal.as_str().unwrap().contains("is an HDF5 file"));
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_refused_without_waiting_for_its_writer() {
    let folder = folder_with_inputs();
    assert!(Command::new("mkfifo").arg(folder.path().join("pipe")).status().unwrap().success());
    for arguments in [
        "inspect pipe",
        "repack pipe -o fast.h5",
        "stats cache.h5 --top-k 3 -o pipe",
        "lookup cache.h5 --top-k 3 --pairs pairs.csv --stats pipe -o out.npy",
    ] {
        let refusal = run(folder.path(), arguments);
        assert!(refusal.as_str().unwrap().contains("not a regular file"), "{refusal}");
    }
}

#[test]
fn closed_pipes_change_no_outcome() {
    let folder = folder_with_inputs();
    {
        // A repack notes that it leaves this out.
        let file = hdf5::File::with_options()
            .with_fapl(|access| access.file_locking(false))
            .open_rw(folder.path().join("cache.h5"));
        file.unwrap().link_soft("nowhere", "dangling").unwrap();
    }
    for (arguments, code) in [
        ("inspect cache.h5", 0),
        ("repack cache.h5 -o fast.h5", 0),
        ("stats cache.h5 --top-k 3", 0),
        ("lookup cache.h5 --top-k 3 --pairs pairs.csv -o out.npy", 0),
        ("bench cache.h5 --top-k 3 --batches 1", 0),
        ("inspect missing.h5", 1),
        ("--no-such-option", 2),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let status = Command::new(env!("CARGO_BIN_EXE_sparse-delta"))
            .args(arguments.split(' '))
            .current_dir(&folder)
            .stdout(closed.try_clone().unwrap())
            .stderr(closed)
            .status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}
