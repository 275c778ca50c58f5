//! What a writer never reached is an error, and what it wrote as empty is not.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use burn::tensor::Device;
use hdf5::dataset::{AllocTime, FillTime};
use hdf5::types::{OwnedDynValue, VarLenUnicode};
use hdf5::{Extent, H5Type, SimpleExtents};
use ndarray::{Array3, s};
use sparse_delta::{
    Attention, DEFAULT_BUDGET, Entries, Error, Normalization, RawFeatures, Shape, Table, repack,
};

use crate::{identity, numbers};

const SHAPE: Shape = Shape { cells: 4, genes: 6, stored: 4 };
const SIZES: [usize; 3] = [SHAPE.cells, SHAPE.genes, SHAPE.stored];
const VALUES: &str = "attn_values";
const COLUMNS: &str = "attn_indices";

#[derive(Clone, Copy, Debug)]
enum Filling {
    Default,
    Never,
    Early,
    Seven,
}

#[derive(Clone, Copy, Debug)]
struct Layout {
    chunk: Option<[usize; 3]>,
    filling: Filling,
    /// With only the genes unlimited, the HDF5 library reads the chunks.
    is_for_library: bool,
}

fn layouts() -> Vec<Layout> {
    let mut layouts = Vec::new();
    for filling in [Filling::Default, Filling::Never, Filling::Early, Filling::Seven] {
        layouts.push(Layout { chunk: None, filling, is_for_library: false });
        for chunk in [[1, 6, 4], [3, 6, 4], [1, 2, 2], [2, 4, 3]] {
            for is_for_library in [false, true] {
                layouts.push(Layout { chunk: Some(chunk), filling, is_for_library });
            }
        }
    }
    layouts
}

/// The genes and entries of cell 2 that are written.
type Part = [Range<usize>; 2];
const ALL: Part = [0..6, 0..4];
const NOTHING: Part = [0..0, 0..0];

struct Cache {
    values: Array3<f32>,
    columns: Array3<i32>,
}

impl Cache {
    fn new() -> Self {
        let values = |(cell, gene, entry)| (1 + cell * 24 + gene * 4 + entry) as f32 / 128.0;
        let columns = |(cell, gene, entry)| ((cell + gene + entry) % 6) as i32;
        Self {
            values: Array3::from_shape_fn(SIZES, values),
            columns: Array3::from_shape_fn(SIZES, columns),
        }
    }

    /// Genes 4 and 5 are masked.
    fn write(&self, path: &Path, layout: Layout, of_values: Part, of_columns: Part) {
        let file = hdf5::File::create(path).unwrap();
        put(&file, VALUES, &self.values, layout, of_values);
        put(&file, COLUMNS, &self.columns, layout, of_columns);
        let names = ["c0", "c1", "c2", "c3"].map(|name| name.parse::<VarLenUnicode>().unwrap());
        file.new_dataset_builder().with_data(&names).create("cell_names").unwrap();
        file.new_dataset_builder()
            .with_data(&[1, 1, 1, 1, 0, 0])
            .create("valid_gene_mask")
            .unwrap();
    }

    fn in_memory(&self) -> Attention {
        let entries = Entries::F32 {
            values: self.values.iter().copied().collect(),
            columns: self.columns.iter().map(|&column| column as u32).collect(),
        };
        Attention::from_arrays(SHAPE, entries).unwrap()
    }
}

fn put<T>(file: &hdf5::File, name: &str, array: &Array3<T>, layout: Layout, written: Part)
where
    T: H5Type + From<u8> + Clone + Into<OwnedDynValue>,
{
    let builder = file.new_dataset::<T>();
    let mut builder = match layout.filling {
        Filling::Default => builder,
        Filling::Never => builder.fill_time(FillTime::Never),
        Filling::Early => builder.alloc_time(Some(AllocTime::Early)),
        Filling::Seven => builder.fill_value(T::from(7)),
    };
    if let Some(chunk) = layout.chunk {
        builder = builder.chunk(chunk);
    }
    let mut extents = SIZES.map(Extent::fixed);
    if layout.is_for_library {
        extents[1] = Extent::resizable(SHAPE.genes);
    }
    let dataset = builder.shape(SimpleExtents::from_vec(extents.into())).create(name).unwrap();
    for cell in 0..SHAPE.cells {
        let [genes, entries] = if cell == 2 { written.clone() } else { ALL };
        let part = array.slice(s![cell, genes.clone(), entries.clone()]);
        if !part.is_empty() {
            dataset.write_slice(&part.as_standard_layout(), (cell, genes, entries)).unwrap();
        }
    }
}

