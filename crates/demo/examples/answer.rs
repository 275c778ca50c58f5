//! Caches a document, retrieves the passages nearest to a question, composes them, and answers from those alone.
//!
//! `cargo run --release -p demo --example answer [QUESTION]`

use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};
use demo::{Llama, most_likely};
use kv_blocks::{ApproximateContext, Kv, Passage, Store, StoreOptions};
use token_count::{Model, TokenCounter};

const DOCUMENT: &str = include_str!("../../../LICENSE-APACHE");
const QUESTION: &str = "What shall \"Licensor\" mean?";

fn main() -> Result<()> {
    let (model, device) = (Model::from("HuggingFaceTB/SmolLM2-135M-Instruct"), Device::flex());
    let (counter, llama) = (TokenCounter::load(model.clone())?, Llama::load(&model)?);
    let identity = llama.identity().with_retrieval(&llama.rope()?)?;
    let store = Store::with_options(StoreOptions { block_size: 64, ..StoreOptions::default() })?;
    let opening = counter.encode("<|im_start|>user\n")?;
    let document = [
        opening.clone(),
        counter.encode(&DOCUMENT.split_whitespace().collect::<Vec<_>>().join(" "))?,
    ]
    .concat();
    store.insert(&identity, &document, &llama.kv(&document)?)?;

    let question = std::env::args().nth(1).unwrap_or(QUESTION.into());
    let (mut retriever, query) =
        (store.retriever(&identity)?, llama.kv(&counter.encode(&question)?)?);
    // The document's first tokens stay first, as every later one has attended to them.
    let mut passages = vec![Passage { kv: llama.kv(&opening)?, position: 0 }];
    for found in retriever.nearest(&query.keys, 0, 2)?.into_iter().rev() {
        let (tokens, passage) = retriever.load(found, &device)?.context("the block was evicted")?;
        println!("{:.2}: {}\n", found.score, counter.decode(&tokens)?);
        passages.push(passage);
    }
    let mut past =
        ApproximateContext::compose(&passages, &llama.rope()?, &device)?.approximate_kv().clone();

    // Nothing from here on is exact, so none of it goes into the store.
    let mut next = counter.encode(&format!("\n\n{question}<|im_end|>\n<|im_start|>assistant\n"))?;
    let mut answer = Vec::new();
    while answer.len() < 48 && answer.last() != Some(&llama.config().eos_token_id) {
        let (logits, new) = llama.forward_after(&next, Some(&past))?;
        past = Kv {
            keys: Tensor::cat(vec![past.keys, new.keys], 2),
            values: Tensor::cat(vec![past.values, new.values], 2),
        };
        next = vec![most_likely(&logits)];
        answer.push(next[0]);
    }
    println!("{question}\n{}", counter.decode(&answer)?);
    Ok(())
}
