//! Fits that run beside the stream, and take over on time.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::methods::FitError;
use crate::recording::Finding;

/// Turns the recent past into what the stream should do next.
pub trait Learner: Send + 'static {
    type Past: Send;
    type Lesson: Send;

    fn learn(&mut self, past: Self::Past) -> Result<Self::Lesson, FitError>;
}

/// How the fits of a stream have gone.
pub struct Progress {
    sample_rate: Option<f64>,
    /// The frame at which a model first took over, or else why none has.
    first: Mutex<Result<u64, String>>,
}

impl Progress {
    pub fn new(sample_rate: Option<f64>, has_model: bool) -> Self {
        let none = || "the input ended first, or was silent".to_owned();
        let first = Mutex::new(has_model.then_some(0).ok_or_else(none));
        Self { sample_rate, first }
    }

    fn note(&self, outcome: Result<u64, String>) {
        let mut first = self.first.lock().expect("noting does not panic");
        if first.is_err() {
            *first = outcome;
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        match self.first.lock().expect("noting does not panic").clone() {
            Ok(0) => Vec::new(),
            Ok(frames) => vec![Finding::WarmUp {
                frames,
                sample_rate: self.sample_rate,
            }],
            Err(reason) => vec![Finding::NeverFitted { reason }],
        }
    }
}

type Job<L> = JoinHandle<(L, Result<<L as Learner>::Lesson, FitError>)>;

/// A learner, which is either at hand or at work on a thread.
pub struct Tutor<L: Learner> {
    idle: Option<L>,
    job: Option<Job<L>>,
    progress: Arc<Progress>,
}

impl<L: Learner> Tutor<L> {
    pub fn new(learner: L, progress: Arc<Progress>) -> Self {
        Self {
            idle: Some(learner),
            job: None,
            progress,
        }
    }

    /// Begins to learn from `past`. The last lesson must have been collected.
    pub fn begin(&mut self, past: L::Past) {
        let mut learner = self.idle.take().expect("one fit runs at a time");
        let work = move || {
            // A stream in the pool, as in a batch, would wait on threads that wait for it.
            let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build();
            let lesson = alone
                .expect("a thread can start")
                .install(|| learner.learn(past));
            (learner, lesson)
        };
        self.job = Some(std::thread::spawn(work));
    }

    /// Waits for the lesson that was begun, which takes over at `frame`. If the fit failed, as on a
    /// dead line, the stream goes on as it was.
    pub fn collect(&mut self, frame: u64) -> Option<L::Lesson> {
        let done = self.job.take()?.join();
        let (learner, lesson) = done.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.idle = Some(learner);
        (self.progress).note(lesson.as_ref().map(|_| frame).map_err(ToString::to_string));
        lesson.ok()
    }
}
