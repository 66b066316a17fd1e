//! The [survey](super::survey) of a linear model. A matrix leaks alike at all frequencies, so the
//! sums over them are products of matrices.

use bytemuck::cast_slice;
use itertools::{Itertools, izip};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::survey::{FLOOR, Leak, Moment, NEIGHBOURS, PAUSED, each_moment};
use crate::dsp::stft::{Complex32, Workspace};
use crate::methods::identity::{SENSOR_FRAME, Timbre};
use crate::model::Linear;
use crate::numeric::quantile::sum_of;
use crate::recording::{Block, Projection, ReadError, Signals};

/// The leaks of the strongest sources stand for all.
const MOST_SOURCES: usize = 12;
/// The noise of sensors is in phase at all outputs, and passes for a leak under this power.
const NOISY: f32 = 0.6;

/// Each moment's start and spectra, and the gain that gives each output a mean power of 1.
///
/// The spectra have a row an output. Each frame has the real and the imaginary part of every bin
/// from the first up, which are [`SENSOR_FRAME`] numbers.
type Spectra = (Vec<(u64, Block)>, Vec<f32>);

fn spectra(signals: &dyn Signals, unmixing: &DMatrix<f64>) -> Result<Spectra, ReadError> {
    let (stft, projection) = (Timbre::stft(None), Projection::new(unmixing));
    let moments = each_moment(signals, SENSOR_FRAME, |start, block| {
        let (mut outputs, mut work) = (projection.of(block), Workspace::default());
        let mut energies = Vec::with_capacity(unmixing.nrows());
        for row in outputs.rows_mut() {
            for frame in row.chunks_mut(SENSOR_FRAME) {
                let spectrum = stft.spectrum(frame, 0, &mut work);
                frame.copy_from_slice(cast_slice(&spectrum[1..]));
                // The offset and drift reach this bin too.
                frame[..2].fill(0.0);
            }
            energies.push(sum_of(row, |part| part * part));
        }
        ((start, outputs), energies)
    })?;
    let (moments, energies): (Vec<_>, Vec<_>) = moments.into_iter().unzip();
    let bins: usize = moments.iter().map(|moment| moment.1.frames() / 2).sum();
    let gain = |output: usize| {
        let gain = (bins as f64 / energies.iter().map(|all| all[output]).sum::<f64>()).sqrt();
        Some(gain as f32)
            .filter(|gain| gain.is_finite())
            .unwrap_or(0.0)
    };
    Ok((moments, (0..unmixing.nrows()).map(gain).collect()))
}

/// The moments of `signals` under `model`, which have only their leaks.
pub fn survey(signals: &dyn Signals, model: &Linear) -> Result<Vec<Moment>, ReadError> {
    let strongest = model
        .unmixing
        .rows(0, model.unmixing.nrows().min(MOST_SOURCES));
    let (moments, gains) = spectra(signals, &strongest.into_owned())?;
    let moment = |work: &mut [Block; 5], (start, spectra): &(u64, Block)| Moment {
        start: *start,
        leaks: leaks(spectra, &gains, work),
        timbres: Vec::new(),
        powers: Vec::new(),
    };
    Ok(moments
        .par_iter()
        .map_init(Default::default, moment)
        .collect())
}

/// The leak of each source into each other output, in one moment's `spectra`.
fn leaks(spectra: &Block, gains: &[f32], work: &mut [Block; 5]) -> Vec<Leak> {
    const GROUP: usize = 2 * NEIGHBOURS;
    let (count, length) = (spectra.channels(), spectra.frames());
    work.iter_mut()
        .for_each(|block| block.reshape(count, length));
    let [sources, turned, powers, weighted, weights] = work;
    for (row, gain) in gains.iter().enumerate() {
        for first in (0..length).step_by(SENSOR_FRAME) {
            let [source, turned, power, weighted, weight] =
                [&mut *sources, turned, powers, weighted, weights].map(|block| {
                    block.row_mut(row)[first..][..SENSOR_FRAME]
                        .as_chunks_mut::<GROUP>()
                        .0
                });
            let groups = spectra.row(row)[first..].as_chunks::<GROUP>().0;
            let mut energy = 0.0;
            for (group, source, turned, power, weighted, weight) in izip!(
                groups,
                &mut *source,
                &mut *turned,
                &mut *power,
                weighted,
                weight
            ) {
                *source = group.map(|part| part * gain);
                *turned = std::array::from_fn(|at| source[at ^ 1] * [-1.0, 1.0][at & 1]);
                *power = source.map(|part| part * part + FLOOR / 2.0);
                let near = power.iter().sum::<f32>() / NEIGHBOURS as f32;
                *weight = [near.recip(); GROUP];
                *weighted = source.map(|part| part * weight[0]);
                energy += near - FLOOR;
            }
            if energy <= NOISY * source.len() as f32 {
                [source, turned, power]
                    .into_iter()
                    .for_each(|faint| faint.fill([0.0; GROUP]));
            }
        }
    }
    let [real, imaginary, curvatures] = [
        (&*sources, &*weighted),
        (turned, weighted),
        (powers, weights),
    ]
    .map(|(left, right)| {
        let mut totals = vec![0.0; count * count];
        left.add_products(right, &mut totals);
        totals
    });
    let leak = |pair: usize| Leak {
        gradient: Complex32::new(real[pair] as f32, imaginary[pair] as f32),
        curvature: curvatures[pair] as f32,
    };
    let pairs = (0..count * count).filter(|pair| pair % (count + 1) != 0);
    pairs.map(leak).collect()
}

/// The timbre of each source of `model`, outside its pauses.
pub fn timbres(signals: &dyn Signals, model: &Linear) -> Result<Vec<Timbre>, ReadError> {
    let (moments, gains) = spectra(signals, &model.unmixing)?;
    let timbre = |(source, gain): (usize, &f32)| {
        let mut timbre = Timbre::default();
        for frame in moments
            .iter()
            .flat_map(|moment| moment.1.row(source).chunks(SENSOR_FRAME))
        {
            let bins = cast_slice::<_, Complex32>(frame).iter();
            let powers = [0.0]
                .into_iter()
                .chain(bins.map(|y| (y * gain).norm_sqr()))
                .collect_vec();
            if powers.iter().sum::<f32>() > PAUSED * powers.len() as f32 {
                timbre.add(&powers);
            }
        }
        timbre
    };
    Ok(gains.par_iter().enumerate().map(timbre).collect())
}
