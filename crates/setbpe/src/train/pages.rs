use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::Error;

/// A zeroed array that costs memory only where it is touched, in huge pages if there are any:
/// with small ones, nearly every visit to a row misses the TLB.
pub(super) struct Pages<T>(MmapMut, PhantomData<T>);

impl<T: Pod> Pages<T> {
    pub(super) fn zeroed(len: usize) -> Result<Self, Error> {
        let map =
            MmapMut::map_anon(len.saturating_mul(size_of::<T>())).map_err(Error::OutOfMemory)?;
        // Only advice: a kernel without huge pages refuses it, and the mapping still works.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(Self(map, PhantomData))
    }
}

impl<T: Pod> Deref for Pages<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T: Pod> DerefMut for Pages<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
