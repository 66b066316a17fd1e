//! The eyes among the sources. A short recording can leave them spread over many.

use std::ops::RangeInclusive;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::study::Study;
use crate::dsp::octaves::band_at;

/// Where a blink is strongest.
const BLINKS: RangeInclusive<usize> = band_at(1.0)..=band_at(4.0);
/// Blinks are unmistakable if they peak there at this many times the power of the usual electrode.
/// Real ones reach 20 to 100, and what is left in cleaned recordings under 8.
pub const UNMISTAKABLE: f64 = 10.0;
/// The eyes have this many fields: of the lids, of a turn up and of a turn aside.
pub const FIELDS: usize = 3;
/// They are spread if a blend of the sources is this many times as prominent as any one.
const SPREAD: f64 = 2.0;

pub struct Eyes {
    /// Among all sources, a column a part.
    pub patterns: DMatrix<f64>,
    /// Each part's power at its loudest, against the usual electrode's.
    pub prominences: Vec<f64>,
}

impl Eyes {
    /// Those in some `sources`, if there are any, as the electrodes in `rows` see them.
    pub fn among(study: &Study, rows: &[usize], sources: &[usize]) -> Option<Self> {
        let usual = study.usual(rows);
        let prominence = |&source: &usize| study.peak(source, BLINKS, rows) / usual;
        let prominences = sources.iter().map(prominence).collect_vec();
        let most = prominences.iter().copied().reduce(f64::max)?;
        let patterns = study.patterns(sources);

        // The principal components of the sources' slow waves, against their backgrounds.
        let slow: DMatrix<f64> = BLINKS.map(|band| study.covariance(band, |_| 1.0).0).sum();
        let sizes = DVector::from_fn(sources.len(), |index, _| {
            study.level_of(sources[index]).sqrt()
        });
        let scaled =
            |power: i32| &patterns * DMatrix::from_diagonal(&sizes.map(|size| size.powi(power)));
        let (widened, narrowed) = (scaled(1), scaled(-1));
        let axes = narrowed
            .tr_mul(&(slow * &narrowed))
            .symmetric_eigen()
            .eigenvectors;
        let (blends, filters) = (widened * &axes, (narrowed * axes).transpose());
        let part = |index: usize| {
            let reach = (study.mixing.select_rows(rows) * blends.column(index)).amax();
            (
                index,
                study.blend_peak(filters.rows(index, 1) * reach, BLINKS) / usual,
            )
        };
        let parts = (0..sources.len())
            .map(part)
            .sorted_by(|a, b| b.1.total_cmp(&a.1));
        let (chosen, gathered): (Vec<usize>, Vec<f64>) = parts.take(FIELDS).unzip();
        Some(match gathered[0] > SPREAD * most {
            true => Self {
                patterns: blends.select_columns(&chosen),
                prominences: gathered,
            },
            false => Self {
                patterns,
                prominences,
            },
        })
    }

    pub fn are_unmistakable(&self) -> bool {
        self.prominences.iter().sum::<f64>() > UNMISTAKABLE
    }
}