fn look_up(attention: Attention, cell: usize, genes: &[usize]) -> Result<Vec<f32>, Error> {
    let features = RawFeatures::new(attention, identity(SHAPE.genes), 6)?;
    features.lookup(&[(0, cell)], genes, &Device::flex()).map(numbers)
}

fn repacked(path: &Path) -> Result<Attention, Error> {
    let target = path.with_file_name("fast.h5");
    _ = std::fs::remove_file(&target);
    repack(path, &target, DEFAULT_BUDGET, |_| ControlFlow::Continue(()))?;
    Attention::open(target)
}

fn assert_never_written<T: std::fmt::Debug>(
    outcome: Result<T, Error>,
    dataset: &str,
    layout: Layout,
) {
    let cause = format!("`{dataset}`: cell \"c2\" (row 2) was never written");
    let is_named = outcome.as_ref().is_err_and(|error| error.to_string().contains(&cause));
    assert!(is_named, "{layout:?}: {outcome:?}");
}

/// The file and its repack give the features of `cache`, with the empty rows asked for first.
fn assert_reads_as(path: &Path, cache: &Cache, layout: Layout) {
    for attention in [Attention::open(path), repacked(path)] {
        let attention = attention.unwrap_or_else(|error| panic!("{layout:?}: {error}"));
        for genes in [&[5][..], &[0, 1, 2, 3, 4, 5]] {
            let expected = look_up(cache.in_memory(), 2, genes).unwrap();
            assert_eq!(look_up(attention.clone(), 2, genes).unwrap(), expected, "{layout:?}");
        }
    }
}

#[test]
fn a_cell_that_was_never_written_is_named_in_every_layout() {
    let cache = Cache::new();
    for layout in layouts() {
        for (of_values, of_columns, dataset) in
            [(NOTHING, NOTHING, VALUES), (NOTHING, ALL, VALUES), (ALL, NOTHING, COLUMNS)]
        {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("cache.h5");
            cache.write(&path, layout, of_values, of_columns);
            let attention = Attention::open(&path).unwrap();
            for genes in [&[5][..], &[0, 3]] {
                assert_never_written(look_up(attention.clone(), 2, genes), dataset, layout);
                let written = look_up(attention.clone(), 3, genes).unwrap();
                assert_eq!(written, look_up(cache.in_memory(), 3, genes).unwrap());
            }
            let features = RawFeatures::new(attention, identity(SHAPE.genes), 2).unwrap();
            let settings = Normalization { pairs: 20, ..Normalization::default() };
            assert_never_written(features.normalize(settings), dataset, layout);
            assert_never_written(repacked(&path), dataset, layout);
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        }
    }
}

#[test]
fn rows_and_cells_that_were_written_as_empty_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    for layout in layouts() {
        let mut cache = Cache::new();
        cache.values.slice_mut(s![2, 1.., ..]).fill(0.0);
        cache.columns.slice_mut(s![2, 1.., ..]).fill(0);
        cache.write(&path, layout, ALL, ALL);
        assert_reads_as(&path, &cache, layout);

        // Zeros alone are told from an unwritten cell only by a chunk of their own.
        let has_own_chunks = layout.chunk.is_some_and(|chunk| chunk[0] == 1)
            && !matches!(layout.filling, Filling::Early);
        cache.values.slice_mut(s![2, .., ..]).fill(0.0);
        cache.columns.slice_mut(s![2, .., ..]).fill(if has_own_chunks { 0 } else { -1 });
        cache.write(&path, layout, ALL, ALL);
        assert_reads_as(&path, &cache, layout);
    }
}

#[test]
fn only_masked_genes_and_padding_may_lack_their_chunks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let mut cache = Cache::new();
    cache.values.slice_mut(s![2, 4.., ..]).fill(0.0);
    cache.values.slice_mut(s![2, .., 2..]).fill(0.0);
    for is_for_library in [false, true] {
        let layout = Layout { chunk: Some([1, 2, 2]), filling: Filling::Default, is_for_library };
        cache.write(&path, layout, [0..4, 0..2], [0..4, 0..2]);
        assert_reads_as(&path, &cache, layout);

        let unfilled = Layout { filling: Filling::Never, ..layout };
        for (layout, of_values, of_columns, dataset) in [
            (layout, [0..2, 0..4], [0..2, 0..4], VALUES),
            (layout, [0..6, 0..2], ALL, VALUES),
            (layout, ALL, [0..6, 0..2], COLUMNS),
            (unfilled, [0..6, 0..2], [0..6, 0..2], VALUES),
        ] {
            cache.write(&path, layout, of_values, of_columns);
            assert_never_written(
                look_up(Attention::open(&path).unwrap(), 2, &[3]),
                dataset,
                layout,
            );
            assert_never_written(repacked(&path), dataset, layout);
        }
    }
}

