//! The shape of a column of Arrow's fixed-shape tensors.
//!
//! Parquet stores such a column as flat lists. Only the Arrow schema in the footer, a FlatBuffer in
//! Base64, has the shape.

use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;

// The numbers of the tables' fields, from Arrow's `Message.fbs` and `Schema.fbs`.
const MESSAGE_SCHEMA: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_NAME: usize = 0;
const FIELD_CHILDREN: usize = 5;
const FIELD_METADATA: usize = 6;
const PAIR_VALUE: usize = 1;
/// A marker and a length come before the FlatBuffer.
const PREFIX_BYTES: usize = 8;

#[derive(serde::Deserialize)]
struct Tensor {
    shape: Vec<usize>,
}

/// `path` is the column's. `None` if it is no tensor, or the footer does not say.
pub(super) fn shape(footer: &FileMetaData, path: &[String]) -> Option<Vec<usize>> {
    let schema = footer.key_value_metadata()?.iter().find(|pair| pair.key == "ARROW:schema")?;
    let bytes = BASE64_STANDARD.decode(schema.value.as_ref()?).ok()?;
    let message = Place { bytes: &bytes, at: PREFIX_BYTES }.follow()?;
    let mut fields = message.field(MESSAGE_SCHEMA)?.field(SCHEMA_FIELDS)?;
    for name in path {
        let has_name = |field: &Place<'_>| field.text(FIELD_NAME) == Some(name.as_bytes());
        let field = fields.items().find(has_name)?;
        for pair in field.field(FIELD_METADATA).into_iter().flat_map(Place::items) {
            if let Ok(Tensor { shape }) = serde_json::from_slice(pair.text(PAIR_VALUE)?) {
                return Some(shape);
            }
        }
        fields = field.field(FIELD_CHILDREN)?;
    }
    None
}

/// Where a table, a vector, a string or an offset to one is in a FlatBuffer.
#[derive(Clone, Copy)]
struct Place<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Place<'a> {
    fn skip(self, count: usize) -> Self {
        Self { at: self.at.saturating_add(count), ..self }
    }

    fn read<const N: usize>(self) -> Option<[u8; N]> {
        self.bytes.get(self.at..)?.first_chunk().copied()
    }

    /// An offset, or the length of a vector or a string.
    fn size(self) -> Option<usize> {
        Some(u32::from_le_bytes(self.read()?) as usize)
    }

    fn follow(self) -> Option<Self> {
        Some(self.skip(self.size()?))
    }

    /// A table starts with the distance back to a list of its own size, the table's, and where
    /// each field is.
    fn field(self, number: usize) -> Option<Self> {
        let distance = i32::from_le_bytes(self.read()?);
        let list = Self { at: self.at.checked_add_signed(-(distance as isize))?, ..self };
        let entry = 4 + 2 * number;
        let is_listed = entry < usize::from(u16::from_le_bytes(list.read()?));
        let offset = u16::from_le_bytes(list.skip(entry).read()?);
        if is_listed && offset > 0 { self.skip(offset.into()).follow() } else { None }
    }

    /// A table's field that is a string.
    fn text(self, number: usize) -> Option<&'a [u8]> {
        let string = self.field(number)?;
        self.bytes.get(string.skip(4).at..)?.get(..string.size()?)
    }

    /// A vector's tables.
    fn items(self) -> impl Iterator<Item = Self> {
        (1..=self.size().unwrap_or(0)).map_while(move |number| self.skip(4 * number).follow())
    }
}
