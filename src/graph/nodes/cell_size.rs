//! The grid's cells, for drawing them.

use super::grid::Grid;
use crate::spatial::{radius_of, tier_of};

impl Grid {
    /// The width of the cells that hold the actors with this cull distance. A cell has a corner at the origin.
    ///
    /// The width is infinite for a distance so long that there is only one cell. It may change between releases.
    pub fn cell_size(cull_distance: f32) -> f32 {
        let tier = tier_of(cull_distance);
        if tier == tier_of(f32::INFINITY) { f32::INFINITY } else { radius_of(tier) / 2.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spatial::{Cells, UpAxis};

    #[test]
    fn the_cell_size_is_that_of_the_layers() {
        for cull_distance in [0.0, 20.0, 150.0, 151.0, 9000.0] {
            let (size, cells) = (Grid::cell_size(cull_distance), Cells::new(tier_of(cull_distance), UpAxis::Z));
            let cell_at = |sizes: f32| cells.of([size * sizes, 0.0, 0.0])[0] - cells.of([0.0; 3])[0];
            assert_eq!([0.99, 1.01, 9.99, 10.01].map(cell_at), [0, 1, 9, 10]);
        }
        assert_eq!(Grid::cell_size(1e12), f32::INFINITY);
    }
}
