//! Parquet files, and what a LeRobot data set says about them.

use parquet::basic::Compression;

use super::folder::Folder;
use super::parquet_file::{Column, Values, write, write_compressed, write_with_arrow_schema};

const FIRST: &str = "set/data/chunk-000/file-000.parquet";
const SECOND: &str = "set/data/chunk-000/file-001.parquet";

fn data_set(info: &str) -> Folder {
    let folder = Folder::new();
    folder.write("set/meta/info.json", info);
    folder
}

fn with_names(names: &str) -> String {
    format!(r#"{{"features": {{"action": {{"dtype": "float32", "names": {names}}}}}}}"#)
}

/// Each row is an episode and a frame, and its action is ten times the one plus the other.
fn write_frames(folder: &Folder, file: &str, rows: &[[u32; 2]]) {
    let actions: Vec<_> =
        rows.iter().map(|[episode, frame]| f64::from(10 * episode + frame)).collect();
    let columns = [
        Column::list("action", 1, &actions),
        Column::integers("episode_index", rows.iter().map(|row| row[0])),
        Column::integers("frame_index", rows.iter().map(|row| row[1])),
    ];
    write(&folder.path(file), &columns);
}

#[test]
fn dimensions_follow_their_names_in_every_form() {
    let folder = data_set(&with_names(r#"["shoulder", "elbow", "gripper"]"#));
    write(&folder.path(FIRST), &[Column::list("action", 3, &[1.0, 2.0, 3.0])]);
    assert_eq!(folder.round_trip("set").names, "shoulder,elbow,gripper");

    write(&folder.path(FIRST), &[Column::list("action", 3, &[3.0, 1.0, 2.0])]);
    for names in [
        r#"["gripper", "shoulder", "elbow"]"#,
        r#"[["gripper", "shoulder", "elbow"]]"#,
        r#"{"motors": ["Gripper", "Shoulder", "Elbow"]}"#,
        r#"{"hand": ["gripper"], "arm": ["shoulder", "elbow"]}"#,
        r#"{"elbow": 2, "gripper": 0, "shoulder": 1}"#,
    ] {
        folder.write("set/meta/info.json", &with_names(names));
        folder.encode("set").assert("0: 1 2 3", "matched by name");
    }
    folder.encode(FIRST).assert("0: 1 2 3", "matched by name");
    for (names, note) in [("null", ""), (r#"["actions"]"#, ""), (r#"["a", "b"]"#, "do not fit")] {
        folder.write("set/meta/info.json", &with_names(names));
        folder.encode("set").assert("0: 3 1 2", note);
    }
    folder.write("set/meta/info.json", &with_names(r#"["gripper", "wrist", "elbow"]"#));
    folder.assert_refused("encode codec.json set -o t", "but the codec's are");
    folder.assert_refused("encode codec.json set -o set/meta/info.json", "is an input");
}

#[test]
fn a_codec_without_names_takes_the_dimensions_in_order() {
    let folder = data_set("{}");
    write(&folder.path(FIRST), &[Column::list("action", 2, &[1.0, 2.0])]);
    folder.fit("set");
    folder.write("set/meta/info.json", &with_names(r#"["y", "x"]"#));
    folder.encode("set").assert("0: 1 2", "takes in order: y, x");
    folder.write("set/meta/info.json", r#"{"fps": NaN}"#);
    folder.encode("set").assert("0: 1 2", "metadata that is not used");
    folder.assert_unfit("set", "info.json: it is not LeRobot's");
}

#[test]
fn rows_follow_their_episodes_and_frames_across_files() {
    let folder = data_set("{}");
    write_frames(&folder, FIRST, &[[17, 1], [3, 2], [17, 0]]);
    write_frames(&folder, SECOND, &[[3, 0], [17, 2], [3, 1]]);
    folder.round_trip("set").assert("3: 30, 31, 32; 17: 170, 171, 172", "sorted into order");
    folder.succeed("eval codec.json set --svg a.svg --episode 17");
    folder.assert_refused("eval codec.json set --svg a.svg --episode 1", "only 3, 17");

    write_frames(&folder, SECOND, &[[17, 1]]);
    folder.assert_unfit("set", "episode 17: two rows have 1 for their `frame_index`");
    write_frames(&folder, FIRST, &[[17, 0], [17, 1]]);
    folder.assert_unfit("set", "episode 17: two rows have 1 for their `frame_index`");
}

#[test]
fn no_chunk_spans_missing_frames() {
    let folder = data_set("{}");
    write_frames(&folder, FIRST, &[[0, 0], [0, 1], [0, 2], [0, 7], [0, 8]]);
    folder.round_trip("set").assert("0: 0, 1, 2, 7, 8", "`frame_index` 2 to 7");
    folder.encode("set --horizon 2").assert("0: 0, 1, 7, 8", "1 steps");
    write_frames(&folder, FIRST, &[[0, 0], [0, 2], [0, 4], [0, 6]]);
    folder.round_trip("set --horizon 2").assert("0: 0, 2, 4, 6", "");
}

#[test]
fn data_is_compared_with_what_the_metadata_lists() {
    let folder = data_set(r#"{"total_episodes": 3, "total_frames": 2}"#);
    write_frames(&folder, FIRST, &[[0, 0], [2, 0]]);
    let episodes = "0: 0; 2: 20";
    folder.round_trip("set").assert(episodes, "2 episodes for its 3");
    folder.encode(FIRST).assert(episodes, "");

    let list = r#"{"episode_index": 0, "length": 1} {"episode_index": 1, "length": 1}"#;
    folder.write("set/meta/episodes.jsonl", list);
    folder.encode("set").assert(episodes, "missing from `data`: 1");
    folder.encode("set").assert(episodes, "does not list them: 2");

    folder.write("set/meta/episodes.jsonl", r#"{"episode_index": 0}"#);
    folder.encode("set").assert(episodes, "missing field `length`");

    let list = [Column::integers("episode_index", [0, 2]), Column::integers("length", [1, 5])];
    write(&folder.path("set/meta/episodes/chunk-000/file-000.parquet"), &list);
    folder.encode("set").assert(episodes, "2 (1 steps for 5)");
}

#[test]
fn split_actions_are_joined_and_matched_by_name() {
    let folder = data_set("{}");
    let arm = || Column::list("action.arm", 2, &[1.0, 2.0]);
    let gripper = || Column::integers("action.gripper", [3]);
    let state = || Column::list("observation.state", 1, &[9.0]);
    write(&folder.path(FIRST), &[arm(), state(), gripper()]);
    let decoded = folder.round_trip("set");
    assert_eq!(decoded.names, "action.arm[0],action.arm[1],action.gripper");
    decoded.assert("0: 1 2 3", "");

    write(&folder.path(FIRST), &[gripper(), arm(), state()]);
    folder.encode("set").assert("0: 1 2 3", "matched by name");
    folder.round_trip("set --columns observation.state,action.a*").assert("0: 9 1 2", "");
    folder.assert_unfit("set --columns actoin", "only action.gripper, action.arm, observation");

    write(&folder.path(FIRST), &[Column::list("action", 1, &[5.0]), gripper()]);
    folder.round_trip("set").assert("0: 5", r#""action.gripper""#);
    write(&folder.path(FIRST), &[state()]);
    folder.assert_unfit("set", "give --columns some of observation.state");
}

#[test]
fn every_compression_is_read() {
    let folder = Folder::new();
    for compression in [
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
    ] {
        let columns = [Column::list("action", 2, &[1.0, 2.0, 3.0, 4.0])];
        write_compressed(&folder.path("a.parquet"), &columns, compression);
        folder.round_trip("a.parquet").assert("0: 1 2, 3 4", "");
    }
}

#[test]
fn every_number_type_is_read() {
    let numbers = |values: [f64; 2]| Values::Numbers(values.into());
    let wide =
        |values: [i128; 2]| Values::Bytes(values.map(|value| value.to_be_bytes().into()).into());
    let halves = Values::Bytes(vec![vec![0x00, 0x3e], vec![0x00, 0xc0]]);
    let folder = Folder::new();
    for (element, values, expected) in [
        ("float element", numbers([1.5, -2.0]), "1.5 -2"),
        ("boolean element", numbers([1.0, 0.0]), "1 0"),
        ("int32 element (INTEGER(8,true))", numbers([1.0, -2.0]), "1 -2"),
        ("int32 element (INTEGER(32,false))", numbers([1.0, -2.0]), "1 4294967294"),
        ("int64 element", numbers([1.0, -2.0]), "1 -2"),
        ("int32 element (DECIMAL(9,2))", numbers([150.0, -200.0]), "1.5 -2"),
        ("int64 element (DECIMAL(18,1))", numbers([15.0, -20.0]), "1.5 -2"),
        ("fixed_len_byte_array(16) element (DECIMAL(38,3))", wide([1500, -2000]), "1.5 -2"),
        ("fixed_len_byte_array(16) element", wide([1, -2].map(i128::swap_bytes)), "1 -2"),
        ("fixed_len_byte_array(2) element (FLOAT16)", halves, "1.5 -2"),
    ] {
        write(&folder.path("a.parquet"), &[Column::list_of("action", element, 2, values)]);
        folder.round_trip("a.parquet").assert(&format!("0: {expected}"), "");
    }
}

#[test]
fn what_is_no_action_is_refused_by_its_cause() {
    let nested = "optional group action (LIST) { repeated group list { optional group element (LIST) { repeated group list { optional double element; } } } }";
    let text = Values::Bytes(vec![b"left".into()]);
    let action = || Column::list("action", 1, &[1.0, 2.0]);
    let folder = Folder::new();
    for (columns, cause) in [
        (vec![Column::single(nested, Values::Numbers(vec![1.0]))], "each row is a whole chunk"),
        (vec![Column::single("optional binary action (STRING);", text)], "holds text"),
        (
            vec![Column::list("action", 2, &[1.0, 2.0, 3.0]).with_null(3)],
            "row 1 is empty or holds a null",
        ),
        (vec![Column::list("action", 2, &[1.0, 2.0, 3.0])], "row 1 has 1 dimensions"),
        (
            vec![action(), Column::integers("episode_index", [0]).with_null(1)],
            "`episode_index`: row 1",
        ),
        (vec![action(), Column::integers("frame_index", [0]).with_null(0)], "`frame_index`: row 0"),
        (
            vec![Column::list("action", 1, &[f64::NAN]), Column::integers("episode_index", [7])],
            "episode 7, step 0",
        ),
    ] {
        write(&folder.path("a.parquet"), &columns);
        folder.assert_unfit("a.parquet", cause);
    }
}

#[test]
fn a_chunk_that_is_stored_flat_is_refused() {
    // pyarrow's schema for fixed-shape tensors `state`, of [6], and `action`, of [3, 2].
    let schema = "\
        /////1gCAAAQAAAAAAAKAAwABgAFAAgACgAAAAABBAAMAAAACAAIAAAABAAIAAAABAAAAAIAAAAQAQAABAAAAAr/\
        //8AAAEQGAAAALQAAAAIAAAAGAAAAAEAAACsAAAABgAAAGFjdGlvbgAAAgAAAFAAAAAEAAAAsP7//ygAAAAEAAAA\
        GAAAAGFycm93LmZpeGVkX3NoYXBlX3RlbnNvcgAAAAAUAAAAQVJST1c6ZXh0ZW5zaW9uOm5hbWUAAAAA+P7//xwA\
        AAAEAAAADwAAAHsic2hhcGUiOlszLDJdfQAYAAAAQVJST1c6ZXh0ZW5zaW9uOm1ldGFkYXRhAAAAAPL+//8GAAAA\
        7P7//wAAAQMQAAAAHAAAAAQAAAAAAAAABAAAAGl0ZW0AAAYABgAEAAYAAAACABIAGAAIAAYABwAMAAAAEAAUABIA\
        AAAAAAEQGAAAAMAAAAAIAAAAGAAAAAEAAADIAAAABQAAAHN0YXRlAAAAAgAAAFgAAAAEAAAAuP///ygAAAAEAAAA\
        GAAAAGFycm93LmZpeGVkX3NoYXBlX3RlbnNvcgAAAAAUAAAAQVJST1c6ZXh0ZW5zaW9uOm5hbWUAAAAACAAMAAQA\
        CAAIAAAAHAAAAAQAAAANAAAAeyJzaGFwZSI6WzZdfQAAABgAAABBUlJPVzpleHRlbnNpb246bWV0YWRhdGEAAAYA\
        CAAEAAYAAAAGAAAAEAAUAAgABgAHAAwAAAAQABAAAAAAAAEDEAAAABwAAAAEAAAAAAAAAAQAAABpdGVtAAAGAAgA\
        BgAGAAAAAAACAAAAAAA=";
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let columns = [Column::list("state", 6, &values), Column::list("action", 6, &values)];
    let folder = Folder::new();
    write_with_arrow_schema(&folder.path("a.parquet"), &columns, schema);
    folder.assert_unfit("a.parquet", "[3, 2], so each row is a whole chunk");
    folder.round_trip("a.parquet --columns state").assert("0: 1 2 3 4 5 6", "");
    write_with_arrow_schema(&folder.path("a.parquet"), &columns, &schema[..100]);
    folder.round_trip("a.parquet").assert("0: 1 2 3 4 5 6", "");

    let with_shape = |shape| format!(r#"{{"features": {{"action": {{"shape": {shape}}}}}}}"#);
    write(&folder.path(FIRST), &columns);
    folder.write("set/meta/info.json", &with_shape("[2, 3]"));
    folder.assert_unfit("set", "[2, 3], so each row is a whole chunk");
    for shape in ["[6]", "[1, 6]", "[50, 6]", "[null]", "6"] {
        folder.write("set/meta/info.json", &with_shape(shape));
        folder.round_trip("set").assert("0: 1 2 3 4 5 6", "");
    }
}

#[test]
fn rows_follow_the_best_column_that_can_order_them() {
    let action = || Column::list("action", 1, &[2.0, 1.0]);
    let digits = Values::Bytes(vec![b"10".into(), b"9".into()]);
    let frames = Column::single("optional binary frame_index (STRING);", digits);
    let folder = Folder::new();
    write(&folder.path("a.parquet"), &[action(), frames]);
    folder.round_trip("a.parquet").assert("0: 1, 2", "sorted into order");

    let clock = Column::integers("timestamp", [5]).with_null(1);
    write(&folder.path("a.parquet"), &[action(), clock, Column::integers("index", [1, 0])]);
    folder.round_trip("a.parquet").assert("0: 1, 2", r#"do not order the rows: "timestamp""#);
}

#[test]
fn a_field_of_a_struct_may_have_the_name_of_a_list_level() {
    let schema = "optional group action { optional double item; }";
    let item = Column::single(schema, Values::Numbers(vec![1.0]));
    let folder = Folder::new();
    write(&folder.path("a.parquet"), &[item, Column::integers("action.x", [2])]);
    folder.round_trip("a.parquet").assert("0: 1 2", "");
}

#[test]
fn a_partition_names_the_episode_of_its_files() {
    let folder = Folder::new();
    for (file, frame) in [("episode_id=3/0", 1), ("episode_id=3/1", 0), ("episode_id=17/0", 2)] {
        let action = Column::integers("action", [frame]);
        let path = folder.path(&format!("in/{file}.parquet"));
        write(&path, &[action, Column::integers("frame_index", [frame])]);
    }
    folder.round_trip("in").assert("3: 0, 1; 17: 2", "sorted into order");
}
