//! The `setbpe` command, on each layout of data.

mod csv;
mod folder;
mod folders;
mod lerobot;
mod parquet_file;
mod tokens;

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use npyz::{NpyFile, Order, WriterBuilder};
use serde_json::{Value, json};

use self::parquet_file::Column;
use crate::codec::recording;

const STEPS: usize = 25;
const FIT: &str = "--tolerance 0.01,0.05,0.1,0.01 --kind absolute,difference,discrete,absolute --vocab-size 120 -o codec.json";

fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_setbpe"));
    command.args(arguments.split(' ')).arg("--json").current_dir(folder);
    command
}

/// The JSON result, or else the error.
pub(crate) fn run(folder: &Path, arguments: &str) -> Value {
    let output = command(folder, arguments).output().unwrap();
    if output.status.success() {
        serde_json::from_slice(&output.stdout).unwrap()
    } else {
        String::from_utf8_lossy(&output.stderr).into()
    }
}

#[track_caller]
fn assert_refused(folder: &Path, arguments: &str, cause: &str) {
    let outcome = run(folder, arguments);
    assert!(
        outcome.as_str().is_some_and(|message| message.contains(cause)),
        "{arguments}: {outcome}"
    );
}

fn write_npy<T: npyz::AutoSerialize>(
    path: &Path,
    shape: &[u64],
    order: Order,
    values: impl IntoIterator<Item = T>,
) {
    let options = npyz::WriteOptions::new().default_dtype().shape(shape).order(order);
    let mut writer = options.writer(File::create(path).unwrap()).begin_nd().unwrap();
    writer.extend(values).and_then(|()| writer.finish()).unwrap();
}

fn write_parquet(path: &Path, actions: &[f64], first_step: usize) {
    let episodes = (first_step..).take(actions.len() / 4).map(|step| (step / STEPS) as u32);
    let columns = [Column::list("action", 4, actions), Column::integers("episode_index", episodes)];
    parquet_file::write(path, &columns);
}

fn create_hdf5(path: &Path) -> hdf5::File {
    // Another test's child process would inherit a lock.
    hdf5::File::with_options().with_fapl(|access| access.file_locking(false)).create(path).unwrap()
}

/// Eleven episodes in each layout, so that `_10` must sort after `_9`. Returns the layouts' names.
fn write_layouts(folder: &Path, actions: &[f64]) -> [&'static str; 8] {
    let shape = [11, STEPS as u64, 4];
    write_npy(&folder.join("c.npy"), &shape, Order::C, actions.iter().copied());
    let transposed = (0..actions.len())
        .map(|at| actions[at % 11 * STEPS * 4 + at / 11 % STEPS * 4 + at / 11 / STEPS]);
    write_npy(&folder.join("f.npy"), &shape, Order::Fortran, transposed);

    let rows = actions
        .chunks(4)
        .enumerate()
        .map(|(step, a)| format!("{step},{},{},{},{},{}\n", step / STEPS, a[0], a[1], a[2], a[3]));
    let csv = format!(",Episode,x,dy,grip,z\n{}", rows.collect::<String>());
    fs::write(
        folder.join("excel.csv"),
        format!(
            "\u{feff}{};;;;;\r\n",
            csv.replace(',', ";").replace('.', ",").replace('\n', "\r\n")
        ),
    )
    .unwrap();
    fs::write(folder.join("plain.csv"), csv).unwrap();

    ["aloha", "v2", "v2/meta", "v3", "v3/meta"]
        .iter()
        .for_each(|name| fs::create_dir(folder.join(name)).unwrap());
    let libero = create_hdf5(&folder.join("libero.hdf5"));
    for (index, episode) in actions.chunks(STEPS * 4).enumerate() {
        let aloha = create_hdf5(&folder.join(format!("aloha/episode_{index}.hdf5")));
        for (file, name) in
            [(&aloha, "action".into()), (&libero, format!("data/demo_{index}/actions"))]
        {
            file.new_dataset::<f64>()
                .shape([STEPS, 4])
                .create(name.as_str())
                .unwrap()
                .write_raw(episode)
                .unwrap();
        }
        write_parquet(
            &folder.join(format!("v2/data/chunk-000/episode_{index:06}.parquet")),
            episode,
            index * STEPS,
        );
    }
    for (index, part) in actions.chunks(160 * 4).enumerate() {
        write_parquet(
            &folder.join(format!("v3/data/chunk-000/file-{index:03}.parquet")),
            part,
            index * 160,
        );
    }
    ["c.npy", "f.npy", "plain.csv", "excel.csv", "aloha", "libero.hdf5", "v2", "v3"]
}

