//! What the game's thread copies out of the server. It only copies: sorting and JSON are the HTTP thread's work.

mod cells;
pub(crate) mod connections;
mod focus;
pub(crate) mod holders;
pub(crate) mod map;
pub(crate) mod sample;
mod thinning;

use std::fmt::Display;

use repgraph::{ActorId, Server, UpAxis, Vec3};
use serde::{Serialize, Serializer};

/// A place on the map.
type Point = [f32; 2];

/// Drops the axis that points up.
fn flatten(server: &Server) -> impl Fn(Vec3) -> Point + Copy + use<> {
    let is_y_up = server.config().up_axis == UpAxis::Y;
    move |point| [point.x, if is_y_up { point.z } else { point.y }]
}

/// Goes as a string, since JavaScript's numbers cannot hold every id.
#[derive(Clone, Copy)]
pub(crate) struct Text<T>(pub(crate) T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// An actor on the map: its id, its class's index, and where it is.
#[derive(Clone, Copy, Serialize)]
struct Dot(Text<ActorId>, usize, f32, f32);

#[derive(Clone, Copy, Serialize)]
struct Area {
    min: Point,
    max: Point,
}

impl Area {
    const EMPTY: Self = Self { min: [f32::INFINITY; 2], max: [f32::NEG_INFINITY; 2] };

    fn contains(&self, [x, y]: Point) -> bool {
        (self.min[0] <= x) & (x <= self.max[0]) & (self.min[1] <= y) & (y <= self.max[1])
    }

    fn take_in(&mut self, point: Point) {
        if !self.contains(point) {
            self.min = [0, 1].map(|axis| self.min[axis].min(point[axis]));
            self.max = [0, 1].map(|axis| self.max[axis].max(point[axis]));
        }
    }

    fn unless_empty(self) -> Option<Self> {
        (self.min[0] <= self.max[0]).then_some(self)
    }
}
