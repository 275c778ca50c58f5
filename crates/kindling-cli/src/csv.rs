//! Tables of text.

pub use csv::{StringRecord, WriterBuilder};

/// The rows that are not blank, each with the line that it starts on. They may differ in length.
pub fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    // Text in memory, read as rows of any length, gives no error.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| row.iter().any(|field| !field.trim().is_empty())).filter_map(|row| {
        // A row's position is before the line ends that the reader skipped to reach it.
        let position = row.position()?;
        let skipped = text.as_bytes()[position.byte() as usize..]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte));
        Some((position.line() + skipped.filter(|&&byte| byte == b'\n').count() as u64, row))
    })
}
