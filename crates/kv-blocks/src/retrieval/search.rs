//! An exact search by cosine, once the mean fingerprint is taken from the query and from every block.

use fearless_simd::{Level, dispatch};

use super::Fingerprint;
use crate::parallel;

const LEN: usize = size_of::<Fingerprint>();
const ROWS_PER_TASK: usize = 2048;
/// The mean is held in so many parts of a step, so that sums are of integers.
const FINENESS: i64 = 16;

/// Fingerprints, each with a label.
pub(crate) struct Table<T> {
    rows: Vec<Fingerprint>,
    labels: Vec<T>,
    sums: Vec<i64>,
    /// The mean, and the inverse of each row's distance from it; `None` after a change.
    centred: Option<(Vec<i16>, Vec<f32>)>,
}

impl<T: Sync> Table<T> {
    pub(crate) fn new() -> Self {
        Self { rows: Vec::new(), labels: Vec::new(), sums: vec![0; LEN], centred: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn push(&mut self, label: T, row: &Fingerprint) {
        self.sums.iter_mut().zip(row).for_each(|(sum, &number)| *sum += i64::from(number));
        self.rows.push(*row);
        self.labels.push(label);
        self.centred = None;
    }

    pub(crate) fn retain(&mut self, keeps: impl Fn(&T) -> bool) {
        for at in (0..self.len()).rev() {
            if !keeps(&self.labels[at]) {
                self.labels.swap_remove(at);
                self.sums
                    .iter_mut()
                    .zip(self.rows.swap_remove(at))
                    .for_each(|(sum, number)| *sum -= i64::from(number));
                self.centred = None;
            }
        }
    }

    /// The `count` nearest, nearest first, with their cosines.
    pub(crate) fn nearest(&mut self, query: &Fingerprint, count: usize) -> Vec<(&T, f32)> {
        let (rows, sums) = (&self.rows, &self.sums);
        let (mean, factors) = self.centred.get_or_insert_with(|| {
            // Shrunk, or the only block would be the mean itself.
            let mean: Vec<_> =
                sums.iter().map(|sum| (sum * FINENESS / (rows.len() as i64 + 2)) as i16).collect();
            let factors = each_row(
                rows,
                #[inline(always)]
                |row| inverse_distance(row, &mean),
            );
            (mean, factors)
        });
        let centred: Vec<_> = query
            .iter()
            .zip(&*mean)
            .map(|(&number, mean)| i16::from(number) * FINENESS as i16 - mean)
            .collect();
        let offset: i64 =
            centred.iter().zip(&*mean).map(|(&a, &b)| i64::from(a) * i64::from(b)).sum();
        let scale = inverse_distance(query, mean);
        let cosines = each_row(
            rows,
            #[inline(always)]
            |row| {
                let dot = row
                    .iter()
                    .zip(&centred[..LEN])
                    .fold(0i32, |sum, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)));
                (i64::from(dot) * FINENESS - offset) as f32 * scale
            },
        );
        let mut found: Vec<_> = self
            .labels
            .iter()
            .zip(cosines.iter().zip(&*factors).map(|(cosine, factor)| cosine * factor))
            .collect();
        let nearer_first = |a: &(&T, f32), b: &(&T, f32)| b.1.total_cmp(&a.1);
        if count < found.len() {
            found.select_nth_unstable_by(count, nearer_first);
            found.truncate(count);
        }
        found.sort_by(nearer_first);
        found
    }
}

fn each_row(rows: &[Fingerprint], measure: impl Fn(&Fingerprint) -> f32 + Sync) -> Vec<f32> {
    #[inline(always)]
    fn fill(rows: &[Fingerprint], results: &mut [f32], measure: &impl Fn(&Fingerprint) -> f32) {
        for (row, result) in rows.iter().zip(results) {
            *result = measure(row);
        }
    }
    let mut results = vec![0.0; rows.len()];
    let tasks = rows.chunks(ROWS_PER_TASK).zip(results.chunks_mut(ROWS_PER_TASK));
    parallel::for_each(
        tasks,
        |(rows, results)| dispatch!(Level::new(), _simd => fill(rows, results, &measure)),
    );
    results
}

#[inline(always)]
fn inverse_distance(row: &Fingerprint, mean: &[i16]) -> f32 {
    let mut squares = 0u64;
    // No sum of 128 squares overflows.
    for (row, mean) in row.as_chunks::<128>().0.iter().zip(mean.as_chunks::<128>().0) {
        let differences = row
            .iter()
            .zip(mean)
            .map(|(&number, mean)| i32::from(i16::from(number) * FINENESS as i16 - mean));
        squares += differences
            .fold(0i32, |sum, difference| sum.wrapping_add(difference * difference))
            as u64;
    }
    (squares.max(1) as f32).sqrt().recip()
}

#[test]
fn the_search_is_by_plain_cosines() {
    let mut random = rand_mt::Mt::new(0);
    let rows: Vec<Fingerprint> = (0..60)
        .map(|_| {
            std::array::from_fn(|at| {
                (random.next_u32() % 150 + at as u32 % 100) as u8 as i8 / 2 * 2
            })
        })
        .collect();
    let mut table = Table::new();
    rows.iter().enumerate().for_each(|(label, row)| table.push(label, row));
    assert_eq!(table.nearest(&rows[0], 1)[0].0, &0);
    table.retain(|label| label % 2 == 1);
    let centred = |row: &Fingerprint| -> Vec<f64> {
        (0..LEN)
            .map(|at| {
                f64::from(row[at])
                    - rows.iter().skip(1).step_by(2).map(|row| f64::from(row[at])).sum::<f64>()
                        / 32.0
            })
            .collect()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (query, found) = (centred(&rows[0]), table.nearest(&rows[0], 99));
    assert!(found.len() == 30 && found.is_sorted_by(|a, b| a.1 >= b.1));
    for (&label, cosine) in found {
        let row = centred(&rows[label]);
        assert!(
            (f64::from(cosine)
                - dot(&query, &row) / (dot(&query, &query) * dot(&row, &row)).sqrt())
            .abs()
                < 1e-3
        );
    }
}
