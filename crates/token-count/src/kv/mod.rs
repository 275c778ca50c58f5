//! The memory of a model's KV cache.

mod config;
mod families;
mod geometry;
mod kinds;
mod layers;
mod serving;

pub use self::geometry::KvGeometry;
pub use self::kinds::LayerKind;
use self::layers::Layer;
pub use self::serving::{KvDtype, Serving};
use crate::folder::parse_object;
use crate::model::{CONFIG_FILE, MAX_CONFIG_MIB, read_text};
use crate::{Error, Model};

/// What each layer of a model keeps, as its `config.json` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KvLayout {
    layers: Vec<Layer>,
}

/// The memory of a KV cache.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct KvMemory {
    /// For the whole batch, on all devices together.
    pub bytes: u64,
    /// On each device of the tensor-parallel group.
    pub bytes_per_device: u64,
    /// `bytes`, by kind of layer.
    pub breakdown: Vec<LayerMemory>,
}

/// The memory of all layers of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct LayerMemory {
    /// Which kind.
    pub kind: LayerKind,
    /// How many layers are of it.
    pub layers: usize,
    /// What they take together.
    pub bytes: u64,
}

impl KvLayout {
    /// Reads the config of a hub id or a folder, or a config under any name.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let path = model.into().file(CONFIG_FILE)?;
        let bad = |reason: String| Error::BadFile { path: path.clone(), reason };
        Self::from_json(&read_text(&path, MAX_CONFIG_MIB).map_err(|error| bad(error.to_string()))?)
            .map_err(|error| match error {
                Error::BadConfig(reason) => {
                    Error::BadConfig(format!("{}: {reason}", path.display()))
                }
                error => error,
            })
    }

    /// From the contents of a `config.json`. A family or a kind of layer that is not known is refused by name.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        if json.len() as u64 > MAX_CONFIG_MIB << 20 {
            return Err(Error::BadConfig(format!("it is past the limit of {MAX_CONFIG_MIB} MiB")));
        }
        let root = parse_object(json).map_err(|error| Error::BadConfig(error.to_string()))?;
        Ok(Self { layers: layers::of(&config::Config::new(&root)?)? })
    }

    /// The memory for `tokens` in each sequence of a batch.
    pub fn memory(&self, tokens: u64, serving: Serving) -> Result<KvMemory, Error> {
        serving.check()?;
        let (mut breakdown, mut total) = (Vec::<LayerMemory>::new(), 0u64);
        for layer in &self.layers {
            let bytes = u64::try_from(serving.bytes(layer, tokens)?)
                .ok()
                .filter(|&bytes| bytes <= u64::MAX - total);
            let bytes = bytes.ok_or(Error::Overflow { tokens })?;
            total += bytes;
            match breakdown.iter_mut().find(|entry| entry.kind == layer.kind) {
                Some(entry) => {
                    (entry.layers, entry.bytes) = (entry.layers + 1, entry.bytes + bytes)
                }
                None => breakdown.push(LayerMemory { kind: layer.kind, layers: 1, bytes }),
            }
        }
        Ok(KvMemory {
            bytes: total,
            bytes_per_device: total / u64::from(serving.tensor_parallel),
            breakdown,
        })
    }

    /// The most tokens in each sequence whose [`KvMemory::bytes`] are at most `bytes`: 0 if not even one
    /// fits, and `None` if any number does, as when all layers have windows.
    pub fn tokens_within(&self, bytes: u64, serving: Serving) -> Result<Option<u64>, Error> {
        let fits = |tokens| match self.memory(tokens, serving) {
            Err(Error::Overflow { .. }) => Ok(false),
            memory => memory.map(|memory| memory.bytes <= bytes),
        };
        let (mut fitting, mut too_many) = (0u64, u64::MAX);
        if fits(too_many)? {
            return Ok(None);
        }
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            *if fits(middle)? { &mut fitting } else { &mut too_many } = middle;
        }
        Ok(Some(fitting))
    }
}
