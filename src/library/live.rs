//! Separating samples as a program receives them.

use super::Error;
use crate::methods::Options;
use crate::methods::live::{self, Feed};
use crate::model::Model;
use crate::recording::{Block, Finding};

/// The memory that each fit of the recent past may take.
const MAX_MEMORY: u64 = 1 << 30;

/// A separation that needs no fit beforehand, and keeps adapting.
///
/// Its outputs, joined, are aligned with its inputs, and do not depend on how those are cut.
pub struct Live(live::Live);

impl Live {
    /// For so many `channels` at `sample_rate`, which are microphones if they are `sound`.
    /// A `model` of the same channels, in order, gives it a start.
    pub fn new(
        channels: usize,
        sample_rate: f64,
        sound: bool,
        options: &Options,
        model: Option<&Model>,
    ) -> Result<Self, Error> {
        super::attempt(|| {
            anyhow::ensure!(channels > 0, "there are no channels");
            anyhow::ensure!(
                (1e-6..=1e7).contains(&sample_rate),
                "{sample_rate} Hz is not a sample rate"
            );
            if let Some(model) = model {
                model.check().map_err(crate::ModelError::Damaged)?;
                let is_bound = model.kind.separation().depends_on_rate();
                anyhow::ensure!(
                    model.channels.len() == channels
                        && (!is_bound || model.sample_rate == Some(sample_rate)),
                    "the model has other channels, or another sample rate"
                );
            }
            let feed = Feed {
                names: (1..=channels).map(|n| format!("channel_{n}")).collect(),
                sample_rate: Some(sample_rate),
                sound,
                max_memory: MAX_MEMORY,
            };
            Ok(Self(live::Live::new(feed, options, model)?))
        })
    }

    /// Takes the next samples, a row a channel, and gives those of the sources that are complete.
    ///
    /// # Panics
    /// If there is not a row for each channel, or their lengths differ.
    pub fn push(&mut self, channels: &[impl AsRef<[f64]>]) -> Vec<Vec<f64>> {
        assert_eq!(channels.len(), self.0.origin.len(), "a row a channel");
        let narrow = |(row, origin): (&[f64], &f64)| -> Vec<f32> {
            row.iter().map(|x| (x - origin) as f32).collect()
        };
        let rows = channels.iter().map(AsRef::as_ref).zip(&self.0.origin);
        let (input, mut output) = (
            Block::from_rows(&Vec::from_iter(rows.map(narrow))),
            Block::default(),
        );
        self.0.stream.push(&input, &mut output);
        self.widened(&output)
    }

    /// Gives the samples that are still owed, and what there is to say of the run.
    pub fn finish(mut self) -> (Vec<Vec<f64>>, Vec<Finding>) {
        let mut output = Block::default();
        self.0.stream.finish(&mut output);
        (self.widened(&output), self.0.record.findings())
    }

    fn widened(&self, block: &Block) -> Vec<Vec<f64>> {
        let mut rows = vec![Vec::new(); self.0.outputs];
        for (row, values) in rows.iter_mut().zip(block.rows()) {
            row.extend(values.iter().copied().map(f64::from));
        }
        rows
    }
}
