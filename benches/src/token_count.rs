use anyhow::{Result, anyhow, ensure};
use token_count::{Model, TokenCounter};
use tokenizers::EncodeOptions;

use crate::measure::{Figure, Target, median, seconds};
use crate::setup::Setup;

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let Some(shared) = &setup.shared else {
        println!("not run: the text comes from --shared");
        return Ok(());
    };
    let text = std::fs::read_to_string(shared.join("data/text/english.txt"))?;
    let model = Model::Hub("openai-community/gpt2".into());
    let plain =
        tokenizers::from_file(model.file("tokenizer.json")?).map_err(|error| anyhow!(error))?;
    let (counter, options) = (TokenCounter::load(model)?, EncodeOptions::no_specials());
    let plain_count =
        |text: &str| plain.encode(text, &options).wait().map_or(0, |encodings| encodings[0].len());
    ensure!(counter.count(&text)? == plain_count(&text), "the counts differ");

    let lines: Vec<_> = text.lines().collect();
    let time = |work: &dyn Fn() -> usize| median(7, || seconds(work));
    let count = |text: &str| counter.count(text).unwrap_or(0);
    println!("GPT-2, {:.1} MB of English, seen before", text.len() as f64 / 1e6);
    Figure::time("count, as one text", time(&|| count(&text))).beside(
        "tokenizers",
        time(&|| plain_count(&text)),
        Target::None,
    );
    Figure::time("count, line by line", time(&|| lines.iter().map(|line| count(line)).sum()))
        .beside(
            "tokenizers",
            time(&|| lines.iter().map(|line| plain_count(line)).sum()),
            Target::None,
        );
    let owned = || lines.iter().map(|line| line.to_string()).collect::<Vec<_>>();
    Figure::time(
        "count_batch of the lines",
        time(&|| counter.count_batch(&lines).map_or(0, |counts| counts.len())),
    )
    .beside(
        "tokenizers",
        time(&|| plain.encode(owned(), &options).wait().map_or(0, |all| all.len())),
        Target::None,
    );
    Ok(())
}
