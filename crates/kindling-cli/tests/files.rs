//! Reading and writing files.

use std::fs;
use std::path::Path;

use kindling_cli::{Output, csv, npy, read_text};

fn with_header(folder: &Path, header: &str, data: &[u8]) -> std::path::PathBuf {
    let (path, len) = (folder.join("a.npy"), (header.len() as u16).to_le_bytes());
    fs::write(&path, [b"\x93NUMPY\x01\0", &len[..], header.as_bytes(), data].concat()).unwrap();
    path
}

#[test]
fn arrays_come_in_row_major_order_from_either_order_and_byte_order() {
    let folder = tempfile::tempdir().unwrap();
    let header = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }";
    let path = with_header(folder.path(), header, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0]);
    assert_eq!(npy::read_integers::<u16>(&path).unwrap().values, [1, 2, 3, 4, 5, 256]);
    assert!(
        format!("{:#}", npy::read_integers::<u8>(&path).unwrap_err()).contains("256 is out of")
    );

    let mut bytes = Vec::new();
    npy::write_header::<f32>(&mut bytes, &[1, 1]).unwrap();
    fs::write(&path, [&bytes[..], &0.5f32.to_ne_bytes()].concat()).unwrap();
    assert_eq!(
        npy::read_floats(&path).unwrap(),
        npy::Array { shape: vec![1, 1], values: vec![0.5] }
    );
}

#[test]
fn a_bad_array_is_refused_by_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (dtype, shape, cause) in [
        ("'<i8'", "(1,)", "not floats"),
        ("'<f4'", "(1,)", "goes on after"),
        ("'<f8'", "(1000000000,)", "cut short"),
        ("'<f8'", "(2000000000,)", "limit"),
        ("'<f8'", "(4294967296, 4294967296)", "limit"),
        ("[('a', '<f8')]", "(1,)", "not a plain array"),
        ("'<f8'", &"(".repeat(900), "not a plain array"),
        ("'<f8'", &" ".repeat(2000), "over 1 KiB"),
    ] {
        let header = format!("{{'descr': {dtype}, 'fortran_order': False, 'shape': {shape}}}");
        let error = npy::read_floats(&with_header(folder.path(), &header, &[0; 8])).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[test]
fn text_loses_its_byte_order_mark_and_keeps_to_its_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}a\r\n").unwrap();
    assert_eq!(read_text(file.path(), 1).unwrap(), "a\r\n");
    file.as_file().set_len(1 << 36).unwrap();
    assert!(read_text(file.path(), 1).unwrap_err().to_string().contains("limit of 1 MiB"));
    #[cfg(unix)]
    assert!(read_text(Path::new("/dev/zero"), 1).unwrap_err().to_string().contains("limit"));
}

#[test]
fn rows_know_their_lines() {
    for end in ["\n", "\r\n"] {
        let text = "\na;b\n\n\n ;\n\"c\nd\";e\nf".replace('\n', end);
        let rows: Vec<_> = csv::rows(&text, b';').map(|(line, row)| (line, row.len())).collect();
        assert_eq!(rows, [(2, 2), (6, 2), (8, 1)]);
    }
}

#[cfg(unix)]
#[test]
fn an_output_goes_through_a_link_and_never_replaces_it() {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&file, &link).unwrap();
    assert!(Output::new(&link, ["in"]).unwrap_err().to_string().contains("link to no file"));
    fs::write(&file, "old").unwrap();
    Output::new(&link, ["in"]).unwrap().write(|file| Ok(file.write_all(b"new")?)).unwrap();
    assert!(link.is_symlink() && fs::read(&file).unwrap() == b"new");
}

#[test]
fn an_output_replaces_no_input_or_data_and_nothing_until_it_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let [out, input, data] = ["out", "in", "cache.H5"].map(|name| folder.path().join(name));
    [&out, &input, &data].iter().for_each(|path| fs::write(path, "old").unwrap());
    for refused in
        [&folder.path().join("./in"), &data, &folder.path().join("no/out"), folder.path()]
    {
        assert!(Output::new(refused, [&input]).is_err(), "{refused:?}");
    }
    let write = |is_whole: bool| {
        Output::new(&out, [&input])?.write(|file| {
            file.write_all(b"new")?;
            if is_whole { Ok(()) } else { anyhow::bail!("cut short") }
        })
    };
    assert!(write(false).is_err());
    assert_eq!(
        (fs::read(&out).unwrap(), fs::read_dir(&folder).unwrap().count()),
        (b"old".into(), 3)
    );
    #[cfg(unix)]
    fs::set_permissions(&out, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    let permissions = fs::metadata(&out).unwrap().permissions();
    write(true).unwrap();
    assert_eq!(
        (fs::read(&out).unwrap(), fs::metadata(&out).unwrap().permissions()),
        (b"new".into(), permissions)
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_a_library_makes_private_gets_the_usual_mode() {
    let folder = tempfile::tempdir().unwrap();
    let [out, usual] = ["out", "usual"].map(|name| folder.path().join(name));
    fs::write(&usual, "").unwrap();
    let create = |path: &Path| Ok(tempfile::NamedTempFile::new_in(&folder)?.persist(path)?);
    Output::new(&out, ["in"]).unwrap().write_at(create).unwrap();
    assert_eq!(out.metadata().unwrap().permissions(), usual.metadata().unwrap().permissions());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_fresh_output_replaces_no_file_even_one_that_appears_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out");
    let output = Output::fresh(&out).unwrap();
    fs::write(&out, "old").unwrap();
    assert!(output.write(|file| Ok(file.write_all(b"new")?)).is_err());
    assert!(Output::fresh(&out).unwrap_err().to_string().contains("exists already"));
    assert_eq!(fs::read(&out).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn the_name_of_a_folder_is_refused_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["new/", "new/."] {
        let error = Output::fresh(&folder.path().join(name)).unwrap_err();
        assert!(error.to_string().contains("names a folder"), "{error}");
    }
}
