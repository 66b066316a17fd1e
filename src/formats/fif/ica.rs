//! A linear model as MNE's `read_ica` opens it.
//!
//! MNE divides each channel, in SI units, by a scale, takes off a mean, turns the result by an
//! orthogonal matrix and unmixes the first rows. It keeps no mixing matrix, but inverts all that.

use std::io;

use nalgebra::{DMatrix, DVector};

use super::info::si_unit;
use super::tags::{DOUBLE, INT, Tags, block};
use crate::formats::invalid;
use crate::model::{Linear, Model};
use crate::preprocess::ChannelState;
use crate::recording::{Channel, ChannelType};

const ROW_NAMES: i32 = 3502;
const INTERFACE_PARAMS: i32 = 3601;
const WHITENER: i32 = 3603;
const PCA_COMPONENTS: i32 = 3604;
const PCA_EXPLAINED_VAR: i32 = 3605;
const PCA_MEAN: i32 = 3606;
const UNMIXING: i32 = 3607;
const EXCLUDED: i32 = 3608;
const MISC_PARAMS: i32 = 3609;
const DENSE_MATRIX: i32 = 0x4000_0000;

/// The content of the file.
pub fn decomposition(model: &Model, linear: &Linear) -> io::Result<Vec<u8>> {
    let mut channels = model.described();
    let (count, width) = linear.unmixing.shape();
    if let Some(channel) = channels.iter().find(|channel| channel.name.contains(':')) {
        let name = &channel.name;
        return Err(invalid(format!(
            "MNE cannot read a colon in a name, as in {name}. Rename it"
        )));
    }
    if count > width {
        return Err(invalid("MNE holds no more sources than channels"));
    }
    for channel in &mut channels {
        // MNE takes a voltage for EEG unless it is told otherwise.
        if channel.volts().is_some() && channel.kind() == ChannelType::Misc {
            channel.sensor.kind.get_or_insert(ChannelType::Eeg);
        }
    }
    let (scales, weights) = scaled_weights(model, linear, &channels);
    let mut spanning = DMatrix::zeros(width, count + width);
    spanning
        .columns_mut(0, count)
        .copy_from(&weights.transpose());
    spanning.columns_mut(count, width).fill_with_identity();
    let basis = spanning.qr().q();
    let unmixing = weights * basis.columns(0, count);
    let each = |value: &dyn Fn(usize) -> f64| DMatrix::from_fn(width, 1, |row, _| value(row));
    let whitener = each(&|row| scales[row] * si_unit(&channels[row]).0);
    let mean = each(&|row| linear.mean[row] / scales[row]);

    let mut tags = Tags::start();
    tags.open(block::MEAS)
        .info(&channels, model.sample_rate.unwrap_or(1.0));
    tags.close(block::MEAS).open(block::ICA);
    let has_references = channels
        .iter()
        .any(|channel| channel.kind() == ChannelType::RefMeg);
    let interface = format!(
        "noise_cov:null;n_components:null;n_pca_components:null;max_pca_components:null;\
         current_fit:\"raw\";allow_ref_meg:{has_references}"
    );
    let frames = model
        .screening
        .as_ref()
        .map_or(0, |screening| screening.frames);
    let method = serde_json::Value::from(model.method.replace(';', ""));
    let misc = format!(
        "n_samples_:{frames};n_iter_:{};method:{method}",
        model.iterations
    );
    tags.text(INTERFACE_PARAMS, &interface)
        .text(MISC_PARAMS, &misc);
    tags.text(ROW_NAMES, &model.channels.join(":"));
    for (kind, values, axes) in [
        (WHITENER, whitener, 2),
        (PCA_COMPONENTS, basis.transpose(), 2),
        (PCA_MEAN, mean, 1),
        (PCA_EXPLAINED_VAR, each(&|_| 1.0), 1),
        (UNMIXING, unmixing, 2),
    ] {
        // Row by row, and then the lengths of the axes from the last, and their number.
        let mut bytes = Vec::from_iter(
            values
                .transpose()
                .iter()
                .flat_map(|value| value.to_be_bytes()),
        );
        let shape = [values.ncols(), values.nrows(), axes];
        bytes.extend(
            shape[2 - axes..]
                .iter()
                .flat_map(|&side| (side as i32).to_be_bytes()),
        );
        tags.put(kind, DENSE_MATRIX | DOUBLE, &bytes);
    }
    Ok(tags.put(EXCLUDED, INT, &[]).close(block::ICA).end())
}

/// A scale for each channel, and the unmixing matrix of channels so scaled, such that its
/// pseudoinverse is our mixing matrix.
fn scaled_weights(
    model: &Model,
    linear: &Linear,
    channels: &[Channel],
) -> (DVector<f64>, DMatrix<f64>) {
    let (count, width) = linear.unmixing.shape();
    // MNE draws its maps in the scaled units, so channels of one type share a scale if they can.
    let levels = Vec::from_iter(linear.mixing.row_iter().map(|row| row.norm()));
    let mut scales = DVector::from_fn(width, |own, _| {
        let unit = |at: usize| si_unit(&channels[at]).0;
        let alike = (0..width).filter(|&at| channels[at].kind() == channels[own].kind());
        let level = alike.map(|at| levels[at] * unit(at)).fold(0.0, f64::max);
        if level > 0.0 { level / unit(own) } else { 1.0 }
    });
    let mixing = DMatrix::from_diagonal(&scales.map(f64::recip)) * &*linear.mixing;
    let states = model
        .screening
        .iter()
        .flat_map(|screening| &screening.channels);
    let live = states.filter(|&&state| state == ChannelState::Live).count();
    if count < width && count == live {
        // The sources are all that there is, so any left inverse gives them.
        let qr = mixing.clone().qr();
        if let Some(weights) = qr.r().solve_upper_triangular(&qr.q().transpose()) {
            return (scales, weights);
        }
    }
    let projector = mixing * &*linear.unmixing * DMatrix::from_diagonal(&scales);
    scales.component_mul_assign(&symmetrising(&projector));
    let weights = &*linear.unmixing * DMatrix::from_diagonal(&scales);
    (scales, weights)
}

/// The scales of the channels under which `projector` is symmetric, and so orthogonal: those that
/// the fit reduced the channels in.
fn symmetrising(projector: &DMatrix<f64>) -> DVector<f64> {
    const SWEEPS: usize = 100;
    // Holds a channel that is tied to no other where it is.
    const INERTIA: f64 = 1e-12;
    let mut weights = DVector::from_element(projector.nrows(), 1.0);
    for own in (0..SWEEPS).flat_map(|_| 0..projector.nrows()) {
        let (mut sum, mut total) = (INERTIA * weights[own], INERTIA);
        for other in (0..projector.nrows()).filter(|&other| other != own) {
            let (from, to) = (projector[(own, other)], projector[(other, own)]);
            sum += (from * to).abs() * weights[other];
            total += from * from;
        }
        weights[own] = (sum / total).clamp(1e-12, 1e12);
    }
    weights.map(|weight: f64| weight.sqrt().recip())
}
