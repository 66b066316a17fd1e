//! Differential entropy: of stated densities, of samples, and along a rotation.

pub mod grid;
pub mod parzen;
pub mod spacing;

/// The least and the greatest of some finite values.
pub fn range(values: &[f32]) -> (f32, f32) {
    // Lanes of plain comparisons vectorise; one running `min` does not.
    let (mut lows, mut highs) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16]);
    for chunk in values.chunks(16) {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    (
        lows.into_iter().fold(f32::INFINITY, f32::min),
        highs.into_iter().fold(f32::NEG_INFINITY, f32::max),
    )
}
