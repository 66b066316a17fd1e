//! Blocks of any length, cut again into windows of one length.

pub struct Windows {
    length: usize,
    hop: usize,
    /// The frame at which `rows` begin.
    start: u64,
    rows: Vec<Vec<f32>>,
}

impl Windows {
    pub fn new(rows: usize, length: usize, hop: usize) -> Self {
        Self {
            length,
            hop,
            start: 0,
            rows: (0..rows).map(|_| Vec::with_capacity(length)).collect(),
        }
    }

    /// Shows `visit` the first frame and the rows of each window that `more` completes.
    pub fn push(&mut self, more: &[&[f32]], mut visit: impl FnMut(u64, &[Vec<f32>])) {
        let mut done = 0;
        while done < more[0].len() {
            let count = (self.length - self.rows[0].len()).min(more[0].len() - done);
            for (row, more) in self.rows.iter_mut().zip(more) {
                row.extend(&more[done..done + count]);
            }
            done += count;
            if self.rows[0].len() == self.length {
                visit(self.start, &self.rows);
                (self.rows.iter_mut()).for_each(|row| drop(row.drain(..self.hop)));
                self.start += self.hop as u64;
            }
        }
    }

    /// The last window, which is short, unless all its frames have been shown.
    pub fn rest(&self) -> Option<(u64, &[Vec<f32>])> {
        let shown = if self.start == 0 {
            0
        } else {
            self.length - self.hop
        };
        (self.rows[0].len() > shown).then_some((self.start, &self.rows))
    }
}
