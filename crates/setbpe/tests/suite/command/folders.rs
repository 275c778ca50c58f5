//! HDF5 and npy files, and folders of files.

use npyz::Order;

use super::folder::Folder;
use super::{create_hdf5, write_npy};

fn write_hdf5(folder: &Folder, file: &str, datasets: &[(&str, &[usize], &[f64])]) {
    let file = create_hdf5(&folder.path(file));
    for &(name, shape, values) in datasets {
        let dataset = file.new_dataset::<f64>().shape(shape).create(name).unwrap();
        if !values.is_empty() {
            dataset.write_raw(values).unwrap();
        }
    }
}

#[test]
fn a_mobile_base_is_part_of_the_action_unless_the_codec_is_of_the_arms() {
    let folder = Folder::new();
    let arms: (&str, &[usize], &[f64]) = ("action", &[2, 1], &[1.0, 2.0]);
    write_hdf5(&folder, "a.hdf5", &[arms, ("base_action", &[2, 2], &[3.0, 4.0, 5.0, 6.0])]);
    let decoded = folder.round_trip("a.hdf5");
    assert_eq!(decoded.names, "action,base_action[0],base_action[1]");
    decoded.assert("0: 1 3 4, 2 5 6", "");

    folder.fit("a.hdf5 --columns /action");
    folder.encode("a.hdf5").assert("0: 1, 2", "no dimensions for it: base_action");
    folder.write("named.csv", "arm\n1\n");
    folder.fit("named.csv");
    folder.encode("a.hdf5").assert("0: 1, 2", "no dimensions for it: base_action");
    write_hdf5(&folder, "a.hdf5", &[arms, ("base_action", &[1], &[3.0])]);
    folder.assert_unfit("a.hdf5", "`base_action` has 1 steps, but `action` has 2");
}

#[test]
fn a_codec_takes_the_dataset_that_it_was_fitted_on() {
    let folder = Folder::new();
    write_hdf5(
        &folder,
        "a.h5",
        &[
            ("action", &[1, 2], &[1.0, 2.0]),
            ("action_abs", &[1, 2], &[3.0, 4.0]),
            ("obs/qpos", &[1, 2], &[5.0, 6.0]),
        ],
    );
    folder.fit("a.h5 --columns action_abs");
    folder.encode("a.h5").assert("0: 3 4", "\"action\"");
    folder.fit("a.h5 --columns obs/qpos");
    folder.encode("a.h5").assert("0: 5 6", "\"action\"");
}

#[test]
fn episodes_beneath_an_action_are_listed() {
    let folder = Folder::new();
    write_hdf5(&folder, "a.h5", &[("action", &[1], &[1.0]), ("data/demo_0/actions", &[1], &[2.0])]);
    folder.round_trip("a.h5").assert("0: 1", "actions above them: /data/demo_0");
}

#[test]
fn demos_keep_their_numbers_and_further_actions_are_named() {
    let folder = Folder::new();
    write_hdf5(
        &folder,
        "a.h5",
        &[
            ("data/demo_10/actions", &[1, 1], &[1.0]),
            ("data/demo_10/actions_abs", &[1, 1], &[5.0]),
            ("data/demo_2/actions", &[1, 1], &[2.0]),
            ("data/demo_2/actions_abs", &[1, 1], &[6.0]),
        ],
    );
    folder.round_trip("a.h5").assert("2: 2; 10: 1", "actions_abs");
    folder.round_trip("a.h5 --columns actions_abs").assert("2: 6; 10: 5", "");

    write_hdf5(
        &folder,
        "a.h5",
        &[("action/arm", &[1, 2], &[1.0, 2.0]), ("action/hand", &[1], &[3.0])],
    );
    folder.round_trip("a.h5").assert("0: 1 2 3", "");
    write_hdf5(&folder, "a.h5", &[("traj_4/actions", &[1], &[1.0]), ("traj_5/actions", &[0], &[])]);
    folder.round_trip("a.h5").assert("4: 1", "no steps: a.h5/5");
    write_hdf5(&folder, "a.h5", &[("action", &[1, 1, 1], &[1.0])]);
    folder.assert_unfit("a.h5", "each row is a whole chunk");
    write_hdf5(&folder, "a.h5", &[("action", &[5, 2], &[])]);
    folder.assert_unfit("a.h5", "never written");

    let file = create_hdf5(&folder.path("cut.h5"));
    let actions = file.new_dataset::<bool>().chunk(1).shape(1..).create("action").unwrap();
    actions.write_raw(&[true]).unwrap();
    file.flush().unwrap();
    folder.round_trip("cut.h5").assert("0: 1", "");
    actions.resize(2).unwrap();
    file.flush().unwrap();
    folder.assert_unfit("cut.h5", "never written");
}

