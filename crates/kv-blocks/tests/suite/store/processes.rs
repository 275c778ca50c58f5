//! Stores in other processes: killed, without permission, or out of space. Each test starts this
//! program again, to run that same test as the child.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use kv_blocks::{Error, Store, StoreOptions, maintenance};
use rand_mt::Mt;

use super::{TIGHT, bytes_in, found, insert, on_disk, options, prompt};

const NOBODY: u32 = 65_534;

fn child_folder() -> Option<PathBuf> {
    std::env::var_os("STORE_TEST_FOLDER").map(Into::into)
}

/// Has `command`, which starts this program, run the calling test as a child on `folder`.
fn as_child<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env("STORE_TEST_FOLDER", folder)
}

fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

/// Two children at a time write to one folder. Half of the rounds have room for all, so that each
/// flushed prompt must survive; the rest evict all the time.
#[test]
fn two_hundred_kills() {
    let budget_of = |folder: &Path| if folder.ends_with("tight") { 2 * TIGHT } else { 1 << 30 };
    if let Some(folder) = child_folder() {
        let store = on_disk(&folder, budget_of(&folder));
        for id in std::env::var("FIRST_ID").unwrap().parse().unwrap().. {
            insert(&store, &prompt(id, 3));
            if store.flush().is_ok() {
                println!("\nflushed {id}");
            }
        }
    }

    let (parent, mut random, mut interrupted) = (tempfile::tempdir().unwrap(), Mt::new(1), 0);
    for round in 0..100 {
        let folder = parent.path().join(format!(
            "{}/{}",
            round / 20,
            ["roomy", "tight"][round as usize % 2]
        ));
        let children = [0, 1].map(|child| {
            let (first_id, mut command) =
                (1 + (2 * round + child) * 10_000, Command::new(std::env::current_exe().unwrap()));
            let mut child = as_child(&mut command, &folder)
                .env("FIRST_ID", first_id.to_string())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            (
                child,
                lines
                    .filter_map(|line| line.unwrap().strip_prefix("flushed ")?.parse::<u32>().ok()),
            )
        });
        let (mut flushed, mut unfinished) = (Vec::new(), Vec::new());
        for (mut child, mut ids) in children {
            flushed.push(ids.next().expect("the child writes"));
            std::thread::sleep(Duration::from_micros((random.next_u32() % 8000).into()));
            child.kill().and_then(|()| child.wait()).unwrap();
            flushed.extend(ids);
            unfinished.push(flushed[flushed.len() - 1] + 1);
        }
        interrupted += usize::from(folder.join(".kv-blocks.unfinished").exists());

        assert!(bytes_in(&folder) <= budget_of(&folder));
        let store = on_disk(&folder, budget_of(&folder));
        for &id in flushed.iter().chain(&unfinished) {
            let may_be_short = unfinished.contains(&id) || folder.ends_with("tight");
            assert!(
                found(&store, &prompt(id, 3)) == 12 || may_be_short,
                "flushed prompt {id} was lost"
            );
        }
        assert!(
            maintenance::verify(&folder, |_| {}).unwrap().is_empty()
                && !folder.join(".kv-blocks.unfinished").exists()
        );
        insert(&store, &prompt(3_000_000 + round, 2));
        store.flush().unwrap();
        assert_eq!(found(&store, &prompt(3_000_000 + round, 2)), 8);
    }
    assert!(interrupted > 0, "no kill met a write");
}

#[test]
fn a_read_only_folder_serves_and_says_what_it_cannot_keep() {
    if let Some(folder) = child_folder() {
        let store = Store::with_options(options(Some(&folder))).unwrap();
        assert_eq!(found(&store, &prompt(1, 2)), 8);
        assert_eq!(
            (found(&store, &prompt(3, 1)), store.stats().ssd.errors().get()),
            (0, 1),
            "a file that it may not read is a miss"
        );
        insert(&store, &prompt(2, 2));
        let Err(Error::WritesFailed { count: 2, failures }) = store.flush() else {
            panic!("two writes should fail")
        };
        assert_eq!(failures[0].cause.kind(), std::io::ErrorKind::PermissionDenied);
        return assert_eq!(found(&store, &prompt(2, 2)), 8, "RAM still serves them");
    }

    let folder = tempfile::tempdir().unwrap();
    let set_modes = |mode_of: &dyn Fn(u32) -> u32| {
        for file in fs::read_dir(&folder).unwrap().map(|file| file.unwrap().path()) {
            fs::set_permissions(
                &file,
                Permissions::from_mode(mode_of(file.metadata().unwrap().mode() & 0o777)),
            )
            .unwrap();
        }
    };
    insert(&on_disk(folder.path(), TIGHT), &prompt(1, 2));
    set_modes(&|_| 0o644);
    insert(&on_disk(folder.path(), TIGHT), &prompt(3, 1));
    set_modes(&|mode| if mode == 0o644 { 0o444 } else { 0 });
    fs::set_permissions(&folder, Permissions::from_mode(0o555)).unwrap();

    // Permissions do not bind root. This path reaches the program even where its folder is private.
    let mut command = Command::new("/proc/self/exe");
    if folder.path().metadata().unwrap().uid() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    assert_passes(as_child(&mut command, folder.path()));
    fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_small_disk_writes_fail_until_there_is_room() {
    if let Some(folder) = child_folder() {
        let store =
            Store::with_options(StoreOptions { memory_budget: 0, ..options(Some(&folder)) })
                .unwrap();
        fs::write(folder.join("ballast"), [0; 128 << 10]).unwrap();
        insert(&store, &prompt(1, 20));
        let Err(Error::WritesFailed { failures, .. }) = store.flush() else {
            panic!("the disk should be full")
        };
        assert_eq!(failures[0].cause.kind(), std::io::ErrorKind::StorageFull);
        assert_eq!(found(&store, &prompt(1, 20)), failures[0].block * 4);
        assert!(failures[0].block > 0 && maintenance::verify(&folder, |_| {}).unwrap().is_empty());

        fs::remove_file(folder.join("ballast")).unwrap();
        insert(&store, &prompt(1, 20));
        store.flush().unwrap();
        return assert_eq!(found(&store, &prompt(1, 20)), 80);
    }

    run_on_a_small_disk("size=200k");
}

#[test]
#[ignore = "needs user namespaces"]
fn on_a_small_disk_old_blocks_make_way_and_room_is_left() {
    let Some(folder) = child_folder() else {
        run_on_a_small_disk("size=400k");
        return run_on_a_small_disk("size=1m,nr_inodes=30");
    };
    let options = StoreOptions { memory_budget: 0, ..options(Some(&folder)) };
    let store = Store::with_options(options).unwrap();
    for id in 0..100 {
        insert(&store, &prompt(id, 2));
        store.flush().unwrap();
        assert_eq!(found(&store, &prompt(id, 2)), 8);
    }
    let space = fs4::statvfs(&folder).unwrap();
    assert!(space.available_space() >= space.total_space() / 16);
    assert!(store.stats().ssd.num_files().get() >= 20);
}

/// Runs the calling test as a child, on a tmpfs with these options.
fn run_on_a_small_disk(mount_options: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mount_then_run =
        format!(r#"mount -t tmpfs -o {mount_options} none "$STORE_TEST_FOLDER" && exec "$@""#);
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-c", &mount_then_run, "sh"]).arg(std::env::current_exe().unwrap());
    assert_passes(as_child(&mut command, folder.path()));
}
