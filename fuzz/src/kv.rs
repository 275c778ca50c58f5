//! kv-blocks' readers.

use kindling_tensor::Backend;
use kv_blocks::{Policy, Replay, eng, read_trace};
use serde_json::{Deserializer, Map, Value, json};

use crate::as_file;

pub(crate) fn eng(bytes: &[u8]) -> bool {
    let load = |bytes: &[u8]| {
        as_file(bytes, |path| {
            let loaded = eng::load(path, &Backend::Flex.device().unwrap());
            let check = |(kv, _): (kv_blocks::Kv, _)| {
                let summary = eng::inspect(path).unwrap();
                assert_eq!(
                    (kv.geometry().unwrap(), kv.tokens()),
                    (summary.geometry, summary.tokens)
                );
            };
            loaded.map(check).is_ok()
        })
    };
    mended(bytes).inspect(|bytes| _ = load(bytes));
    load(bytes)
}

/// With no checksum, and lengths that suit the shapes: chance would never get past those checks.
fn mended(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut values = Deserializer::from_slice(bytes.get(8..)?).into_iter::<Map<String, Value>>();
    let (mut header, mut end) = (values.next()?.ok()?, 0);
    let metadata = header.get_mut("__metadata__")?.as_object_mut()?;
    metadata.retain(|key, _| key != "kindling_format" && key != "kindling_checksum");
    for tensor in header.values_mut().filter(|tensor| tensor.get("shape").is_some()) {
        let bits: u64 =
            tensor["dtype"].as_str()?.trim_start_matches(char::is_alphabetic).parse().ok()?;
        let mut lens = tensor["shape"].as_array()?.iter();
        let size = lens.try_fold(bits / 8, |size, len| size.checked_mul(len.as_u64()?));
        let start = end;
        end += size.filter(|&size| size < 1 << 16)?;
        tensor["data_offsets"] = json!([start, end]);
    }
    let (header, payload) = (serde_json::to_vec(&header).ok()?, bytes.iter().rev().cycle());
    let len = (header.len() as u64).to_le_bytes();
    Some(len.iter().chain(&header).chain(payload.take(end as usize)).copied().collect())
}

pub(crate) fn trace(bytes: &[u8]) -> bool {
    let Ok(requests) = read_trace(bytes, 512) else { return false };
    for (capacity, policy) in [(3, Policy::Adaptive), (3, Policy::Lru), (40, Policy::Adaptive)] {
        let mut replay = Replay::new(capacity, policy);
        requests.iter().for_each(|blocks| assert!(replay.request(blocks) <= blocks.len()));
        assert!((0.0..=1.0).contains(&replay.hit_rate()));
    }
    true
}
