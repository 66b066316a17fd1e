//! Borrowed rows of `f32`: a tile of samples, or a small matrix.

/// `count` rows of `frames` values, each `stride` after the last.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub count: usize,
    pub frames: usize,
    pub stride: usize,
}

impl<'a> Rows<'a> {
    /// Rows with no gaps between them.
    pub fn packed(values: &'a [f32], count: usize, frames: usize) -> Self {
        Self {
            values,
            count,
            frames,
            stride: frames,
        }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &'a [f32] {
        &self.values[index * self.stride..][..self.frames]
    }

    /// Up to `length` frames of every row, from `start` on.
    #[inline(always)]
    pub fn tile(self, start: usize, length: usize) -> Self {
        Self {
            values: &self.values[start..],
            frames: length.min(self.frames - start),
            ..self
        }
    }
}

/// Room for the rows that are computed from one tile.
pub struct Tile<'a> {
    pub values: &'a mut [f32],
    /// At least the tile's length, rounded up to whole vectors.
    pub stride: usize,
}

impl Tile<'_> {
    /// Splits off the first `count` rows.
    #[inline(always)]
    pub fn split(&mut self, count: usize) -> (Tile<'_>, Tile<'_>) {
        let stride = self.stride;
        let (first, rest) = self.values.split_at_mut(count * stride);
        (
            Tile {
                values: first,
                stride,
            },
            Tile {
                values: rest,
                stride,
            },
        )
    }

    #[inline(always)]
    pub fn row_mut(&mut self, index: usize, frames: usize) -> &mut [f32] {
        &mut self.values[index * self.stride..][..frames]
    }

    #[inline(always)]
    pub fn rows(&self, count: usize, frames: usize) -> Rows<'_> {
        Rows {
            values: self.values,
            count,
            frames,
            stride: self.stride,
        }
    }
}

/// Takes the first `length` values off `buffer`.
pub fn carve<'a, T>(buffer: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    let (taken, rest) = core::mem::take(buffer).split_at_mut(length);
    *buffer = rest;
    taken
}
