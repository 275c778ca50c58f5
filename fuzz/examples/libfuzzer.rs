//! What `cargo xtask fuzz` runs, on the reader that `KINDLING_READER` names.
#![no_main]

use std::sync::LazyLock;

use kindling_fuzz::{READERS, Reader};

static READER: LazyLock<Reader> = LazyLock::new(|| {
    let name = std::env::var("KINDLING_READER").unwrap_or_default();
    READERS.iter().find(|reader| reader.0 == name).expect("KINDLING_READER names a reader").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    READER(bytes);
});
