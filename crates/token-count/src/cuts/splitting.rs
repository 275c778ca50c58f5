//! Whether the pre-tokenizer, or else the model, parts two normalized characters.

use std::collections::HashSet;
use std::sync::OnceLock;

use bitcannon::regexes;
use tokenizers::piece_normalizers::WhitespaceMatch;
use tokenizers::pipeline::{Model, PieceNormalizer, PreTokenizer};
use tokenizers::pre_tokenizers::{Split, SplitPattern};
use tokenizers::{SplitDelimiterBehavior as Behavior, Tokenizer};

use super::characters::{is_han, is_plain, is_stop, may_end_a_part};

pub(super) struct Splitting {
    /// The first stages, up to one that we do not understand. Later ones work within their pieces.
    stages: Vec<Stage>,
    /// For a BPE that sees whole texts: the neighbours within any of its tokens.
    merged_pairs: Option<OnceLock<HashSet<[char; 2]>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Drops whitespace, and may part words from punctuation.
    Words { parts_stops: bool },
    /// A pattern of GPT-2's family. None looks back, and each ends a run of letters or digits at
    /// punctuation or whitespace, and any run but one of whitespace at a space.
    Gpt,
    /// Starts a piece at this character.
    Before(char),
    /// Splits by the neighbouring characters alone, or within a number.
    Local,
}

impl Splitting {
    pub(super) fn of(tokenizer: &Tokenizer, json: &str) -> Option<Self> {
        let mut all = Vec::new();
        flatten(tokenizer.get_pre_tokenizer(), &mut all);
        let mut stages: Vec<_> = all.iter().map_while(|stage| Stage::of(stage)).collect();
        let is_whole = stages.len() == all.len()
            && stages.iter().all(|stage| matches!(stage, Stage::Before(_) | Stage::Local));
        // What such a pattern does beside a cut that it does not make can depend on distant text.
        stages.truncate(
            stages.iter().position(|&stage| stage == Stage::Gpt).map_or(usize::MAX, |at| at + 1),
        );
        let merges_freely = is_whole
            && matches!(tokenizer.get_model(), Model::BPE(bpe) if !bpe.is_byte_level())
            && is_plain_bpe(json);
        (merges_freely || stages.iter().any(|&stage| stage != Stage::Local))
            .then(|| Self { stages, merged_pairs: merges_freely.then(OnceLock::new) })
    }

    pub(super) fn parts(&self, tokenizer: &Tokenizer, [left, mut right]: [char; 2]) -> bool {
        match tokenizer.get_piece_normalizer() {
            None | Some(PieceNormalizer::PrefixSpace(_)) => {}
            Some(PieceNormalizer::Metaspace(metaspace)) if may_end_a_part(left) => {
                let takes_any = metaspace.whitespace_match() == WhitespaceMatch::AnyUnicode;
                if right == ' ' || takes_any && right.is_whitespace() {
                    right = metaspace.delimiter();
                }
            }
            Some(_) => return false,
        }
        let is_solid = may_end_a_part(left);
        let splits = |stage: &Stage| match *stage {
            Stage::Words { parts_stops } => {
                right.is_whitespace() || parts_stops && is_plain(left) && is_stop(right)
            }
            Stage::Gpt => {
                is_solid && right == ' '
                    || is_plain(left) && (is_stop(right) || matches!(right, '\n' | '\t'))
            }
            Stage::Before(character) => is_solid && right == character && left != character,
            Stage::Local => false,
        };
        let is_never_merged = |pairs: &OnceLock<HashSet<_>>| {
            let has_token = |character: char| {
                tokenizer.token_to_id(character.encode_utf8(&mut [0; 4])).is_some()
            };
            // Unknown characters may fuse, or fall back to bytes.
            is_solid
                && (is_han(right) || is_stop(right) || matches!(right, ' ' | '\n' | '\t' | '▁'))
                && has_token(left)
                && has_token(right)
                && !pairs.get_or_init(|| neighbours(tokenizer)).contains(&[left, right])
        };
        self.stages.iter().any(splits) || self.merged_pairs.as_ref().is_some_and(is_never_merged)
    }
}

/// What the places where a pre-tokenizer splits depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Splits {
    /// The characters on either side.
    Locally,
    /// Text at any distance, as the last stage is a pattern of GPT-2's family.
    ByPattern,
}

