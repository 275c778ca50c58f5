use std::ops::Range;

use super::channel::{State, Symbol};
use super::escape::{DIGITS, Partial};
use super::sets::Shape;
use super::{Codec, Tokens, episode};
use crate::Error;
use crate::runs::Run;

/// Whether a mask admits the tokens that spell a number of any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escapes {
    /// For sampling: a policy then cannot leap further than the data that the codec was fitted on.
    Forbidden,
    /// For a training loss, as an encoded episode may have them.
    Allowed,
}

/// Turns tokens into steps as they come, and says which tokens may come next.
///
/// Each token is placed at the first cell that no earlier one has set.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    codec: &'a Codec,
    horizon: usize,
    start: Vec<f64>,
    states: Vec<State>,
    /// The first step that is not complete, and its first dimension that is not set.
    step: usize,
    dimension: usize,
    /// For that step and those after it that have any cell: which are set, and to what.
    is_set: Vec<u64>,
    symbols: Vec<Symbol>,
    escape: Partial,
    completed: Vec<f64>,
}

impl Codec {
    /// A decoder of `horizon` steps that follow `start`, or zeros.
    pub fn decoder(&self, horizon: usize, start: Option<&[f64]>) -> Result<Decoder<'_>, Error> {
        episode::check_start(start, self.dimensions())?;
        Ok(Decoder {
            codec: self,
            horizon,
            start: start.map_or_else(|| vec![0.0; self.dimensions()], Into::into),
            states: vec![State::default(); self.dimensions()],
            step: 0,
            dimension: 0,
            is_set: Vec::new(),
            symbols: Vec::new(),
            escape: Partial::default(),
            completed: Vec::new(),
        })
    }

    /// The actions of exactly `steps` steps that follow `start`, or zeros. Tokens that spell more or
    /// fewer are an error.
    pub fn decode(
        &self,
        tokens: &[u32],
        steps: usize,
        start: Option<&[f64]>,
    ) -> Result<Vec<f64>, Error> {
        let (mut decoder, mut actions) = (self.decoder(steps, start)?, Vec::new());
        for &token in tokens {
            actions.extend_from_slice(decoder.push(token)?);
        }
        if decoder.is_done() {
            Ok(actions)
        } else {
            Err(Error::Unfinished { steps: decoder.step, horizon: steps })
        }
    }
}

