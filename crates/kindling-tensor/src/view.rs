use std::sync::Arc;

use burn::tensor::{AllocationProperty, Bytes, Tensor};

use crate::{Error, FloatType};

/// A tensor's bytes on the host, with the strides that they lie in.
#[derive(Clone, Debug)]
pub struct HostView<const D: usize> {
    storage: Arc<Bytes>,
    dtype: FloatType,
    shape: [usize; D],
    /// In elements, as is `start`. Zero along a broadcast axis, negative along a flipped one.
    strides: [isize; D],
    start: usize,
}

impl<const D: usize> HostView<D> {
    /// The tensor where it lies, if that is host memory that we can see: on `flex`, with or without
    /// autodiff.
    pub fn in_place(tensor: &Tensor<D>) -> Option<Self> {
        #[cfg(feature = "flex")]
        if let Ok(flex) =
            tensor.clone().without_autodiff().try_into_primitive::<burn::backend::Flex>()
        {
            let layout = flex.layout();
            return Some(Self {
                storage: flex.data_arc(),
                dtype: flex.dtype().try_into().ok()?,
                shape: layout.shape().dims(),
                strides: layout.strides().try_into().ok()?,
                start: layout.start_offset(),
            });
        }
        let _ = tensor;
        None
    }

    /// The tensor [in place](Self::in_place), or else a copy from its device.
    pub fn read(tensor: &Tensor<D>) -> Result<Self, Error> {
        let dtype = FloatType::try_from(tensor.dtype())?;
        if let Some(view) = Self::in_place(tensor) {
            return Ok(view);
        }
        let (storage, shape) = (Arc::new(download(tensor)?), tensor.dims());
        let strides =
            std::array::from_fn(|axis| shape[axis + 1..].iter().product::<usize>() as isize);
        Ok(Self { storage, dtype, shape, strides, start: 0 })
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The element type.
    pub fn dtype(&self) -> FloatType {
        self.dtype
    }

    /// Whether the tensor is row-major and keeps no more memory alive than its own.
    pub fn is_compact(&self) -> bool {
        self.storage.property() == AllocationProperty::Native
            && self.as_bytes().is_some_and(|bytes| bytes.len() == self.storage.capacity())
    }

    /// All elements in row-major order, if that is how they lie.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        self.bytes_at(&[])
    }

    /// The sub-tensor at `index`, which fixes the leading axes, if it lies in row-major order.
    ///
    /// # Panics
    /// If `index` is out of range.
    #[inline]
    pub fn bytes_at(&self, index: &[usize]) -> Option<&[u8]> {
        self.is_dense_from(index.len())
            .then(|| self.run(self.start_of(index), self.elements_from(index.len())))
    }

    /// Copies the sub-tensor at `index` in row-major order, however it lies.
    ///
    /// # Panics
    /// If `index` is out of range, or `to` is not as long as the sub-tensor.
    pub fn copy_to(&self, index: &[usize], to: &mut [u8]) {
        assert_eq!(to.len(), self.elements_from(index.len()) * self.dtype.size());
        if !to.is_empty() {
            self.copy_from_axis(index.len(), self.start_of(index), to);
        }
    }

    fn start_of(&self, index: &[usize]) -> isize {
        index.iter().enumerate().fold(self.start as isize, |start, (axis, &position)| {
            assert!(position < self.shape[axis], "the index passes the end of axis {axis}");
            start + position as isize * self.strides[axis]
        })
    }

    fn copy_from_axis(&self, axis: usize, start: isize, to: &mut [u8]) {
        if self.is_dense_from(axis) {
            return to.copy_from_slice(self.run(start, self.elements_from(axis)));
        }
        match self.dtype.size() {
            2 if axis == D - 1 => return self.gather::<2>(start, to),
            4 if axis == D - 1 => return self.gather::<4>(start, to),
            _ => {}
        }
        for (position, part) in to.chunks_exact_mut(to.len() / self.shape[axis]).enumerate() {
            self.copy_from_axis(axis + 1, start + position as isize * self.strides[axis], part);
        }
    }

    /// Copies along the last axis, whose elements are of `SIZE` bytes.
    fn gather<const SIZE: usize>(&self, start: isize, to: &mut [u8]) {
        let (elements, stride) = (self.storage.as_chunks::<SIZE>().0, self.strides[D - 1]);
        for (position, element) in to.as_chunks_mut().0.iter_mut().enumerate() {
            *element = elements[(start + position as isize * stride) as usize];
        }
    }

    fn run(&self, start: isize, elements: usize) -> &[u8] {
        let size = self.dtype.size();
        &self.storage[start as usize * size..][..elements * size]
    }

    fn elements_from(&self, axis: usize) -> usize {
        self.shape[axis..].iter().product()
    }

    fn is_dense_from(&self, first: usize) -> bool {
        (first..D).all(|axis| {
            self.shape[axis] == 1 || self.strides[axis] == self.elements_from(axis + 1) as isize
        })
    }
}

/// A copy in row-major order.
fn download<const D: usize>(tensor: &Tensor<D>) -> Result<Bytes, Error> {
    // burn would find each element by its index, which takes ten times as long.
    #[cfg(feature = "ndarray")]
    #[allow(deprecated, reason = "users still run on it")]
    if let Ok(burn::backend::ndarray::NdArrayTensor::F32(array)) =
        tensor.clone().without_autodiff().try_into_primitive::<burn::backend::NdArray>()
    {
        let (numbers, _) = array.view().as_standard_layout().into_owned().into_raw_vec_and_offset();
        return Ok(Bytes::from_elems(numbers));
    }
    Ok(tensor.try_to_data().map_err(|error| Error::Download(error.to_string()))?.into_bytes())
}
