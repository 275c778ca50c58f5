//! Numbers as a file stores them, and as the kernel takes them.

use half::f16;
use hdf5::datatype::ByteOrder;
use hdf5::{Datatype, H5Type};

/// Values or columns, in one of the two forms of [`Entries`](crate::Entries).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    F16,
    F32,
    U16,
    U32,
}

impl Form {
    pub(super) fn size(self) -> usize {
        if matches!(self, Self::F16 | Self::U16) { 2 } else { 4 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Element {
    pub(super) size: usize,
    /// Writes numbers of this type in a form. Both slices hold as many.
    pub(super) convert: fn(&[u8], &mut [u8]),
    /// Whether the bytes are in that form already.
    pub(super) is_ready: bool,
}

/// Evaluates to the element if `$dtype` is one of the types, with `$convert` as its conversion.
macro_rules! among {
    ($dtype:ident, $is_swapped:ident, [$($type:ty),+], |$number:ident| $convert:expr) => {
        None$(.or_else(|| {
            fn convert<const SWAP: bool>(from: &[u8], to: &mut [u8]) {
                each::<{ size_of::<$type>() }, _, SWAP>(from, to, |bytes| {
                    let $number = <$type>::from_ne_bytes(bytes);
                    $convert.to_ne_bytes()
                })
            }
            let convert = if $is_swapped { convert::<true> } else { convert::<false> };
            $dtype.is::<$type>().then_some(Element { size: size_of::<$type>(), convert, is_ready: false })
        }))+
    };
}

#[inline(always)]
fn each<const FROM: usize, const TO: usize, const SWAP: bool>(
    from: &[u8],
    to: &mut [u8],
    convert: impl Fn([u8; FROM]) -> [u8; TO],
) {
    for (&(mut from), to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        if SWAP {
            <[u8]>::reverse(&mut from);
        }
        *to = convert(from);
    }
}

impl Element {
    /// `None` for a type that only the library can convert. A column that does not fit its form
    /// becomes the largest, which is no gene's.
    #[allow(
        clippy::useless_conversion,
        clippy::unnecessary_fallible_conversions,
        reason = "one expression serves all types"
    )]
    pub(super) fn new(dtype: &Datatype, form: Form, genes: usize) -> Option<Self> {
        let native = if cfg!(target_endian = "little") {
            ByteOrder::LittleEndian
        } else {
            ByteOrder::BigEndian
        };
        let (is_swapped, dtype) =
            (dtype.byte_order() != native, dtype.with_byte_order(native).ok()?);
        let is_ready = match form {
            Form::F16 => dtype.is::<f16>(),
            Form::F32 => dtype.is::<f32>(),
            // Past that size, a negative column would pass for a valid one.
            Form::U16 => dtype.is::<u16>() || dtype.is::<i16>() && genes <= 1 << 15,
            Form::U32 => dtype.is::<u32>() || dtype.is::<i32>(),
        };
        if is_ready && !is_swapped {
            return Some(Self::ready(form));
        }
        match form {
            Form::F16 => among!(dtype, is_swapped, [f16], |value| value).or(among!(
                dtype,
                is_swapped,
                [f64],
                |value| f16::from_f64(value)
            )),
            Form::F32 => {
                among!(dtype, is_swapped, [f16, f32, f64], |value| (f64::from(value) as f32))
            }
            Form::U16 => {
                among!(dtype, is_swapped, [i8, u8, i16, u16, i32, u32, i64, u64], |column| {
                    u16::try_from(column).unwrap_or(u16::MAX)
                })
            }
            Form::U32 => {
                among!(dtype, is_swapped, [i8, u8, i16, u16, i32, u32, i64, u64], |column| {
                    u32::try_from(column).unwrap_or(u32::MAX)
                })
            }
        }
    }

    /// For f64 or i64, as which the library gives us numbers.
    pub(super) fn native<T: H5Type>(form: Form) -> hdf5::Result<Self> {
        let element = Self::new(&Datatype::from_type::<T>()?, form, usize::MAX);
        element.ok_or_else(|| "the library lacks a native type".into())
    }

    pub(super) fn ready(form: Form) -> Self {
        Self { size: form.size(), convert: |from, to| to.copy_from_slice(from), is_ready: true }
    }
}
