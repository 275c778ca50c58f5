use std::ops::ControlFlow;
use std::path::Path;

use super::{Unfinished, attributes};
use crate::Error;
use crate::file::rows::FileRows;
use crate::file::{COLUMNS, File, VALUES};

/// Rows are written this many bytes at a time, unless a chunk's are more.
const SLAB_BYTES: usize = 64 << 20;

/// Copies `source` to a new file in the fastest layout, within `budget` bytes of memory.
///
/// The attention becomes contiguous: f16 values with 16-bit columns, and any others f32 with 32-bit,
/// as lookups use them. All other datasets and attributes are copied as they are. `on_progress` is told
/// the share that is done, and may cancel.
pub fn repack(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    budget: usize,
    mut on_progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<(), Error> {
    let rows = FileRows::new(File::open(source.as_ref())?, budget)?;
    let (shape, source) = (rows.shape, &rows.file.hdf5);
    let output = Unfinished::create(target.as_ref(), shape, rows.planes[0].form, false)?;
    let copy_others = || {
        for name in
            source.member_names()?.iter().filter(|name| ![VALUES, COLUMNS].contains(&name.as_str()))
        {
            source
                .open_by_token(source.loc_info_by_name(name)?.token)?
                .copy_to(&output.hdf5, name)?;
        }
        attributes::copy(source, &output.hdf5)?;
        rows.planes
            .iter()
            .zip(&output.planes)
            .try_for_each(|(from, to)| attributes::copy(&from.dataset, to))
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
    output.finish()
}
