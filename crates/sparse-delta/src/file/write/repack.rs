use std::ops::ControlFlow;
use std::path::Path;

use hdf5::plist::file_create::SizeofInfo;
use hdf5::{IndexType, IterationOrder, LinkType, Location};

use super::{Unfinished, attributes};
use crate::Error;
use crate::file::plane::Plane;
use crate::file::reach::Reach;
use crate::file::rows::FileRows;
use crate::file::{COLUMNS, File, VALUES, vet};

/// Rows are written this many bytes at a time, unless a chunk's are more.
const SLAB_BYTES: usize = 64 << 20;

/// Copies `source` to a new file in the fastest layout, within `budget` bytes of memory.
///
/// The attention becomes contiguous: f16 values with 16-bit columns, and any others f32 with 32-bit,
/// as lookups use them. Other datasets, groups and attributes are copied, and links followed; a user block
/// and HDF5 references, such as dimension scales, are not kept. It returns the links and attributes that it
/// left out. A cell that was never written is an error. `on_progress` is told the share that is done, and may cancel.
pub fn repack(
    source: impl AsRef<Path>,
    target: impl AsRef<Path>,
    budget: usize,
    on_progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<Vec<String>, Error> {
    let (output, left_out) = File::open(source.as_ref())?.read(|file| {
        let rows = FileRows::new(file, budget)?;
        // So that no copy is made which cannot be opened.
        file.names(rows.shape.cells)?;
        let output = Unfinished::create(target.as_ref(), rows.shape, rows.planes[0].form, false)?;
        let left_out = copy_others(&rows, &output).map_err(|error| {
            file.fault(format!("cannot copy its other contents to the new file: {error}"))
        })?;
        copy_attention(&rows, &output, on_progress)?;
        Ok((output, left_out))
    })?;
    output.finish().map(|()| left_out)
}

/// Returns what it left out.
fn copy_others(rows: &FileRows, output: &Unfinished) -> hdf5::Result<Vec<String>> {
    let source = &rows.file.hdf5;
    // The library would copy objects with their narrow addresses into a file that has wide ones.
    if source.fcpl()?.sizes() != SizeofInfo::default() {
        return Err("its addresses or lengths are not of the usual 8 bytes".into());
    }
    let mut left_out = Vec::new();
    for (name, link) in source.links(IndexType::Name, IterationOrder::Increasing)? {
        if [VALUES, COLUMNS].contains(&name.as_str()) {
            continue;
        }
        let copy = |object: &Location| {
            vet::tree(object)?;
            object.copy_to(&output.hdf5, &name)
        };
        match (source.dataset(&name), source.group(&name)) {
            (Ok(dataset), _) => copy(&dataset)?,
            (_, Ok(group)) => copy(&group)?,
            // Only a named type, or damage, keeps a hard link from opening as either.
            (Err(error), _) if link.link_type == LinkType::Hard => {
                let dtype = source.committed_datatype(&name);
                let dtype = dtype.map_err(|_| format!("{name:?}: {error}"))?;
                vet::tree(&dtype)?;
                left_out.push(format!("the named type {name:?}"));
            }
            _ => left_out.push(format!("link {name:?}, which leads to no dataset or group")),
        }
    }
    attributes::copy(source, &output.hdf5, &mut left_out)?;
    for (from, to) in rows.planes.iter().zip(&output.planes) {
        attributes::copy(&from.dataset, to, &mut left_out)?;
    }
    Ok(left_out)
}

/// What has been seen of one cell so far.
#[derive(Clone, Default)]
struct Seen {
    reach: Reach,
    has_nonzero_value: bool,
}

fn copy_attention(
    rows: &FileRows,
    output: &Unfinished,
    mut on_progress: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<(), Error> {
    const VALUE_PLANE: usize = 0;
    let shape = rows.shape;
    let all_cells: Vec<_> = (0..shape.cells).collect();
    let all_genes: Vec<_> = (0..shape.genes).collect();
    for cell in 0..shape.cells {
        rows.check_chunks(cell, &all_genes)?;
    }
    let mut seen = vec![Seen::default(); shape.cells];
    let mut done = 0;
    for (number, plane) in rows.planes.iter().enumerate() {
        let slab = Slab::of(rows, plane);
        for cells in all_cells.chunks(slab.cells) {
            for genes in all_genes.chunks(slab.genes) {
                let mut gathered = rows.gather(plane, cells, genes)?;
                rows.file.check_unchanged()?;
                let by_cell = gathered.chunks_exact_mut(genes.len() * rows.row_bytes());
                for (seen, bytes) in seen[cells[0]..].iter_mut().zip(by_cell) {
                    rows.extend_reach(&mut seen.reach, number, genes[0], bytes);
                    if number == VALUE_PLANE {
                        seen.has_nonzero_value |= bytes.iter().any(|&byte| byte != 0);
                    } else if !seen.has_nonzero_value {
                        // Without chunks, only column -1 tells an empty cell from an unwritten one.
                        bytes.fill(0xff);
                    }
                }
                let sizes = [cells.len(), genes.len(), shape.stored];
                output.write(number, [cells[0], genes[0]], sizes, &gathered)?;
                done += cells.len() * genes.len();
                if on_progress(done as f64 / (2 * shape.cells * shape.genes) as f64).is_break() {
                    return Err(Error::Cancelled);
                }
            }
            for &cell in cells.iter().filter(|&&cell| seen[cell].reach.written_rows[number] == 0) {
                rows.check_contents(cell, std::iter::empty())?;
            }
        }
    }
    for (cell, seen) in seen.iter().enumerate() {
        rows.check_reach(cell, &seen.reach)?;
    }
    Ok(())
}

/// How many rows are copied at a time.
struct Slab {
    cells: usize,
    genes: usize,
}

impl Slab {
    /// Whole blocks where they fit, so that each is decoded once.
    fn of(rows: &FileRows, plane: &Plane) -> Self {
        let row_bytes = rows.row_bytes();
        let block_rows = plane.block[0] * plane.block[1];
        let room = block_rows.max(SLAB_BYTES / row_bytes).min(rows.gathered_bytes / row_bytes);
        let whole = |room: usize, block: usize| {
            if room < block { room.max(1) } else { room / block * block }
        };
        let genes = whole(room / plane.block[0], plane.block[1]).min(rows.shape.genes);
        Self { cells: whole(room / genes, plane.block[0]), genes }
    }
}
