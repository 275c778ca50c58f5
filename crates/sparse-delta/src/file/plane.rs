//! One of the two large datasets, as a grid of blocks. A block is a chunk, or some whole cells.

use std::ops::Range;

use hdf5::dataset::ChunkOpts;
use hdf5::filters::Filter;
use hdf5::{Dataset, H5Type};
use kindling_tensor::Buffer;

use super::block::Block;
use super::element::{Element, Form};
use super::fill::Fill;
use super::map::Map;
use super::{Access, File, disk, filters, raw, vet};
use crate::{Error, Shape};

/// Smaller chunks are read whole, sooner than they are mapped.
const MAPPED_FROM: usize = 128 << 10;
/// Where a dataset has no chunks, small cells are grouped into blocks of about this many bytes.
const GROUPED_BYTES: usize = 4 << 20;

pub(super) struct Plane {
    pub(super) name: &'static str,
    pub(super) dataset: Dataset,
    pub(super) form: Form,
    /// The dataset's sizes, a chunk's and a block's.
    pub(super) sizes: [usize; 3],
    pub(super) chunk: Option<[usize; 3]>,
    pub(super) block: [usize; 3],
    pub(super) element: Element,
    pub(super) filters: Vec<Filter>,
    pub(super) fill: Fill,
    pub(super) places: Places,
}

pub(super) enum Places {
    Contiguous(u64),
    /// By block, in row-major order.
    Chunks(Vec<Option<Place>>),
    /// What we cannot decode or index, and what was never written.
    Library,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    offset: u64,
    len: usize,
    skipped_filters: u32,
}

impl Plane {
    pub(super) fn new(
        file: &File,
        (name, dataset): (&'static str, Dataset),
        shape: Shape,
        form: Form,
        budget: usize,
    ) -> Result<Self, Error> {
        let fault = |error: hdf5::Error| file.fault_in(name, error);
        let sizes = [shape.cells, shape.genes, shape.stored];
        let stored = Element::new(&dataset.dtype().map_err(fault)?, form, shape.genes);
        let creation = dataset.dcpl().map_err(fault)?;
        let filters = creation.get_filters().map_err(fault)?;
        let chunk = dataset.chunk().and_then(|chunk| <[usize; 3]>::try_from(chunk).ok());
        let element = stored.filter(|_| filters.iter().all(filters::is_ours));
        let size = element.map_or(8, |element| element.size);
        let grouped = (GROUPED_BYTES.min(budget / 16) / (shape.genes * shape.stored * size))
            .clamp(1, shape.cells);
        let block = chunk.unwrap_or([grouped, shape.genes, shape.stored]);
        if block.contains(&0)
            || block.iter().try_fold(8usize, |bytes, &len| bytes.checked_mul(len)).is_none()
        {
            return Err(
                file.fault_in(name, format!("its chunks are {block:?}; the file is damaged"))
            );
        }
        let mut plane = Self {
            name,
            dataset,
            form,
            sizes,
            chunk,
            block,
            element: element.unwrap_or(Element::ready(form)),
            filters,
            fill: Fill::of(&creation, form).map_err(fault)?,
            places: Places::Library,
        };

        let fits_index = plane.counts().iter().product::<usize>()
            <= (budget / 16 / size_of::<Option<Place>>()).max(1 << 12);
        // With a user block, a dataset that was never written has an offset too.
        let offset = plane.dataset.offset().filter(|_| plane.dataset.storage_size() > 0);
        let places = match (element, chunk, offset) {
            (Some(_), None, Some(offset)) => Some(Places::Contiguous(offset)),
            (Some(_), Some(_), _) if fits_index => plane.index_chunks().map_err(fault)?,
            _ => None,
        };
        match places {
            Some(places) => plane.places = places,
            None => {
                vet::dataset(&plane.dataset).map_err(fault)?;
                // Each call into the library is slow, so it is asked for whole rows, and many.
                let genes = ((1 << 15) / shape.stored)
                    .max(1)
                    .next_multiple_of(chunk.map_or(1, |chunk| chunk[1]));
                plane.block =
                    [chunk.map_or(1, |chunk| chunk[0]), genes.min(shape.genes), shape.stored];
                plane.element = Element::ready(form);
            }
        }
        if plane.scratch_bytes() > budget / 2 {
            let reason = format!(
                "its chunks of {:?} need a memory budget of {} MiB or more",
                plane.block,
                plane.scratch_bytes().div_ceil(1 << 19)
            );
            return Err(file.fault_in(name, reason));
        }
        Ok(plane)
    }

    /// `None` if the library's account of the chunks is not to be trusted. They are visited once, as
    /// asking for one, by number or by place, makes it walk through all before it.
    fn index_chunks(&self) -> hdf5::Result<Option<Places>> {
        // In a new-format file with one unlimited axis, it gives offsets as if that were the first.
        let (limits, mut is_sound) = (self.dataset.space()?.maxdims(), true);
        if limits[0].is_some() && limits.iter().filter(|limit| limit.is_none()).count() == 1 {
            return Ok(None);
        }
        let options = self.dataset.dcpl()?.get_chunk_opts()?.unwrap_or(ChunkOpts::empty());
        // No chunk's own mask tells of this.
        let edges_are_plain = options.contains(ChunkOpts::DONT_FILTER_PARTIAL_CHUNKS);
        let mut places = vec![None; self.counts().iter().product()];
        self.dataset.chunks_visit(|chunk| {
            let at: [usize; 3] =
                std::array::from_fn(|axis| chunk.offset[axis] as usize / self.block[axis]);
            is_sound &= at.iter().zip(self.counts()).all(|(&at, count)| at < count);
            if is_sound {
                let is_plain = edges_are_plain && self.overhangs(at);
                let place = Place {
                    offset: chunk.addr,
                    len: chunk.size as usize,
                    skipped_filters: if is_plain { u32::MAX } else { chunk.filter_mask },
                };
                places[self.number(at)] = Some(place);
            }
            0
        })?;
        Ok(is_sound.then_some(Places::Chunks(places)))
    }

    /// Whether a block reaches past the dataset's end on any axis.
    fn overhangs(&self, at: [usize; 3]) -> bool {
        (0..3).any(|axis| (at[axis] + 1) * self.block[axis] > self.sizes[axis])
    }

    /// Blocks along each axis.
    pub(super) fn counts(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.sizes[axis].div_ceil(self.block[axis]))
    }

