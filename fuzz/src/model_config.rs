//! token-count's reader of `config.json`.

use token_count::{KvDtype, KvLayout, Serving};

pub(crate) fn read(bytes: &[u8]) -> bool {
    let Some(Ok(layout)) = str::from_utf8(bytes).ok().map(KvLayout::from_json) else {
        return false;
    };
    let split = Serving {
        dtype: KvDtype::Q4_0,
        batch: 3,
        block_size: 16,
        tensor_parallel: 2,
        honor_windows: false,
    };
    for serving in [Serving::default(), split] {
        let Ok(memory) = layout.memory(1000, serving) else { continue };
        assert_eq!(memory.bytes, memory.breakdown.iter().map(|kind| kind.bytes).sum::<u64>());
        assert!(
            layout.tokens_within(memory.bytes, serving).unwrap().is_none_or(|most| most >= 1000)
        );
    }
    true
}
