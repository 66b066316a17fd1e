//! Threads that each carry a chunk from the input to the output, and take turns where order
//! matters.
//!
//! A chunk never changes hands, so it stays in one core's cache, and memory is one chunk a
//! thread. While one thread writes, the others decode and encode.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

/// More threads than this only queue at the output.
const MAX_THREADS: usize = 12;
/// A turn usually comes sooner than a sleeping thread could be woken, so look this often first.
/// Yielding instead would give the core away for a whole time slice on a busy machine.
const POLLS: usize = 2000;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// State that the chunks visit in order. Every chunk must visit it.
pub struct Stage<T> {
    next: AtomicUsize,
    state: Mutex<T>,
}

impl<T> Stage<T> {
    pub fn new(state: T) -> Self {
        Self {
            next: AtomicUsize::new(0),
            state: Mutex::new(state),
        }
    }

    pub fn into_inner(self) -> T {
        self.state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// What the threads of one relay share.
#[derive(Default)]
pub struct Relay {
    /// The earliest chunk that failed, and why. Chunks before it still finish, so that the error
    /// does not depend on the threads.
    failure: Mutex<Option<(usize, anyhow::Error)>>,
    changed: Condvar,
}

/// One chunk's place in the order.
pub struct Turn<'a> {
    pub index: usize,
    relay: &'a Relay,
}

impl Turn<'_> {
    /// Runs `visit` once all earlier chunks have been through `stage`.
    pub fn in_order<T, R>(
        &self,
        stage: &Stage<T>,
        visit: impl FnOnce(&mut T) -> Result<R>,
    ) -> Result<R> {
        let due = || stage.next.load(SeqCst) == self.index;
        let polls = (0..POLLS).take_while(|_| !due());
        polls.for_each(|_| std::hint::spin_loop());
        let mut failure = lock(&self.relay.failure);
        while !due() {
            if failure
                .as_ref()
                .is_some_and(|(index, _)| *index < self.index)
            {
                bail!("an earlier chunk failed");
            }
            failure = self
                .relay
                .changed
                .wait(failure)
                .unwrap_or_else(PoisonError::into_inner);
        }
        drop(failure);
        let result = visit(&mut lock(&stage.state))?;
        let _waiters_have_looked = lock(&self.relay.failure);
        stage.next.store(self.index + 1, SeqCst);
        self.relay.changed.notify_all();
        Ok(result)
    }
}

impl Drop for Turn<'_> {
    /// A thread that panics must not leave the others waiting for it.
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.relay
                .fail(self.index, anyhow::anyhow!("a thread panicked"));
        }
    }
}

impl Relay {
    pub fn turn(&self, index: usize) -> Turn<'_> {
        Turn { index, relay: self }
    }

    fn fail(&self, index: usize, error: anyhow::Error) {
        let mut failure = lock(&self.failure);
        if failure
            .as_ref()
            .is_none_or(|(earliest, _)| index < *earliest)
        {
            *failure = Some((index, error));
        }
        self.changed.notify_all();
    }

    /// Calls `take` on one thread at a time until it returns false, and after each `carry`, with
    /// that thread's work area. Returns the number of chunks.
    ///
    /// Other threads start at the second chunk, or at once if the work is known to be `long`.
    pub fn run<W: Default>(
        self,
        long: bool,
        take: impl FnMut(usize, &mut W) -> Result<bool> + Send,
        carry: impl Fn(&Turn, &mut W) -> Result<()> + Sync,
    ) -> Result<usize> {
        let source = Mutex::new((0, Some(take)));
        let next = |work: &mut W| {
            let (count, take) = &mut *lock(&source);
            let turn = self.turn(*count);
            if lock(&self.failure).is_none() {
                match take.as_mut()?(turn.index, work) {
                    Ok(true) => {
                        *count += 1;
                        return Some(turn);
                    }
                    Ok(false) => {}
                    Err(error) => self.fail(turn.index, error),
                }
            }
            *take = None;
            None
        };
        let runner = |on_taking: &dyn Fn(usize)| {
            let mut work = W::default();
            while let Some(turn) = next(&mut work) {
                on_taking(turn.index);
                carry(&turn, &mut work).unwrap_or_else(|error| self.fail(turn.index, error));
            }
        };
        std::thread::scope(|scope| {
            runner(&|index| {
                if index == usize::from(!long) {
                    for _ in 1..threads() {
                        scope.spawn(|| runner(&|_| {}));
                    }
                }
            });
        });
        match lock(&self.failure).take() {
            Some((_, error)) => Err(error),
            None => Ok(lock(&source).0),
        }
    }
}

/// The runners are not rayon's threads, because they block, and an operator may need the pool.
/// Inside the pool, as in a batch, the cores are taken already.
fn threads() -> usize {
    match rayon::current_thread_index() {
        Some(_) => 1,
        None => rayon::current_num_threads().min(MAX_THREADS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(failing: &[usize]) -> (Vec<usize>, Result<usize>) {
        let seen = Stage::new(Vec::new());
        let result = Relay::default().run(
            true,
            |index, (): &mut ()| Ok(index < 500),
            |turn, ()| {
                anyhow::ensure!(!failing.contains(&turn.index), "chunk {}", turn.index);
                turn.in_order(&seen, |seen| {
                    seen.push(turn.index);
                    Ok(())
                })
            },
        );
        (seen.into_inner(), result)
    }

    #[test]
    fn chunks_pass_a_stage_in_order() {
        let (seen, count) = run(&[]);
        assert_eq!((seen, count.unwrap()), ((0..500).collect(), 500));
    }

    #[test]
    fn the_earliest_failure_is_reported_and_nothing_later_passes() {
        let (seen, result) = run(&[301, 300]);
        assert_eq!(seen, (0..300).collect::<Vec<_>>());
        assert_eq!(result.unwrap_err().to_string(), "chunk 300");
    }
}
