//! The sources that a cleaning is told to take by number.

use super::FitError;
use crate::model::Choice;

impl Choice {
    /// Those of `count` sources that are chosen by index, in order.
    pub(crate) fn numbered(&self, count: usize) -> Result<Vec<usize>, FitError> {
        let mut named = self.remove.iter().chain(self.keep.iter().flatten());
        if let Some(&index) = named.find(|&&index| index >= count) {
            return Err(FitError::NoSuchSource { index, count });
        }
        let is_unkept =
            |source: &usize| (self.keep.as_ref()).is_some_and(|keep| !keep.contains(source));
        Ok((0..count)
            .filter(|source| self.remove.contains(source) || is_unkept(source))
            .collect())
    }
}
