//! Each sample loads every tokenizer anew and warms it on other text, so that none has seen its task.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use token_count::{Model, TokenCounter};
use tokenizers::{EncodeOptions, Token};

use crate::chart::{self, Headline};
use crate::measure::{Figure, Target, medians, memory_bytes, reset_peak_memory, seconds};
use crate::setup::{Setup, pieces};

const WARM_UP_BYTES: usize = 100_000;
const BUDGET: usize = 8192;

/// The three, each just loaded.
struct Contest<'a> {
    file: &'a Path,
    warm_up: &'a str,
}

impl Contest<'_> {
    fn ours(&self) -> TokenCounter {
        let counter = TokenCounter::load(self.file).expect("the tokenizer loads");
        // Each thread has its own cache of words, and a long text never reaches this one's.
        for text in [self.warm_up].into_iter().chain(pieces(self.warm_up, 25_000)) {
            counter.count(text).expect("the text is valid");
        }
        counter
    }

    /// `encode_into` with one buffer.
    fn tokenizers(&self) -> impl FnMut(&str) -> usize + use<> {
        let (tokenizer, mut tokens) =
            (tokenizers::from_file(self.file).expect("the tokenizer loads"), Vec::<Token>::new());
        let options = EncodeOptions::no_specials();
        let mut count = move |text: &str| {
            tokens.clear();
            tokenizer.encode_into(text, &options, &mut tokens).map_or(0, |()| tokens.len())
        };
        count(self.warm_up);
        count
    }

    fn fastokens(
        &self,
        configure: fn(&mut fastokens::Tokenizer),
    ) -> impl FnMut(&str) -> usize + use<> {
        let mut tokenizer =
            fastokens::Tokenizer::from_file(self.file).expect("the tokenizer loads");
        configure(&mut tokenizer);
        let count = move |text: &str| tokenizer.encode(text).map_or(0, |ids| ids.len());
        count(self.warm_up);
        count
    }

    /// Times `ours`, and each peer's counting of `texts`. `targets` are against `tokenizers` and `fastokens`.
    fn run(
        &self,
        (name, headline): (&str, Option<Headline>),
        texts: &[&str],
        targets: [Target; 2],
        ours: impl Fn(&TokenCounter) -> Result<usize, token_count::Error>,
    ) {
        let each = |count: &mut dyn FnMut(&str) -> usize| {
            seconds(|| texts.iter().map(|text| count(text)).sum::<usize>())
        };
        let [ours, tokenizers, fastokens] = medians(5, || {
            let counter = self.ours();
            let ours = seconds(|| ours(&counter).expect("the text is valid"));
            let mut fastokens = each(&mut self.fastokens(|_| {}));
            // Texts that extend each other are what its two caches are for.
            if texts.len() > 1 && texts[1].starts_with(texts[0]) {
                fastokens = fastokens
                    .min(each(&mut self.fastokens(|it| it.enable_segment_cache(64 << 20))));
                fastokens = fastokens.min(each(&mut self.fastokens(|it| it.enable_input_cache(4))));
            }
            [ours, each(&mut self.tokenizers()), fastokens]
        });
        Figure::time(name, ours)
            .charted(headline)
            .beside("tokenizers", tokenizers, targets[0])
            .beside("fastokens", fastokens, targets[1]);
    }
}

fn tasks(contest: &Contest<'_>, text: &str, end_of_turn: &str, scratch: &Path) -> Result<()> {
    let total = contest.tokenizers()(text);
    ensure!(
        contest.ours().count(text)? == total && contest.fastokens(|_| {})(text) == total,
        "the counts differ"
    );

    let turns: Vec<_> =
        pieces(text, 2000).take(200).map(|turn| format!("user\n{turn}{end_of_turn}\n")).collect();
    let (chat, mut len) = (turns.concat(), 0);
    let sent: Vec<_> = turns
        .iter()
        .map(|turn| {
            len += turn.len();
            &chat[..len]
        })
        .collect();
    contest.run(
        ("a chat of 200 turns, sent again each time", Some(chart::CHAT)),
        &sent,
        [Target::Times(5.0); 2],
        |counter| {
            let mut running = counter.running();
            sent.iter().map(|text| running.set(text)).sum()
        },
    );
    let appended = medians(5, || {
        let mut running = contest.ours().running();
        [seconds(|| turns.iter().flat_map(|turn| running.push(turn)).sum::<usize>())]
    });
    Figure::time("the same, appended", appended[0]);

    let megabyte = &text[..text.floor_char_boundary(1_000_000)];
    contest.run(
        ("does 1 MB fit in 8,192 tokens", Some(chart::BUDGET)),
        &[megabyte],
        [Target::Times(10.0); 2],
        |counter| counter.fits(megabyte, BUDGET).map(usize::from),
    );
    std::fs::write(scratch, text)?;
    contest.run(
        ("all of it from a file, two cores", Some(chart::LARGE_FILE)),
        &[text],
        [Target::Times(2.0), Target::Times(1.0)],
        |counter| {
            Ok(counter
                .count_reader(std::fs::File::open(scratch).map_err(token_count::Error::Read)?)?
                as usize)
        },
    );
    let one_core = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    contest.run(
        ("all of it, ours on one core and fastokens on two", None),
        &[text],
        [Target::None; 2],
        |counter| one_core.install(|| counter.count(text)),
    );
    let short: Vec<_> = pieces(megabyte, 60).collect();
    contest.run(
        ("strings of 60 bytes", None),
        &short,
        [Target::Times(1.0 / 1.05), Target::None],
        |counter| short.iter().map(|text| counter.count(text)).sum(),
    );
    let counter = contest.ours();
    Figure::time(
        "all of it in chunks of 512 tokens",
        seconds(|| counter.chunks(text, 512).count()),
    );
    Ok(())
}

/// What counting 1 GB adds to the process's peak memory.
fn gigabyte(file: &Path, text: &str) -> Result<()> {
    let (counter, mut stream): (_, Box<dyn Read + Send>) =
        (TokenCounter::load(file)?, Box::new(std::io::empty()));
    for _ in 0..1_000_000_000usize.div_ceil(text.len()) {
        stream = Box::new(stream.chain(text.as_bytes()));
    }
    let before = reset_peak_memory().unwrap_or(0.0);
    Figure::time(
        "1 GB of English, repeated, from a reader",
        seconds(|| counter.count_reader(stream).expect("the text is valid")),
    );
    Figure::memory(
        "its memory beyond the tokenizer's",
        memory_bytes("VmHWM").unwrap_or(f64::NAN) - before,
    );
    Ok(())
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let Some(shared) = &setup.shared else {
        println!("not run: the text comes from --shared");
        return Ok(());
    };
    let read = |name: &str| std::fs::read_to_string(shared.join("data/text").join(name));
    let texts = [
        ("English", read("english.txt")?),
        ("code", setup.script("library_source.py", &[])?),
        ("Chinese", read("chinese.txt")?),
    ];
    let scratch = setup.scratch()?;
    for (model, end_of_turn) in [
        ("openai-community/gpt2", "<|endoftext|>"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "<|im_end|>"),
    ] {
        let file = Model::Hub(model.into()).file("tokenizer.json")?;
        gigabyte(&file, &texts[0].1)?;
        for (name, text) in &texts {
            let (text, warm_up) =
                text.split_at(text.floor_char_boundary(text.len() - WARM_UP_BYTES));
            println!("\n{model}, {name}, {:.1} MB", text.len() as f64 / 1e6);
            tasks(
                &Contest { file: &file, warm_up },
                text,
                end_of_turn,
                &scratch.path().join("text"),
            )?;
        }
    }
    Ok(())
}
