//! token-count, kv-blocks and cache-stats, on a real model and across two processes.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use cache_stats::{PrefixSnapshot, SsdSnapshot};
use demo::{Llama, most_likely};
use kv_blocks::{DEFAULT_BLOCK_SIZE, Sequence, Store};
use token_count::{Model, TokenCounter};

use super::{heading, progress, result, timed};

pub(crate) const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const NEW_TOKENS: usize = 24;

/// One prompt, served.
#[derive(serde::Serialize, serde::Deserialize)]
struct Served {
    first_token: Duration,
    answer: Vec<u32>,
    prefix: PrefixSnapshot,
    ssd: SsdSnapshot,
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

    let question = counter.count(&prompt[prompt.rfind("\n\n").unwrap_or(0)..])?;
    let whole_blocks = tokens.len() / DEFAULT_BLOCK_SIZE * DEFAULT_BLOCK_SIZE;
    if (question + 1..tokens.len()).contains(&whole_blocks) {
        // The same question, after less of the document.
        compare(
            &llama,
            &counter,
            &[&tokens[..whole_blocks - question], &tokens[tokens.len() - question..]].concat(),
        )?;
    }
    let logits = compare(&llama, &counter, &tokens)?;
    if model_name == MODEL && document.is_none() {
        result("logits", format_args!("within {:.1e} of transformers'", check_logits(&logits)?));
    }
    Ok(())
}

/// Serves a prompt from an empty store, and then from the same folder in a second process. Returns
/// the first logits.
fn compare(llama: &Llama, counter: &TokenCounter, tokens: &[u32]) -> Result<Vec<f32>> {
    let ending = if tokens.len().is_multiple_of(DEFAULT_BLOCK_SIZE) {
        "in whole blocks"
    } else {
        "ending in mid-block"
    };
    println!("\n  {} tokens, {ending}", tokens.len());
    progress("prefilling and generating, with an empty store");
    let folder = tempfile::tempdir()?;
    let (cold, logits) = serve(llama, folder.path(), tokens)?;

    progress("the same in a second process");
    let mut second = Command::new(std::env::current_exe()?);
    second.args(std::env::args_os().skip(1)).arg("--resume").arg(folder.path());
    let mut second = second.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    serde_json::to_writer(second.stdin.take().context("it has no input")?, tokens)?;
    let warm: Served = serde_json::from_slice(&second.wait_with_output()?.stdout)
        .context("the second process failed")?;
    ensure!(
        warm.answer == cold.answer,
        "with the cache, the model said {:?}",
        counter.decode(&warm.answer)?
    );

    result("answer", format_args!("{:?}", counter.decode(&cold.answer)?));
    result("", format_args!("the same {} tokens with and without the cache", cold.answer.len()));
    let sooner = cold.first_token.div_duration_f64(warm.first_token);
    result(
        "first token",
        format_args!(
            "{:.2?} cold, {:.2?} after the restart: {sooner:.0}x sooner",
            cold.first_token, warm.first_token
        ),
    );
    let (asked, loads, mib) =
        (warm.prefix.tokens_requested_total, warm.ssd.loads, warm.ssd.total_size_bytes >> 20);
    result(
        "cache",
        format_args!(
            "{} of {asked} tokens found, in {loads} blocks; {mib} MiB on disk",
            warm.prefix.tokens_saved
        ),
    );
    Ok(logits)
}

/// The second process, whose prompt comes on standard input.
pub(crate) fn resume(model_name: &str, folder: &Path) -> Result<()> {
    let tokens: Vec<u32> = serde_json::from_reader(std::io::stdin().lock())?;
    let (served, _) = serve(&Llama::load(&model_name.into())?, folder, &tokens)?;
    println!("{}", serde_json::to_string(&served)?);
    Ok(())
}

/// Continues a prompt greedily, through the store in `folder`. Also returns the first logits.
fn serve(llama: &Llama, folder: &Path, prompt: &[u32]) -> Result<(Served, Vec<f32>)> {
    let step = |sequence: &mut Sequence, tokens: &[u32]| {
        let (logits, kv) = llama.forward(&tokens[sequence.len()..], sequence)?;
        sequence.extend(tokens, &kv)?;
        anyhow::Ok(logits)
    };
    let start = Instant::now();
    let store = Store::open(folder)?;
    let mut sequence = store.resume(llama.identity(), prompt);
    let logits = step(&mut sequence, prompt)?;
    let first_token = start.elapsed();

    let mut tokens = [prompt, &[most_likely(&logits)]].concat();
    while tokens.len() < prompt.len() + NEW_TOKENS
        && tokens.last() != Some(&llama.config().eos_token_id)
    {
        tokens.push(most_likely(&step(&mut sequence, &tokens)?));
    }
    store.flush()?;
    let (prefix, ssd) = (store.stats().prefix.snapshot(), store.stats().ssd.snapshot());
    Ok((Served { first_token, answer: tokens.split_off(prompt.len()), prefix, ssd }, logits))
}

fn prompt(document: Option<&Path>) -> Result<String> {
    let text = match document {
        Some(path) => std::fs::read_to_string(path).with_context(|| path.display().to_string())?,
        None => include_str!("../../../../LICENSE-APACHE").replace("\r\n", "\n"),
    };
    Ok(include_str!("prompt.txt").replace("\r\n", "\n").replace("{document}", &text))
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
