use std::ops::ControlFlow;

use burn::tensor::{Device, Tensor};
use hdf5::types::VarLenUnicode;
use sparse_delta::{
    Attention, CacheWriter, DEFAULT_BUDGET, Error, Genes, RawFeatures, Table, ValueType, repack,
};

use crate::{identity, numbers};

fn dense(rows: [[f32; 3]; 3]) -> Tensor<2> {
    Tensor::from_data(rows, &Device::flex())
}

#[test]
fn a_written_cache_keeps_the_largest_of_each_row() {
    for value_type in [ValueType::F16, ValueType::F32] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cache.h5");
        let mut writer = CacheWriter::create(&path, 3, 2, value_type).unwrap();
        writer.push("zero", &dense([[0.0; 3]; 3])).unwrap();
        let refusal =
            writer.push("bad", &dense([[0.0; 3], [0.0, 0.0, f32::NAN], [0.0; 3]])).unwrap_err();
        assert!(refusal.to_string().contains("\"bad\", gene 1, column 2"));
        assert!(
            writer.push("zero", &dense([[1.0; 3]; 3])).unwrap_err().to_string().contains("taken")
        );
        assert!(writer.push("wide", &Tensor::zeros([3, 4], &Device::flex())).is_err());
        writer.push("é", &dense([[0.5, 0.25, 1.0], [2.0; 3], [1.0, -4.0, 0.5]])).unwrap();
        writer.set_valid_genes(&[true, false, true]).unwrap();
        writer.set_pca_basis(&identity(3)).unwrap();
        assert!(!path.exists());
        writer.finish().unwrap();

        let attention = Attention::open(&path).unwrap();
        assert_eq!(
            (attention.cell_names(), attention.valid_genes()),
            (&["zero".into(), "é".into()][..], vec![0, 2])
        );
        let features = RawFeatures::new(attention, Table::pca_basis(&path).unwrap(), 3).unwrap();
        let differences = features.lookup(&[("zero", "é")], Genes::All, &Device::flex()).unwrap();
        assert_eq!(numbers(differences), [0.5, 0.0, 1.0, 2.0, 2.0, 0.0, 1.0, -4.0, 0.0]);
        assert!(
            CacheWriter::create(&path, 3, 2, value_type)
                .unwrap_err()
                .to_string()
                .contains("exists")
        );
    }
}

#[test]
fn unfinished_work_leaves_nothing_and_a_repack_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (source, target) = (folder.path().join("cache.h5"), folder.path().join("fast.h5"));
    let started = |path| {
        let mut writer = CacheWriter::create(path, 3, 2, ValueType::F16).unwrap();
        writer.push("a", &dense([[1.0; 3]; 3])).unwrap();
        assert!(writer.push("b", &dense([[1e5; 3]; 3])).is_err());
        writer
    };
    drop(started(&target));
    started(&source).finish().unwrap();
    let note: VarLenUnicode = "K562".parse().unwrap();
    {
        let file = hdf5::File::open_rw(&source).unwrap();
        file.new_attr::<VarLenUnicode>().create("line").unwrap().write_scalar(&note).unwrap();
        file.dataset("attn_values")
            .unwrap()
            .new_attr_builder()
            .with_data(&[7, 8])
            .create("layers")
            .unwrap();
        file.create_group("obs")
            .unwrap()
            .new_dataset_builder()
            .with_data(&[1.5])
            .create("dose")
            .unwrap();
    }
    let before = std::fs::read(&source).unwrap();
    let go_on = |_| ControlFlow::Continue(());
    assert!(matches!(
        repack(&source, &target, DEFAULT_BUDGET, |_| ControlFlow::Break(())),
        Err(Error::Cancelled)
    ));
    assert!(repack(&source, &source, DEFAULT_BUDGET, go_on).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    repack(&source, &target, DEFAULT_BUDGET, go_on).unwrap();
    let file = hdf5::File::open(&target).unwrap();
    assert_eq!(file.attr("line").unwrap().read_scalar::<VarLenUnicode>().unwrap(), note);
    assert_eq!(
        file.dataset("attn_values").unwrap().attr("layers").unwrap().read_raw::<i32>().unwrap(),
        [7, 8]
    );
    assert_eq!(file.dataset("obs/dose").unwrap().read_raw::<f64>().unwrap(), [1.5]);
    assert_eq!(std::fs::read(&source).unwrap(), before);
}
