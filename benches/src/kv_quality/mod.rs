//! What quantising and composing cost a real model, and how well blocks are found.

mod perplexity;
mod recall;

use anyhow::{Context, Result, ensure};
use demo::Llama;
use token_count::{Model, TokenCounter};

use crate::setup::Setup;

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let usual = setup.shared.as_ref().map(|shared| shared.join("data/text/english.txt"));
    let path = setup.text.clone().or(usual).context("give a text, or --shared")?;
    let text = std::fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let model = Model::from("HuggingFaceTB/SmolLM2-135M-Instruct");
    let (tokens, llama) = (TokenCounter::load(model.clone())?.encode(&text)?, Llama::load(&model)?);
    ensure!(
        tokens.len() >= perplexity::WINDOW,
        "the text is {} tokens, and needs {} or more",
        tokens.len(),
        perplexity::WINDOW
    );

    let [(q8_ratio, q8_percent), (q4_ratio, q4_percent)] = perplexity::run(setup, &llama, &tokens)?;
    let recall = recall::run(llama, &tokens)?;
    let figures = serde_json::json!({
        "q8_ratio": q8_ratio, "q8_perplexity_percent": q8_percent, "q4_ratio": q4_ratio, "q4_perplexity_percent": q4_percent, "recall_at_1": recall,
    });
    println!("{figures}");
    Ok(())
}
