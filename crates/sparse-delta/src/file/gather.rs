//! Copies wanted rows out of blocks of any shape.

use kindling_tensor::Buffer;

use super::map;
use super::plane::Plane;
use super::rows::FileRows;
use crate::Error;

impl FileRows {
    /// `[cells, genes, stored]` in the kernel's form. Each block is decoded once.
    pub(super) fn gather(
        &self,
        plane: &Plane,
        cells: &[usize],
        genes: &[usize],
    ) -> Result<Buffer, Error> {
        let row_bytes = self.row_bytes();
        let is_guarded = map::is_guarded();
        let mut gathered = Buffer::new(cells.len() * genes.len() * row_bytes)?;
        let mut tasks = Vec::new();
        let mut by_cell = gathered.chunks_exact_mut(genes.len() * row_bytes);
        for cells in cells.chunk_by(|a, b| a / plane.block[0] == b / plane.block[0]) {
            let mut rests: Vec<_> = by_cell.by_ref().take(cells.len()).collect();
            for genes in genes.chunk_by(|a, b| a / plane.block[1] == b / plane.block[1]) {
                let outputs = rests
                    .iter_mut()
                    .filter_map(|rest| rest.split_off_mut(..genes.len() * row_bytes));
                tasks.push(Task { cells, genes, outputs: outputs.collect(), is_guarded });
            }
        }
        self.in_parallel(plane, &mut tasks, |task, next| {
            let upcoming = next.into_iter().flat_map(|next| next.blocks(plane));
            for at in upcoming {
                if !self.cache.has((plane.name, plane.number(at))) {
                    plane.read_ahead(&self.file, at);
                }
            }
            for at in task.blocks(plane) {
                self.copy_block(plane, at, task)?;
            }
            Ok(())
        })?;
        Ok(gathered)
    }

    fn copy_block(&self, plane: &Plane, at: [usize; 3], task: &mut Task<'_>) -> Result<(), Error> {
        if plane.lacks_block(at) {
            task.fill_blanks(plane, at);
            return Ok(());
        }
        let key = (plane.name, plane.number(at));
        let block = match self.cache.get(key) {
            Some(block) => block,
            None => self.cache.insert(key, plane.load(&self.file, at)?),
        };
        let [cells, genes, entries] = plane.block;
        let stored = self.shape.stored;
        let wanted = task.genes;
        let part = plane.entries_of_block(at);
        let len = part.len();
        let rows_of = move |cell: usize| {
            let starts =
                wanted.iter().map(move |gene| (cell % cells * genes + gene % genes) * entries);
            starts.map(move |start| start..start + len)
        };
        block.read_ahead(self.file.watch.file(), task.cells.iter().copied().flat_map(rows_of));
        let element = block.element;
        let size = plane.form.size();
        let mut spare = Vec::new();
        for (&cell, output) in task.cells.iter().zip(&mut task.outputs) {
            for (from, to) in rows_of(cell).zip(output.chunks_exact_mut(stored * size)) {
                let range = from.start * element.size..from.end * element.size;
                let from = if task.is_guarded {
                    &block.bytes()[range]
                } else {
                    let read = block.read(self.file.watch.file(), range, &mut spare);
                    read.map_err(|error| self.file.fault_in(plane.name, error))?
                };
                (element.convert)(from, &mut to[part.start * size..part.end * size]);
            }
        }
        Ok(())
    }
}

/// The wanted rows that share blocks, and for each cell where they go.
struct Task<'a> {
    cells: &'a [usize],
    genes: &'a [usize],
    outputs: Vec<&'a mut [u8]>,
    /// Whether maps may be touched.
    is_guarded: bool,
}

impl Task<'_> {
    /// Gives the entries of a missing chunk the fill value.
    fn fill_blanks(&mut self, plane: &Plane, at: [usize; 3]) {
        let part = plane.entries_of_block(at);
        let size = plane.form.size();
        for output in &mut self.outputs {
            for row in output.chunks_exact_mut(plane.sizes[2] * size) {
                for entry in row[part.start * size..part.end * size].chunks_exact_mut(size) {
                    entry.copy_from_slice(&plane.fill.blank);
                }
            }
        }
    }

    fn blocks(&self, plane: &Plane) -> impl Iterator<Item = [usize; 3]> + use<> {
        let cells = self.cells[0] / plane.block[0];
        let genes = self.genes[0] / plane.block[1];
        (0..plane.counts()[2]).map(move |entries| [cells, genes, entries])
    }
}
