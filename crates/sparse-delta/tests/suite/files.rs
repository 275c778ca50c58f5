use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hdf5::H5Type;
use hdf5::dataset::FillTime;
use hdf5::types::{FixedAscii, VarLenUnicode};
use sparse_delta::{Attention, Error, Table, f16};
use tempfile::TempDir;

use crate::{SMALL, both_forms, look_up_small, small, small_attention};

fn put<T: H5Type>(file: &hdf5::File, name: &str, shape: &[usize], items: &[T], compressed: bool) {
    let builder = file.new_dataset::<T>().shape(shape);
    let builder = if compressed { builder.chunk([2, 3, 2]).shuffle().deflate(4) } else { builder };
    builder.create(name).unwrap().write_raw(items).unwrap();
}

fn write<V: H5Type, C: H5Type>(
    value: fn(f32) -> V,
    column: fn(u32) -> C,
    compressed: bool,
) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache.h5");
    let (file, (values, columns)) = (hdf5::File::create(&path).unwrap(), small());
    put(
        &file,
        "attn_values",
        &[3, 5, 2],
        &values.into_iter().map(value).collect::<Vec<_>>(),
        compressed,
    );
    put(
        &file,
        "attn_indices",
        &[3, 5, 2],
        &columns.into_iter().map(column).collect::<Vec<_>>(),
        compressed,
    );
    put(
        &file,
        "cell_names",
        &[3],
        &["a", "β", "c"].map(|name| name.parse::<VarLenUnicode>().unwrap()),
        false,
    );
    (folder, path)
}

fn usual() -> (TempDir, PathBuf) {
    write(f16::from_f32, |column| column as i16, false)
}

fn replace<T: H5Type>(path: &Path, name: &str, shape: &[usize], items: &[T]) {
    let file = hdf5::File::open_rw(path).unwrap();
    if file.link_exists(name) {
        file.unlink(name).unwrap();
    }
    put(&file, name, shape, items, false);
}

#[test]
fn columns_that_do_not_fit_are_not_wrapped() {
    for compressed in [false, true] {
        for (_folder, path) in [
            write(f16::from_f32, |_| -1i16, compressed),
            write(f16::from_f32, |_| 65_537i32, compressed),
            write(|value| value, |_| -1i8, compressed),
            write(|value| value, |_| 1u64 << 32, compressed),
        ] {
            assert!(matches!(
                look_up_small(Attention::open(path).unwrap()),
                Err(Error::BadColumn { .. })
            ));
        }
    }
}

#[test]
fn names_mask_and_basis() {
    let (_folder, path) = usual();
    assert_eq!(Attention::open(&path).unwrap().cell_names(), ["a", "β", "c"]);
    replace(
        &path,
        "cell_names",
        &[3],
        &["x", "yy", "zzz"].map(|name| FixedAscii::<3>::from_ascii(name).unwrap()),
    );
    replace(&path, "valid_gene_mask", &[5], &[true, false, false, true, true]);
    replace(&path, "pca_basis", &[5, 3], &[0.5f64; 15]);
    let attention = Attention::open(&path).unwrap();
    assert_eq!(attention.cell_names(), ["x", "yy", "zzz"]);
    assert_eq!(attention.valid_genes(), [0, 3, 4]);
    assert_eq!(Table::pca_basis(&path).unwrap().width(), 3);
}

#[test]
fn faults_in_a_file_are_named() {
    let expect = |cause: &str, spoil: &dyn Fn(&Path)| {
        let (_folder, path) = usual();
        spoil(&path);
        let message = Attention::open(&path).unwrap_err().to_string();
        assert!(
            message.contains("cache.h5") && message.contains(cause),
            "{message:?} lacks {cause:?}"
        );
    };
    expect("is empty", &|path| fs::write(path, "").unwrap());
    expect("is a folder", &|path| {
        fs::remove_file(path).and_then(|()| fs::create_dir(path)).unwrap()
    });
    expect("as HDF5", &|path| fs::write(path, "not HDF5 at all").unwrap());
    expect("truncated", &|path| fs::write(path, &fs::read(path).unwrap()[..1500]).unwrap());
    expect("`attn_values`: it is missing", &|path| {
        hdf5::File::open_rw(path).unwrap().unlink("attn_values").unwrap()
    });
    expect("[3, 5, 1]", &|path| replace(path, "attn_indices", &[3, 5, 1], &[0i16; 15]));
    expect("not integers", &|path| replace(path, "attn_indices", &[3, 5, 2], &[0f32; 30]));
    let (_elsewhere, other) = usual();
    expect("another file", &|path| {
        let file = hdf5::File::open_rw(path).unwrap();
        file.unlink("attn_values").unwrap();
        file.link_external(other.to_str().unwrap(), "attn_values", "attn_values").unwrap();
    });
    expect("not strings", &|path| replace(path, "cell_names", &[3], &[1, 2, 3]));
    expect("mask", &|path| replace(path, "valid_gene_mask", &[2], &[1u8, 0]));
    let (_folder, path) = usual();
    assert!(Table::pca_basis(path).unwrap_err().to_string().contains("`pca_basis`: it is missing"));
}

