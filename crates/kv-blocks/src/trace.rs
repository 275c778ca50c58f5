//! Request traces, as Mooncake publishes them: a JSON object a line.

use std::io::{BufRead, Read};

use crate::Error;

const MAX_LINE_BYTES: u64 = 16 << 20;
/// Requests and blocks together, as all are held in memory.
const MAX_ITEMS: usize = 1 << 27;

#[derive(serde::Deserialize)]
struct Request {
    hash_ids: Vec<u64>,
    /// Without it, every block is taken to be full.
    input_length: Option<usize>,
}

/// The ids of each request's full blocks, for a [`Replay`](crate::Replay).
///
/// A line is such as `{"input_length": 1100, "hash_ids": [0, 7, 8]}`, of under 16 MiB. A trace may have
/// 2^27 requests and blocks together.
pub fn read_trace(mut reader: impl BufRead, block_size: usize) -> Result<Vec<Vec<u64>>, Error> {
    if block_size == 0 {
        return Err(Error::ZeroBlockSize);
    }
    let (mut requests, mut line, mut items) = (Vec::new(), String::new(), 0);
    for number in 1.. {
        let bad = |reason: String| Error::BadTrace { line: number, reason };
        line.clear();
        let read = reader.by_ref().take(MAX_LINE_BYTES).read_line(&mut line);
        match read.map_err(|error| bad(format!("cannot be read: {error}")))? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err(bad("is past the limit of 16 MiB".into())),
            _ => {}
        }
        // Some editors on Windows start a file with a byte-order mark.
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            items += 1 + requests.push_mut(full_blocks(line, block_size).map_err(bad)?).len();
        }
        if items > MAX_ITEMS {
            return Err(bad("is past the limit of 2^27 requests and blocks".into()));
        }
    }
    Ok(requests)
}

fn full_blocks(line: &str, block_size: usize) -> Result<Vec<u64>, String> {
    let Request { mut hash_ids, input_length } =
        serde_json::from_str(line).map_err(|error| format!("is not a request: {error}"))?;
    let (ids, tokens) = (hash_ids.len(), input_length);
    if let Some(tokens) = tokens {
        if !(tokens / block_size..=tokens.div_ceil(block_size)).contains(&ids) {
            return Err(format!(
                "has {ids} ids for {tokens} tokens, so the block size is not {block_size}"
            ));
        }
        hash_ids.truncate(tokens / block_size);
    }
    Ok(hash_ids)
}
