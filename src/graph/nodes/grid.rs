//! The grid node.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use crate::graph::nearby_statics::StaticLayer;
use crate::graph::{ActorList, Node, NodeInfo, Offers, Region, Rule, View};
use crate::ids::{Actor, Row, SpaceId};
use crate::schema::descriptor::{Dormancy, Routing};
use crate::spatial::kernel::{Entry, Hits, Probe, SimdLevel};
use crate::spatial::moving::{MAX_PATCHES, MovingLayer};
use crate::spatial::paged::PagedLayer;
use crate::spatial::{Cells, radius_of, tier_of};
use crate::world::{Flags, Mark, World};

/// The tier of the actors that range queries find, but that are not offered by distance.
const UNOFFERED: i8 = i8::MIN;

/// A number that nothing else has had, for connections to know a layer by.
struct LayerId(u64);

impl Default for LayerId {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Offers each actor to the viewers in its space that are within its cull distance.
///
/// The grid has no bounds and no cell size to choose. Actors are kept as static or moving by their class's
/// [`Routing`], and either kind may be moved at any time.
#[derive(Default)]
pub struct Grid {
    /// Stands for all of the grid's moving layers.
    id: LayerId,
    spaces: FxHashMap<SpaceId, Space>,
    /// By row.
    addresses: Vec<Address>,
    len: usize,
    last_membership: u64,
    /// Whether the static layers' marks of change are those of a tick that is over.
    changes_are_stale: bool,
    simd: SimdLevel,
}

#[derive(Default)]
struct Space {
    /// Each layer with its tier.
    moving: Vec<(i8, MovingLayer)>,
    paged: Vec<(i8, LayerId, PagedLayer)>,
    /// The actors with no position.
    everywhere: ActorList,
    /// Stands for the set of its moving actors, and for no other set in this grid.
    membership: u64,
}

impl Space {
    fn note_new_movers(&mut self, last_membership: &mut u64) {
        *last_membership += 1;
        self.membership = *last_membership;
    }
}

/// Where the grid keeps an actor.
#[derive(Clone, Copy, Default)]
struct Address {
    layer: Layer,
    tier: i8,
    space: SpaceId,
    /// The cell in a static layer, or the index among a moving layer's members.
    at: [u32; 2],
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Layer {
    #[default]
    None,
    Everywhere,
    Moving,
    Paged,
}

fn entry_of(world: &World, row: Row) -> Entry {
    Entry { position: world.position_of(row), cull_distance: world.cull_distance_of(row), row }
}

fn layer_of(world: &World, row: Row) -> Layer {
    let asleep = matches!(world.dormancy_of(row), Dormancy::All | Dormancy::Initial);
    match world.class_of(row).settings.routing {
        _ if world.position_of(row)[0].is_nan() => Layer::Everywhere,
        _ if world.extra(row).attached => Layer::Moving,
        _ if world.is(row, Flags::PRISTINE | Flags::GHOST) => Layer::Paged,
        Routing::Static => Layer::Paged,
        Routing::DormancyDriven if asleep => Layer::Paged,
        _ => Layer::Moving,
    }
}

/// The layer that matches, which is made if there is none.
fn layer_in<T>(layers: &mut Vec<T>, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> &mut T {
    let at = layers.iter().position(matches).unwrap_or_else(|| {
        layers.push(make());
        layers.len() - 1
    });
    &mut layers[at]
}

impl Grid {
    /// An empty grid.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many of its actors are kept as moving. Those cost time in every tick in which more than a few move.
    pub fn moving_len(&self) -> usize {
        self.spaces.values().flat_map(|space| &space.moving).map(|(_, layer)| layer.len()).sum()
    }

    /// Puts an actor where it now belongs. One that is not `offered` is only found by range queries.
    pub(in crate::graph) fn put(&mut self, actor: Actor, world: &World, offered: bool) {
        let (row, entry) = (actor.row, entry_of(world, actor.row));
        let (layer, tier) = (layer_of(world, row), if offered { tier_of(entry.cull_distance) } else { UNOFFERED });
        let mut address = Address { layer, tier, space: world.space_of(row), at: [0; 2] };
        self.take_out(actor);
        if layer == Layer::Everywhere && !offered {
            return;
        }
        let space = self.spaces.entry(address.space).or_default();
        let cells = Cells::new(if offered { tier } else { 0 }, world.up());
        match layer {
            Layer::Moving => {
                let make = || (tier, MovingLayer::new(cells));
                address.at[0] = layer_in(&mut space.moving, |layer| layer.0 == tier, make).1.insert(entry);
                space.note_new_movers(&mut self.last_membership);
            }
            Layer::Paged => {
                let make = || (tier, LayerId::default(), PagedLayer::new(cells));
                address.at = layer_in(&mut space.paged, |layer| layer.0 == tier, make).2.insert(entry);
            }
            _ => _ = space.everywhere.insert(actor),
        }
        if self.addresses.len() <= row.index() {
            self.addresses.reserve_exact(world.row_capacity() - self.addresses.len());
            self.addresses.resize(world.poses().len(), Address::default());
        }
        self.addresses[row.index()] = address;
        self.len += 1;
    }

    fn take_out(&mut self, actor: Actor) {
        self.begin_changes();
        let Address { layer, tier, space, at } =
            self.addresses.get_mut(actor.index()).map(std::mem::take).unwrap_or_default();
        let Some(space) = self.spaces.get_mut(&space).filter(|_| layer != Layer::None) else { return };
        self.len -= 1;
        space.everywhere.remove(actor);
        if let Some((_, moving)) = space.moving.iter_mut().find(|moving| layer == Layer::Moving && moving.0 == tier) {
            if let Some(moved) = moving.swap_remove(at[0]) {
                self.addresses[moved.index()].at = at;
            }
            space.note_new_movers(&mut self.last_membership);
        }
        if let Some((.., paged)) = space.paged.iter_mut().find(|paged| layer == Layer::Paged && paged.0 == tier) {
            paged.remove(at, actor.row);
        }
    }

    fn begin_changes(&mut self) {
        if std::mem::take(&mut self.changes_are_stale) {
            self.spaces.values_mut().flat_map(|space| &mut space.paged).for_each(|(.., layer)| layer.forget_changes());
        }
    }

    fn probe(&self, space: SpaceId, probe: Probe, wanted: impl Fn(i8) -> bool, hits: &mut Hits) {
        let Some(space) = self.spaces.get(&space) else { return };
        space.moving.iter().filter(|layer| wanted(layer.0)).for_each(|(_, layer)| layer.cull(self.simd, probe, hits));
        for (.., layer) in space.paged.iter().filter(|layer| wanted(layer.0)) {
            layer.cull(self.simd, probe, &mut [(probe, hits)]);
        }
    }

    /// Finds its actors that were within a region's bounds at the last tick. Some may have been despawned since.
    pub fn query(&self, world: &World, space: SpaceId, region: Region, found: &mut dyn FnMut(Actor)) {
        let ((centre, radius), mut hits) = (region.bounds(), Hits::default());
        if centre.is_finite() && radius >= 0.0 {
            self.probe(space, Probe { eye: centre.into(), scale: 0.0, grow: radius }, |_| true, &mut hits);
        }
        hits.rows().iter().for_each(|&row| found(world.handle(row)));
    }

    /// The actors in range of one viewer, with nothing kept between ticks.
    pub(super) fn in_range(&self, space: SpaceId, probe: Probe, hits: &mut Hits) {
        self.probe(space, probe, |tier| tier != UNOFFERED, hits);
    }

    pub(super) fn everywhere(&self, space: SpaceId) -> Option<&ActorList> {
        self.spaces.get(&space).map(|space| &space.everywhere)
    }
}

impl Node for Grid {
    type State = ();

    fn name(&self) -> &'static str {
        "Grid"
    }

    fn add(&mut self, actor: Actor, world: &World) {
        if world.known_row(actor).is_some() {
            self.put(actor, world, true);
        }
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        self.take_out(actor);
    }

    fn prepare(&mut self, world: &World, _: &dyn Any) {
        self.begin_changes();
        self.simd = world.simd();
        let (moved, mut last_moving) = (world.changes().marked(Mark::Moved).rows(), None);
        for &row in moved {
            match self.addresses.get(row.index()).copied().unwrap_or_default() {
                Address { layer: Layer::Paged, tier, .. } => self.put(world.handle(row), world, tier != UNOFFERED),
                Address { layer: Layer::Moving, space, tier, at } if moved.len() <= MAX_PATCHES => {
                    let layers = self.spaces.get_mut(&space).into_iter().flat_map(|space| &mut space.moving);
                    layers
                        .filter(|layer| layer.0 == tier)
                        .for_each(|(_, it)| it.note_move(at[0], entry_of(world, row)));
                }
                Address { layer: Layer::Moving, space, .. } if last_moving.replace(space) != Some(space) => {
                    let layers = self.spaces.get_mut(&space).into_iter().flat_map(|space| &mut space.moving);
                    layers.for_each(|(_, layer)| layer.note_many_moves());
                }
                _ => {}
            }
        }
        self.spaces.retain(|_, space| {
            space.paged.retain(|(.., layer)| !layer.is_empty());
            space.moving.retain(|(_, layer)| layer.len() > 0);
            space.moving.iter_mut().for_each(|(_, layer)| layer.settle(|row| entry_of(world, row)));
            !(space.moving.is_empty() && space.paged.is_empty() && space.everywhere.is_empty())
        });
        self.changes_are_stale = true;
    }

    #[inline]
    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for (index, viewer) in view.viewers().iter().enumerate() {
            let Some(space) = self.spaces.get(&viewer.space) else { continue };
            offers.offer_list(&space.everywhere, Rule::Everywhere);
            if viewer.eye[0].is_nan() {
                continue;
            }
            let key = |layer: &LayerId| (layer.0, index as u8);
            let probe = Probe::scaled(viewer.eye, view.cull_scale());
            if !space.moving.is_empty() {
                let layers = space.moving.iter().filter(|layer| layer.0 != UNOFFERED).map(|(_, layer)| layer);
                let sees_all = layers.clone().all(|layer| layer.is_all_in_range(probe));
                offers.offer_movers(key(&self.id), sees_all.then_some(space.membership), |found| {
                    layers.for_each(|layer| layer.cull(self.simd, probe, found));
                });
            }
            for (tier, id, layer) in space.paged.iter().filter(|layer| layer.0 != UNOFFERED) {
                let statics = StaticLayer { layer, radius: radius_of(*tier), scale: probe.scale, level: self.simd };
                offers.offer_statics(key(id), &statics, viewer.eye, view.connection.index());
            }
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.len)
    }
}

impl std::fmt::Debug for Grid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Grid({} actors in {} spaces)", self.len, self.spaces.len())
    }
}
