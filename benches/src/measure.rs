//! Timing, and the lines of the report.

use std::hint::black_box;
use std::time::Instant;

use crate::chart::Headline;

/// The time that `work` takes, not counting the drop of its result.
pub(crate) fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = black_box(work());
    start.elapsed().as_secs_f64()
}

/// The median of `runs` samples, after two that warm up.
pub(crate) fn median(runs: usize, mut sample: impl FnMut() -> f64) -> f64 {
    medians(runs, || [sample()])[0]
}

/// [`median`] of figures that are sampled by turns, so that a busy spell slows all of them.
pub(crate) fn medians<const N: usize>(
    runs: usize,
    mut sample: impl FnMut() -> [f64; N],
) -> [f64; N] {
    let mut samples: Vec<_> = (0..runs + 2).map(|_| sample()).collect();
    std::array::from_fn(|figure| {
        samples[2..].sort_by(|a, b| a[figure].total_cmp(&b[figure]));
        samples[2 + runs / 2][figure]
    })
}

/// This process's memory, where Linux tells: `VmRSS` now, `VmHWM` at its peak.
pub(crate) fn memory_bytes(field: &str) -> Option<f64> {
    memory_of("self", field)
}

/// Makes the present memory the peak, and gives it.
#[cfg(feature = "hdf5")]
pub(crate) fn reset_peak_memory() -> Option<f64> {
    std::fs::write("/proc/self/clear_refs", "5").ok().and_then(|()| memory_bytes("VmRSS"))
}

pub(crate) fn memory_of(process: &str, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix(" kB"))?;
    Some(kib.trim_start_matches(':').trim().parse::<f64>().ok()? * 1024.0)
}

pub(crate) fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .expect("threads can be started")
        .install(work)
}

pub(crate) fn format_seconds(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        1e-3.. => format!("{:.1} ms", seconds * 1e3),
        1e-6.. => format!("{:.1} us", seconds * 1e6),
        _ => format!("{:.1} ns", seconds * 1e9),
    }
}

/// How many times less than a baseline our figure should be.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Times(f64),
    None,
}

/// One of our figures, printed; baselines then go under it.
pub(crate) struct Figure {
    ours: f64,
    format: fn(f64) -> String,
    headline: Option<Headline>,
}

impl Figure {
    pub(crate) fn time(name: &str, seconds: f64) -> Self {
        Self::print(name, seconds, format_seconds)
    }

    pub(crate) fn memory(name: &str, bytes: f64) -> Self {
        Self::print(name, bytes, |bytes| format!("{:.0} MiB", bytes / f64::from(1 << 20)))
    }

    fn print(name: &str, ours: f64, format: fn(f64) -> String) -> Self {
        println!("{name:<58}{:>10}", format(ours));
        Self { ours, format, headline: None }
    }

    /// Puts it in the chart, beside the baseline that it leads least.
    pub(crate) fn charted(self, headline: impl Into<Option<Headline>>) -> Self {
        Self { headline: headline.into(), ..self }
    }

    pub(crate) fn beside(
        &self,
        name: &str,
        baseline: impl Into<Option<f64>>,
        target: Target,
    ) -> &Self {
        let Some(baseline) = baseline.into() else {
            println!("    {name:<54}   not run");
            return self;
        };
        let ratio = baseline / self.ours;
        self.headline.inspect(|headline| headline.note(ratio));
        let verdict = match target {
            Target::Times(times) => {
                format!("  target {times:.2}x: {}", if ratio >= times { "met" } else { "MISSED" })
            }
            Target::None => String::new(),
        };
        println!("    {name:<54}{:>10}{ratio:>10.2}x{verdict}", (self.format)(baseline));
        self
    }
}
