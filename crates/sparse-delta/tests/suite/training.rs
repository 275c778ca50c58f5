use std::collections::HashSet;
use std::sync::mpsc;

use burn::data::dataloader::DataLoaderBuilder;
use burn::tensor::Device;
use sparse_delta::{Attention, Error, Normalization, RawFeatures, Sampler, Table, prefetch};

use crate::{SMALL, both_forms, identity, numbers, small, small_attention};

#[test]
fn a_selection_is_what_a_lookup_sums() {
    let features = RawFeatures::new(small_attention(), identity(5), 5).unwrap();
    let (pairs, genes) = ([(0, 1), (2, 0)], [4, 0, 4]);
    let (selection, mut dense) = (features.select(&pairs, &genes).unwrap(), [0.0; 30]);
    assert_eq!(selection.shape(), [2, 3, 5]);
    for (row, picks) in selection.picks().chunks(5).enumerate() {
        assert!(picks.is_sorted_by(|a, b| a.weight.abs() >= b.weight.abs()));
        picks.iter().for_each(|pick| dense[row * 5 + pick.column as usize] += pick.weight);
    }
    assert_eq!(numbers(features.lookup(&pairs, &genes, &Device::flex()).unwrap()), dense);
}

#[test]
fn samplers_resume_and_shard() {
    let attention =
        small_attention().with_valid_genes(vec![true, false, true, true, true]).unwrap();
    let sampler = Sampler::new(&attention, 6, 3, 9).unwrap().between(&[0], &[1, 2]).unwrap();
    let draws: Vec<_> = sampler.steps(0..200).collect();
    assert_eq!(sampler.steps(150..200).collect::<Vec<_>>(), draws[150..]);
    assert_eq!(
        draws.iter().flat_map(|draw| draw.pairs.clone()).collect::<HashSet<_>>(),
        [(0, 1), (0, 2)].into()
    );
    let subsets: HashSet<_> = draws.iter().map(|draw| &draw.genes).collect();
    assert!(subsets.len() == 4 * 3 * 2 && subsets.iter().all(|genes| !genes.contains(&1)));

    let shards = [0, 1, 2].map(|rank| sampler.clone().shard(rank, 3).unwrap().draw(77));
    assert_eq!(shards.each_ref().map(|draw| &draw.pairs[..]).concat(), draws[77].pairs);
    assert!(shards.iter().all(|draw| draw.genes == draws[77].genes));
    assert!(
        Sampler::new(&attention, 6, 3, 10)
            .unwrap()
            .between(&[0], &[1, 2])
            .unwrap()
            .steps(0..200)
            .ne(draws)
    );
    assert_eq!(sampler.clone().among(&[(2, 1)]).unwrap().draw(0).pairs, [(2, 1); 6]);
    assert!(
        sampler.clone().shard(0, 4).is_err()
            && sampler.shard(0, 0).is_err()
            && Sampler::new(&attention, 1, 5, 0).is_err()
    );
}

#[test]
fn burns_loader_gives_each_steps_features() {
    let features = RawFeatures::new(small_attention(), identity(5), 2)
        .unwrap()
        .normalize(Normalization::default())
        .unwrap();
    let (sampler, device) =
        (Sampler::new(features.raw().attention(), 4, 3, 0).unwrap(), Device::flex());
    let loader = DataLoaderBuilder::new(features.clone())
        .batch_size(2)
        .set_device(device.clone())
        .build(sampler.steps(10..13));
    let batches: Vec<_> =
        loader.iter().flat_map(|batch| numbers(batch.unwrap().unwrap().features)).collect();
    let expected = sampler
        .steps(10..13)
        .flat_map(|draw| numbers(features.lookup(&draw.pairs, &draw.genes, &device).unwrap()));
    assert_eq!(batches, expected.collect::<Vec<_>>());
}

#[test]
fn prefetching_works_ahead_in_order_and_stops() {
    let (made, seen) = mpsc::channel();
    let mut items = prefetch((0..).inspect(move |&item| made.send(item).unwrap()), 3);
    assert_eq!(seen.iter().take(3).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!([items.next(), items.next()], [Some(0), Some(1)]);
    drop(items);
    assert!(seen.iter().count() <= 2);
    assert!(
        std::panic::catch_unwind(|| prefetch((0..3).inspect(|&item| assert!(item < 2)), 1).count())
            .is_err()
    );
}

#[test]
fn saved_statistics_are_for_their_own_features() {
    let folder = tempfile::tempdir().unwrap();
    let (path, (mut values, columns)) = (folder.path().join("stats.json"), small());
    let raw = |values: &[f32], table: Table, top_k| {
        let [narrow, _] = both_forms(values, &columns);
        RawFeatures::new(Attention::from_arrays(SMALL, narrow).unwrap(), table, top_k).unwrap()
    };
    let settings = Normalization { target_std: 0.5, ..Normalization::default() };
    let measured =
        RawFeatures::new(small_attention(), identity(5), 2).unwrap().normalize(settings).unwrap();
    measured.save_statistics(&path).unwrap();
    assert_eq!(
        raw(&values, identity(5), 2).load_statistics(&path).unwrap().statistics(),
        measured.statistics()
    );

    let refused = |raw: RawFeatures, what| matches!(raw.load_statistics(&path), Err(Error::OtherStatistics(other)) if other.contains(what));
    assert!(refused(raw(&values, identity(5), 3), "top_k"));
    assert!(refused(raw(&values, Table::new(&[0.5; 25], 5).unwrap(), 2), "table"));
    values[29] *= 2.0;
    assert!(refused(raw(&values, identity(5), 2), "attention"));
}
