//! Counts of actors in the grid's cells.

use serde::Serialize;

use super::{Area, Point};

/// The most cells across a view. With more, they are merged, two by two.
const MAX_ACROSS: f64 = 80.0;

#[derive(Serialize)]
pub(super) struct Cells {
    size: f64,
    /// The column and the row of the first, counted from the origin.
    first: [f64; 2],
    columns: usize,
    /// Row by row.
    counts: Vec<u32>,
    #[serde(skip)]
    per_unit: f64,
}

impl Cells {
    /// `size` must be positive, and `view` finite.
    pub(super) fn new(view: Area, size: f32) -> Self {
        let (min, max, mut size) = (view.min.map(f64::from), view.max.map(f64::from), f64::from(size));
        while (max[0] - min[0]).max(max[1] - min[1]) > size * MAX_ACROSS {
            size *= 2.0;
        }
        let per_unit = size.recip();
        let first = min.map(|at| (at * per_unit).floor());
        let [columns, rows] = [0, 1].map(|axis| (max[axis] * per_unit - first[axis]) as usize + 1);
        Self { size, first, columns, counts: vec![0; columns * rows], per_unit }
    }

    /// Counts a point that is in the view.
    pub(super) fn count(&mut self, point: Point) {
        let [column, row] = [0, 1].map(|axis| (f64::from(point[axis]) * self.per_unit - self.first[axis]) as usize);
        if let Some(count) = self.counts.get_mut(row * self.columns + column) {
            *count += 1;
        }
    }
}
