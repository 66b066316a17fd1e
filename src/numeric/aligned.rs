//! Floats that start on a cache line. A 512-bit load or store that straddles two costs double.

use std::ops::{Deref, DerefMut};

/// The floats in a cache line.
const LINE: usize = 16;

/// A buffer whose first value starts a cache line.
#[derive(Debug, Default)]
pub struct Aligned {
    storage: Vec<f32>,
    skip: usize,
}

impl Aligned {
    pub fn zeros(length: usize) -> Self {
        let mut zeros = Self::default();
        zeros.resize(length);
        zeros
    }

    /// Changes the length, keeping the allocation if it can. The values are then unspecified.
    pub fn resize(&mut self, length: usize) {
        self.storage
            .reserve_exact((length + LINE).saturating_sub(self.storage.len()));
        self.skip = self.storage.as_ptr().align_offset(4 * LINE).min(LINE);
        self.storage.resize(self.skip + length, 0.0);
    }
}

impl Deref for Aligned {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.skip..]
    }
}

impl DerefMut for Aligned {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.skip..]
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }
}

impl PartialEq for Aligned {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
