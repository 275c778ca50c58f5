use anyhow::{Context, Result, ensure};
use token_count::{KvGeometry, Model};

/// The part of a Llama's `config.json` that [`Llama`](crate::Llama) needs.
#[derive(Clone, Debug, serde::Deserialize)]
#[allow(missing_docs, reason = "the names are those of the file")]
pub struct Config {
    pub model_type: String,
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    pub rope_theta: f64,
    pub rope_scaling: Option<serde_json::Value>,
    pub eos_token_id: u32,
}

impl Config {
    /// Reads the model's `config.json`.
    pub fn load(model: &Model) -> Result<Self> {
        let path = model.file("config.json")?;
        let config: Self = serde_json::from_slice(&std::fs::read(&path)?)
            .with_context(|| path.display().to_string())?;
        ensure!(
            config.model_type == "llama" && config.rope_scaling.is_none(),
            "{model} is not a Llama with plain rotary positions"
        );
        Ok(config)
    }

    /// The width of a head.
    pub fn head_dim(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    /// The cache that [`Llama`](crate::Llama) keeps, which is f32.
    pub fn kv_geometry(&self) -> KvGeometry {
        KvGeometry {
            layers: self.num_hidden_layers,
            kv_heads: self.num_key_value_heads,
            head_dim: self.head_dim(),
            element_bytes: 4,
        }
    }
}
