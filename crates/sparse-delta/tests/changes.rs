//! A file that changes in mid-use. It is tested apart, as signal handlers are the whole process's.

#![cfg(all(unix, feature = "hdf5"))]
#![allow(unsafe_code, reason = "it plays a program that handles SIGBUS itself")]

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use hdf5::types::VarLenUnicode;
use sparse_delta::{Attention, Error, Genes, RawFeatures, Table};

/// A cell is large enough to be mapped.
const SIZES: [usize; 3] = [4, 256, 256];

static SIGNALS: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count_signal(_: i32) {
    // A fault that nobody mends would repeat for ever.
    if SIGNALS.fetch_add(1, Ordering::SeqCst) > 0 {
        std::process::abort();
    }
}

fn handle_sigbus() {
    // SAFETY: the handler only counts.
    unsafe { libc::signal(libc::SIGBUS, count_signal as *const () as libc::sighandler_t) };
}

fn cache_bytes(path: &Path) -> Vec<u8> {
    {
        let file = hdf5::File::create(path).unwrap();
        let entries = 0..SIZES.iter().product::<usize>() as u32;
        let values: Vec<_> = entries.clone().map(|at| (at % 1009 + 1) as f32).collect();
        let columns: Vec<_> = entries.map(|at| at % 251).collect();
        let names = ["a", "b", "c", "d"].map(|name| name.parse::<VarLenUnicode>().unwrap());
        let dataset = file.new_dataset::<f32>().shape(SIZES).create("attn_values");
        dataset.unwrap().write_raw(&values).unwrap();
        let dataset = file.new_dataset::<u32>().shape(SIZES).create("attn_indices");
        dataset.unwrap().write_raw(&columns).unwrap();
        file.new_dataset_builder().with_data(&names).create("cell_names").unwrap();
    }
    fs::read(path).unwrap()
}

/// Lookups give the same picks until `change` has begun, and then say that the file has changed.
fn change_during_lookups(path: &Path, budget: usize, change: impl Fn()) {
    let attention = Attention::open_within(path, budget).unwrap();
    let features = RawFeatures::new(attention, Table::new(&[1.0; 256], 1).unwrap(), 3).unwrap();
    let select = || features.select(&[(0, 1), (2, 3)], Genes::All);
    let expected = select().unwrap();
    let (sender, started) = channel();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sender.send(()).unwrap();
            loop {
                match select() {
                    Ok(selection) => assert_eq!(selection.picks(), expected.picks()),
                    Err(Error::FileChanged { .. }) => break,
                    Err(error) => panic!("{error}"),
                }
            }
        });
        started.recv().unwrap();
        // The outcome is the same without this wait, but the change would seldom land in mid-batch.
        std::thread::sleep(Duration::from_millis(3));
        change();
    });
}

fn change_in_every_way(path: &Path, bytes: &[u8]) {
    let open = || File::options().write(true).open(path).unwrap();
    let noise: Vec<_> = bytes.iter().map(|byte| byte ^ 0x5a).collect();
    let changes: [&dyn Fn(); 4] = [
        &|| open().set_len(0).unwrap(),
        &|| open().set_len(bytes.len() as u64 / 3).unwrap(),
        &|| fs::write(path, &noise).unwrap(),
        &|| open().write_all(&noise).unwrap(),
    ];
    for change in changes {
        // The smaller budget has rows copied from their maps, not lent.
        for budget in [64 << 20, 2 << 20] {
            fs::write(path, bytes).unwrap();
            change_during_lookups(path, budget, change);
        }
    }
}

#[test]
fn a_change_is_an_error_and_the_programs_own_handler_is_respected() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let bytes = cache_bytes(&path);

    // A handler from before ours gets the signals that are not about our maps, and no others.
    handle_sigbus();
    change_in_every_way(&path, &bytes);
    assert_eq!(SIGNALS.load(Ordering::SeqCst), 0);
    // SAFETY: the handler only counts.
    unsafe { libc::raise(libc::SIGBUS) };
    assert_eq!(SIGNALS.swap(0, Ordering::SeqCst), 1);

    // Once the program has taken the signal over, nothing raises it.
    handle_sigbus();
    change_in_every_way(&path, &bytes);
    assert_eq!(SIGNALS.load(Ordering::SeqCst), 0);
}
