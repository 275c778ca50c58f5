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
