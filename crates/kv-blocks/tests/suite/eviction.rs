//! The policies, on generated traces.

use kv_blocks::{Policy, Replay};
use proptest::collection::vec;
use proptest::prelude::*;
use rand_mt::Mt;

use crate::runner;

type Trace = Vec<Vec<u64>>;

const REQUESTS: u64 = 2500;

fn blocks(document: u64, len: u64) -> Vec<u64> {
    (0..len).map(|depth| document << 16 | depth).collect()
}

fn document(id: u64) -> Vec<u64> {
    blocks(id, 1 + id * 7 % 12)
}

/// One of `ranks`, the first far more often.
fn zipf(random: &mut Mt, ranks: f64) -> u64 {
    ranks.powf(f64::from(random.next_u32()) / f64::from(u32::MAX)) as u64
}

fn hit_rate(trace: &Trace, capacity: u64, policy: Policy) -> f64 {
    let mut replay = Replay::new(capacity, policy);
    trace.iter().for_each(|request| _ = replay.request(request));
    replay.hit_rate()
}

/// The adaptive policy's lead over LRU is never under a point behind, and is somewhere `best_lead`.
fn assert_leads(best_lead: f64, request: impl FnMut(u64) -> Vec<u64>) {
    let trace = (0..REQUESTS).map(request).collect();
    let leads = [30, 100, 300, 1000, 3000].map(|capacity| {
        hit_rate(&trace, capacity, Policy::Adaptive) - hit_rate(&trace, capacity, Policy::Lru)
    });
    assert!(
        leads.iter().all(|&lead| lead > -0.01) && leads.iter().any(|&lead| lead >= best_lead),
        "{leads:?}"
    );
}

#[test]
fn a_loop() {
    assert_leads(0.3, |step| blocks(step % 200, 8));
}

#[test]
fn scans_through_a_working_set() {
    let mut random = Mt::new(1);
    assert_leads(0.05, |step| {
        if step / 200 % 3 == 2 {
            blocks(1000 + step, 10)
        } else {
            document(u64::from(random.next_u32() % 100))
        }
    });
}

#[test]
fn zipf_popularity() {
    let mut random = Mt::new(2);
    assert_leads(0.05, |_| document(zipf(&mut random, 5000.0)));
}

#[test]
fn short_chats() {
    let (mut random, mut chats): (_, Vec<_>) = (Mt::new(3), (0..50).map(|id| (id, 0)).collect());
    assert_leads(-0.01, |step| {
        let (id, len) = &mut chats[random.next_u32() as usize % 50];
        *len += 1 + u64::from(random.next_u32() % 3);
        let request = blocks(*id, *len);
        if random.next_u32() % 3 == 0 {
            (*id, *len) = (50 + step, 0);
        }
        request
    });
}

#[test]
fn a_shifting_working_set() {
    let mut random = Mt::new(4);
    assert_leads(0.01, |step| document(step / 400 * 1000 + zipf(&mut random, 400.0)));
}

#[test]
fn lru_is_a_list_that_loses_its_tail() {
    let check = |(requests, capacity): (Vec<Vec<u64>>, usize)| {
        let (mut replay, mut cached) = (Replay::new(capacity as u64, Policy::Lru), Vec::new());
        for path in requests {
            let ids: Vec<_> = path
                .iter()
                .scan(1, |id, turn| Some(std::mem::replace(id, *id * 3 + turn) * 3 + turn))
                .collect();
            prop_assert_eq!(
                replay.request(&ids),
                ids.iter().take_while(|id| cached.contains(*id)).count()
            );
            cached.retain(|id| !ids.contains(id));
            cached.splice(0..0, ids);
            cached.truncate(capacity);
        }
        Ok(())
    };
    runner(200).run(&(vec(vec(0..3u64, 0..6), 1..80), 0..30usize), check).unwrap();
}

#[test]
fn an_id_that_comes_after_another_prefix_is_another_block() {
    let mut replay = Replay::new(9, Policy::default());
    let hits = [[1, 9], [2, 8], [1, 8], [2, 9]].map(|request| replay.request(&request));
    assert_eq!((hits, replay.hit_rate()), ([0, 0, 1, 1], 0.25));
}