    pub(super) fn number(&self, at: [usize; 3]) -> usize {
        let [_, genes, entries] = self.counts();
        (at[0] * genes + at[1]) * entries + at[2]
    }

    /// The part of each row that a block holds.
    pub(super) fn entries_of_block(&self, at: [usize; 3]) -> Range<usize> {
        at[2] * self.block[2]..self.sizes[2].min((at[2] + 1) * self.block[2])
    }

    pub(super) fn block_bytes(&self) -> usize {
        self.block.iter().product::<usize>() * self.element.size
    }

    /// What loading a block takes at most.
    pub(super) fn scratch_bytes(&self) -> usize {
        match self.access() {
            Access::InPlace | Access::Copied => 0,
            Access::Inflated => 2 * self.block_bytes(),
            Access::Library => self.block.iter().product::<usize>().saturating_mul(12),
        }
    }

    pub(super) fn index_bytes(&self) -> usize {
        if let Places::Chunks(places) = &self.places { size_of_val(&places[..]) } else { 0 }
    }

    /// Whether each block is a few whole cells that the kernel can use as they are.
    pub(super) fn can_lend(&self) -> bool {
        self.element.is_ready
            && self.block[1..] == self.sizes[1..]
            && (self.block[0] == 1 || self.block_bytes() <= GROUPED_BYTES)
    }

    pub(super) fn access(&self) -> Access {
        match self.places {
            Places::Library => Access::Library,
            _ if !self.filters.is_empty() => Access::Inflated,
            _ if self.can_lend() => Access::InPlace,
            _ => Access::Copied,
        }
    }

