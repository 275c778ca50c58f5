//! A `config.json`, with the defaults of its family for what it leaves out.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::Error;

const FAMILIES: &str = include_str!("families.txt");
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
    defaults: &'static str,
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
        let mut lines = FAMILIES
            .lines()
            .filter_map(|line| line.split_once(':').filter(|_| !line.starts_with('#')));
        let defaults = lines.find(|(names, _)| names.split(' ').any(|name| name == family));
        let (_, defaults) =
            defaults.ok_or_else(|| Error::UnknownLayout(format!("model type `{family}`")))?;
        Ok(Self { family, overrides: None, given, defaults })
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

    /// The first of some names for one key. A null that is given hides the family's default.
    pub(super) fn get(&self, names: &str) -> Option<Cow<'a, Value>> {
        let given = self.overrides.into_iter().chain([self.given]);
        let mut given = given
            .flat_map(|config| names.split('|').filter_map(|name| config.get(name)))
            .peekable();
        if given.peek().is_some() {
            return given.find(|value| !value.is_null()).map(Cow::Borrowed);
        }
        let mut defaults = self.defaults.split(' ').filter_map(|default| default.split_once('='));
        defaults
            .find(|(key, _)| names.split('|').any(|name| name == *key))
            .and_then(|(_, value)| value.parse().ok().map(Cow::Owned))
    }

    pub(super) fn flag(&self, names: &str) -> Result<Option<bool>, Error> {
        let flag = |value: Cow<'_, Value>| {
            value.as_bool().ok_or_else(|| bad(names, &format!("is {value}, not true or false")))
        };
        self.get(names).map(flag).transpose()
    }

    /// A whole number, which may be 0.
    pub(super) fn count(&self, names: &str) -> Result<Option<u64>, Error> {
        let number = |value: Cow<'_, Value>| {
            let number = value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && (0.0..u32::MAX.into()).contains(number));
            number
                .map(|number| number as u64)
                .ok_or_else(|| bad(names, &format!("is {value}, not a count")))
        };
        self.get(names).map(number).transpose()
    }

    pub(super) fn optional(&self, names: &str) -> Result<Option<u64>, Error> {
        match self.count(names)? {
            Some(size) if !(1..=LARGEST).contains(&size) => {
                Err(bad(names, &format!("is {size}, not from 1 to 2^20")))
            }
            size => Ok(size),
        }
    }

    pub(super) fn size(&self, names: &str) -> Result<u64, Error> {
        self.optional(names)?.ok_or_else(|| bad(names, "is missing"))
    }
}

pub(super) fn bad(names: &str, problem: &str) -> Error {
    Error::BadConfig(format!("`{}` {problem}", names.split('|').next().unwrap_or_default()))
}
