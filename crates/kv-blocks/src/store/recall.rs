//! What a block keeps for retrieval. It is in the block's own file, and so lives and goes with it.

use crate::eng::Metadata;
use crate::key::Key;
use crate::retrieval::Fingerprint;

const SCOPE: &str = "kindling_scope";
const FINGERPRINT: &str = "kindling_fingerprint";
const TOKENS: &str = "kindling_tokens";

pub(super) struct Recall {
    /// The root of its prefix, which stands for the model, the tenant and the store's settings.
    pub(super) scope: Key,
    pub(super) depth: usize,
    pub(super) fingerprint: Fingerprint,
}

impl Recall {
    pub(super) fn write(&self, tokens: &[u32], metadata: &mut Metadata) {
        let fingerprint = hex::encode(bytemuck::cast_slice::<_, u8>(&self.fingerprint));
        let fields = [
            (SCOPE, self.scope.to_string()),
            (FINGERPRINT, fingerprint),
            (TOKENS, serde_json::json!(tokens).to_string()),
        ];
        metadata.extra.extend(fields.map(|(key, value)| (key.into(), value)));
    }

    pub(super) fn read(metadata: &Metadata) -> Option<Self> {
        let mut fingerprint = [0; _];
        hex::decode_to_slice(
            metadata.extra.get(FINGERPRINT)?,
            bytemuck::cast_slice_mut::<i8, _>(&mut fingerprint),
        )
        .ok()?;
        Some(Self {
            scope: Key::parse(metadata.extra.get(SCOPE)?)?,
            depth: metadata.block_index?,
            fingerprint,
        })
    }

    pub(super) fn tokens(metadata: &Metadata) -> Option<Vec<u32>> {
        serde_json::from_str(metadata.extra.get(TOKENS)?).ok()
    }
}
