#![doc = include_str!("../README.md")]

#[cfg(feature = "csv")]
pub mod csv;
mod interrupt;
#[cfg(feature = "npy")]
pub mod npy;
mod output;
mod progress;
mod report;
mod text;

pub use output::Output;
pub use progress::progress_bar;
pub use report::{Report, finish, note};
pub use text::read_text;