#[test]
fn a_cell_whose_writer_stopped_half_way_gives_no_numbers_from_the_rest() {
    const HALF: Part = [0..3, 0..4];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let cache = Cache::new();
    for layout in layouts() {
        let mut cases = vec![(ALL, HALF, COLUMNS)];
        if matches!(layout.filling, Filling::Seven) {
            cases.extend([(HALF, ALL, VALUES), (HALF, HALF, VALUES)]);
        }
        for (of_values, of_columns, dataset) in cases {
            cache.write(&path, layout, of_values, of_columns);
            let attention = Attention::open(&path).unwrap();
            let written = look_up(attention.clone(), 2, &[0, 1]).unwrap();
            assert_eq!(written, look_up(cache.in_memory(), 2, &[0, 1]).unwrap());
            assert_never_written(look_up(attention, 2, &[3, 0]), dataset, layout);
            assert_never_written(repacked(&path), dataset, layout);
        }
    }
}

#[test]
fn rows_that_have_only_column_zero_by_chance_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    for layout in layouts() {
        let mut cache = Cache::new();
        cache.columns.slice_mut(s![2, 1, ..]).fill(0);
        cache.columns.slice_mut(s![2, 5, ..]).fill(0);
        cache.values.slice_mut(s![2, 5, 1..]).fill(-0.0);
        cache.write(&path, layout, ALL, ALL);
        assert_reads_as(&path, &cache, layout);
        let repeated = look_up(Attention::open(&path).unwrap(), 2, &[1]).unwrap();
        assert_eq!(repeated, look_up(cache.in_memory(), 2, &[1]).unwrap());
    }
}

#[test]
fn a_mask_may_be_left_to_a_fill_value_that_its_writer_chose() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let open_with = |fill: Option<u8>| {
        Cache::new().write(&path, layouts()[0], ALL, ALL);
        let file = hdf5::File::open_rw(&path).unwrap();
        file.unlink("valid_gene_mask").unwrap();
        let builder = match fill {
            Some(fill) => file.new_dataset::<u8>().fill_value(fill),
            None => file.new_dataset::<u8>(),
        };
        builder.shape(SHAPE.genes).create("valid_gene_mask").unwrap();
        drop(file);
        Attention::open(&path)
    };
    assert_eq!(open_with(Some(1)).unwrap().valid_genes(), [0, 1, 2, 3, 4, 5]);
    assert!(open_with(None).unwrap_err().to_string().contains("never written"));
}

#[test]
fn an_empty_cell_of_the_first_releases_repack_is_read() {
    const GENES: usize = 2048;
    let folder = tempfile::tempdir().unwrap();
    for (alignment, is_a_repack) in [(4096, true), (1, false)] {
        let path = folder.path().join(format!("{alignment}.h5"));
        let mut options = hdf5::File::with_options();
        let file =
            options.with_fapl(|access| access.alignment(1 << 16, alignment)).create(&path).unwrap();
        let first_cell_only =
            Array3::from_shape_fn([2, GENES, 4], |(cell, _, _)| u8::from(cell == 0));
        file.new_dataset_builder()
            .with_data(&first_cell_only.mapv(f32::from))
            .create(VALUES)
            .unwrap();
        file.new_dataset_builder()
            .with_data(&first_cell_only.mapv(i32::from))
            .create(COLUMNS)
            .unwrap();
        let names = ["c0", "c1"].map(|name| name.parse::<VarLenUnicode>().unwrap());
        file.new_dataset_builder().with_data(&names).create("cell_names").unwrap();
        file.close().unwrap();

        let features = RawFeatures::new(
            Attention::open(&path).unwrap(),
            Table::new(&[1.0; GENES], 1).unwrap(),
            1,
        );
        let outcome = features.unwrap().lookup(&[(0, 1)], &[7], &Device::flex()).map(numbers);
        assert_eq!(outcome.ok(), is_a_repack.then(|| vec![-1.0]));
    }
}
