//! Each reader of files, as a function of any bytes. It may refuse them. What it accepts must then keep
//! its crate's promises, and either way it must not panic, hang or pass the cap on memory.

#[cfg(feature = "hdf5")]
mod chunk;
mod kv;
mod model_config;
mod tokens;

use std::alloc::System;
use std::io::{Seek, Write};
use std::path::Path;

use tempfile::NamedTempFile;

#[global_allocator]
static HEAP: cap::Cap<System> = cap::Cap::new(System, 512 << 20);

/// Says whether the bytes were accepted.
pub type Reader = fn(&[u8]) -> bool;

/// By the name of their folder in `seeds`.
pub const READERS: &[(&str, Reader)] = &[
    ("codec", tokens::codec),
    ("eng", kv::eng),
    #[cfg(feature = "hdf5")]
    ("hdf5-chunk", chunk::read),
    ("model-config", model_config::read),
    ("npy", npy),
    ("trace", kv::trace),
    ("vocabulary", tokens::vocabulary),
];

fn npy(bytes: &[u8]) -> bool {
    use kindling_cli::npy::{read_floats, read_integers};
    let sizes = as_file(bytes, |path| {
        let floats = read_floats(path).map(|array| (array.values.len(), array.shape));
        floats
            .or_else(|_| read_integers::<i64>(path).map(|array| (array.values.len(), array.shape)))
    });
    sizes.map(|(len, shape)| assert_eq!(len, shape.iter().product::<usize>())).is_ok()
}

fn as_file<T>(bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    thread_local!(static FILE: NamedTempFile = NamedTempFile::new().unwrap());
    FILE.with(|mut file| {
        file.rewind().and_then(|()| file.write_all(bytes)).unwrap();
        file.as_file().set_len(bytes.len() as u64).unwrap();
        read(file.path())
    })
}
