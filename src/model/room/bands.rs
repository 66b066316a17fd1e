//! A matrix for every band of frequencies: spectra (a column a frame) and parameters alike.

use std::ops::{Index, IndexMut};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytemuck::Pod;
use fearless_simd::Simd;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::dsp::stft::Spectra;
use crate::numeric::lanes::{Complex, LANES};

/// A matrix of vectors, stored row by row. Indexing gives a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grid<T> {
    columns: usize,
    pub values: Vec<T>,
}

/// A grid for each band, from the lowest.
pub type Bands<T> = Vec<Grid<T>>;

impl<T: Copy + Default> Grid<T> {
    pub fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self {
            columns,
            values: vec![value; rows * columns],
        }
    }

    pub fn from_fn(rows: usize, columns: usize, value: impl Fn(usize, usize) -> T) -> Self {
        let values = (0..rows * columns).map(|index| value(index / columns, index % columns));
        Self {
            columns,
            values: values.collect(),
        }
    }

    /// Changes the shape, keeping the allocation. The values are then unspecified.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        self.columns = columns;
        self.values.resize(rows * columns, T::default());
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Two different rows.
    pub fn pair_mut(&mut self, first: usize, second: usize) -> [&mut [T]; 2] {
        let rows = [first, second].map(|row| row * self.columns..(row + 1) * self.columns);
        self.values.get_disjoint_mut(rows).expect("the rows differ")
    }

    pub fn swap_rows(&mut self, first: usize, second: usize) {
        let [first, second] = self.pair_mut(first, second);
        first.swap_with_slice(second);
    }
}

impl<T> Index<usize> for Grid<T> {
    type Output = [T];

    #[inline(always)]
    fn index(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl<T> IndexMut<usize> for Grid<T> {
    #[inline(always)]
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.columns..][..self.columns]
    }
}

impl<T> Grid<T> {
    /// Copies one band of `spectra`, a row a channel, into the columns from `first` on.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        spectra: &Spectra,
        band: usize,
        first: usize,
        store: impl Fn(&mut T, Complex<S>),
    ) {
        for channel in 0..spectra.channels() {
            let cells = &mut self[channel][first..][..spectra.frames()];
            for (frame, cell) in cells.iter_mut().enumerate() {
                store(
                    cell,
                    Complex::read(simd, &spectra.spectrum(channel, frame)[band * LANES..]),
                );
            }
        }
    }
}

/// Bands in a model file. A model has up to a million numbers, which as text would take longer
/// to read than the recording takes to separate.
#[derive(Serialize, Deserialize)]
struct Packed {
    rows: usize,
    columns: usize,
    /// Little-endian 32-bit floats in the order of memory, in Base64.
    values: String,
}

pub fn serialize<T: Pod + Default, S: Serializer>(
    bands: &Bands<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let floats = bands
        .iter()
        .flat_map(|grid| bytemuck::cast_slice::<T, f32>(&grid.values));
    let bytes: Vec<[u8; 4]> = floats.map(|value| value.to_le_bytes()).collect();
    let packed = Packed {
        rows: bands[0].rows(),
        columns: bands[0].columns,
        values: STANDARD.encode(bytes.as_flattened()),
    };
    packed.serialize(serializer)
}

pub fn deserialize<'de, T: Pod + Default, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Bands<T>, D::Error> {
    let Packed {
        rows,
        columns,
        values,
    } = Packed::deserialize(deserializer)?;
    let bytes = STANDARD.decode(values).map_err(de::Error::custom)?;
    let size = rows.saturating_mul(columns).saturating_mul(size_of::<T>());
    if bytes.is_empty() || !bytes.len().is_multiple_of(size) {
        return Err(de::Error::custom(format!(
            "`values` does not hold whole matrices of {rows} by {columns}"
        )));
    }
    let unpack = |bytes: &[u8]| {
        let mut grid = Grid::<T>::filled(rows, columns, T::default());
        let floats: &mut [f32] = bytemuck::cast_slice_mut(&mut grid.values);
        for (value, bytes) in floats.iter_mut().zip(bytes.as_chunks().0) {
            *value = f32::from_le_bytes(*bytes);
        }
        let finite = floats.iter().all(|value| value.is_finite());
        finite
            .then_some(grid)
            .ok_or_else(|| de::Error::custom("`values` holds a number that is not finite"))
    };
    bytes.chunks(size).map(unpack).collect()
}
