//! token-count, by bytes of source code, with a WordPiece and a Unigram tokenizer.

use anyhow::Result;
use token_count::{BatchOptions, Chat, ChatTemplate, KvLayout, Serving, TokenCounter};

use super::Sweep;
use crate::setup::pieces;

pub(super) const CHAT_MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const TOKENIZERS: [[&str; 2]; 2] =
    [["WordPiece", "google-bert/bert-base-uncased"], ["Unigram", "google-t5/t5-small"]];

pub(super) fn text(sweep: &Sweep<'_>) -> Result<String> {
    let mut text = sweep.setup.script("library_source.py", &[])?;
    text.truncate(text.floor_char_boundary(sweep.size(60, 400_000)));
    Ok(text)
}

pub(super) fn chat(text: &str) -> Chat {
    let mut chat = Chat::default();
    pieces(text, 1000)
        .zip(["user", "assistant"].into_iter().cycle())
        .for_each(|(turn, role)| chat.push(role, turn));
    chat
}

pub(super) fn run(sweep: &mut Sweep<'_>) -> Result<()> {
    let text = &text(sweep)?;
    let (lines, edited): (Vec<_>, _) = (text.lines().collect(), text.replacen("def ", "fn ", 9));
    for [kind, model] in TOKENIZERS {
        let (counter, named) = (TokenCounter::shared(model)?, |name| format!("{name}, {kind}"));
        let (ids, ids_by_line) = (counter.encode(text)?, counter.encode_batch(&lines)?);
        sweep.time(&named("load"), || TokenCounter::load(model))?;
        sweep.time(&named("shared"), || TokenCounter::shared(model))?;
        sweep.time(&named("count"), || counter.count(text))?;
        sweep.time(&named("count_async"), || {
            futures_lite::future::block_on(counter.count_async(text))
        })?;
        sweep.time(&named("count_reader"), || counter.count_reader(text.as_bytes()))?;
        sweep.time(&named("encode"), || counter.encode(text))?;
        sweep.time(&named("decode"), || counter.decode(&ids))?;
        sweep.time(&named("fits, in just its own count"), || counter.fits(text, ids.len()))?;
        sweep.time(&named("prefix, of half"), || counter.prefix(text, ids.len() / 2))?;
        sweep.time(&named("chunks of 200"), || {
            counter.chunks(text, 200).collect::<Result<Vec<_>, _>>()
        })?;
        sweep.time(&named("push, 16 bytes at a time"), || {
            let mut running = counter.running();
            pieces(text, 16).try_for_each(|piece| running.push(piece).map(drop))
        })?;
        let mut running = counter.running();
        running.set(text)?;
        sweep.time(&named("set, to nine edits and back"), || {
            running.set(&edited).and(running.set(text))
        })?;
        sweep.time(&named("count_batch, of lines"), || counter.count_batch(&lines))?;
        sweep.time(&named("encode_batch"), || counter.encode_batch(&lines))?;
        sweep.time(&named("decode_batch"), || counter.decode_batch(&ids_by_line))?;
    }

    let (counter, template, chat) =
        (TokenCounter::shared(CHAT_MODEL)?, ChatTemplate::load(CHAT_MODEL)?, chat(text));
    sweep.time("ChatTemplate::load", || ChatTemplate::load(CHAT_MODEL))?;
    sweep.time("render", || template.render(&chat))?;
    sweep.time("count_chat", || counter.count_chat(&template, &chat))?;
    let config =
        format!(r#"{{"model_type": "gemma3", "num_hidden_layers": {}}}"#, sweep.size(1, 60));
    let layout = KvLayout::from_json(&config)?;
    sweep.time("KvLayout::load", || KvLayout::load(CHAT_MODEL))?;
    sweep.time("from_json, by layers", || KvLayout::from_json(&config))?;
    sweep.time("memory", || layout.memory(9000, Serving::default()))?;
    sweep.time("tokens_within", || layout.tokens_within(1 << 34, Serving::default()))
}

pub(super) fn tensors(sweep: &mut Sweep<'_>) -> Result<()> {
    let (text, counter, device) =
        (text(sweep)?, TokenCounter::shared(TOKENIZERS[0][1])?, sweep.device.clone());
    let (texts, options): (Vec<_>, _) = (
        pieces(&text, 1000).collect(),
        BatchOptions { special_tokens: true, ..BatchOptions::default() },
    );
    sweep.time("batch", || counter.batch(&texts, options, &device))
}