impl Decoder<'_> {
    /// Takes the next token, and returns the steps that it completes, one after another; often none.
    /// A token that is refused changes nothing.
    pub fn push(&mut self, token: u32) -> Result<&[f64], Error> {
        let (codec, (step, dimension)) = (self.codec, (self.step, self.dimension));
        let refuse = |reason| Err(Error::InvalidToken { token, step, dimension, reason });
        if token as usize >= codec.vocab_size() {
            return Err(Error::UnknownToken { token, vocab_size: codec.vocab_size() });
        } else if self.is_done() {
            return refuse("every step is complete");
        }
        if let Some(digit) = token.checked_sub(codec.first_digit() as u32) {
            if !self.escape.admits(digit) {
                return refuse("the escape is too long");
            }
            if let Some(number) = self.escape.push(digit) {
                self.make_room(1);
                self.is_set[dimension / 64] |= 1 << (dimension % 64);
                self.symbols[dimension] = Symbol::Escape(number);
            }
        } else if self.escape.is_started() {
            return refuse("an escape is unfinished");
        } else {
            match &codec.tokens {
                Tokens::Sets(sets) => {
                    let shape = &sets.shapes[token as usize];
                    if shape.anchor() != dimension {
                        return refuse("it starts at another dimension");
                    } else if !self.fits(shape) {
                        return refuse("it passes the horizon, or sets a cell that is set already");
                    }
                    self.place_set(shape);
                }
                Tokens::Streams(streams) => {
                    if streams.lengths_at(&codec.channels, dimension)[token as usize]
                        > self.cells_left()
                    {
                        return refuse(
                            "it passes the horizon, or moves a dimension further than the fit did",
                        );
                    }
                    self.place_run(&streams.tokens()[token as usize]);
                }
            }
        }
        self.complete_steps();
        Ok(&self.completed)
    }

    /// Whether all steps up to the horizon are complete.
    pub fn is_done(&self) -> bool {
        self.step == self.horizon
    }

    /// How many steps are complete.
    pub fn steps(&self) -> usize {
        self.step
    }

    /// For each token of the vocabulary, whether it may come next. Until the decoder is done, some may.
    pub fn mask(&self, escapes: Escapes) -> Vec<bool> {
        let mut mask = vec![false; self.codec.vocab_size()];
        if self.is_done() {
            return mask;
        }
        let (merged, digits) = mask.split_at_mut(self.codec.first_digit());
        match &self.codec.tokens {
            _ if self.escape.is_started() => {}
            Tokens::Sets(sets) => {
                for &token in &sets.by_anchor[self.dimension] {
                    merged[token as usize] = self.fits(&sets.shapes[token as usize]);
                }
            }
            Tokens::Streams(streams) => {
                let (lengths, room) =
                    (streams.lengths_at(&self.codec.channels, self.dimension), self.cells_left());
                merged.iter_mut().zip(lengths).for_each(|(fits, &length)| *fits = length <= room);
            }
        }
        if self.escape.is_started() || escapes == Escapes::Allowed {
            (0..DIGITS).for_each(|digit| digits[digit] = self.escape.admits(digit as u32));
        }
        mask
    }

    /// From the first that is not set up to the horizon, as far as any token could reach.
    fn cells_left(&self) -> u32 {
        let cells = (self.horizon - self.step).saturating_mul(self.codec.dimensions());
        (cells - self.dimension).min(u32::MAX as usize - 1) as u32
    }

    fn place_set(&mut self, shape: &Shape) {
        self.make_room(shape.span);
        shape.patches.iter().for_each(|patch| self.is_set[patch.word as usize] |= patch.bits);
        for cell in &shape.cells {
            let at =
                usize::from(cell.offset) * self.codec.dimensions() + usize::from(cell.dimension);
            self.symbols[at] = Symbol::Cell(cell.value);
        }
    }

    fn place_run(&mut self, run: &Run) {
        let (channels, first) = (&self.codec.channels, self.dimension);
        self.make_room((first + run.len).div_ceil(channels.len()));
        let (mut marks, mut dimension, mut word) = (run.marks.iter().peekable(), first, 0);
        for place in 0..run.len {
            let number = marks.next_if(|mark| mark.0 == place).map_or(0, |mark| mark.1);
            self.symbols[first + place] =
                Symbol::Cell(number - channels[dimension].numbers().start);
            self.is_set[word + dimension / 64] |= 1 << (dimension % 64);
            dimension += 1;
            if dimension == channels.len() {
                (dimension, word) = (0, word + channels.len().div_ceil(64));
            }
        }
    }

    fn fits(&self, shape: &Shape) -> bool {
        let mut nearby = shape
            .patches
            .iter()
            .map_while(|patch| Some(self.is_set.get(patch.word as usize)? & patch.bits));
        shape.span <= self.horizon - self.step && nearby.all(|shared| shared == 0)
    }

    fn words(&self, steps: Range<usize>) -> Range<usize> {
        let words = self.codec.dimensions().div_ceil(64);
        steps.start * words..steps.end * words
    }

    fn make_room(&mut self, steps: usize) {
        if self.is_set.len() < self.words(0..steps).end {
            self.is_set.resize(self.words(0..steps).end, 0);
            self.symbols.resize(steps * self.codec.dimensions(), Symbol::Cell(0));
        }
    }

    fn complete_steps(&mut self) {
        let (dimensions, mut steps) = (self.codec.dimensions(), 0);
        self.completed.clear();
        self.dimension = 0;
        while let Some(words) = self.is_set.get(self.words(steps..steps + 1)) {
            let full_words = words.iter().take_while(|&&word| word == u64::MAX).count();
            let first_unset = 64 * full_words
                + words.get(full_words).map_or(0, |word| word.trailing_ones() as usize);
            if first_unset < dimensions {
                self.dimension = first_unset;
                break;
            }
            let inputs = self
                .codec
                .channels
                .iter()
                .zip(&mut self.states)
                .zip(&self.start)
                .zip(&self.symbols[steps * dimensions..]);
            self.completed.extend(inputs.map(|(((channel, state), &start), &symbol)| {
                channel.advance(state, start, symbol)
            }));
            steps += 1;
        }
        self.is_set.drain(self.words(0..steps));
        self.symbols.drain(..steps * dimensions);
        self.step += steps;
    }
}
