//! token-count, kv-blocks and cache-stats, on a real model and across two processes.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use cache_stats::{PrefixSnapshot, PrefixStats};
use demo::{Llama, most_likely};
use kv_blocks::{BlockPool, DEFAULT_BLOCK_SIZE, Kv};
use token_count::{Model, TokenCounter};

use super::{heading, progress, result, timed};

pub(crate) const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const NEW_TOKENS: usize = 24;

/// What the second process tells the first.
#[derive(serde::Serialize, serde::Deserialize)]
struct Resumed {
    restoring: Duration,
    first_token: Duration,
    answer: Vec<u32>,
    stats: PrefixSnapshot,
}

pub(crate) fn run(model_name: &str, document: Option<&Path>) -> Result<()> {
    heading(&format!("token-count, kv-blocks and cache-stats, on {model_name}"));
    let (model, prompt) = (Model::from(model_name), prompt(document)?);
    progress("fetching the model, unless it is in the local cache");
    for file in ["tokenizer.json", "config.json", "model.safetensors"] {
        match model.file(file) {
            Err(error @ token_count::Error::Offline { .. }) => {
                result("skipped", format_args!("this part needs the network: {error}"));
                return Ok(());
            }
            other => other?,
        };
    }
    let (counter, llama) = (TokenCounter::shared(model.clone())?, Llama::load(&model)?);
    let (tokens, counting) = timed(|| counter.encode(&prompt));
    let (tokens, config) = (tokens?, llama.config());
    result(
        "prompt",
        format_args!("{} bytes, {} tokens, counted in {counting:.1?}", prompt.len(), tokens.len()),
    );
    result(
        "its KV cache",
        format_args!("{:.1} MiB in f32", config.kv_geometry().gib(tokens.len())? * 1024.0),
    );
    let longest = config.max_position_embeddings - NEW_TOKENS;
    ensure!(
        tokens.len() <= longest,
        "this model takes prompts of up to {longest} tokens; give a shorter document"
    );

    progress("prefilling");
    let ((logits, kv), prefilling) = timed(|| llama.forward(&tokens, None));
    if model_name == MODEL && document.is_none() {
        result("logits", format_args!("within {:.1e} of transformers'", check_logits(&logits)?));
    }
    // The last token is left out, as running it is what gives the next one's logits.
    let all_but_last = |side: &burn::Tensor<4>| side.clone().narrow(2, 0, tokens.len() - 1);
    let (folder, mut pool) = (tempfile::tempdir()?, BlockPool::new(model_name));
    pool.segment(&Kv { keys: all_but_last(&kv.keys), values: all_but_last(&kv.values) })?;
    let (saved, saving) = timed(|| pool.save(&folder));
    saved?;
    result("saved", format_args!("{} blocks in {saving:.0?}", pool.blocks().len()));

    progress("generating");
    pool.segment(&kv)?;
    let answer = generate(&llama, pool, most_likely(&logits))?;
    drop(llama);

    progress("restoring the blocks in a second process, and generating again");
    let mut second = Command::new(std::env::current_exe()?);
    let output = second
        .args(std::env::args_os().skip(1))
        .arg("--resume")
        .arg(folder.path())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "the second process failed");
    let Resumed { restoring, first_token, answer: resumed_answer, stats } =
        serde_json::from_slice(&output.stdout)?;
    ensure!(
        resumed_answer == answer,
        "with the cache, the model said {:?}",
        counter.decode(&resumed_answer)?
    );

    result("answer", format_args!("{:?}", counter.decode(&answer)?));
    result("", format_args!("the same {} tokens with and without the cache", answer.len()));
    result("first token, prefilled", format_args!("{prefilling:.2?}"));
    let sooner = prefilling.div_duration_f64(first_token);
    result(
        "first token, restored",
        format_args!("{first_token:.0?}, of which restoring {restoring:.0?}: {sooner:.0}x sooner"),
    );
    let PrefixSnapshot { hits, misses, tokens_saved, tokens_requested_total: asked, .. } = stats;
    result(
        "cache",
        format_args!("{hits} hit, {misses} misses, {tokens_saved} of {asked} tokens not prefilled"),
    );
    Ok(())
}

pub(crate) fn resume(model_name: &str, document: Option<&Path>, blocks: &Path) -> Result<()> {
    let tokens = TokenCounter::shared(model_name)?.encode(&prompt(document)?)?;
    let (llama, stats) = (Llama::load(&model_name.into())?, PrefixStats::new());
    stats.block_size().set(DEFAULT_BLOCK_SIZE as u64);

    let start = Instant::now();
    let mut pool = BlockPool::load(blocks, &Device::flex())?;
    let (past, restoring) = (pool.assemble()?, start.elapsed());
    let (logits, kv) = llama.forward(&tokens[past.tokens()..], Some(&past));
    let first_token = start.elapsed();

    stats.record_hit();
    stats.tokens_requested_total().add(tokens.len() as u64);
    stats.tokens_matched_total().add(past.tokens() as u64);
    stats.tokens_saved().add(past.tokens() as u64);
    pool.extend(&kv)?;
    let answer = generate(&llama, pool, most_likely(&logits))?;
    println!(
        "{}",
        serde_json::to_string(&Resumed {
            restoring,
            first_token,
            answer,
            stats: stats.snapshot()
        })?
    );
    Ok(())
}

fn prompt(document: Option<&Path>) -> Result<String> {
    let text = match document {
        Some(path) => std::fs::read_to_string(path).with_context(|| path.display().to_string())?,
        None => include_str!("../../../../LICENSE-APACHE").replace("\r\n", "\n"),
    };
    Ok(include_str!("prompt.txt").replace("\r\n", "\n").replace("{document}", &text))
}

/// The greedy continuation from `first` on, of the tokens in `pool`.
fn generate(llama: &Llama, mut pool: BlockPool, first: u32) -> Result<Vec<u32>> {
    let mut answer = vec![first];
    while let Some(&last) = answer
        .last()
        .filter(|&&last| last != llama.config().eos_token_id && answer.len() < NEW_TOKENS)
    {
        let (logits, kv) = llama.forward(&[last], Some(&pool.assemble()?));
        pool.extend(&kv)?;
        answer.push(most_likely(&logits));
    }
    Ok(answer)
}

/// The largest difference from the logits that `tests/python/demo_logits.py` recorded.
fn check_logits(logits: &[f32]) -> Result<f32> {
    let expected: Vec<(usize, f32)> = serde_json::from_str(include_str!("logits.json"))?;
    let worst =
        expected.iter().map(|&(token, logit)| (logits[token] - logit).abs()).max_by(f32::total_cmp);
    worst
        .filter(|&worst| worst < 1e-2)
        .with_context(|| format!("the logits are {worst:?} from transformers'"))
}
