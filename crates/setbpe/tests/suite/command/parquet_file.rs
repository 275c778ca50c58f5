//! Writes Parquet files of any type.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

pub(super) struct Column {
    schema: String,
    values: Values,
    /// The values in each row.
    width: usize,
    null: Option<usize>,
}

pub(super) enum Values {
    /// Cast to whichever type the column has.
    Numbers(Vec<f64>),
    Bytes(Vec<Vec<u8>>),
}

impl Column {
    /// `element` is a field named `element`, without its repetition.
    pub(super) fn list_of(name: &str, element: &str, width: usize, values: Values) -> Self {
        let list = format!("repeated group list {{ optional {element}; }}");
        let schema = format!("optional group {name} (LIST) {{ {list} }}");
        Self { schema, values, width, null: None }
    }

    pub(super) fn list(name: &str, width: usize, values: &[f64]) -> Self {
        Self::list_of(name, "double element", width, Values::Numbers(values.into()))
    }

    /// A column of one value a row, whose schema is given whole.
    pub(super) fn single(schema: &str, values: Values) -> Self {
        Self { schema: schema.into(), values, width: 1, null: None }
    }

    pub(super) fn integers(name: &str, values: impl IntoIterator<Item = u32>) -> Self {
        let values = Values::Numbers(values.into_iter().map(f64::from).collect());
        Self::single(&format!("optional int64 {name};"), values)
    }

    /// Puts a null before the value at `place`.
    pub(super) fn with_null(self, place: usize) -> Self {
        Self { null: Some(place), ..self }
    }

    fn write(&self, writer: &mut ColumnWriter<'_>, defined: i16) {
        let (numbers, bytes): (&[f64], &[Vec<u8>]) = match &self.values {
            Values::Numbers(numbers) => (numbers, &[]),
            Values::Bytes(bytes) => (&[], bytes),
        };
        let mut definitions = vec![defined; numbers.len() + bytes.len()];
        if let Some(place) = self.null {
            definitions.insert(place, defined - 1);
        }
        let repetitions: Vec<_> =
            (0..definitions.len()).map(|place| i16::from(place % self.width > 0)).collect();
        macro_rules! write_as {
            ($writer:ident, $values:ident, $convert:expr) => {{
                let values: Vec<_> = $values.iter().cloned().map($convert).collect();
                $writer.write_batch(&values, Some(&definitions), Some(&repetitions)).unwrap()
            }};
        }
        match writer {
            ColumnWriter::BoolColumnWriter(to) => write_as!(to, numbers, |value| value != 0.0),
            ColumnWriter::Int32ColumnWriter(to) => write_as!(to, numbers, |value| value as i32),
            ColumnWriter::Int64ColumnWriter(to) => write_as!(to, numbers, |value| value as i64),
            ColumnWriter::FloatColumnWriter(to) => write_as!(to, numbers, |value| value as f32),
            ColumnWriter::DoubleColumnWriter(to) => write_as!(to, numbers, |value| value),
            ColumnWriter::ByteArrayColumnWriter(to) => write_as!(to, bytes, ByteArray::from),
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => write_as!(to, bytes, Into::into),
            ColumnWriter::Int96ColumnWriter(_) => panic!("no test has such a column"),
        };
    }
}

pub(super) fn write(path: &Path, columns: &[Column]) {
    write_compressed(path, columns, Compression::UNCOMPRESSED);
}

pub(super) fn write_compressed(path: &Path, columns: &[Column], compression: Compression) {
    write_with(path, columns, WriterProperties::builder().set_compression(compression).build());
}

/// `schema` is as Arrow's writers put it in the footer.
pub(super) fn write_with_arrow_schema(path: &Path, columns: &[Column], schema: &str) {
    let pairs = vec![KeyValue::new("ARROW:schema".into(), schema.to_owned())];
    write_with(
        path,
        columns,
        WriterProperties::builder().set_key_value_metadata(Some(pairs)).build(),
    );
}

fn write_with(path: &Path, columns: &[Column], properties: WriterProperties) {
    let fields: String = columns.iter().map(|column| column.schema.as_str()).collect();
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = File::create(path).unwrap();
    let mut file = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties)).unwrap();
    let defined: Vec<_> =
        file.schema_descr().columns().iter().map(|column| column.max_def_level()).collect();
    let mut group = file.next_row_group().unwrap();
    for (column, defined) in columns.iter().zip(defined) {
        let mut writer = group.next_column().unwrap().unwrap();
        column.write(writer.untyped(), defined);
        writer.close().unwrap();
    }
    group.close().unwrap();
    file.close().unwrap();
}
