//! Every way to store attention gives the features of the arrays.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use burn::tensor::Device;
use hdf5::dataset::ChunkOpts;
use hdf5::datatype::ByteOrder;
use hdf5::filters::{Filter, ScaleOffset};
use hdf5::types::VarLenUnicode;
use hdf5::{Datatype, H5Type};
use proptest::prelude::*;
use proptest::sample::select;
use rand_mt::Mt;
use sparse_delta::{
    Access, Attention, DEFAULT_BUDGET, Entries, Error, FileLayout, RawFeatures, Shape, Table, f16,
    repack,
};

use crate::{numbers, runner};

/// A cell is large enough to be mapped.
const LARGE: Shape = Shape { cells: 5, genes: 260, stored: 256 };
const SMALL: Shape = Shape { cells: 7, genes: 23, stored: 6 };

#[derive(Clone, Debug, Default)]
struct Storage {
    chunk: Option<[usize; 3]>,
    filters: Vec<Filter>,
    /// Among the floats or the integers below.
    dtype: usize,
    is_big_endian: bool,
    /// Whether chunks that reach past the end skip the filters.
    has_plain_edges: bool,
    /// The axes that may grow without limit, as bits. So may any that is shorter than a chunk.
    unlimited: u8,
}

/// Values and columns that every type holds exactly.
fn arrays(shape: Shape) -> [Vec<u8>; 2] {
    let (mut random, cell) = (Mt::new(0), shape.genes * shape.stored);
    [200, shape.genes.min(127) as u32]
        .map(|below| (0..shape.cells * cell).map(|_| (random.next_u32() % below) as u8).collect())
}

fn put<T: H5Type + From<u8>>(
    file: &hdf5::File,
    name: &str,
    shape: Shape,
    storage: &Storage,
    items: &[u8],
) {
    let order = if storage.is_big_endian { ByteOrder::BigEndian } else { ByteOrder::LittleEndian };
    let dtype = Datatype::from_type::<T>().unwrap().with_byte_order(order).unwrap();
    let mut builder = file.new_dataset_builder().empty_as(&dtype);
    if let Some(chunk) = storage.chunk {
        builder = builder.chunk(chunk).set_filters(&storage.filters);
        if storage.has_plain_edges {
            builder = builder.chunk_opts(ChunkOpts::DONT_FILTER_PARTIAL_CHUNKS);
        }
    }
    let extent = |axis: usize| {
        let len = [shape.cells, shape.genes, shape.stored][axis];
        let limit = storage.chunk.map_or(Some(len), |chunk| {
            (storage.unlimited >> axis & 1 == 0 && chunk[axis] <= len).then_some(len + 9 * axis)
        });
        hdf5::Extent::new(len, limit)
    };
    let dataset =
        builder.shape(hdf5::SimpleExtents::from_vec([0, 1, 2].map(extent).into())).create(name);
    let items: Vec<_> = items.iter().map(|&item| T::from(item)).collect();
    dataset.unwrap().write_raw(&items).unwrap();
}

fn write(
    folder: &Path,
    shape: Shape,
    [of_values, of_columns]: [&Storage; 2],
    is_newest: bool,
) -> PathBuf {
    let (path, [values, columns]) = (folder.join("cache.h5"), arrays(shape));
    let mut options = hdf5::File::with_options();
    if is_newest {
        options
            .with_fapl(|access| access.libver_latest())
            .with_fcpl(|creation| creation.userblock(512));
    }
    let file = options.create(&path).unwrap();
    [put::<f16>, put::<f16>, put::<f32>, put::<f64>][of_values.dtype % 4](
        &file,
        "attn_values",
        shape,
        of_values,
        &values,
    );
    [put::<i16>, put::<u16>, put::<i32>, put::<u32>, put::<i64>, put::<u64>, put::<u8>]
        [of_columns.dtype % 7](&file, "attn_indices", shape, of_columns, &columns);
    let names: Vec<VarLenUnicode> =
        (0..shape.cells).map(|cell| format!("c{cell}").parse().unwrap()).collect();
    file.new_dataset_builder().with_data(&names).create("cell_names").unwrap();
    path
}

fn features(attention: Attention) -> Result<Vec<f32>, Error> {
    let Shape { cells, genes, .. } = attention.shape();
    let table = Table::new(&(0..2 * genes).map(|at| (at as f32).sin()).collect::<Vec<_>>(), 2)?;
    let (features, device) = (RawFeatures::new(attention, table, 4)?, Device::flex());
    let pairs = [(0, 1), (cells - 1, 2), (3, 0)];
    let some = features.lookup(&pairs[1..], &[genes - 1, 0, 9, 9, 10], &device)?;
    let more = features.lookup(
        &pairs,
        &(0..genes).step_by(1 + genes / 50).collect::<Vec<_>>(),
        &device,
    )?;
    Ok([numbers(some), numbers(more)].concat())
}

fn expected(shape: Shape) -> Vec<f32> {
    let [values, columns] = arrays(shape);
    let entries = Entries::F32 {
        values: values.into_iter().map(f32::from).collect(),
        columns: columns.into_iter().map(u32::from).collect(),
    };
    features(Attention::from_arrays(shape, entries).unwrap()).unwrap()
}

