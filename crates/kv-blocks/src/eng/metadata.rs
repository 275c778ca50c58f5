use std::collections::BTreeMap;
use std::time::SystemTime;

use super::{CHECKSUM_KEY, DTYPE_KEY, FORMAT, FORMAT_KEY, Fields};
use crate::{Error, FloatType, Geometry, Precision};

/// Keys that describe the tensors. They come from the tensors, never from the caller.
const LAYOUT_KEYS: [&str; 10] = [
    DTYPE_KEY,
    "engram_version",
    "compression",
    "n_layers",
    "n_kv_heads",
    "context_len",
    "head_dim",
    "value_dim",
    FORMAT_KEY,
    CHECKSUM_KEY,
];

/// What a `.eng` file says about its tensors' origin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The model that computed the KV.
    pub model_id: String,
    /// Its architecture, such as `llama`.
    pub model_family: String,
    /// Its attention heads. Saved as the number of KV heads if not given.
    pub attention_heads: Option<usize>,
    /// The agent or session that the KV belongs to.
    pub agent_id: String,
    /// What that was doing.
    pub task_description: String,
    /// This file's own name for itself.
    pub cache_id: String,
    /// When it was made, in ISO 8601.
    pub created_at: String,
    /// The whole that it is a block of.
    pub parent_cache_id: Option<String>,
    /// Its place in that whole.
    pub block_index: Option<usize>,
    /// The blocks in that whole.
    pub total_blocks: Option<usize>,
    /// `sha256:` and the hex digest of the tokens as little-endian u32.
    pub token_hash: Option<String>,
    /// Any other keys.
    pub extra: BTreeMap<String, String>,
}

impl Metadata {
    /// Metadata that names the model and the present time.
    pub fn new(model_id: impl Into<String>) -> Self {
        let created_at = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        // Python before 3.11 cannot parse the `Z`.
        Self {
            model_id: model_id.into(),
            created_at: created_at.replace('Z', "+00:00"),
            ..Self::default()
        }
    }

    /// Every key of a file but its checksum.
    pub(super) fn to_fields(
        &self,
        geometry: Geometry,
        tokens: usize,
        precision: Precision,
    ) -> Result<Fields, Error> {
        let dtype = match geometry.dtype {
            FloatType::F32 => "fp32",
            FloatType::F16 => "fp16",
            FloatType::BF16 => "bf16",
        };
        let text = |text: &str| Some(text.to_owned());
        let number = |number: usize| Some(number.to_string());
        let own = [
            ("engram_version", text("0.1.0")),
            ("compression", text(precision.label().unwrap_or(dtype))),
            (DTYPE_KEY, precision.label().and(text(dtype))),
            ("n_layers", number(geometry.layers)),
            ("n_kv_heads", number(geometry.kv_heads)),
            ("context_len", number(tokens)),
            ("head_dim", number(geometry.key_dim)),
            ("value_dim", number(geometry.value_dim)),
            (FORMAT_KEY, text(FORMAT)),
            (CHECKSUM_KEY, None),
            ("model_id", text(&self.model_id)),
            ("model_family", text(&self.model_family)),
            ("n_heads", number(self.attention_heads.unwrap_or(geometry.kv_heads))),
            ("agent_id", text(&self.agent_id)),
            ("task_description", text(&self.task_description)),
            ("cache_id", text(&self.cache_id)),
            ("created_at", text(&self.created_at)),
            ("parent_cache_id", self.parent_cache_id.clone()),
            ("block_index", self.block_index.and_then(number)),
            ("total_blocks", self.total_blocks.and_then(number)),
            ("token_hash", self.token_hash.clone()),
        ];
        let mut fields = self.extra.clone();
        for (key, value) in own {
            if fields.contains_key(key) {
                return Err(Error::BadMetadata(format!(
                    "`{key}` belongs to the format; rename the extra key"
                )));
            }
            fields.extend(value.map(|value| (key.to_owned(), value)));
        }
        Ok(fields)
    }

    pub(super) fn from_fields(mut fields: Fields) -> Result<Self, String> {
        let attention_heads = optional_number(&fields, "n_heads")?;
        let block_index = optional_number(&fields, "block_index")?;
        let total_blocks = optional_number(&fields, "total_blocks")?;
        for key in LAYOUT_KEYS.into_iter().chain(["n_heads", "block_index", "total_blocks"]) {
            fields.remove(key);
        }
        let mut take = |key| fields.remove(key);
        Ok(Self {
            model_id: take("model_id").unwrap_or_default(),
            model_family: take("model_family").unwrap_or_default(),
            agent_id: take("agent_id").unwrap_or_default(),
            task_description: take("task_description").unwrap_or_default(),
            cache_id: take("cache_id").unwrap_or_default(),
            created_at: take("created_at").unwrap_or_default(),
            parent_cache_id: take("parent_cache_id"),
            token_hash: take("token_hash"),
            attention_heads,
            block_index,
            total_blocks,
            extra: fields,
        })
    }
}

pub(super) fn optional_number(fields: &Fields, key: &str) -> Result<Option<usize>, String> {
    let parse =
        |text: &String| text.parse().map_err(|_| format!("`{key}` is {text:?}, not a count"));
    fields.get(key).map(parse).transpose()
}
