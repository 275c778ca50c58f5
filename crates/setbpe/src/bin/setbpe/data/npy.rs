use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use half::f16;
use npyz::{NpyFile, Order, WriterBuilder};

use super::Data;

/// A file's shape and row-major values, of whichever type `$convert` is written for.
macro_rules! read {
    ($path:expr, $kinds:literal, [$($Stored:ty),*], |$value:ident| $convert:expr) => {{
        let bytes = std::fs::read($path)?;
        let header = NpyFile::new(&bytes[..]).context("it is not an npy file")?;
        let shape: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
        ensure!(shape.iter().fold(1usize, |size, &len| size.saturating_mul(len.max(1))) <= bytes.len(), "it is cut short");
        let mut values = None;
        $(if let Ok(stored) = NpyFile::new(&bytes[..])?.data::<$Stored>() {
            let convert = |$value: $Stored| $convert;
            values = Some(stored.map(|value| convert(value.context("it is cut short")?)).collect::<Result<Vec<_>>>()?);
        })*
        let values = values.with_context(|| format!("it holds {}, not {}", header.dtype().descr(), $kinds))?;
        let values = if header.order() == Order::Fortran { to_row_major(&shape, &values) } else { values };
        (shape, values)
    }};
}

fn to_row_major<T: Copy>(shape: &[usize], column_major: &[T]) -> Vec<T> {
    // Reading an index's digits from the last axis on gives its place with the axes reversed.
    let place = |index: usize| {
        shape
            .iter()
            .rev()
            .fold((index, 0), |(rest, place), len| (rest / len, place * len + rest % len))
            .1
    };
    (0..column_major.len()).map(|index| column_major[place(index)]).collect()
}

pub(crate) fn read_integers<T: TryFrom<i128> + Copy>(path: &Path) -> Result<(Vec<usize>, Vec<T>)> {
    Ok(read!(path, "integers", [i8, i16, i32, i64, u8, u16, u32, u64], |value| T::try_from(
        value.into()
    )
    .map_err(|_| anyhow!("{value} is out of range"))))
}

pub(super) fn read_episodes(data: &mut Data, path: &Path) -> Result<()> {
    let (shape, values) =
        read!(path, "floats", [f16, f32, f64], |value| Ok(Into::<f64>::into(value)));
    let ([steps, dimensions] | [_, steps, dimensions]) = shape[..] else {
        bail!("its shape is {shape:?}, not [steps, dims] or [episodes, steps, dims]");
    };
    values
        .chunks((steps * dimensions).max(1))
        .try_for_each(|episode| data.add_episode(episode, dimensions))
}

pub(crate) fn write(out: &mut dyn Write, shape: &[usize], values: Vec<f64>) -> Result<()> {
    let shape: Vec<_> = shape.iter().map(|&len| len as u64).collect();
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}