#[test]
fn a_file_that_changes_is_refused() {
    let (_folder, path) = usual();
    let attention = Attention::open(&path).unwrap();
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    assert!(look_up_small(Attention::open(&path).unwrap()).is_ok());
    assert!(matches!(look_up_small(attention), Err(Error::FileChanged { .. })));
}

#[cfg(unix)]
#[test]
fn an_open_file_is_not_mixed_with_one_that_takes_its_name() {
    let (_folder, path) = usual();
    let (_elsewhere, other) = write(|value| 2.0 * value, |column| column, false);
    replace(&path, "pca_basis", &[5, 1], &[1f32; 5]);
    replace(&other, "pca_basis", &[5, 1], &[2f32; 5]);
    let attention = Attention::open(&path).unwrap();
    fs::rename(other, &path).unwrap();
    assert_eq!(attention.pca_basis().unwrap().to_vec(), [1.0; 5]);
    assert_eq!(look_up_small(attention).unwrap(), look_up_small(small_attention()).unwrap());
}

#[test]
fn a_writer_and_a_reader_keep_each_other_out() {
    let (_folder, path) = usual();
    let attention = Attention::open(&path).unwrap();
    assert!(hdf5::File::open_rw(&path).is_err());
    drop(attention);
    let _writer = hdf5::File::open_rw(&path).unwrap();
    assert!(Attention::open(&path).unwrap_err().to_string().contains("open for writing"));
}

#[test]
fn any_column_under_a_zero_is_padding() {
    let (mut values, columns) = small();
    values[3] = 0.0;
    let [_, entries] = both_forms(&values, &columns);
    let expected = look_up_small(Attention::from_arrays(SMALL, entries).unwrap()).unwrap();
    let (_folder, path) = usual();
    replace(&path, "attn_values", &[3, 5, 2], &values);
    for padding in [-1, 5, i64::MAX] {
        let mut columns: Vec<_> = columns.iter().copied().map(i64::from).collect();
        columns[3] = padding;
        replace(&path, "attn_indices", &[3, 5, 2], &columns);
        assert_eq!(look_up_small(Attention::open(&path).unwrap()).unwrap(), expected);
    }
}

#[test]
fn names_mask_and_basis_must_have_been_written() {
    for (name, shape) in
        [("cell_names", &[3][..]), ("valid_gene_mask", &[5]), ("pca_basis", &[5, 2])]
    {
        let (_folder, path) = usual();
        {
            let file = hdf5::File::open_rw(&path).unwrap();
            _ = file.unlink(name);
            let builder = match name {
                "cell_names" => file.new_dataset::<FixedAscii<4>>(),
                _ => file.new_dataset::<f32>(),
            };
            builder.fill_time(FillTime::Never).shape(shape).create(name).unwrap();
        }
        let error = Attention::open(&path).and_then(|attention| attention.pca_basis()).unwrap_err();
        assert!(error.to_string().contains(&format!("`{name}`: all or part of it was never")));
    }
}

#[cfg(unix)]
#[test]
fn a_rewrite_that_hides_its_time_is_refused_but_a_new_link_is_not() {
    use std::os::unix::fs::MetadataExt;

    let (folder, path) = usual();
    let attention = Attention::open(&path).unwrap();
    fs::hard_link(&path, folder.path().join("link.h5")).unwrap();
    assert!(look_up_small(attention).is_ok());

    let (attention, before) = (Attention::open(&path).unwrap(), path.metadata().unwrap());
    // The clock of file times may tick slowly.
    while path.metadata().unwrap().ctime_nsec() == before.ctime_nsec() {
        fs::write(&path, fs::read(&path).unwrap()).unwrap();
    }
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(before.modified().unwrap())
        .unwrap();
    assert!(matches!(look_up_small(attention), Err(Error::FileChanged { .. })));
}
