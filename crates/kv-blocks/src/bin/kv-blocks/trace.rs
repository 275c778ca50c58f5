//! Request traces, as Mooncake publishes them: a JSON object a line.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(serde::Deserialize)]
struct Request {
    hash_ids: Vec<u64>,
    /// Without it, every block is taken to be full.
    input_length: Option<usize>,
}

/// The ids of each request's full blocks.
pub(crate) fn read(path: &Path, block_tokens: usize) -> Result<Vec<Vec<u64>>> {
    let (mut reader, mut requests) = (BufReader::new(File::open(path)?), Vec::new());
    for number in 1.. {
        let mut line = String::new();
        let bytes = reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_line(&mut line)
            .with_context(|| format!("line {number}"))?;
        ensure!((bytes as u64) < MAX_LINE_BYTES, "line {number} is past the limit of 16 MiB");
        if bytes == 0 {
            break;
        }
        // Some editors on Windows start a file with a byte-order mark.
        let line = line.trim_start_matches('\u{feff}').trim();
        if !line.is_empty() {
            let Request { mut hash_ids, input_length } = serde_json::from_str(line)
                .with_context(|| format!("line {number} is not a request"))?;
            let tokens = input_length.unwrap_or(hash_ids.len().saturating_mul(block_tokens));
            ensure!(
                hash_ids.len() <= tokens.div_ceil(block_tokens),
                "line {number} has {} ids for {tokens} tokens, so its blocks are not of {block_tokens}; set --block-tokens",
                hash_ids.len()
            );
            hash_ids.truncate(tokens / block_tokens);
            requests.push(hash_ids);
        }
    }
    ensure!(requests.iter().any(|blocks| !blocks.is_empty()), "it has no request of a full block");
    Ok(requests)
}