fn storage(chunk: impl Strategy<Value = Option<[usize; 3]>>) -> impl Strategy<Value = Storage> {
    let (gzip, lzf, shuffle, sum) =
        (Filter::Deflate(1), Filter::LZF, Filter::Shuffle, Filter::Fletcher32);
    let pipelines = vec![
        vec![],
        vec![],
        vec![gzip.clone()],
        vec![lzf.clone()],
        vec![sum.clone()],
        vec![shuffle.clone()],
        vec![shuffle.clone(), gzip, sum.clone()],
        vec![sum, shuffle, lzf],
    ];
    let dtype = prop_oneof![Just(0), 0..28usize];
    (chunk, select(pipelines), dtype, prop::bool::weighted(0.2), any::<bool>(), 0..8u8).prop_map(
        |(chunk, filters, dtype, is_big_endian, has_plain_edges, unlimited)| Storage {
            chunk,
            filters,
            dtype,
            is_big_endian,
            has_plain_edges,
            unlimited,
        },
    )
}

fn check_layouts(
    shape: Shape,
    cases: u32,
    chunk: impl Strategy<Value = Option<[usize; 3]>> + Clone,
    budget: usize,
) {
    let (expected, budgets) = (expected(shape), select(vec![budget, DEFAULT_BUDGET]));
    let check = |(of_values, of_columns, is_newest, budget)| {
        let folder = tempfile::tempdir().unwrap();
        let (path, repacked) = (
            write(folder.path(), shape, [&of_values, &of_columns], is_newest),
            folder.path().join("fast.h5"),
        );
        prop_assert_eq!(&features(Attention::open_within(&path, budget)?)?, &expected);
        repack(&path, &repacked, budget, |_| ControlFlow::Continue(()))?;
        prop_assert_eq!(&features(Attention::open(&repacked)?)?, &expected);
        prop_assert_eq!(
            FileLayout::of(&repacked, DEFAULT_BUDGET)?.datasets.map(|dataset| dataset.access),
            [Access::InPlace; 2]
        );
        Ok(())
    };
    runner(cases)
        .run(&(storage(chunk.clone()), storage(chunk), any::<bool>(), budgets), check)
        .unwrap();
}

#[test]
fn any_small_chunks() {
    let whole_cells = (1..4usize).prop_map(|cells| [cells, SMALL.genes, SMALL.stored]);
    let chunk = prop_oneof![[1..9usize, 1..26, 1..8], whole_cells];
    check_layouts(SMALL, 150, prop::option::weighted(0.8, chunk), 128 << 10);
}

#[test]
fn chunks_that_are_mapped() {
    let chunks = vec![None, Some([1, 260, 256]), Some([2, 260, 256]), Some([3, 150, 200])];
    check_layouts(LARGE, 14, select(chunks), 16 << 20);
}

#[test]
fn the_library_takes_other_filters_and_too_many_chunks() {
    let scaled = Storage {
        chunk: Some([2, 5, 4]),
        filters: vec![Filter::ScaleOffset(ScaleOffset::Integer(0))],
        dtype: 2,
        ..Storage::default()
    };
    let tiny = Storage { chunk: Some([1, 1, 64]), ..Storage::default() };
    for (shape, storage) in [(SMALL, scaled), (LARGE, tiny)] {
        let folder = tempfile::tempdir().unwrap();
        let path = write(folder.path(), shape, [&Storage::default(), &storage], false);
        assert_eq!(FileLayout::of(&path, 1 << 20).unwrap().datasets[1].access, Access::Library);
        assert_eq!(
            features(Attention::open_within(&path, 1 << 20).unwrap()).unwrap(),
            expected(shape)
        );
    }
}

#[test]
fn a_damaged_chunk_is_named() {
    for filter in [Filter::Deflate(1), Filter::Fletcher32] {
        let folder = tempfile::tempdir().unwrap();
        let storage =
            Storage { chunk: Some([1, 23, 6]), filters: vec![filter], ..Storage::default() };
        let path = write(folder.path(), SMALL, [&storage; 2], false);
        let chunk =
            hdf5::File::open(&path).unwrap().dataset("attn_values").unwrap().chunk_info(1).unwrap();
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[(chunk.addr + chunk.size / 2) as usize] ^= 4;
        std::fs::write(&path, bytes).unwrap();
        let message = features(Attention::open(&path).unwrap()).unwrap_err().to_string();
        assert!(message.contains("`attn_values`: the chunk from cell 1"), "{message}");
        assert!(
            repack(
                &path,
                folder.path().join("fast.h5"),
                DEFAULT_BUDGET,
                |_| ControlFlow::Continue(())
            )
            .is_err()
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn the_cache_keeps_to_the_budget() {
    let folder = tempfile::tempdir().unwrap();
    let storage =
        Storage { chunk: Some([1, 260, 256]), filters: vec![Filter::LZF], ..Storage::default() };
    let path = write(folder.path(), LARGE, [&storage; 2], false);
    let stats_within = |budget| {
        let attention = Attention::open_within(&path, budget)?;
        features(attention.clone())?;
        Ok::<_, Error>(attention.cache_stats().unwrap())
    };
    let (roomy, tight) = (stats_within(DEFAULT_BUDGET).unwrap(), stats_within(1 << 20).unwrap());
    assert_eq!((roomy.misses, roomy.hits, roomy.evictions), (10, 8, 0));
    assert!(tight.misses - tight.evictions <= (1 << 20) / (260 * 256 * 2));
    assert!(
        stats_within(1 << 18).unwrap_err().to_string().contains("need a memory budget of 1 MiB")
    );
}
