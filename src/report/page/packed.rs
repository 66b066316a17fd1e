//! Numbers at about a byte each, which is finer than a screen shows them.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};

use crate::numeric::quantile::range;

/// The values that share a scale. `unpack` in `templates/data.js` reads this format.
const TILE: usize = 128;
const MISSING: u8 = 255;
pub const BYTES_A_VALUE: f64 = (TILE + 8) as f64 / TILE as f64;

/// Bytes that JSON holds in base 64.
#[derive(Default)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(&self.0, &BASE64_STANDARD))
    }
}

/// Writes tiles: the least value and the step as `f32`, and then each value's number of steps.
pub struct Packer {
    bytes: Vec<u8>,
    tile: Vec<f32>,
}

impl Packer {
    pub fn with_capacity(values: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(values + 8 * values.div_ceil(TILE)),
            tile: Vec::with_capacity(TILE),
        }
    }

    /// A value that is not finite counts as missing.
    pub fn push(&mut self, value: f32) {
        (self.tile).push(if value.is_finite() { value } else { f32::NAN });
        if self.tile.len() == TILE {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (low, high) = range(&self.tile);
        let step = ((high - low) / f32::from(MISSING - 1)).max(f32::MIN_POSITIVE);
        self.bytes
            .extend([low, step].map(f32::to_le_bytes).concat());
        let code = |value: f32| match value.is_nan() {
            true => MISSING,
            false => ((value - low) / step + 0.5) as u8,
        };
        self.bytes.extend(self.tile.drain(..).map(code));
    }

    pub fn finish(mut self) -> Bytes {
        if !self.tile.is_empty() {
            self.flush();
        }
        Bytes(self.bytes)
    }
}

pub fn pack(values: impl IntoIterator<Item = f32>) -> Bytes {
    let values = values.into_iter();
    let mut packer = Packer::with_capacity(values.size_hint().0);
    values.for_each(|value| packer.push(value));
    packer.finish()
}

/// A power in decibels, with a floor for silence.
pub fn decibels(power: f64) -> f32 {
    10.0 * power.max(1e-60).log10() as f32
}
