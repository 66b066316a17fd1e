//! The passes that read a recording just as its files were written from it.

use anyhow::Result;
use itertools::{Itertools, izip};
use serde::Serialize;

use super::locked::{Averager, Clock, Trigger};
use super::sound::{Hearing, Listener, MOST_HEARD, Sound};
use super::trace::{Grain, Trace, Tracer};
use crate::formats::Values;
use crate::formats::rewrite::amount;
use crate::model::Model;
use crate::pipeline::{Recording, beside};
use crate::recording::{Block, Operator, Progress};

/// All that is kept of a source or a channel through time.
#[derive(Serialize)]
pub struct Course {
    pub trace: Trace,
    sound: Option<Sound>,
}

pub struct Passes<'a> {
    pub recordings: &'a [Recording],
    pub model: &'a Model,
    pub grain: &'a Grain,
    pub hearing: Option<&'a Hearing>,
    pub progress: &'a dyn Progress,
}

/// Makes a [`Course`].
struct Follower<'a>(Tracer<'a>, Option<Listener<'a>>);

impl Follower<'_> {
    fn push(&mut self, layers: &[&[f32]], heard: [&[f32]; 2]) {
        self.0.push(layers);
        self.1.iter_mut().for_each(|listener| listener.push(heard));
    }

    fn finish(self) -> Course {
        Course {
            trace: self.0.finish(),
            sound: self.1.map(Listener::finish),
        }
    }
}

impl Passes<'_> {
    fn follower(&self, index: usize, origins: &[f64], is_channel: Option<bool>) -> Follower<'_> {
        let heard = self.hearing.filter(|_| index < MOST_HEARD).zip(is_channel);
        let listener = heard.map(|(hearing, is_channel)| Listener::new(hearing, is_channel));
        Follower(Tracer::new(self.grain, origins), listener)
    }

    /// The sources, each heard against its channel among `strongest`, and the channels if they are
    /// `wanted`. The `triggers` see their clocks.
    pub fn sources(
        &self,
        strongest: &[usize],
        wanted: bool,
        triggers: &mut [(Clock, Trigger)],
    ) -> Result<[Vec<Course>; 2]> {
        let separation = self.model.kind.separation();
        let origin = separation.origin();
        let sources = (0..strongest.len()).map(|n| self.follower(n, &[0.0], Some(false)));
        let channels = origin.iter().filter(|_| wanted);
        let channels = channels.map(|&origin| self.follower(0, &[origin], None));
        let (mut sources, mut channels) = (sources.collect_vec(), channels.collect_vec());
        let leads = Vec::from_iter(triggers.iter().filter_map(|trigger| match trigger.0 {
            Clock::Lead(lead) => Some(lead),
            Clock::Source(_) => None,
        }));
        let (origins, mut read) = ([origin, &vec![0.0; leads.len()]].concat(), Block::default());
        let mut visit = |made: &Block, values: &mut Values| {
            values.narrow(&origins, &mut read);
            for (source, row, &channel) in izip!(&mut sources, made.rows(), strongest) {
                source.push(&[row], [read.row(channel), row]);
            }
            (channels.iter_mut().zip(read.rows()))
                .for_each(|(channel, row)| channel.push(&[row], [row; 2]));
            let mut leads = read.rows().skip(origin.len());
            for (clock, trigger) in triggers.iter_mut() {
                let row = match *clock {
                    Clock::Source(source) => made.row(source),
                    Clock::Lead(_) => leads.next().expect("each lead was read"),
                };
                trigger.push(row.iter().copied());
            }
        };
        for recording in self.recordings {
            let wanted = [recording.chosen(), &leads].concat();
            beside(
                recording,
                origin,
                separation.operator(),
                &wanted,
                self.progress,
                &mut visit,
            )?;
        }
        Ok([sources, channels].map(|all| all.into_iter().map(Follower::finish).collect()))
    }

    /// The channels before and after they lost what `correction` makes of them less `origin`, and
    /// what they lost.
    pub fn cleaned(
        &self,
        origin: &[f64],
        correction: Operator,
        averagers: &mut [Averager],
    ) -> Result<Vec<Course>> {
        let follower =
            |(n, &origin): (usize, &f64)| self.follower(n, &[origin, origin, 0.0], Some(true));
        let mut channels = origin.iter().enumerate().map(follower).collect_vec();
        let (mut before, mut after, mut lost) = (Block::default(), Block::default(), Vec::new());
        let mut position = 0;
        let mut visit = |taken: &Block, values: &mut Values| {
            values.narrow(origin, &mut before);
            after.clone_from(&before);
            for (channel, before, after, taken) in
                izip!(&mut channels, before.rows(), after.rows_mut(), taken.rows())
            {
                lost.clear();
                lost.extend(taken.iter().map(|&taken| amount(taken) as f32));
                after
                    .iter_mut()
                    .zip(&lost)
                    .for_each(|(value, lost)| *value -= lost);
                channel.push(&[before, after, &lost], [before, after]);
            }
            (averagers.iter_mut()).for_each(|averager| averager.push(position, [&before, &after]));
            position += taken.frames() as u64;
        };
        let recording = &self.recordings[0];
        beside(
            recording,
            origin,
            correction,
            recording.chosen(),
            self.progress,
            &mut visit,
        )?;
        Ok(channels.into_iter().map(Follower::finish).collect())
    }
}