impl Splits {
    /// `None` if a stage is not understood, or the stages are not known to work together.
    pub(super) fn of(tokenizer: &Tokenizer) -> Option<Self> {
        let mut all = Vec::new();
        flatten(tokenizer.get_pre_tokenizer(), &mut all);
        let stages: Vec<_> = all.iter().map(|stage| Stage::of(stage)).collect::<Option<_>>()?;
        let has_regex = all.iter().any(|stage| {
            matches!(stage, PreTokenizer::Split(Split { pattern: SplitPattern::Regex(_), .. }))
        });
        if !has_regex {
            return Some(Self::Locally);
        }
        let (&last, earlier) = stages.split_last()?;
        let is_understood = last == Stage::Gpt
            && earlier.iter().all(|&stage| stage == Stage::Local)
            && matches!(
                tokenizer.get_piece_normalizer(),
                None | Some(PieceNormalizer::PrefixSpace(_))
            );
        is_understood.then_some(Self::ByPattern)
    }
}

fn flatten<'a>(pre_tokenizer: &'a PreTokenizer, stages: &mut Vec<&'a PreTokenizer>) {
    match pre_tokenizer {
        PreTokenizer::Sequence(sequence) => {
            sequence.pre_tokenizers().iter().for_each(|stage| flatten(stage, stages))
        }
        PreTokenizer::None => {}
        stage => stages.push(stage),
    }
}

impl Stage {
    fn of(stage: &PreTokenizer) -> Option<Self> {
        match stage {
            PreTokenizer::WhitespaceSplit(_) => Some(Self::Words { parts_stops: false }),
            PreTokenizer::Whitespace(_) | PreTokenizer::Bert(_) => {
                Some(Self::Words { parts_stops: true })
            }
            PreTokenizer::Digits(_) => Some(Self::Local),
            PreTokenizer::Punctuation(punctuation)
                if matches!(punctuation.behavior, Behavior::Isolated | Behavior::Contiguous) =>
            {
                Some(Self::Local)
            }
            PreTokenizer::Split(split) if !split.invert => Self::of_split(split),
            _ => None,
        }
    }

    fn of_split(split: &Split) -> Option<Self> {
        match (&split.pattern, split.behavior) {
            (SplitPattern::String(text), behavior) => match (text.parse().ok()?, behavior) {
                (character, Behavior::Isolated | Behavior::MergedWithNext) => {
                    Some(Self::Before(character))
                }
                (_, Behavior::MergedWithPrevious) => Some(Self::Local),
                _ => None,
            },
            (SplitPattern::Regex(regex), Behavior::Isolated) => {
                // Files spell line ends both ways, and differ in how many digits they group.
                let spelling = |pattern: &str| {
                    pattern
                        .replace('\r', r"\r")
                        .replace('\n', r"\n")
                        .replace(r"\p{N}{1,3}", r"\p{N}")
                };
                let is_among = |known: &[&str]| {
                    known.iter().any(|known| spelling(known) == spelling(&regex.pattern))
                };
                use regexes::{
                    CL100K, DEEPSEEK_BIG, DEEPSEEK_CJK, DEEPSEEK_NUM, GPT2, KIMI_K2, O200K, QWEN35,
                    TEKKEN,
                };
                let is_gpt =
                    is_among(&[GPT2, CL100K, QWEN35, O200K, TEKKEN, KIMI_K2, DEEPSEEK_BIG]);
                is_gpt
                    .then_some(Self::Gpt)
                    .or(is_among(&[DEEPSEEK_NUM, DEEPSEEK_CJK]).then_some(Self::Local))
            }
            _ => None,
        }
    }
}

/// Whether merges alone decide the tokens, wherever a word starts and ends.
fn is_plain_bpe(json: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct File {
        model: Settings,
    }
    #[derive(serde::Deserialize)]
    struct Settings {
        continuing_subword_prefix: Option<String>,
        end_of_word_suffix: Option<String>,
        ignore_merges: Option<bool>,
    }
    serde_json::from_str(json).is_ok_and(|File { model }| {
        [model.continuing_subword_prefix, model.end_of_word_suffix]
            .iter()
            .flatten()
            .all(String::is_empty)
            && model.ignore_merges != Some(true)
    })
}

fn neighbours(tokenizer: &Tokenizer) -> HashSet<[char; 2]> {
    let mut pairs = HashSet::new();
    for (token, _) in tokenizer.get_vocab(false) {
        pairs.extend(token.chars().zip(token.chars().skip(1)).map(<[char; 2]>::from));
    }
    pairs
}
