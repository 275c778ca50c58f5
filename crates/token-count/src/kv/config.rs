//! A `config.json` as its family reads it: only the family's own keys, with their defaults.

use std::rc::Rc;

use serde_json::{Map, Value};

use super::families::{self, Key};
use crate::Error;

/// No size is larger, so that products of three fit in 64 bits.
const LARGEST: u64 = 1 << 20;
/// Keys that change what a layer keeps, in ways that are not modelled.
const UNDERSTOOD_BY_NONE: [&str; 10] = [
    "compress_ratios",
    "cross_attention_layers",
    "add_cross_attention",
    "is_encoder_decoder",
    "block_configs",
    "kv_sharing_modes",
    "use_cla",
    "linear_attn_config",
    "num_key_value_heads_per_layer",
    "index_topk_pattern",
];

#[derive(Clone)]
pub(super) struct Config<'a> {
    pub(super) family: &'a str,
    /// One layer's own keys.
    overrides: Option<&'a Map<String, Value>>,
    given: &'a Map<String, Value>,
    keys: Rc<[Key]>,
}

impl<'a> Config<'a> {
    pub(super) fn new(root: &'a Map<String, Value>) -> Result<Self, Error> {
        let given = root.get("text_config").and_then(Value::as_object).unwrap_or(root);
        let is_set = |key: &&&str| {
            let is_off = |value: &Value| {
                matches!(value, Value::Null | Value::Bool(false))
                    || value.as_array().is_some_and(Vec::is_empty)
            };
            [given, root].iter().any(|config| config.get(**key).is_some_and(|value| !is_off(value)))
        };
        let family =
            [given, root].into_iter().find_map(|config| config.get("model_type")?.as_str());
        let family = family.ok_or_else(|| Error::BadConfig("it has no `model_type`".into()))?;
        if let Some(key) = UNDERSTOOD_BY_NONE.iter().find(is_set) {
            return Err(Error::UnknownLayout(format!("`{key}`, in model type `{family}`")));
        }
        let family = family.strip_suffix("_text").unwrap_or(family);
        let keys = families::keys(family)
            .ok_or_else(|| Error::UnknownLayout(format!("model type `{family}`")))?;
        Ok(Self { family, overrides: None, given, keys: keys.into() })
    }

    /// The config as each of so many layers sees it.
    pub(super) fn by_layer(&self, layers: usize) -> Vec<Self> {
        let mut configs = vec![self.clone(); layers];
        for (number, own) in
            self.given.get("per_layer_config").and_then(Value::as_object).into_iter().flatten()
        {
            if let Some(config) =
                number.parse().ok().and_then(|number: usize| configs.get_mut(number))
            {
                config.overrides = own.as_object();
            }
        }
        configs
    }

    /// The family's key for a setting, which families may call by any of `names`.
    fn key(&self, names: &str) -> Option<&Key> {
        self.keys.iter().rfind(|key| names.split('|').any(|name| key.names.contains(&name)))
    }

    /// What the config itself says, even if that is null.
    pub(super) fn stated(&self, names: &str) -> Option<&'a Value> {
        let key = self.key(names).filter(|key| !key.is_fixed)?;
        let mut configs = self.overrides.into_iter().chain([self.given]);
        configs.find_map(|config| {
            let values = key.names.iter().filter_map(|&name| config.get(name));
            values.min_by_key(|value| value.is_null())
        })
    }

    /// `None` for a key that the family ignores. A null that is stated hides the family's default.
    pub(super) fn get(&self, names: &str) -> Option<&Value> {
        let default = &self.key(names)?.default;
        Some(self.stated(names).unwrap_or(default)).filter(|value| !value.is_null())
    }

    /// A flag that is null, or that the family ignores, is off.
    pub(super) fn flag(&self, names: &str) -> Result<bool, Error> {
        let Some(value) = self.get(names) else { return Ok(false) };
        value.as_bool().ok_or_else(|| self.bad(names, &format!("is {value}, not true or false")))
    }

    /// A whole number, which may be 0.
    pub(super) fn count(&self, names: &str) -> Result<Option<u64>, Error> {
        let number = |value: &Value| {
            let number = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && (0.0..u32::MAX.into()).contains(number));
            number
                .map(|number| number as u64)
                .ok_or_else(|| self.bad(names, &format!("is {value}, not a count")))
        };
        self.get(names).map(number).transpose()
    }

    pub(super) fn optional(&self, names: &str) -> Result<Option<u64>, Error> {
        match self.count(names)? {
            Some(size) if !(1..=LARGEST).contains(&size) => {
                Err(self.bad(names, &format!("is {size}, not from 1 to 2^20")))
            }
            size => Ok(size),
        }
    }

    pub(super) fn size(&self, names: &str) -> Result<u64, Error> {
        self.optional(names)?.ok_or_else(|| self.bad(names, "is missing"))
    }

    /// An error that calls a key by the family's own names for it.
    pub(super) fn bad(&self, names: &str, problem: &str) -> Error {
        let own = self.key(names).map(|key| key.names.join("` or `"));
        bad(own.as_deref().unwrap_or(names), problem)
    }
}

pub(super) fn bad(name: &str, problem: &str) -> Error {
    Error::BadConfig(format!("`{name}` {problem}"))
}
