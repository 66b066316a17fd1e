//! ICA leaves the order, sign and scale of sources open. This is how `ica` settles them.

use nalgebra::DMatrix;

/// Sources sorted by the variance that they explain, each at the level and sign that it has in
/// the channel where it is strongest. Both are judged on standardised channels.
pub struct Arrangement {
    /// For each place, the source that goes there.
    pub order: Vec<usize>,
    /// For each place, what to multiply that source by.
    pub gains: Vec<f64>,
    /// As in [`super::Outcome::loadings`].
    pub loadings: DMatrix<f64>,
}

impl Arrangement {
    /// `mixing` has a column for each source *at unit variance*, and `deviations` are the
    /// channels' standard deviations: zero for a flat one.
    pub fn new(mixing: &DMatrix<f64>, deviations: &[f64]) -> Self {
        let standardised =
            mixing.map_with_location(|channel, _, weight| match deviations[channel] {
                0.0 => 0.0,
                deviation => weight / deviation,
            });
        let share = |source: usize| standardised.column(source).norm_squared();
        let mut order: Vec<usize> = (0..mixing.ncols()).collect();
        order.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
        let gain = |&source: &usize| mixing[(standardised.column(source).iamax(), source)];
        let gains: Vec<f64> = order.iter().map(gain).collect();
        let ordered = standardised.select_columns(&order);
        let loadings = ordered.map_with_location(|_, place, weight| weight * gains[place].signum());
        Self {
            order,
            gains,
            loadings,
        }
    }

    /// Arranges a matrix with a row a source.
    pub fn unmixing(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        let ordered = matrix.select_rows(&self.order);
        ordered.map_with_location(|place, _, weight| weight * self.gains[place])
    }

    /// Arranges a matrix with a column a source.
    pub fn mixing(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        let ordered = matrix.select_columns(&self.order);
        ordered.map_with_location(|_, place, weight| weight / self.gains[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_do_not_decide_the_order_or_the_level() {
        let mixing = DMatrix::from_row_slice(3, 2, &[0.6, -0.8, 100.0, 0.0, 0.0, 0.002]);
        let arrangement = Arrangement::new(&mixing, &[1.0, 1000.0, 0.004]);
        assert_eq!(arrangement.order, [1, 0]);
        assert_eq!(arrangement.gains, [-0.8, 0.6]);
        assert_eq!(arrangement.mixing(&mixing).row(0).iter().sum::<f64>(), 2.0);
    }
}
