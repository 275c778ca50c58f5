//! Learns how soon each class of block comes back, and from that what keeping one is worth.
//!
//! The hazard is hits per request waited, by class and age. Few classes have evidence enough alone,
//! so each is drawn towards the hazard of all blocks times a factor for each of its traits. A
//! block's worth is the best rate of hits that keeping it for some while longer earns: its Gittins
//! index.

use super::Stamp;
use super::age::{self, BUCKETS, ByAge};
use super::class::{CLASSES, Class, LEVELS};

/// How much evidence each estimate needs before it counts as much as its prior. A class needs far
/// more, as one prompt's blocks come back together.
const POOLED_PRIOR_BLOCKS: f32 = 30.0;
const FACTOR_PRIOR_HITS: f32 = 20.0;
const CLASS_PRIOR_BLOCKS: f32 = 3000.0;

#[derive(Clone, Copy, Default)]
struct Evidence {
    hits: f32,
    waited: f32,
}

impl Evidence {
    /// The hazard, drawn towards `prior` as by so many blocks that waited through the bucket.
    fn hazard(self, bucket: usize, prior: f32, blocks: f32) -> f32 {
        let weight = blocks * age::width(bucket) as f32;
        (self.hits + prior * weight) / (self.waited + weight)
    }
}

struct Learned {
    class: Class,
    evidence: ByAge<Evidence>,
    hazard: ByAge<f32>,
    worth: ByAge<f32>,
    /// The least that a block has been worth by each age.
    least_worth: ByAge<f32>,
}

pub(super) struct Hazards {
    /// By class, once it has been seen.
    classes: Vec<Option<Box<Learned>>>,
}

impl Hazards {
    pub(super) fn new() -> Self {
        Self { classes: std::iter::repeat_with(|| None).take(CLASSES).collect() }
    }

    /// The worth of a block of this stamp, and the least that it has been. A class that nothing is
    /// known about yet is worth the most.
    pub(super) fn worth(&self, stamp: Stamp, now: u64) -> (f32, f32) {
        let bucket = age::bucket(now - stamp.time);
        self.classes[stamp.class.index()]
            .as_ref()
            .map_or((1.0, 1.0), |class| (class.worth[bucket], class.least_worth[bucket]))
    }

    /// Notes that so many blocks of one stamp waited from `since` until `now`.
    pub(super) fn add_wait(&mut self, stamp: Stamp, since: u64, now: u64, blocks: usize) {
        let (from, to, evidence) =
            (since.saturating_sub(stamp.time), now - stamp.time, self.evidence(stamp.class));
        for (bucket, evidence) in
            evidence[..=age::bucket(to)].iter_mut().enumerate().skip(age::bucket(from))
        {
            let ages = age::ages(bucket);
            evidence.waited +=
                to.min(ages.end).saturating_sub(from.max(ages.start)) as f32 * blocks as f32;
        }
    }

    /// Notes that so many blocks of one stamp are in the request that follows `now`.
    pub(super) fn add_hits(&mut self, stamp: Stamp, now: u64, blocks: usize) {
        self.evidence(stamp.class)[age::bucket(now - stamp.time)].hits += blocks as f32;
    }

    fn evidence(&mut self, class: Class) -> &mut ByAge<Evidence> {
        let unknown = [1.0; BUCKETS];
        let new = || {
            Box::new(Learned {
                class,
                evidence: [Evidence::default(); BUCKETS],
                hazard: unknown,
                worth: unknown,
                least_worth: unknown,
            })
        };
        &mut self.classes[class.index()].get_or_insert_with(new).evidence
    }

    /// Computes the worths anew, and then lets the share `kept` of the evidence stand.
    pub(super) fn refresh(&mut self, kept: f32) {
        let mut classes: Vec<_> =
            self.classes.iter_mut().flatten().map(|class| &mut **class).collect();
        let pooled: ByAge<f32> = std::array::from_fn(|bucket| {
            let hits = classes.iter().map(|class| class.evidence[bucket].hits).sum();
            let waited = classes.iter().map(|class| class.evidence[bucket].waited).sum();
            // With no evidence the hazard falls with age, which is LRU.
            Evidence { hits, waited }.hazard(
                bucket,
                0.05 / (age::ages(bucket).start + 4) as f32,
                POOLED_PRIOR_BLOCKS,
            )
        });
        classes.iter_mut().for_each(|class| class.hazard = pooled);
        // Twice round, as the traits are not independent.
        for (of_trait, levels) in LEVELS.into_iter().enumerate().cycle().take(2 * LEVELS.len()) {
            for level in 0..levels {
                scale_to_fit(
                    classes
                        .iter_mut()
                        .filter(|class| class.class.level(of_trait) == level)
                        .collect(),
                );
            }
        }
        for class in classes {
            for (bucket, (hazard, evidence)) in
                class.hazard.iter_mut().zip(&mut class.evidence).enumerate()
            {
                *hazard = evidence.hazard(bucket, *hazard, CLASS_PRIOR_BLOCKS);
                *evidence = Evidence { hits: evidence.hits * kept, waited: evidence.waited * kept };
                // Long before it would become subnormal, and slow.
                if evidence.waited < 1e-6 {
                    *evidence = Evidence::default();
                }
            }
            class.worth = gittins(&class.hazard);
            let mut least = f32::MAX;
            class.least_worth = class.worth.map(|worth| {
                least = least.min(worth);
                least
            });
        }
    }
}

/// Scales these classes' hazards so that, near each age, they predict the hits that there were.
fn scale_to_fit(classes: Vec<&mut &mut Learned>) {
    let (mut seen, mut expected) = ([0.0; BUCKETS], [0.0; BUCKETS]);
    for class in &classes {
        for bucket in 0..BUCKETS {
            seen[bucket] += class.evidence[bucket].hits;
            expected[bucket] += class.evidence[bucket].waited * class.hazard[bucket];
        }
    }

    let near =
        |hits: &ByAge<f32>, bucket| FACTOR_PRIOR_HITS + hits[age::near(bucket)].iter().sum::<f32>();
    let factors: ByAge<f32> =
        std::array::from_fn(|bucket| near(&seen, bucket) / near(&expected, bucket));
    for class in classes {
        class.hazard.iter_mut().zip(factors).for_each(|(hazard, factor)| *hazard *= factor);
    }
}

/// For each age, the best ratio of hits to time over any span that starts there.
fn gittins(hazards: &ByAge<f32>) -> ByAge<f32> {
    struct Span {
        hits: f32,
        time: f32,
    }
    // The best spans from here on, nearest last. Their rates fall with distance.
    let (mut later, mut worth) = (Vec::<Span>::new(), [0.0; BUCKETS]);
    for (bucket, &hazard) in hazards.iter().enumerate().rev() {
        // A Pade form of 1 - exp(-x), which like it stays under 1.
        let expected = hazard * age::width(bucket) as f32;
        let time = age::width(bucket) as f32 / (1.0 + expected / 2.0).max(expected);
        let mut span = Span { hits: hazard * time, time };
        while let Some(next) = later.pop_if(|next| next.hits * span.time > span.hits * next.time) {
            let survivors = 1.0 - span.hits;
            span = Span {
                hits: span.hits + survivors * next.hits,
                time: span.time + survivors * next.time,
            };
        }
        worth[bucket] = span.hits / span.time;
        later.push(span);
    }
    worth
}
