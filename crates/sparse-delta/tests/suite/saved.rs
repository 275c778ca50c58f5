//! Saved statistics are refused once they would be wrong.

use std::fs;
use std::path::Path;

use serde_json::Value;
use sparse_delta::{Attention, Error, Normalization, RawFeatures, Shape};

use crate::{both_forms, identity};

const SHAPE: Shape = Shape { cells: 200, genes: 4, stored: 2 };
const SETTINGS: Normalization = Normalization { target_std: 1.0, pairs: 60, seed: 5 };

/// Gene 3 is masked. `edit` is given the values, and `form` picks f16 or f32.
fn features(form: usize, edit: impl Fn(&mut [f32])) -> RawFeatures {
    let mut values: Vec<_> = (0..1600u16).map(|at| f32::from(at % 97 + 1) / 128.0).collect();
    let columns: Vec<_> = (0..1600).map(|at| (at / 3 + at % 2 * 2) % 4).collect();
    edit(&mut values);
    let attention = Attention::from_arrays(SHAPE, both_forms(&values, &columns)[form].clone());
    let attention = attention.unwrap().with_valid_genes(vec![true, true, true, false]).unwrap();
    RawFeatures::new(attention, identity(4), 4).unwrap()
}

fn edit_json(path: &Path, edit: impl Fn(&mut Value)) {
    let mut saved = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    edit(&mut saved);
    fs::write(path, saved.to_string()).unwrap();
}

#[test]
fn an_edit_to_any_cell_is_refused_just_if_it_changes_them() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["1.json", "2.json"].map(|name| folder.path().join(name));
    let measured = features(0, |_| {}).normalize(SETTINGS).unwrap();
    for path in &paths {
        measured.save_statistics(path).unwrap();
    }
    edit_json(&paths[0], |saved| {
        saved["version"] = 1.into();
        saved.as_object_mut().unwrap().remove("checksum");
    });

    let mut refused = 0;
    for cell in 0..SHAPE.cells {
        let edited = features(cell % 2, |values| values[cell * 8 + cell % 4 * 2] += 1.0);
        let remeasured = edited.clone().normalize(SETTINGS).unwrap();
        let has_changed = remeasured.statistics() != measured.statistics();
        for path in &paths {
            match edited.clone().load_statistics(path) {
                Ok(_) => assert!(!has_changed, "cell {cell}"),
                Err(error) => assert!(has_changed && matches!(error, Error::OtherStatistics(_))),
            }
        }
        refused += usize::from(has_changed);
    }
    assert!((40..120).contains(&refused), "{refused}");
}

#[test]
fn edited_numbers_and_samples_are_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let raw = features(0, |_| {});
    let refusal = |pointer: &str, number: Value| {
        raw.clone().normalize(SETTINGS).unwrap().save_statistics(&file).unwrap();
        edit_json(file.path(), |saved| *saved.pointer_mut(pointer).unwrap() = number.clone());
        raw.clone().load_statistics(&file).unwrap_err().to_string()
    };
    assert!(refusal("/mean/1", 0.5.into()).contains("damaged"));
    assert!(refusal("/normalization/target_std", 0.into()).contains("damaged"));
    assert!(refusal("/normalization/seed", 6.into()).contains("compute them again"));
    assert!(refusal("/version", 3.into()).contains("a newer sparse-delta"));
}

#[cfg(unix)]
#[test]
fn saving_goes_through_a_link_and_keeps_the_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    let measured = features(0, |_| {}).normalize(SETTINGS).unwrap();
    symlink("file", &link).unwrap();
    assert!(measured.save_statistics(&link).unwrap_err().to_string().contains("link to no file"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    measured.save_statistics(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(measured.raw().clone().load_statistics(&file).is_ok());
}