    fn place(&self, at: [usize; 3]) -> Option<Place> {
        match &self.places {
            Places::Contiguous(offset) => {
                let cells = self.block[0].min(self.sizes[0] - at[0] * self.block[0]);
                let offset =
                    offset.saturating_add((at[0] as u64).saturating_mul(self.block_bytes() as u64));
                Some(Place {
                    offset,
                    len: self.block_bytes() / self.block[0] * cells,
                    skipped_filters: 0,
                })
            }
            Places::Chunks(places) => places[self.number(at)],
            Places::Library => None,
        }
    }

    /// Whether only the pages of wanted rows are read, given that it has no filters.
    pub(super) fn is_mostly_mapped(&self) -> bool {
        self.block_bytes() >= MAPPED_FROM
    }

    fn is_mapped(&self, place: Place) -> bool {
        filters::applied(&self.filters, place.skipped_filters).next().is_none()
            && place.len >= MAPPED_FROM
            && (place.offset.is_multiple_of(self.element.size as u64) || !self.can_lend())
    }

    /// Starts reading a block that will be read whole.
    pub(super) fn read_ahead(&self, file: &File, at: [usize; 3]) {
        let place =
            self.place(at).filter(|&place| !self.is_mapped(place) && self.is_sound(file, place));
        let range = place.map(|place| place.offset..place.offset + place.len as u64);
        disk::read_ahead(file.watch.file(), range.into_iter());
    }

    fn is_sound(&self, file: &File, place: Place) -> bool {
        let is_whole = matches!(self.places, Places::Contiguous(_))
            || match filters::applied(&self.filters, place.skipped_filters).next() {
                None => place.len == self.block_bytes(),
                Some(_) => place.len / 2 <= self.block_bytes() + 1024,
            };
        is_whole && place.offset.saturating_add(place.len as u64) <= file.watch.len()
    }

    pub(super) fn load(&self, file: &File, at: [usize; 3]) -> Result<Block, Error> {
        let first: [usize; 3] = std::array::from_fn(|axis| at[axis] * self.block[axis]);
        let block = match self.place(at) {
            Some(place) => self.decode(file, place),
            None if matches!(self.form, Form::F16 | Form::F32) => self.ask_library::<f64>(first),
            None => self.ask_library::<i64>(first),
        };
        block.map_err(|reason| {
            let [cell, gene, _] = first;
            file.fault_in(
                self.name,
                format!("the chunk from cell {cell}, gene {gene} is unreadable: {reason}"),
            )
        })
    }

    fn decode(&self, file: &File, place: Place) -> Result<Block, String> {
        if !self.is_sound(file, place) {
            return Err("its size is wrong, or it lies past the end of the file".into());
        }
        let Place { offset, len, skipped_filters } = place;
        let source = file.watch.file();
        if self.is_mapped(place) {
            let map =
                Map::new(source, offset, len, &file.loss).map_err(|error| error.to_string())?;
            return Ok(Block::mapped(self.element, map, offset));
        }
        let mut buffer = disk::read(source, offset, len).map_err(|error| error.to_string())?;
        if !self.filters.is_empty() {
            let filters = filters::applied(&self.filters, skipped_filters);
            buffer = filters::undo(filters, buffer, self.element.size, self.block_bytes())?;
        }
        Ok(Block::owned(self.element, buffer))
    }

    /// The block that starts at `first`, in the kernel's form.
    fn ask_library<T: H5Type + bytemuck::Pod>(&self, first: [usize; 3]) -> Result<Block, String> {
        let ranges: [_; 3] = std::array::from_fn(|axis| {
            first[axis]..self.sizes[axis].min(first[axis] + self.block[axis])
        });
        let cell_len = ranges[1].len() * ranges[2].len();
        let numbers = raw::read::<T>(&self.dataset, ranges).map_err(|error| error.to_string())?;
        let convert = Element::native::<T>(self.form).map_err(|error| error.to_string())?.convert;

        let size = self.form.size();
        let mut buffer = Buffer::new(self.block.iter().product::<usize>() * size)
            .map_err(|error| error.to_string())?;
        let cell_bytes = self.block[1] * self.block[2] * size;
        for (from, to) in numbers.chunks(cell_len).zip(buffer.chunks_exact_mut(cell_bytes)) {
            convert(bytemuck::cast_slice(from), &mut to[..cell_len * size]);
        }
        Ok(Block::owned(Element::ready(self.form), buffer))
    }
}
