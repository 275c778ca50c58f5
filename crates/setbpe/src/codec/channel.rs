//! One dimension: from its values to whole numbers, and back.
//!
//! Each number is chosen against what the decoder will have made of the earlier ones, so error never
//! adds up. Wherever several numbers would do, the choice is the one that keeps the next ones zero.

use crate::Error;

/// What a dimension's values are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Positions, such as joint angles.
    #[default]
    Absolute,
    /// Changes of position. Their running sum stays within half the tolerance too.
    Difference,
    /// A few levels, such as a gripper's, which decode exactly.
    Discrete,
}

/// What a moving dimension's numbers say.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Motion {
    /// A change of position, in units of the tolerance band's width over this.
    Steps(u8),
    /// A change of velocity, in units that cross the band in this many steps.
    Ramps(u8),
}

/// No number is larger, so that an escape has at most [`MAX_DIGITS`](super::escape::MAX_DIGITS).
const LARGEST: f64 = (1u64 << 44) as f64;
/// Of the tolerance, what is used. The rest is for rounding, in f64 here and in a user's f32.
const USED: f64 = 0.999;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Channel {
    pub(crate) kind: Kind,
    pub(crate) tolerance: f64,
    pub(crate) motion: Motion,
    /// Numbers up to this size have an atom. Not for a discrete dimension.
    pub(crate) reach: u32,
    /// A discrete dimension's levels, an atom each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) levels: Vec<f64>,
}

/// What is said of one dimension at one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Symbol {
    Cell(i32),
    /// A number that has no atom.
    Escape(i64),
}

/// A dimension's position and velocity, in its units, from its start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct State {
    position: i64,
    velocity: i64,
}

impl Channel {
    pub(crate) fn bins(&self) -> u32 {
        if self.kind == Kind::Discrete {
            self.levels.len() as u32
        } else {
            self.reach.saturating_mul(2).saturating_add(1)
        }
    }

    /// The numbers that have atoms, in the order of their cells. A level's number is its index.
    pub(crate) fn numbers(&self) -> std::ops::Range<i32> {
        let lowest = if self.kind == Kind::Discrete { 0 } else { -(self.reach as i32) };
        lowest..lowest + self.bins() as i32
    }

    pub(crate) fn check(&self, dimension: usize) -> Result<(), Error> {
        let is_sound = self.tolerance > 0.0
            && self.unit().is_normal()
            && (self.unit() * i64::MAX as f64).is_finite()
            && self.levels.iter().all(|level| level.is_finite());
        let refusal = || {
            format!(
                "dimension {dimension} needs a tolerance above 0 and under 1e288 (it is {}), a motion above 0, and finite levels",
                self.tolerance
            )
        };
        if is_sound { Ok(()) } else { Err(Error::BadSetting(refusal())) }
    }

    fn fineness(&self) -> u8 {
        let (Motion::Steps(fineness) | Motion::Ramps(fineness)) = self.motion;
        fineness
    }

    fn unit(&self) -> f64 {
        let band = USED * self.tolerance * if self.kind == Kind::Difference { 1.0 } else { 2.0 };
        band / f64::from(self.fineness())
    }

    /// The value that follows `state`.
    pub(crate) fn advance(&self, state: &mut State, start: f64, symbol: Symbol) -> f64 {
        let number = match (symbol, self.kind) {
            (Symbol::Cell(level), Kind::Discrete) => return self.levels[level as usize],
            (Symbol::Escape(number), Kind::Discrete) => return number as f64 * self.unit(),
            (Symbol::Cell(cell), _) => i64::from(cell) - i64::from(self.reach),
            (Symbol::Escape(number), _) => number,
        };
        state.velocity = number.saturating_add(if matches!(self.motion, Motion::Ramps(_)) {
            state.velocity
        } else {
            0
        });
        state.position = state.position.saturating_add(state.velocity);
        match self.kind {
            Kind::Difference => state.velocity as f64 * self.unit(),
            _ => start + state.position as f64 * self.unit(),
        }
    }

    /// A symbol for each value, or the first step whose value cannot be held within the tolerance.
    pub(crate) fn quantize(&self, values: &[f64], start: f64) -> Result<Vec<Symbol>, usize> {
        let (unit, mut sum) = (self.unit(), 0.0);
        let target = |&value: &f64| match self.kind {
            Kind::Absolute => (value - start) / unit,
            Kind::Discrete => value / unit,
            Kind::Difference => {
                sum += value / unit;
                sum
            }
        };
        let targets: Vec<_> = values.iter().map(target).collect();
        if let Some(step) = targets.iter().position(|target| !(-LARGEST..LARGEST).contains(target))
        {
            return Err(step);
        }
        let symbol = |number: i64| match number.unsigned_abs() <= self.reach.into() {
            true => Symbol::Cell((number + i64::from(self.reach)) as i32),
            false => Symbol::Escape(number),
        };
        let symbols: Vec<_> = match (self.kind, self.motion) {
            (Kind::Discrete, _) => values
                .iter()
                .zip(targets)
                .map(|(&value, target)| self.level(value, target))
                .collect(),
            (_, Motion::Steps(fineness)) => {
                super::paths::steps(&targets, fineness).into_iter().map(symbol).collect()
            }
            (_, Motion::Ramps(fineness)) => {
                super::paths::ramps(&targets, fineness).into_iter().map(symbol).collect()
            }
        };
        // The guarantee rests on this, not on the reasoning above.
        let mut state = State::default();
        let is_off = |(&symbol, value): (&Symbol, &f64)| {
            (self.advance(&mut state, start, symbol) - value).abs() > self.tolerance
        };
        symbols.iter().zip(values).position(is_off).map_or(Ok(symbols), Err)
    }

    fn level(&self, value: f64, target: f64) -> Symbol {
        let distances = self.levels.iter().map(|level| (level - value).abs()).zip(0..);
        let nearest = distances
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|&(distance, _)| distance <= self.tolerance);
        nearest.map_or(Symbol::Escape(target.round() as i64), |(_, level)| Symbol::Cell(level))
    }
}
