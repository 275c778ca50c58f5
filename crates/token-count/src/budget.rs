//! How much of a text fits in so many tokens. Only that much is encoded.

use crate::counter::PART_BYTES;
use crate::seams::Mark;
use crate::{Error, TokenCounter};

/// Bytes that will likely be a little under so many tokens more than those `counted`.
fn bytes_for(tokens: usize, counted: Mark) -> usize {
    let per_token =
        if counted.tokens == 0 { 1.0 } else { 0.9 * counted.bytes as f64 / counted.tokens as f64 };
    ((tokens as f64 * per_token) as usize).max(32)
}

impl TokenCounter {
    /// Whether `text` is at most `budget` tokens.
    pub fn fits(&self, text: &str, budget: usize) -> Result<bool, Error> {
        Ok(self.count_within(text, budget)?.is_some())
    }

    /// How many tokens `text` is, or `None` as soon as they are more than `budget`.
    pub fn count_within(&self, text: &str, budget: usize) -> Result<Option<usize>, Error> {
        // Then most of it must be counted anyway, so all cores may as well.
        if text.len() / 2 <= budget {
            return Ok(Some(self.count(text)?).filter(|&tokens| tokens <= budget));
        }
        let (counted, _) = self.count_up_to(text, budget, usize::MAX)?;
        Ok((counted.bytes == text.len()).then_some(counted.tokens))
    }

    /// All of `text` if it fits `budget`; otherwise a prefix that does, and would not with one more
    /// character. Counts can fall as a word grows, so a longer prefix may fit too.
    pub fn prefix<'a>(&self, text: &'a str, budget: usize) -> Result<&'a str, Error> {
        Ok(&text[..self.prefix_len(text, budget, usize::MAX)?])
    }

    /// All of `text`, in chunks that each fit `budget` on their own, and would not with one more
    /// character. A character that alone does not fit is an error, and the last item.
    pub fn chunks<'a>(
        &self,
        text: &'a str,
        budget: usize,
    ) -> impl Iterator<Item = Result<&'a str, Error>> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            let (start, rest) = (offset, Some(&text[offset..]).filter(|rest| !rest.is_empty())?);
            // Looking further for a cut, again for each chunk, would take quadratic time.
            let len = self.prefix_len(rest, budget, budget.saturating_mul(8).max(64));
            let len = len.and_then(|len| {
                if len > 0 { Ok(len) } else { Err(Error::BudgetTooSmall { offset: start, budget }) }
            });
            offset = len.as_ref().map_or(text.len(), |len| start + len);
            Some(len.map(|len| &rest[..len]))
        })
    }

    /// Counts from cut to cut for as long as the tokens fit, and gives the end of the text that did
    /// not. Where no cut comes within `reach` bytes, that text may end anywhere.
    fn count_up_to(&self, text: &str, budget: usize, reach: usize) -> Result<(Mark, usize), Error> {
        let mut counted = Mark::default();
        let mut end = 0;
        // With no limit to the reach, the next cut may be at the far end of a huge text.
        let mut may_stop_early = reach == usize::MAX;
        while end < text.len() {
            let size = bytes_for(budget - counted.tokens, counted)
                .min(PART_BYTES)
                .max(end - counted.bytes);
            let search = end + size..(end + size).saturating_add(reach);
            let near = search.start..search.end.min(search.start + PART_BYTES);
            let mut cut = self.cuts.within(text, near.clone()).next();
            if cut.is_none() && near.end < search.end.min(text.len()) {
                if may_stop_early
                    && let Some(pipeline) = self.cuts.pipeline()
                    && let Some(len) = pipeline.prefix_over(text, budget)
                {
                    return Ok((counted, len));
                }
                may_stop_early = false;
                cut = self.cuts.within(text, near.end..search.end).next();
            }
            end = cut.unwrap_or(text.ceil_char_boundary(search.end));
            let tokens = counted.tokens + self.count_part(text, counted.bytes..end)?;
            if tokens > budget {
                break;
            } else if cut.is_some() || end == text.len() {
                counted = Mark { bytes: end, tokens };
            }
        }
        Ok((counted, end))
    }

    fn prefix_len(&self, text: &str, budget: usize, reach: usize) -> Result<usize, Error> {
        let (mut counted, mut too_long) = self.count_up_to(text, budget, reach)?;
        let mut fitting = counted.bytes;
        while fitting < text.len() && text.ceil_char_boundary(fitting + 1) < too_long {
            let half = fitting.midpoint(too_long);
            let cut = self
                .cuts
                .within(text, half.max(fitting + 1)..too_long.min(half + (half - fitting) / 2))
                .next();
            let middle = cut.unwrap_or(
                text.floor_char_boundary(half).max(text.ceil_char_boundary(fitting + 1)),
            );
            let tokens = counted.tokens + self.count_part(text, counted.bytes..middle)?;
            if tokens > budget {
                too_long = middle;
            } else {
                fitting = middle;
                counted = cut.map_or(counted, |bytes| Mark { bytes, tokens });
            }
        }
        Ok(fitting)
    }
}
