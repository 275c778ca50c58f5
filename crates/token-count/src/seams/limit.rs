//! How much text may be encoded in one piece.

use tokenizers::Tokenizer;
use tokenizers::pipeline::PieceNormalizer;

use super::words::word_ends;

/// The longest stretch with no cut that is always encoded: 8 MiB, which can take 600 MB of memory.
/// A longer one is refused if the tokenizer gives no way to divide it, unless it is of ordinary words.
pub const MAX_UNCUT_BYTES: usize = 8 << 20;

/// Ordinary words take far less memory than one long word, or than words of one character.
pub(super) const MAX_BYTES_OF_WORDS: usize = 64 << 20;

const SAMPLE_BYTES: usize = 512 << 10;
const LEAST_BYTES_PER_WORD: usize = 3;

/// The length of the samples at the start of `text`, which reach nearly to its end, if each of them
/// is of ordinary words.
pub(super) fn ordinary_len(tokenizer: &Tokenizer, text: &str) -> Option<usize> {
    let mut len = 0;
    while text.len() - len >= SAMPLE_BYTES {
        let end = text.floor_char_boundary(len + SAMPLE_BYTES);
        let mut sample = text[len..end].to_owned();
        if let Some(PieceNormalizer::Metaspace(metaspace)) = tokenizer.get_piece_normalizer() {
            sample = sample.replace(' ', &metaspace.delimiter().to_string());
        }
        let words = word_ends(tokenizer, &sample)?.len();
        if !(2..=SAMPLE_BYTES / LEAST_BYTES_PER_WORD).contains(&words) {
            return None;
        }
        len = end;
    }
    Some(len)
}