#[test]
fn every_layout_gives_the_same_tokens_which_decode() {
    let (folder, actions) = (tempfile::tempdir().unwrap(), recording(11 * STEPS, 0.0));
    let (folder, layouts) = (folder.path(), write_layouts(folder.path(), &actions));
    assert_eq!(run(folder, &format!("fit v3 {FIT}"))["episodes"], 11);
    let tokens = layouts.map(|layout| {
        assert_eq!(
            run(folder, &format!("encode codec.json {layout} -o tokens.jsonl"))["episodes"],
            11,
            "{layout}"
        );
        fs::read_to_string(folder.join("tokens.jsonl")).unwrap()
    });
    assert!(tokens.iter().all(|lines| *lines == tokens[0]));

    for (chunks, shape) in [("", [11, 25, 4]), (" --horizon 5", [55, 5, 4])] {
        run(folder, &format!("encode codec.json c.npy -o tokens.jsonl{chunks}"));
        assert_eq!(run(folder, "decode codec.json tokens.jsonl -o out.npy")["shape"], json!(shape));
        let decoded: Vec<f64> =
            NpyFile::new(File::open(folder.join("out.npy")).unwrap()).unwrap().into_vec().unwrap();
        let worst =
            decoded.iter().zip(&actions).step_by(4).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        assert!(worst <= 0.01);
        assert_eq!(
            run(folder, &format!("eval codec.json c.npy --svg e.svg{chunks}"))["max_error"][0],
            worst
        );
    }
    let chart = fs::read_to_string(folder.join("e.svg")).unwrap();
    assert_eq!(["#94A3B8", "#C2410C"].map(|colour| chart.matches(colour).count()), [4, 4]);
    assert_refused(folder, "encode codec.json c.npy -o c.npy", "would be overwritten");
    assert_refused(folder, "encode codec.json c.npy --horizon 26 -o t", "no episode has");
    assert_refused(
        folder,
        "encode codec.json aloha -o aloha/episode_1.hdf5",
        "would be overwritten",
    );
    run(folder, "encode codec.json c.npy --horizon 9 --start first -o tokens.jsonl");
    assert!(
        fs::read_to_string(folder.join("tokens.jsonl"))
            .unwrap()
            .contains(r#","episode":0,"first_step":0,"steps":9,"start":[0.0,0.1,"#)
    );
    fs::write(folder.join("tokens.jsonl"), "\n{\"tokens\": [], \"steps\": 3}").unwrap();
    assert_refused(
        folder,
        "decode codec.json tokens.jsonl -o out.npy",
        "line 2: the tokens end after 0 of 3",
    );
}

#[test]
fn csv_as_numpy_and_pandas_write_it() {
    let folder = tempfile::tempdir().unwrap();
    for (text, episodes, dimensions) in [
        ("# episode,Time (s),x\n0,0.1,5\n1,0.1,6\n", 2, 1),
        (",0,1\n0,0.5,0.5\n1,0.5,0.5\n", 1, 2),
        ("1.0e+00 2.0e+00 3\n1 2 3\n", 1, 3),
        ("X,T\n1,90\n2,80\n", 1, 2),
    ] {
        fs::write(folder.path().join("a.csv"), text).unwrap();
        let report = run(folder.path(), "fit a.csv --tolerance 1 --vocab-size 99 -o codec.json");
        assert_eq!(
            (&report["episodes"], &report["dimensions"]),
            (&json!(episodes), &json!(dimensions)),
            "{text}"
        );
    }
}

#[test]
fn doubtful_csv_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for (text, cause) in [
        ("", "no steps"),
        ("My robot\na,b\n1,2\n", "line 2 has 2 fields"),
        ("a,b\n1,\n2,3\n", "line 2: column 2"),
        ("My robot,\na,b\n1,2\n", "line 2 has no number"),
        ("0,1\n0.5,0.5\n", "may be a header"),
        ("a,b,c,d\n0,0,0,0\n1,NaN,0,0\n", "episode 0, step 1, dimension 1"),
        ("episode,a\n1,0\n2,0\n1,0\n", "returns to episode"),
        ("a,b\n1,2\n", "--kind has 4 values"),
    ] {
        fs::write(folder.path().join("a.csv"), text).unwrap();
        assert_refused(folder.path(), &format!("fit a.csv --horizon 1 {FIT}"), cause);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "a failure leaves no file");
}

