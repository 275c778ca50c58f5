//! Runs a part of the sweep at each size, and prints a row for each of its operations.

use std::fmt::Debug;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use burn::tensor::Device;
use kindling_tensor::{Backend, set_spare_limit};
use tempfile::TempDir;

use super::Part;
use crate::measure::{format_seconds, memory_bytes, memory_of, reset_peak_memory, seconds};
use crate::setup::Setup;

/// Ten times the job may take this many times the time or memory, as it leaves the caches.
const MOST_GROWTH: f64 = 20.0;
const SECONDS_EACH: f64 = 0.2;
/// Less is lost among what the allocator keeps.
const LEAST_MEMORY: f64 = 8e6;

pub(super) struct Sweep<'a> {
    pub(super) setup: &'a Setup,
    pub(super) device: Device,
    backend: Backend,
    /// 0 for tiny, 1 for usual, 2 for ten times that.
    size: usize,
    folder: TempDir,
    /// The end of `--only`, which picks operations within the part.
    only: &'a str,
    /// By size: seconds and peak bytes.
    rows: Vec<(String, [[f64; 2]; 3])>,
}

impl Sweep<'_> {
    pub(super) fn run(setup: &Setup, name: &str, backend: Backend, part: Part) -> Result<()> {
        let only = setup.only.as_deref().unwrap_or_default();
        let (parts, only) = only.split_once('/').unwrap_or((only, ""));
        if !name.contains(parts) {
            return Ok(());
        }
        let (device, mut rows) =
            (backend.device().context("the backend is not built in")?, Vec::new());
        for size in 0..3 {
            let (device, folder) = (device.clone(), setup.scratch()?);
            let mut sweep = Sweep { setup, device, backend, size, folder, only, rows };
            part(&mut sweep).with_context(|| format!("{name}, at size {size}"))?;
            rows = sweep.rows;
        }
        let title = format!("{name}, on {backend}");
        println!(
            "\n{title:<52}{:>10}{:>10}{:>10}{:>8}{:>14}",
            "tiny", "usual", "10x", "growth", "MiB at those"
        );
        for (name, figures @ [_, usual, large]) in rows {
            let times =
                figures.map(|[seconds, _]| format!("{:>10}", format_seconds(seconds))).concat();
            let (growth, [less, more]) =
                (large[0] / usual[0], [usual[1], large[1]].map(|bytes| bytes / f64::from(1 << 20)));
            let is_steep = growth.max(large[1] / usual[1].max(LEAST_MEMORY)) > MOST_GROWTH;
            let verdict = if is_steep { "  STEEP" } else { "" };
            println!("  {name:<50}{times}{growth:>7.1}x{less:>7.0}{more:>7.0}{verdict}");
        }
        Ok(())
    }

    /// One of these, or ten times the second. Off `flex`, where burn is partly unoptimised, a fifth of that.
    pub(super) fn size(&self, tiny: usize, usual: usize) -> usize {
        let usual = if self.backend == Backend::Flex { usual } else { (usual / 5).max(tiny) };
        [tiny, usual, 10 * usual][self.size]
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// [`Self::time`] for work that cannot fail.
    pub(super) fn time_plain<T>(&mut self, name: &str, mut work: impl FnMut() -> T) -> Result<()> {
        self.time(name, || anyhow::Ok(work()))
    }

    /// The median time of `work`, and the memory that its first run adds.
    pub(super) fn time<T, E: Debug>(
        &mut self,
        name: &str,
        mut work: impl FnMut() -> Result<T, E>,
    ) -> Result<()> {
        if !name.contains(self.only) {
            return Ok(());
        }
        set_spare_limit(0);
        set_spare_limit(1 << 30);
        let (device, mut failure) = (self.device.clone(), None);
        let mut sample = |runs: usize| {
            let all = seconds(|| {
                (0..runs).for_each(|_| failure = black_box(work()).err().or(failure.take()));
                device.sync().expect("the device finishes its work");
            });
            all / runs as f64
        };
        let before = reset_peak_memory();
        let first = sample(1);
        let memory =
            memory_bytes("VmHWM").zip(before).map_or(f64::NAN, |(peak, before)| peak - before);
        let time = median_after(first, sample);
        self.note(name, [time, memory]);
        failure.map_or(Ok(()), |error| Err(anyhow!("{name}: {error:?}")))
    }

    /// Times a command line, in the folder of [`Self::path`]. `prepare` runs before each, untimed.
    pub(super) fn command(&mut self, line: &str, prepare: impl Fn(&Path)) -> Result<()> {
        let (mut words, folder) = (line.split(' '), self.folder.path());
        let program = std::env::current_exe()?.with_file_name(words.next().unwrap_or_default());
        let mut command = Command::new(program);
        command.args(words).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());

        prepare(folder);
        let (start, mut child, mut memory) = (std::time::Instant::now(), command.spawn()?, 0f64);
        while child.try_wait()?.is_none() {
            memory = memory.max(memory_of(&child.id().to_string(), "VmHWM").unwrap_or(0.0));
            std::thread::sleep(Duration::from_millis(1));
        }
        ensure!(child.wait()?.success(), "`{line}` failed");
        let time = median_after(start.elapsed().as_secs_f64(), |_| {
            prepare(folder);
            seconds(|| command.status())
        });
        self.note(&line.chars().take(48).collect::<String>(), [time, memory]);
        Ok(())
    }

    fn note(&mut self, name: &str, figures: [f64; 2]) {
        let known = self.rows.iter().position(|row| row.0 == name);
        let row = match known {
            Some(row) => &mut self.rows[row],
            None => self.rows.push_mut((name.into(), [[f64::NAN; 2]; 3])),
        };
        row.1[self.size] = figures;
    }
}

/// `sample` gives the time of one of so many runs. Work of over a second is timed once.
fn median_after(first: f64, mut sample: impl FnMut(usize) -> f64) -> f64 {
    if first > 1.0 {
        return first;
    }
    let warm = sample(1);
    let (runs, samples) =
        ((1e-4 / warm).ceil() as usize, ((SECONDS_EACH / warm) as usize).clamp(2, 50));
    let mut times: Vec<_> = (0..samples).map(|_| sample(runs)).chain([warm]).collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
