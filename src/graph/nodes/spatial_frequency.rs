//! The node that updates actors less often the further away they are, and the less in view.

use std::any::Any;
use std::f32::consts::FRAC_1_SQRT_2;

use glam::Vec3;

use crate::graph::{Grid, Node, NodeInfo, Offers, Rule, View};
use crate::ids::Actor;
use crate::spatial::kernel::Probe;
use crate::world::World;

/// Ticks between updates, right at the viewer and at the cull distance. In between it is interpolated.
///
/// Each period is rounded down to a power of two, so that an actor which changes zone never misses its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZonePeriods {
    /// Within 45° of the view direction, or anywhere for a viewer with no direction. 1 to 4 by default.
    pub in_view: (u16, u16),
    /// Otherwise in front. 1 to 8 by default.
    pub side: (u16, u16),
    /// Behind. 2 to 16 by default.
    pub behind: (u16, u16),
}

impl Default for ZonePeriods {
    fn default() -> Self {
        Self { in_view: (1, 4), side: (1, 8), behind: (2, 16) }
    }
}

/// Offers actors by distance as a [`Grid`] does, and paces their updates by distance and zone. The actors of one
/// period are spread evenly over its ticks.
#[derive(Debug, Default)]
pub struct SpatialFrequency {
    grid: Grid,
    periods: ZonePeriods,
}

impl SpatialFrequency {
    /// An empty node.
    pub fn new(periods: ZonePeriods) -> Self {
        Self { grid: Grid::new(), periods }
    }

    fn period(&self, offset: Vec3, forward: Option<Vec3>, cull_distance: f32) -> u64 {
        let distance = offset.length();
        let (near, far) = match forward.map(|forward| forward.dot(offset)) {
            Some(ahead) if ahead < 0.0 => self.periods.behind,
            Some(ahead) if ahead < distance * FRAC_1_SQRT_2 => self.periods.side,
            _ => self.periods.in_view,
        };
        let share = (distance / cull_distance).min(1.0);
        let period = f32::from(near) + (f32::from(far) - f32::from(near)) * share + 0.5;
        1 << (period as u64).max(1).ilog2()
    }
}

impl Node for SpatialFrequency {
    type State = ();

    fn name(&self) -> &'static str {
        "SpatialFrequency"
    }

    fn add(&mut self, actor: Actor, world: &World) {
        self.grid.add(actor, world);
    }

    fn remove(&mut self, actor: Actor, world: &World) {
        self.grid.remove(actor, world);
    }

    fn prepare(&mut self, world: &World, context: &dyn Any) {
        self.grid.prepare(world, context);
    }

    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        let world = view.world;
        for viewer in view.viewers() {
            if let Some(list) = self.grid.everywhere(viewer.space) {
                offers.offer_list(list, Rule::Everywhere);
            }
            let Some(eye) = viewer.position() else { continue };
            offers.paced(|offers| {
                let (source, gathering) = (offers.source(Rule::InRange), &mut *offers.gathering);
                let first = gathering.rows.rows().len();
                self.grid.in_range(viewer.space, Probe::scaled(viewer.eye, view.cull_scale()), &mut gathering.rows);
                gathering.end_span(source);
                gathering.due.extend(gathering.rows.rows()[first..].iter().filter(|&&row| {
                    let offset = Vec3::from(world.position_of(row)) - eye;
                    let period = self.period(offset, viewer.direction(), view.cull_distance_of(row));
                    // Scattered, since the rows of one class are often evenly spaced.
                    let phase = u64::from(row.get().wrapping_mul(0x9e37_79b9).reverse_bits());
                    (world.tick().0 + phase) & (period - 1) == 0
                }));
            });
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.grid.info().actors)
    }
}