#[test]
fn train_writes_spatial_merges() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_npy(&folder.join("codes.npy"), &[3, 2], Order::C, [0i16, 0, 0, 0, 1, 1]);
    write_npy(&folder.join("weights.npy"), &[3], Order::C, [1i64, 1, 5]);
    for (weights, merges) in [("", json!([[0, 2]])), (" --weights weights.npy", json!([[1, 3]]))] {
        assert_eq!(
            run(
                folder,
                &format!(
                    "train codes.npy --bins 2,2 --vocab-size 5 --threads 1 -o v.json{weights}"
                )
            )["merges"],
            1
        );
        assert_eq!(
            serde_json::from_slice::<Value>(&fs::read(folder.join("v.json")).unwrap()).unwrap()["spatial_merges"],
            merges
        );
    }
    write_npy(&folder.join("floats.npy"), &[1, 2], Order::C, [0.5f32, 1.0]);
    write_npy(&folder.join("weights.npy"), &[3], Order::C, [1i64, -1, 5]);
    assert_refused(folder, "train floats.npy --bins 2,2 --vocab-size 5 -o v.json", "not integers");
    assert_refused(
        folder,
        "train codes.npy --bins 2,2,2 --vocab-size 9 -o v.json",
        "as --bins says",
    );
    assert_refused(
        folder,
        "train codes.npy --bins 2,2 --weights weights.npy --vocab-size 5 -o v.json",
        "-1 is out of range",
    );
    write_npy(&folder.join("codes.npy"), &[4, 1], Order::C, [0i16, 0, 1, 1]);
    write_npy(&folder.join("weights.npy"), &[2, 2], Order::C, [1i64; 4]);
    let arguments = "train codes.npy --bins 2 --weights weights.npy --vocab-size 2 -o v.json";
    assert_refused(folder, arguments, "not [rows]");
    assert_refused(folder, "decode v.json tokens.jsonl -o out", "a vocabulary from `train`");
}

#[test]
fn csv_columns_follow_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, actions) = (folder.path(), recording(60, 0.0));
    let tokens_of = |header: &str, order: [usize; 4]| {
        let rows = actions.chunks(4).map(|step| order.map(|at| step[at].to_string()).join(","));
        fs::write(
            folder.join("a.csv"),
            [header.into()].into_iter().chain(rows).collect::<Vec<_>>().join("\n"),
        )
        .unwrap();
        if !folder.join("codec.json").exists() {
            assert_eq!(run(folder, &format!("fit a.csv --layout sets {FIT}"))["layout"], "sets");
        }
        let outcome = run(folder, "encode codec.json a.csv -o t.jsonl");
        outcome
            .as_str()
            .map_or_else(|| fs::read_to_string(folder.join("t.jsonl")).unwrap(), Into::into)
    };
    let expected = tokens_of("x,y,grip,z", [0, 1, 2, 3]);
    assert_eq!(tokens_of("Z,x (m),grip,y", [3, 0, 2, 1]), expected);
    assert_eq!(tokens_of("a,b,grip,d", [0, 1, 2, 3]), expected);
    assert!(tokens_of("y,b,grip,z", [1, 0, 2, 3]).contains("but the codec's are"));
}
