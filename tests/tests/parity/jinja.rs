use std::cell::Cell;

use kindling_tests::{replay, vectors};
use serde_json::{Value, json};
use token_count::{Chat, ChatTemplate};

#[derive(serde::Deserialize)]
struct Input {
    template: String,
    /// A position in `chats.json`.
    chat: usize,
    /// What a refusal counts as, if this template may be refused.
    on_refusal: Option<Value>,
}

#[test]
fn templates_give_jinjas_text_or_are_refused() {
    let chats = std::fs::read(vectors().join("jinja/chats.json")).unwrap();
    let chats: Vec<Chat> = serde_json::from_slice(&chats).unwrap();
    let rendered = Cell::new(0);
    let refused = Cell::new(0);
    replay("jinja", 0.0, |Input { template, chat, on_refusal }| {
        let config = json!({"chat_template": template, "bos_token": "<s>", "eos_token": "</s>"});
        let template = ChatTemplate::from_config(config.as_object().unwrap());
        match (template.and_then(|template| template.render(&chats[chat])), on_refusal) {
            (Ok(text), _) => {
                rendered.set(rendered.get() + 1);
                json!({"text": text, "bytes": text.len()})
            }
            (Err(error), Some(theirs)) if error.to_string().contains("is not supported") => {
                refused.set(refused.get() + usize::from(theirs["text"].is_string()));
                theirs
            }
            (Err(_), _) => json!({"text": null, "bytes": 0}),
        }
    });
    assert!(refused.get() * 20 < rendered.get(), "{} templates were refused", refused.get());
}
