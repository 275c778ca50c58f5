use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for `len` things. It is drawn only if standard error is a terminal, and cleared when dropped.
pub fn progress_bar(things: &'static str, len: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left");
    ProgressBar::new(len as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(things)
        .with_finish(ProgressFinish::AndClear)
}
