//! What normalizers make of the characters beside a cut.

use tokenizers::Tokenizer;
use tokenizers::normalizers::{Replace, ReplacePattern};
use tokenizers::piece_normalizers::WhitespaceMatch;
use tokenizers::pipeline::{Normalize, Normalizer, PieceNormalizer};

/// SentencePiece's way to shorten runs of spaces.
const RUNS_OF_SPACES: &str = " {2,}";

/// Whether each normalizer changes a character alike in any context that a cut can have.
pub(super) fn is_understood(tokenizer: &Tokenizer) -> bool {
    let normalizers = tokenizer.get_normalizers();
    let is_a_space = |replace: &Replace, is_last: bool| match tokenizer.get_piece_normalizer() {
        _ if replace.content == " " => true,
        Some(PieceNormalizer::Metaspace(metaspace)) => {
            is_last
                && metaspace.whitespace_match() == WhitespaceMatch::OnlySpace
                && replace.content.chars().eq([metaspace.delimiter()])
        }
        _ => false,
    };
    normalizers.iter().enumerate().all(|(at, normalizer)| match normalizer {
        Normalizer::Replace(replace) => match replace.pattern() {
            ReplacePattern::String(pattern) => !pattern.is_empty(),
            ReplacePattern::Regex(regex) => {
                regex.pattern == RUNS_OF_SPACES && is_a_space(replace, at + 1 == normalizers.len())
            }
            _ => false,
        },
        Normalizer::Prepend(_)
        | Normalizer::Strip(_)
        | Normalizer::Lowercase(_)
        | Normalizer::Bert(_)
        | Normalizer::StripAccents(_)
        | Normalizer::Nmt(_)
        | Normalizer::Precompiled(_)
        | Normalizer::NFC(_)
        | Normalizer::NFD(_)
        | Normalizer::NFKC(_)
        | Normalizer::NFKD(_) => true,
        _ => false,
    })
}

/// The characters that will be beside the cut, unless that depends on others.
pub(super) fn normalize(normalizers: &[Normalizer], mut pair: [char; 2]) -> Option<[char; 2]> {
    for normalizer in normalizers {
        match normalizer {
            Normalizer::Replace(replace) => match replace.pattern() {
                ReplacePattern::String(pattern) if pattern.chars().count() > 1 => {
                    if pattern.contains(pair) {
                        return None;
                    }
                    continue;
                }
                ReplacePattern::Regex(_) if pair[0] == ' ' => return None,
                _ => {}
            },
            // These act at a text's ends alone.
            Normalizer::Prepend(_) => continue,
            Normalizer::Strip(_) if pair[0].is_whitespace() => return None,
            Normalizer::Strip(_) => continue,
            _ => {}
        }
        let ends = |character: char| {
            let mut bytes = [0; 4];
            let normalized = normalizer.normalize(character.encode_utf8(&mut bytes)).ok()?;
            normalized.chars().next().zip(normalized.chars().next_back())
        };
        pair = [ends(pair[0])?.1, ends(pair[1])?.0];
        // A later normalizer may compose or drop a mark, or a letter of Hangul.
        if !(super::may_end_a_part(pair[0]) || pair[0] == ' ') {
            return None;
        }
    }
    Some(pair)
}
