//! Which of transformers' tokenizer classes would load a folder.
//!
//! The class decides which options have an effect, and which special tokens there are by default.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::Folder;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Class {
    /// Without `Tokenizer` or `TokenizerFast`.
    names: Vec<String>,
    /// Whether it builds a tokenizer of its own around the vocabulary in `tokenizer.json`.
    pub(super) rebuilds: bool,
    /// The keys of `tokenizer_config.json` that change its pipeline.
    pub(super) options: Vec<String>,
    /// Its special tokens, where the folder does not state them.
    pub(super) tokens: BTreeMap<String, Option<String>>,
    /// The model types that get it if their folder names no class.
    usual_for: Vec<String>,
    /// The model types that get it whichever class their folder names.
    imposed_on: Vec<String>,
}

/// The classes of transformers 5.27, the generic one first. `tests/python/tokenizer_classes.py`, in
/// the repository's root, prints the file.
static CLASSES: LazyLock<Vec<Class>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("classes.json")).expect("the table of classes is valid")
});

impl Class {
    /// `tokenizer` is the text of the folder's `tokenizer.json`.
    pub(super) fn of(folder: &Folder, tokenizer: &str) -> &'static Self {
        let generic = &CLASSES[0];
        let model_type = folder.model_config.get("model_type").and_then(Value::as_str);
        let has_type = |types: &[String]| types.iter().any(|name| Some(&**name) == model_type);
        let imposed = CLASSES.iter().find(|class| has_type(&class.imposed_on));
        let usual = CLASSES.iter().find(|class| has_type(&class.usual_for));
        let named = [&folder.config, &folder.model_config]
            .into_iter()
            .find_map(|config| config.get("tokenizer_class")?.as_str());
        let Some(name) = named else {
            return imposed.or(usual).unwrap_or(generic);
        };
        let name = name.trim_end_matches("Fast").trim_end_matches("Tokenizer");
        // A folder that brings code of its own is taken at its word.
        let code = folder.config.get("auto_map");
        if !code.is_some_and(|code| code.is_array() || !code["AutoTokenizer"].is_null()) {
            if let Some(class) = imposed {
                return class;
            }
            // Llama 3's descendants name Llama 2's class.
            if name == "Llama" && tokenizer.contains("\"ByteLevel\"") {
                return generic;
            }
        }
        CLASSES.iter().find(|class| class.is(name)).unwrap_or(generic)
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }
}
