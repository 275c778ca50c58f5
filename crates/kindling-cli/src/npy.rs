//! numpy's files.

use std::fs::File;
use std::io::{BufReader, Chain, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::f16;
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};

const MAX_VALUES: usize = 1 << 30;
/// A plain array's header takes 128.
const MAX_HEADER_BYTES: u64 = 1024;

/// An array of numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Array<T> {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// In row-major order, whichever the file has.
    pub values: Vec<T>,
}

/// Returns the array if its type is among these.
macro_rules! read_as {
    ($source:ident, [$($Stored:ty),+], $convert:expr, $wanted:literal) => {{
        $(let $source = match $source.read::<$Stored, _>($convert) {
            Ok(array) => return array,
            Err(source) => *source,
        };)+
        bail!("it holds {}, not {}", $source.file.dtype().descr(), $wanted)
    }};
}

/// A file of f16, f32 or f64.
pub fn read_floats(path: &Path) -> Result<Array<f64>> {
    let source = Source::open(path)?;
    read_as!(source, [f16, f32, f64], |value| Ok(Into::<f64>::into(value)), "floats")
}

/// A file of integers of any type, which must each fit in a `T`.
pub fn read_integers<T: TryFrom<i128> + Copy>(path: &Path) -> Result<Array<T>> {
    let convert = |value: i128| T::try_from(value).map_err(|_| anyhow!("{value} is out of range"));
    let source = Source::open(path)?;
    read_as!(
        source,
        [i8, i16, i32, i64, u8, u16, u32, u64],
        |value| convert(value.into()),
        "integers"
    )
}

/// A file of floats, integers or booleans.
pub fn read_numbers(path: &Path) -> Result<Array<f64>> {
    let source = Source::open(path)?;
    match source.file.dtype() {
        DType::Plain(plain) if matches!(plain.type_char(), TypeChar::Int | TypeChar::Uint) => {
            read_as!(
                source,
                [i8, i16, i32, i64, u8, u16, u32, u64],
                |value| Ok(Into::<i128>::into(value) as f64),
                "numbers"
            )
        }
        _ => {
            read_as!(source, [f16, f32, f64, bool], |value| Ok(Into::<f64>::into(value)), "numbers")
        }
    }
}

/// Starts a file. The row-major bytes of its `T`s, in this machine's byte order, must follow.
pub fn write_header<T: AutoSerialize>(out: &mut dyn Write, shape: &[usize]) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let header = npyz::WriteOptions::new_header_only().dtype(T::default_dtype());
    Ok(header.shape(&shape).writer(out).write_header_only().map(drop)?)
}

struct Source {
    file: NpyFile<BufReader<Chain<Cursor<Vec<u8>>, File>>>,
    shape: Vec<usize>,
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        let (mut file, mut start) = (File::open(path)?, Vec::new());
        (&mut file).take(MAX_HEADER_BYTES).read_to_end(&mut start)?;
        let data_bytes = file.metadata()?.len().saturating_sub(check_header(&start)?);
        let file = NpyFile::new(BufReader::with_capacity(1 << 16, Cursor::new(start).chain(file)));
        let file = file.context("it is not an npy file")?;
        let shape: Vec<_> = file.shape().iter().map(|&len| len as usize).collect();
        let size = shape.iter().fold(1usize, |size, &len| size.saturating_mul(len.max(1)));
        ensure!(size <= MAX_VALUES, "its shape {shape:?} is past the limit of 2^30 values");
        let value_bytes = file.dtype().num_bytes().unwrap_or(usize::MAX) as u64;
        ensure!(
            data_bytes <= file.len().saturating_mul(value_bytes),
            "it goes on after its array; save one array to a file"
        );
        Ok(Self { file, shape })
    }

    /// Itself again, if the file holds another type.
    fn read<S: Deserialize, T: Copy>(
        self,
        convert: impl Fn(S) -> Result<T>,
    ) -> Result<Result<Array<T>>, Box<Self>> {
        let (order, Self { file, shape }) = (self.file.order(), self);
        let stored = match file.try_data() {
            Ok(stored) => stored,
            Err(file) => return Err(Box::new(Self { file, shape })),
        };
        let values = stored.map(|value| convert(value.context("it is cut short")?));
        Ok(values.collect::<Result<Vec<_>>>().map(|values| Array {
            values: if order == Order::Fortran { to_row_major(&shape, &values) } else { values },
            shape,
        }))
    }
}

/// Where the data starts.
///
/// npyz allocates whatever length a header states, takes exponential time over nested brackets, and
/// multiplies the axes unchecked.
fn check_header(start: &[u8]) -> Result<u64> {
    let (len, rest) = match start.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => bail!("it is not an npy file"),
    };
    let header =
        rest.get(..len as usize).context("it is cut short, or its header is over 1 KiB")?;
    let count = |marks: &[u8]| header.iter().filter(|byte| marks.contains(byte)).count();
    ensure!(count(b"([{") <= 2 && count(b"x") == 0, "it is not a plain array of numbers");
    ensure!(count(b"0123456789") <= 19, "its shape is past the limit of 2^30 values");
    Ok((start.len() - rest.len() + header.len()) as u64)
}

fn to_row_major<T: Copy>(shape: &[usize], column_major: &[T]) -> Vec<T> {
    // Reading an index's digits from the last axis on gives its place with the axes reversed.
    let place = |index: usize| {
        let digits = shape.iter().rev();
        digits.fold((index, 0), |(rest, place), len| (rest / len, place * len + rest % len)).1
    };
    (0..column_major.len()).map(|index| column_major[place(index)]).collect()
}
