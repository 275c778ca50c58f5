//! Finds a model's templates and special tokens.

use std::collections::HashMap;
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{ChatTemplate, NAMES};
use crate::folder::{Folder, read_object, read_optional};
use crate::model::{
    DEFAULT_TEMPLATE_FILE, MAX_TOKENIZER_MIB, PROCESSOR_TEMPLATE_FILE, SIDE_FILES, TEMPLATE_FILE,
    TOKENIZER_FILE, TOOL_TEMPLATE_FILE, read_text,
};
use crate::{Error, Model};

/// Stands for a `tokenizer.json` that is not at hand.
const NO_TOKENIZER: &str = "{}";

impl ChatTemplate {
    /// Loads `chat_template.jinja` and `additional_chat_templates/`, or else the templates in
    /// `tokenizer_config.json`, or else those in `chat_template.json`.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let model = model.into();
        let path = model.folder(&SIDE_FILES, &[])?;
        if let Some(file) = model.lone_file()
            && !is_tokenizer(file)
        {
            let reason = format!(
                "it is not a tokenizer, and a template is read only from a model's folder, such as its {TEMPLATE_FILE}"
            );
            return Err(Error::BadFile { path: file.into(), reason });
        }
        let folder = Folder::read(&path)?;
        match find_templates(&path, &folder)? {
            Some(templates) => Self::from_folder(&folder, &templates, || tokenizer_text(&model)),
            None => match model.file(TEMPLATE_FILE) {
                // The model may have one that is not cached.
                Err(error @ Error::Offline { .. }) => Err(error),
                _ => Err(Error::NoChatTemplate(model.to_string())),
            },
        }
    }

    /// From the contents of a `tokenizer_config.json`: its `chat_template`, and tokens such as `bos_token`.
    pub fn from_config(config: &Map<String, Value>) -> Result<Self, Error> {
        let templates = config.get("chat_template").unwrap_or(&Value::Null);
        Self::from_folder(&Folder::from_config(config.clone()), templates, || {
            Ok(NO_TOKENIZER.into())
        })
    }

    fn from_folder(
        folder: &Folder,
        templates: &Value,
        tokenizer: impl FnOnce() -> Result<String, Error>,
    ) -> Result<Self, Error> {
        if folder.is_on("sanitize_control_tokens") {
            let reason = "`sanitize_control_tokens`, in tokenizer_config.json, is not supported";
            return Err(Error::BadConfig(reason.into()));
        }
        let source = |name: &str| match templates {
            Value::Array(named) => {
                named.iter().rfind(|entry| entry["name"] == name)?["template"].as_str()
            }
            Value::Object(named) => named.get(name)?.as_str(),
            source => source.as_str().filter(|_| name == NAMES[0]),
        };
        let sources: Vec<_> =
            NAMES.into_iter().filter_map(|name| Some((name, source(name)?))).collect();
        if sources.is_empty() {
            return Err(Error::NoChatTemplate("the tokenizer's config".into()));
        }
        Self::compile(&sources, folder.template_variables(&sources, tokenizer)?)
    }
}

/// A template, or several by name. Any that has a file of its own hides all of the config's.
fn find_templates(path: &Path, folder: &Folder) -> Result<Option<Value>, Error> {
    let [default, tool_use] = NAMES;
    let mut in_files = Map::new();
    for (name, file) in
        [(default, TEMPLATE_FILE), (default, DEFAULT_TEMPLATE_FILE), (tool_use, TOOL_TEMPLATE_FILE)]
    {
        if let Some(source) = read_optional(&path.join(file))? {
            in_files.insert(name.into(), source.into());
        }
    }
    if !in_files.is_empty() {
        return Ok(Some(in_files.into()));
    }
    match folder.config.get("chat_template") {
        None | Some(Value::Null) => {
            Ok(read_object(&path.join(PROCESSOR_TEMPLATE_FILE))?.remove("chat_template"))
        }
        in_config => Ok(in_config.cloned()),
    }
}

/// A tokenizer belongs with the template beside it, whatever its name. Another file may not.
fn is_tokenizer(file: &Path) -> bool {
    let Ok(json) = read_text(file, MAX_TOKENIZER_MIB) else {
        return false;
    };
    let keys = serde_json::from_str::<HashMap<String, IgnoredAny>>(&json);
    keys.is_ok_and(|keys| keys.contains_key("model"))
}

fn tokenizer_text(model: &Model) -> Result<String, Error> {
    let path = match model.folder(&[TOKENIZER_FILE], &[]) {
        Ok(folder) => folder.join(TOKENIZER_FILE),
        Err(Error::Offline { .. }) => return Ok(NO_TOKENIZER.into()),
        Err(error) => return Err(error),
    };
    if !path.exists() {
        return Ok(NO_TOKENIZER.into());
    }
    read_text(&path, MAX_TOKENIZER_MIB)
        .map_err(|error| Error::BadTokenizer { path, reason: error.to_string() })
}
