use anyhow::Result;
use burn::tensor::activation::{log_softmax, silu};
use burn::tensor::module::attention;
use burn::tensor::ops::AttentionModuleOptions;
use burn::tensor::{Device, Int, Tensor, TensorData, s};
use kv_blocks::{Attention, FloatType, Geometry, Identity, Kv, Pairing, Rope, Rotary, Sequence};
use safetensors::SafeTensors;
use token_count::Model;

use crate::Config;
use crate::weights::Weights;

/// A Llama decoder for one sequence, in f32, on `flex`.
pub struct Llama {
    config: Config,
    model: kv_blocks::Model,
    identity: Identity,
    embeddings: Tensor<2>,
    layers: Vec<Layer>,
    norm: Tensor<1>,
    head: Tensor<2>,
}

struct Layer {
    attention_norm: Tensor<1>,
    query: Tensor<2>,
    key: Tensor<2>,
    value: Tensor<2>,
    output: Tensor<2>,
    mlp_norm: Tensor<1>,
    gate: Tensor<2>,
    up: Tensor<2>,
    down: Tensor<2>,
}

impl Llama {
    /// Reads the model's `config.json` and `model.safetensors`.
    pub fn load(model: &Model) -> Result<Self> {
        let config = Config::load(model)?;
        let bytes = std::fs::read(model.file("model.safetensors")?)?;
        let weights = Weights { file: SafeTensors::deserialize(&bytes)?, device: &Device::flex() };
        let layer = |index| {
            let name = |part| format!("model.layers.{index}.{part}");
            Ok(Layer {
                attention_norm: weights.get(&name("input_layernorm"))?,
                query: weights.linear(&name("self_attn.q_proj"))?,
                key: weights.linear(&name("self_attn.k_proj"))?,
                value: weights.linear(&name("self_attn.v_proj"))?,
                output: weights.linear(&name("self_attn.o_proj"))?,
                mlp_norm: weights.get(&name("post_attention_layernorm"))?,
                gate: weights.linear(&name("mlp.gate_proj"))?,
                up: weights.linear(&name("mlp.up_proj"))?,
                down: weights.linear(&name("mlp.down_proj"))?,
            })
        };
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        let embeddings: Tensor<2> = weights.get("model.embed_tokens")?;
        let is_tied = weights.file.tensor("lm_head.weight").is_err();
        let head =
            if is_tied { embeddings.clone().transpose() } else { weights.linear("lm_head")? };
        let (kv_heads, dim) = (config.num_key_value_heads, config.head_dim());
        let model = kv_blocks::Model {
            name: model.to_string(),
            revision: blake3::hash(&bytes).to_string(),
            geometry: Geometry {
                layers: config.num_hidden_layers,
                kv_heads,
                key_dim: dim,
                value_dim: dim,
                dtype: FloatType::F32,
            },
            rotary: Rotary::Plain { theta: config.rope_theta },
            attention: Attention::Full,
        };
        Ok(Self {
            config,
            identity: Identity::new(&model)?,
            model,
            embeddings,
            layers,
            norm: weights.get("model.norm")?,
            head,
        })
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// What its KV is cached under.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// How it turns its keys.
    pub fn rope(&self) -> Result<Rope> {
        Ok(Rope::new(Pairing::HalfSplit, self.config.rope_theta, self.config.head_dim())?)
    }

    /// The model cut short, whose KV is that of its first layers.
    pub fn first_layers(mut self, layers: usize) -> Result<Self> {
        self.layers.truncate(layers);
        self.model.geometry.layers = self.layers.len();
        Ok(Self { identity: Identity::new(&self.model)?, ..self })
    }

    /// Runs `tokens`, which follow `past`. Returns the logits after the last, and their own KV.
    pub fn forward(&self, tokens: &[u32], past: &Sequence) -> Result<(Vec<f32>, Kv)> {
        let (states, kv) =
            self.run(tokens, past.len(), |layer, cache| Ok(past.restore_layer(layer, cache)?))?;
        Ok((self.last_logits(states), kv))
    }

    /// [`Self::forward`] after KV that is in no store.
    pub fn forward_after(&self, tokens: &[u32], past: Option<&Kv>) -> Result<(Vec<f32>, Kv)> {
        let (states, kv) = self.run_after(tokens, past)?;
        Ok((self.last_logits(states), kv))
    }

    /// The KV of a prompt, without its logits.
    pub fn kv(&self, tokens: &[u32]) -> Result<Kv> {
        Ok(self.run_after(tokens, None)?.1)
    }

    /// The mean negative log-likelihood of `tokens` from the second on.
    pub fn loss(&self, tokens: &[u32], past: &Kv) -> Result<f64> {
        let (states, _) = self.run_after(&tokens[..tokens.len() - 1], Some(past))?;
        let next = Tensor::from_data(
            TensorData::new(tokens[1..].to_vec(), [tokens.len() - 1, 1]),
            &states.device(),
        );
        Ok(-log_softmax(self.logits(states), 1).gather(1, next).mean().into_scalar::<f64>())
    }

    fn logits(&self, states: Tensor<2>) -> Tensor<2> {
        self.rms_norm(states, &self.norm).matmul(self.head.clone())
    }

    fn last_logits(&self, states: Tensor<2>) -> Vec<f32> {
        let last = states.dims()[0] - 1;
        self.logits(states.narrow(0, last, 1)).into_data().iter().collect()
    }

    fn run_after(&self, tokens: &[u32], past: Option<&Kv>) -> Result<(Tensor<2>, Kv)> {
        self.run(tokens, past.map_or(0, Kv::tokens), |layer, cache| {
            if let Some(past) = past {
                for (whole, part) in
                    [(&mut cache.keys, &past.keys), (&mut cache.values, &past.values)]
                {
                    whole.inplace(|whole| {
                        whole.slice_assign(
                            s![.., .., ..past.tokens(), ..],
                            part.clone().narrow(0, layer, 1),
                        )
                    });
                }
            }
            Ok(())
        })
    }

    /// The last layer's states and the KV of `tokens`. `restore` writes a layer's first `past` tokens.
    fn run(
        &self,
        tokens: &[u32],
        past: usize,
        restore: impl Fn(usize, &mut Kv) -> Result<()>,
    ) -> Result<(Tensor<2>, Kv)> {
        let (count, dim) = (tokens.len(), self.config.head_dim());
        let rotate = self.rotation(past, count);
        let heads = |x: Tensor<2>| x.reshape([1, count as i32, -1, dim as i32]).swap_dims(1, 2);
        let ids = Tensor::<1, Int>::from_data(
            TensorData::new(tokens.to_vec(), [count]),
            &self.embeddings.device(),
        );

        let mut x = self.embeddings.clone().select(0, ids);
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (index, layer) in self.layers.iter().enumerate() {
            let normed = self.rms_norm(x.clone(), &layer.attention_norm);
            let project = |weight: &Tensor<2>| heads(normed.clone().matmul(weight.clone()));
            let (query, key, value) =
                (rotate(project(&layer.query)), rotate(project(&layer.key)), project(&layer.value));
            keys.push(key.clone());
            values.push(value.clone());
            let after_the_past = |new: Tensor<4>| {
                let whole = Tensor::empty([1, new.dims()[1], past + count, dim], &new.device());
                whole.slice_assign(s![.., .., past.., ..], new)
            };
            let mut cache = Kv { keys: after_the_past(key), values: after_the_past(value) };
            restore(index, &mut cache)?;
            let causal = AttentionModuleOptions { is_causal: true, ..Default::default() };
            let attended = attention(query, cache.keys, cache.values, None, None, causal);
            x = x + attended
                .swap_dims(1, 2)
                .reshape([count, self.config.hidden_size])
                .matmul(layer.output.clone());

            let normed = self.rms_norm(x.clone(), &layer.mlp_norm);
            let gated =
                silu(normed.clone().matmul(layer.gate.clone())) * normed.matmul(layer.up.clone());
            x = x + gated.matmul(layer.down.clone());
        }
        Ok((x, Kv { keys: Tensor::cat(keys, 0), values: Tensor::cat(values, 0) }))
    }

    fn rms_norm(&self, x: Tensor<2>, weight: &Tensor<1>) -> Tensor<2> {
        let root_mean_square = (x.clone().square().mean_dim(1) + self.config.rms_norm_eps).sqrt();
        x / root_mean_square * weight.clone().unsqueeze()
    }

    /// Turns `[1, heads, count, dim]` to the positions from `first` on. Channel i pairs with i + dim / 2.
    fn rotation(&self, first: usize, count: usize) -> impl Fn(Tensor<4>) -> Tensor<4> {
        let half = self.config.head_dim() / 2;
        let frequency = |channel| self.config.rope_theta.powf(-(channel as f64) / half as f64);
        let angles = (first..first + count).flat_map(|position| {
            (0..half).map(move |channel| position as f64 * frequency(channel))
        });
        let [cos, sin] = [f64::cos, f64::sin].map(|wave| {
            let data = TensorData::new(angles.clone().map(wave).collect(), [1, 1, count, half]);
            Tensor::<4>::from_data(data, &self.embeddings.device())
        });
        move |x| {
            let (low, high) = (x.clone().narrow(3, 0, half), x.narrow(3, half, half));
            let turned_low = low.clone() * cos.clone() - high.clone() * sin.clone();
            Tensor::cat(vec![turned_low, high * cos.clone() + low * sin.clone()], 3)
        }
    }
}

/// The token with the largest logit.
pub fn most_likely(logits: &[f32]) -> u32 {
    (0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token)
}
