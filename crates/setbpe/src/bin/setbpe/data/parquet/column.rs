//! One Parquet column's values, whichever type and kind of list they are stored in.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use parquet::basic::Type;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::cell::{Cell, Meaning};
use super::tensor;
use crate::data::MAX_VALUES;
use crate::data::table::WHOLE_CHUNKS;

/// The levels that writers put between a list and its values.
const LIST_LEVELS: [&str; 6] = ["list", "element", "item", "array", "bag", "array_element"];
const ROWS_AT_A_TIME: usize = 4096;

pub(super) struct Column<'a> {
    /// A struct's field `x` is `name.x`.
    pub(super) name: String,
    file: &'a SerializedFileReader<File>,
    place: usize,
    descriptor: &'a ColumnDescriptor,
    meaning: Meaning,
}

impl<'a> Column<'a> {
    pub(super) fn all(file: &'a SerializedFileReader<File>) -> Vec<Self> {
        let mut all = Vec::new();
        let descriptors = file.metadata().file_metadata().schema_descr().columns();
        for (place, descriptor) in descriptors.iter().enumerate() {
            let mut levels = descriptor.path().parts().iter().map(String::as_str);
            let mut name = levels.next().unwrap_or_default().to_owned();
            let is_in_list = descriptor.max_rep_level() > 0;
            for level in levels.filter(|level| !(is_in_list && LIST_LEVELS.contains(level))) {
                name = format!("{name}.{level}");
            }
            all.push(Self { name, file, place, descriptor, meaning: Meaning::of(descriptor) });
        }
        all
    }

    pub(super) fn holds_numbers(&self) -> bool {
        !matches!(self.meaning, Meaning::Time | Meaning::Text)
    }

    pub(super) fn is_sortable(&self) -> bool {
        self.meaning != Meaning::Text && self.descriptor.physical_type() != Type::INT96
    }

    /// What it holds, if not numbers.
    pub(super) fn kind(&self) -> &'static str {
        if self.meaning == Meaning::Time { "times" } else { "text or bytes" }
    }

    /// The shape of each row, if the file says that they are tensors.
    pub(super) fn tensor_shape(&self) -> Option<Vec<usize>> {
        tensor::shape(self.file.metadata().file_metadata(), self.descriptor.path().parts())
    }

    /// How many values the footer says that it has.
    pub(super) fn stated_len(&self) -> usize {
        let groups = self.file.metadata().row_groups().iter();
        groups.fold(0, |sum, group| {
            sum.saturating_add(group.column(self.place).num_values() as usize)
        })
    }

    /// The value of each of the file's `rows`.
    pub(super) fn read_each<T>(
        &self,
        rows: usize,
        convert: impl Fn(Cell<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let name = &self.name;
        ensure!(self.stated_len() == rows, "`{name}` has not one value in each row");
        let (values, _) = self.read_lists(convert)?;
        ensure!(values.len() == rows, "`{name}` has {} values for {rows} rows", values.len());
        Ok(values)
    }

    /// The values of all rows, and how many each row has.
    pub(super) fn read_lists<T>(
        &self,
        convert: impl Fn(Cell<'_>) -> Result<T>,
    ) -> Result<(Vec<T>, usize)> {
        let name = &self.name;
        ensure!(
            self.descriptor.max_rep_level() < 2,
            "`{name}` holds lists of lists, so {WHOLE_CHUNKS}"
        );
        let levels = &self.descriptor.path().parts()[1..];
        ensure!(
            self.descriptor.max_rep_level() == 0
                || levels.last().is_none_or(|level| LIST_LEVELS.contains(&level.as_str())),
            "`{name}` is in a map or a list of structs; save one step to a row, as a list of numbers"
        );
        let stated_len = self.stated_len();
        ensure!(stated_len <= MAX_VALUES, "`{name}` is past the limit of 2^30 values");
        let mut rows = Rows { column: self, stated_len, values: Vec::new(), rows: 0, width: 0 };
        rows.read(convert).with_context(|| format!("`{name}`"))?;
        Ok((rows.values, rows.width))
    }
}

/// A column, as far as it has been read.
struct Rows<'a, T> {
    column: &'a Column<'a>,
    stated_len: usize,
    values: Vec<T>,
    rows: usize,
    width: usize,
}

impl<T> Rows<'_, T> {
    fn read(&mut self, convert: impl Fn(Cell<'_>) -> Result<T>) -> Result<()> {
        let Column { file, place, meaning, .. } = *self.column;
        for group in 0..file.num_row_groups() {
            match file.get_row_group(group)?.get_column_reader(place)? {
                ColumnReader::BoolColumnReader(reader) => {
                    self.append(reader, |&value| convert(Cell::Integer(value.into())))
                }
                ColumnReader::Int32ColumnReader(reader) => self.append(reader, |&value| {
                    convert(meaning.of_integer(value.into(), value.cast_unsigned().into()))
                }),
                ColumnReader::Int64ColumnReader(reader) => self.append(reader, |&value| {
                    convert(meaning.of_integer(value, value.cast_unsigned()))
                }),
                ColumnReader::FloatColumnReader(reader) => {
                    self.append(reader, |&value| convert(Cell::Float(value.into())))
                }
                ColumnReader::DoubleColumnReader(reader) => {
                    self.append(reader, |&value| convert(Cell::Float(value)))
                }
                ColumnReader::ByteArrayColumnReader(reader) => {
                    self.append(reader, |value| convert(meaning.of_bytes(value.data())))
                }
                ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                    self.append(reader, |value| convert(meaning.of_bytes(value.data())))
                }
                ColumnReader::Int96ColumnReader(_) => bail!("it holds times"),
            }?;
        }
        Ok(())
    }

    fn append<S: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<S>,
        convert: impl Fn(&S::T) -> Result<T>,
    ) -> Result<()> {
        loop {
            let mut definitions = Vec::new();
            let mut repetitions = Vec::new();
            let mut stored = Vec::new();
            let (_, _, levels) = reader.read_records(
                ROWS_AT_A_TIME,
                Some(&mut definitions),
                Some(&mut repetitions),
                &mut stored,
            )?;
            if levels == 0 {
                return Ok(());
            }
            // A column that is no list has no such levels, and each of its values starts a row.
            repetitions.resize(levels, 0);
            self.count_rows(&definitions, &repetitions)?;
            ensure!(
                self.values.len() + levels <= self.stated_len,
                "it is longer than its footer says"
            );
            self.values.reserve(stored.len());
            for value in &stored {
                self.values.push(convert(value)?);
            }
        }
    }

    /// A repetition level of 0 starts a row. A definition level under the highest is a null, or an
    /// empty list.
    fn count_rows(&mut self, definitions: &[i16], repetitions: &[i16]) -> Result<()> {
        let defined = self.column.descriptor.max_def_level();
        let first_null = definitions.iter().position(|&level| level != defined);
        let mut end = 0;
        for row in repetitions.chunk_by(|_, &next| next != 0) {
            end += row.len();
            ensure!(
                first_null.is_none_or(|place| place >= end),
                "row {} is empty or holds a null; fill it in or remove it",
                self.rows
            );
            if self.rows == 0 {
                self.width = row.len();
            }
            ensure!(
                row.len() == self.width,
                "row {} has {} dimensions, but earlier ones have {}",
                self.rows,
                row.len(),
                self.width
            );
            self.rows += 1;
        }
        Ok(())
    }
}
