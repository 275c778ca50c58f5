use std::ops::ControlFlow;
use std::path::Path;

use super::{Unfinished, attributes};
use crate::file::rows::FileRows;
use crate::file::{COLUMNS, File, VALUES};
use crate::{Attention, Error};

/// Rows are written this many bytes at a time, unless a chunk's are more.
const SLAB_BYTES: usize = 64 << 20;

/// Copies `source` to a new file in the fastest layout, within `budget` bytes of memory.
///
/// The attention becomes contiguous: f16 values with 16-bit columns, and any others f32 with 32-bit,
/// as lookups use them. Other datasets, groups and attributes are copied, and links followed; a user block
/// and HDF5 references, such as dimension scales, are not kept. It returns the links and attributes that it
/// left out. `on_progress` is told the share that is done, and may cancel.
pub fn repack(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    budget: usize,
    mut on_progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<Vec<String>, Error> {
    // So that no copy is made which cannot be opened.
    Attention::open_within(&source, budget)?;
    let rows = FileRows::new(File::open(source.as_ref())?, budget)?;
    let (shape, source) = (rows.shape, &rows.file.hdf5);
    let output = Unfinished::create(target.as_ref(), shape, rows.planes[0].form, false)?;
    let mut left_out = Vec::new();
    let mut copy_others = || {
        for name in
            source.member_names()?.iter().filter(|name| ![VALUES, COLUMNS].contains(&name.as_str()))
        {
            match (source.dataset(name), source.group(name)) {
                (Ok(dataset), _) => dataset.copy_to(&output.hdf5, name)?,
                (_, Ok(group)) => group.copy_to(&output.hdf5, name)?,
                _ => left_out.push(format!("link {name:?}, which leads to no dataset or group")),
            }
        }
        attributes::copy(source, &output.hdf5, &mut left_out)?;
        rows.planes
            .iter()
            .zip(&output.planes)
            .try_for_each(|(from, to)| attributes::copy(&from.dataset, to, &mut left_out))
    };
    copy_others().map_err(|error| output.fault(error))?;

    let (all_cells, all_genes): (Vec<_>, Vec<_>) =
        ((0..shape.cells).collect(), (0..shape.genes).collect());
    let mut done = 0;
    for (number, plane) in rows.planes.iter().enumerate() {
        // Whole blocks where they fit, so that each is decoded once.
        let (row_bytes, block_rows) =
            (shape.stored * plane.form.size(), plane.block[0] * plane.block[1]);
        let room = block_rows.max(SLAB_BYTES / row_bytes).min(rows.gathered_bytes / row_bytes);
        let whole = |room: usize, block: usize| {
            if room < block { room.max(1) } else { room / block * block }
        };
        let genes = whole(room / plane.block[0], plane.block[1]).min(shape.genes);
        for cells in all_cells.chunks(whole(room / genes, plane.block[0])) {
            for genes in all_genes.chunks(genes) {
                let gathered = rows.gather(plane, cells, genes);
                rows.file.check_unchanged()?;
                output.write(
                    number,
                    [cells[0], genes[0]],
                    [cells.len(), genes.len(), shape.stored],
                    &gathered?,
                )?;
                done += cells.len() * genes.len();
                if on_progress(done as f64 / (2 * shape.cells * shape.genes) as f64).is_break() {
                    return Err(Error::Cancelled);
                }
            }
        }
    }
    output.finish().map(|()| left_out)
}