#[test]
fn a_folder_of_arrays_is_read_in_natural_order() {
    let folder = Folder::new();
    write_npy(&folder.path("in/episode_10.npy"), &[1, 2], Order::C, [1i16, -2]);
    write_npy(&folder.path("in/episode_002.npy"), &[1, 2], Order::C, [true, false]);
    folder.write("in/README.txt", "Two episodes.");
    folder.round_trip("in").assert("2: 1 0; 10: 1 -2", "not read: README.txt");
    folder.assert_refused("encode codec.json in -o in/episode_10.npy", "is an input");
    folder.write("in/more.csv", "3,4\n");
    folder.assert_unfit("in", "mixes formats");

    write_npy(&folder.path("tasks/pour.npy"), &[2, 1, 1], Order::C, [3.0, 4.0]);
    write_npy(&folder.path("tasks/open_box.npy"), &[1, 1, 1], Order::C, [5.0]);
    folder.round_trip("tasks").assert("open_box.npy/0: 5; pour.npy/0: 3; pour.npy/1: 4", "");

    for (name, value) in [("ep7/actions", 1.0), ("ep7/states", 2.0), ("ep11/actions", 3.0)] {
        write_npy(&folder.path(&format!("runs/{name}.npy")), &[1, 1], Order::C, [value]);
    }
    folder.round_trip("runs").assert("7: 1; 11: 3", "not read: ep7/states.npy");
}

#[test]
fn a_folder_of_tables_is_matched_by_name_and_joined_only_where_frames_go_on() {
    let folder = Folder::new();
    folder.write("in/run2.csv", "x,y\n1,2\n");
    folder.write("in/run10.csv", "y,x\n4,3\n");
    folder.round_trip("in").assert("run2.csv: 1 2; run10.csv: 3 4", "matched by name");
    folder.write("in/run10.csv", "x,z\n4,3\n");
    folder.assert_unfit("in", "but the first file's are");

    folder.write("in/run2.csv", "episode,frame,x\n0,0,1\n");
    folder.write("in/run10.csv", "episode,frame,x\n0,1,2\n");
    folder.round_trip("in").assert("0: 1, 2", "frame");
    folder.write("in/run10.csv", "episode,frame,x\n0,0,2\n");
    folder.round_trip("in").assert("run2.csv/0: 1; run10.csv/0: 2", "frame");
    folder.write("in/run10.csv", "episode,x\n0,2\n");
    folder.round_trip("in").assert("run2.csv/0: 1; run10.csv/0: 2", "frame");
    folder.write("in/run2.csv", "episode,frame,x\n0,0,1\n0,1,2\n");
    folder.write("in/run10.csv", "episode,frame,x\n0,1,3\n0,2,4\n");
    folder.round_trip("in").assert("run2.csv/0: 1, 2; run10.csv/0: 3, 4", "frame");
}

#[test]
fn a_git_lfs_pointer_is_named_in_place_of_any_file() {
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{:064}\nsize 12345\n", 1);
    let cause = |file: &str| format!("{file}: it is a Git LFS pointer");
    for (file, data) in [
        ("set/data/chunk-000/a.parquet", "set"),
        ("set/meta/info.json", "set"),
        ("set/meta/episodes.jsonl", "set"),
        ("in/a.hdf5", "in"),
        ("a.npy", "a.npy"),
        ("a.csv", "a.csv"),
    ] {
        let folder = Folder::new();
        folder.write("set/meta/info.json", "{}");
        folder.write("set/data/chunk-000/a.parquet", "");
        folder.write(file, &pointer);
        folder.assert_unfit(data, &cause(file.rsplit('/').next().unwrap()));
    }
    let folder = Folder::new();
    folder.write("a.csv", "x\n1\n");
    folder.write("p", &pointer);
    folder.fit("a.csv");
    for arguments in ["encode p a.csv", "decode codec.json p", "train p --bins 2 --vocab-size 2"] {
        folder.assert_refused(&format!("{arguments} -o out"), &cause("p"));
    }
}

#[test]
fn no_episode_of_an_hdf5_file_is_lost_or_joined_to_another() {
    let folder = Folder::new();
    write_hdf5(
        &folder,
        "a.h5",
        &[
            ("demo_0/actions", &[1], &[1.0]),
            ("demo_1_retry/actions", &[1], &[2.0]),
            ("mask/train", &[1], &[0.0]),
        ],
    );
    folder.round_trip("a.h5").assert("demo_0: 1; demo_1_retry: 2", "");
    write_hdf5(&folder, "a.h5", &[("one/action", &[1], &[1.0]), ("two/action", &[1], &[2.0])]);
    folder.assert_unfit("a.h5", "groups one, two may be episodes");
    folder.round_trip("a.h5 --columns one/action,two/action").assert("0: 1 2", "");
    write_hdf5(
        &folder,
        "a.h5",
        &[
            ("action", &[3], &[2.0, 1.0, 3.0]),
            ("episode_index", &[3], &[3.0, 3.0, 17.0]),
            ("frame_index", &[3], &[1.0, 0.0, 0.0]),
        ],
    );
    folder.round_trip("a.h5").assert("3: 1, 2; 17: 3", "sorted into order");
}
