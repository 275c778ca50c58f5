//! The parts of the tour, and how they report.

pub(crate) mod actions;
#[cfg(feature = "hdf5")]
pub(crate) mod attention;
pub(crate) mod language;

use std::fmt::Display;
use std::time::{Duration, Instant};

fn heading(text: &str) {
    println!("\n{text}");
}

fn result(label: &str, value: impl Display) {
    println!("  {label:<24}{value}");
}

fn progress(text: impl Display) {
    eprintln!("  ... {text}");
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}
