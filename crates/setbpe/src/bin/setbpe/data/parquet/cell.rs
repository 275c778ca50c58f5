//! One stored Parquet value, as a number or an episode's id.

use anyhow::{Context, Result, bail, ensure};
use half::f16;
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::schema::types::ColumnDescriptor;

use crate::data::EpisodeId;

/// What the stored integers or bytes stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    /// Booleans, floats and signed integers are what they are stored as.
    Plain,
    Unsigned,
    Float16,
    /// An integer that is this many times the value.
    Decimal(f64),
    Time,
    Text,
}

pub(super) enum Cell<'a> {
    Integer(i128),
    Float(f64),
    Text(&'a [u8]),
}

impl Meaning {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        use ConvertedType::{DECIMAL, UINT_8, UINT_16, UINT_32, UINT_64};
        match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
            (Some(LogicalType::Float16), ..) => Self::Float16,
            (Some(LogicalType::Date | LogicalType::Time(_) | LogicalType::Timestamp(_)), ..)
            | (_, _, Type::INT96) => Self::Time,
            (_, DECIMAL, _) => Self::Decimal(10f64.powi(column.type_scale())),
            (_, UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => Self::Unsigned,
            // Polars' integers of 128 bits have no type of their own, and are little-endian.
            (None, _, Type::FIXED_LEN_BYTE_ARRAY) if column.type_length() == 16 => Self::Plain,
            (_, _, Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => Self::Text,
            _ => Self::Plain,
        }
    }

    /// `signed` and `unsigned` are the two readings of the same bits.
    pub(super) fn of_integer(self, signed: i64, unsigned: u64) -> Cell<'static> {
        match self {
            Self::Unsigned => Cell::Integer(unsigned.into()),
            Self::Decimal(factor) => Cell::Float(signed as f64 / factor),
            _ => Cell::Integer(signed.into()),
        }
    }

    pub(super) fn of_bytes(self, bytes: &[u8]) -> Cell<'_> {
        match (self, bytes) {
            (Self::Float16, &[low, high]) => Cell::Float(f16::from_le_bytes([low, high]).into()),
            (Self::Decimal(factor), [first, rest @ ..]) => {
                // Big-endian two's complement, of up to 256 bits.
                let leading = f64::from(first.cast_signed());
                let whole = rest.iter().fold(leading, |sum, &byte| sum * 256.0 + f64::from(byte));
                Cell::Float(whole / factor)
            }
            (Self::Plain, _) => match bytes.try_into() {
                Ok(bytes) => Cell::Integer(i128::from_le_bytes(bytes)),
                Err(_) => Cell::Text(bytes),
            },
            _ => Cell::Text(bytes),
        }
    }
}

pub(super) fn number(cell: Cell<'_>) -> Result<f64> {
    match cell {
        Cell::Integer(value) => Ok(value as f64),
        Cell::Float(value) => Ok(value),
        Cell::Text(_) => bail!("it holds text, not numbers"),
    }
}

/// A frame or a time, which may be spelt as text.
pub(super) fn finite_number(cell: Cell<'_>) -> Result<f64> {
    let value = match cell {
        Cell::Text(bytes) => {
            let text = String::from_utf8_lossy(bytes);
            text.parse().ok().with_context(|| format!("it holds {text:?}, not a number"))?
        }
        _ => number(cell)?,
    };
    ensure!(value.is_finite(), "it holds {value}");
    Ok(value)
}

pub(super) fn episode(cell: Cell<'_>) -> Result<EpisodeId> {
    Ok(match cell {
        Cell::Integer(value) => i64::try_from(value)
            .map_or_else(|_| EpisodeId::Name(value.to_string()), EpisodeId::Number),
        Cell::Float(_) => EpisodeId::from_float(finite_number(cell)?),
        Cell::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) => EpisodeId::from_text(text),
            Err(_) => EpisodeId::Name(bytes.escape_ascii().to_string()),
        },
    })
}
