//! Damage anywhere in a file gives a result or an error: never a hang, a signal or a panic.

use std::fs::{self, File};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

use hdf5::plist::file_create::{Sizeof, SizeofInfo};
use hdf5::types::VarLenUnicode;
use rand_mt::Mt;
use sparse_delta::{Attention, DEFAULT_BUDGET, Error, FileLayout, repack};

use crate::{look_up_small, small};

const DAMAGED_BYTES: usize = 24;

fn write(path: &Path, is_newest: bool) {
    let mut options = hdf5::File::with_options();
    options.with_fapl(|access| match is_newest {
        true => access.libver_latest(),
        false => access.libver_earliest(),
    });
    fill(&options.create(path).unwrap());
}

fn fill(file: &hdf5::File) {
    let (values, columns) = small();
    let dataset = file.new_dataset::<f32>().shape([3, 5, 2]).chunk([1, 5, 2]).deflate(1);
    dataset.create("attn_values").unwrap().write_raw(&values).unwrap();
    let dataset = file.new_dataset::<u32>().shape([3, 5, 2]).create("attn_indices");
    dataset.unwrap().write_raw(&columns).unwrap();
    file.new_dataset_builder().with_data(&[true; 5]).create("valid_gene_mask").unwrap();
    // The long ones spill into heaps that only a repack reads.
    let strings =
        |len| ["a", "b", "c"].map(|text| text.repeat(len).parse::<VarLenUnicode>().unwrap());
    file.new_dataset_builder().with_data(&strings(5)).create("cell_names").unwrap();
    file.new_attr_builder().with_data(&strings(2000)).create("notes").unwrap();
    let group = file.create_group("obs").unwrap();
    group.new_dataset_builder().with_data(&strings(2000)).create("line").unwrap();
}

/// The error of each use that fails.
fn use_in_every_way(path: &Path) -> Vec<Error> {
    let target = path.with_file_name("fast.h5");
    _ = fs::remove_file(&target);
    let errors = [
        Attention::open(path).and_then(look_up_small).err(),
        FileLayout::of(path, DEFAULT_BUDGET).err(),
        // It stops after the metadata, as to finish would sync the copy.
        repack(path, target, DEFAULT_BUDGET, |_| ControlFlow::Break(())).err(),
    ];
    errors.into_iter().flatten().filter(|error| !matches!(error, Error::Cancelled)).collect()
}

/// How many errors blamed a heap.
fn sweep(is_newest: bool, on_step: impl Fn(usize)) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    write(&path, is_newest);
    assert!(use_in_every_way(&path).is_empty());
    let whole = fs::read(&path).unwrap();
    let mut random = Mt::new(0);
    let mut heap_errors = 0;
    for (number, part) in whole.chunks(DAMAGED_BYTES).enumerate() {
        // Free space and long strings have no structure.
        if part.iter().all(|&byte| byte == part[0]) {
            continue;
        }
        let start = number * DAMAGED_BYTES;
        for mask in [0, 0xff] {
            on_step(start);
            let mut bytes = whole.clone();
            bytes[start..][..part.len()].fill_with(|| random.next_u32() as u8 & mask);
            fs::write(&path, bytes).unwrap();
            // To open a file that was written just now takes a moment longer.
            let file = File::options().write(true).open(&path).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let errors = use_in_every_way(&path);
            heap_errors +=
                errors.iter().filter(|error| error.to_string().contains("heap of")).count();
        }
    }
    heap_errors
}

#[test]
fn a_garbled_length_of_a_name_is_refused_before_memory_is_taken_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    write(&path, true);
    let names = hdf5::File::open(&path).unwrap().dataset("cell_names").unwrap().offset().unwrap();
    let mut bytes = fs::read(&path).unwrap();
    bytes[names as usize..][..4].fill(0xff);
    fs::write(&path, bytes).unwrap();
    let message = Attention::open(&path).unwrap_err().to_string();
    assert!(message.contains("`cell_names`: the length or the place of a string"), "{message}");
}

#[test]
fn a_repack_refuses_a_dataset_that_has_lost_its_shape() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    write(&path, false);
    {
        let file =
            hdf5::File::with_options().with_fapl(|access| access.libver_earliest()).open_rw(&path);
        file.unwrap().new_dataset_builder().with_data(&[0u8; 0x1234]).create("obs/dose").unwrap();
    }
    let mut bytes = fs::read(&path).unwrap();
    // The shape's message has its type 16 bytes before the length of its first axis.
    let axis = bytes.windows(8).position(|word| word == 0x1234u64.to_le_bytes()).unwrap();
    bytes[axis - 16..][..2].fill(0x77);
    fs::write(&path, bytes).unwrap();
    let errors = use_in_every_way(&path);
    assert!(errors[0].to_string().contains("the header of dataset \"dose\""), "{errors:?}");
}

#[test]
fn a_group_whose_members_are_nowhere_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    write(&path, false);
    let whole = fs::read(&path).unwrap();
    let mut addresses = Vec::new();
    for at in 0..whole.len() {
        if whole[at..].starts_with(b"TREE\0") {
            // That of the node's first branch.
            addresses.push(at + 32);
        } else if whole[at..].starts_with(&[0x11, 0, 16, 0, 0, 0, 0, 0]) {
            // Those of the group's tree and heap, in its header.
            addresses.extend([at + 8, at + 16]);
        }
    }
    assert_eq!(addresses.len(), 6, "three for each of two groups");
    for at in addresses {
        let mut bytes = whole.clone();
        bytes[at..][..8].fill(0xff);
        fs::write(&path, bytes).unwrap();
        let errors = use_in_every_way(&path);
        assert!(errors[0].to_string().contains("list of members is damaged"), "{at}: {errors:?}");
    }
}

#[test]
fn a_file_with_narrow_lengths_is_read_but_not_repacked_into_a_broken_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let sizes = SizeofInfo { sizeof_addr: Sizeof::Bytes8, sizeof_size: Sizeof::Bytes4 };
    let mut options = hdf5::File::with_options();
    fill(&options.with_fcpl(|creation| creation.sizes(sizes)).create(&path).unwrap());
    let mut bytes = fs::read(&path).unwrap();
    let heap = bytes.windows(4).position(|word| word == b"GCOL").unwrap();
    // The padding after the size of its first string, which may hold anything.
    bytes[heap + 28..][..4].fill(0x77);
    fs::write(&path, bytes).unwrap();
    let errors = use_in_every_way(&path);
    assert!(errors.len() == 1 && errors[0].to_string().contains("usual 8 bytes"), "{errors:?}");
}

#[test]
fn zeroed_and_garbled_ranges_in_both_formats() {
    for is_newest in [false, true] {
        let (sender, steps) = channel();
        let sweeper = std::thread::spawn(move || sweep(is_newest, |at| sender.send(at).unwrap()));
        let mut last = 0;
        loop {
            match steps.recv_timeout(Duration::from_secs(60)) {
                Ok(at) => last = at,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("it hangs on damage from byte {last}"),
            }
        }
        assert!(sweeper.join().unwrap() > 0);
    }
}
