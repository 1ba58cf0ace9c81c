//! The static actors around one viewer, kept between ticks.
//!
//! While the viewer stays within a margin of where they were gathered, only those in a thin shell about their cull
//! distance can come or go. So most ticks test a handful of actors, and touch no cell at all.

use smallvec::SmallVec;

use super::interest::{Gathering, Source};
use super::offers::Offers;
use super::seen::{Key, Keyed};
use super::view::Rule;
use crate::growth::{trim, trim_small};
use crate::ids::Row;
use crate::prefetch::prefetch;
use crate::spatial::kernel::{Entry, Probe, SimdLevel, distance_squared};
use crate::spatial::paged::{Edits, PagedLayer};
use crate::world::World;

/// The margin is between one and two of these parts of the tier's radius: a walker gathers about once a second.
const MARGIN_SHARE: f32 = 1.0 / 40.0;
/// Covers the rounding of distances, which is far smaller.
const SAFETY: f32 = 0.98;
/// A shell this short lies in the connection's own memory.
const INLINE_SHELL: usize = 20;

pub(super) struct NearbyStatics {
    key: Key,
    pub(super) source: Source,
    /// Where the actors were gathered from. NaN before the first time.
    origin: [f32; 3],
    margin: f32,
    /// The cull scale that they were gathered with.
    scale: f32,
    /// The square of the furthest that the viewer has been from the origin.
    strayed: f32,
    /// In range from anywhere within the margin.
    core: Vec<Row>,
    /// In the order of their slack.
    shell: SmallVec<[Borderline; INLINE_SHELL]>,
}

#[derive(Clone, Copy)]
struct Borderline {
    position: [f32; 3],
    cull_squared: f32,
    /// The square of how far the viewer must stray before this one can change sides.
    slack: f32,
    row: Row,
    inside: bool,
}

/// A static layer, as a viewer needs it.
pub(super) struct StaticLayer<'a> {
    pub(super) layer: &'a PagedLayer,
    pub(super) radius: f32,
    /// The connection's cull scale.
    pub(super) scale: f32,
    pub(super) level: SimdLevel,
}

impl Offers<'_> {
    /// Offers the actors of a static layer that are in range of `eye`. `seed` spreads the gathers over ticks.
    #[inline]
    pub(super) fn offer_statics(&mut self, (id, viewer): (u64, u8), statics: &StaticLayer, eye: [f32; 3], seed: usize) {
        let source = self.source(Rule::InRange);
        let key = Key { id, viewer, hold: source.hold() };
        let make = || {
            let margin = statics.radius * statics.scale * MARGIN_SHARE * (1.0 + (seed % 61) as f32 / 61.0);
            let (core, shell) = Default::default();
            NearbyStatics {
                key,
                source,
                origin: [f32::NAN; 3],
                margin,
                scale: statics.scale,
                strayed: 0.0,
                core,
                shell,
            }
        };
        if let Some(near) = self.interest.statics.offer(key, &mut self.gathering.positions[1], make) {
            near.update(statics, eye, self.world, self.gathering);
        }
    }
}

impl Keyed for NearbyStatics {
    #[inline]
    fn key(&self) -> Key {
        self.key
    }
}

impl Borderline {
    fn new(Entry { position, cull_distance, row }: Entry, scale: f32, origin: [f32; 3], eye: [f32; 3]) -> Self {
        let cull = cull_distance * scale;
        let slack = ((distance_squared(position, origin).sqrt() - cull).abs() - cull * 1e-5).max(0.0) * SAFETY;
        let (cull_squared, slack) = (cull * cull, slack * slack);
        Self { position, cull_squared, slack, row, inside: distance_squared(position, eye) <= cull_squared }
    }
}

impl NearbyStatics {
    pub(super) fn trim(&mut self) {
        trim!(self.core);
        trim_small(&mut self.shell);
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row> + Clone {
        self.core.iter().copied().chain(self.shell.iter().filter(|actor| actor.inside).map(|actor| actor.row))
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        if self.shell.spilled() {
            prefetch(self.shell.as_slice(), 128);
        }
    }

    /// The probes that find the core and the shell, and the core alone. Their scale covers the rounding of a cull
    /// distance that is far larger than the margin.
    #[inline]
    fn probes(&self) -> [Probe; 2] {
        [1.0, -1.0].map(|side| Probe {
            eye: self.origin,
            scale: self.scale * (1.0 + side * 1e-5),
            grow: side * self.margin,
        })
    }

    #[inline]
    fn update(&mut self, statics: &StaticLayer, eye: [f32; 3], world: &World, gathering: &mut Gathering) {
        let (strayed, limit) = (distance_squared(eye, self.origin), self.margin * SAFETY);
        let still_holds = strayed <= limit * limit && self.scale == statics.scale;
        if !still_holds || statics.layer.has_edits() && !self.take_edits(statics.layer, eye, gathering) {
            return self.gather(statics, eye, world, gathering);
        }
        self.strayed = self.strayed.max(strayed);
        for actor in self.shell.iter_mut().take_while(|actor| actor.slack <= self.strayed) {
            if actor.inside != (distance_squared(actor.position, eye) <= actor.cull_squared) {
                actor.inside = !actor.inside;
                let list = if actor.inside { &mut gathering.entered } else { &mut gathering.left };
                list.push((actor.row, self.source.hold()));
            }
        }
    }

    /// Takes in the few actors that came or went nearby. Returns `false`, and changes nothing, if they are many.
    #[inline(never)]
    fn take_edits(&mut self, layer: &PagedLayer, eye: [f32; 3], gathering: &mut Gathering) -> bool {
        let [outer, inner] = self.probes();
        let Some(Edits { gone, came }) = layer.edits_near(outer) else { return false };
        let (mut left, mut entered) = (SmallVec::<[Row; 8]>::new(), SmallVec::<[Row; 8]>::new());
        for Entry { row, .. } in gone {
            if let Some(at) = self.shell.iter().position(|actor| actor.row == row) {
                left.extend(self.shell.remove(at).inside.then_some(row));
            } else if let Some(at) = self.core.iter().rposition(|&other| other == row) {
                left.push(self.core.swap_remove(at));
            }
        }
        for entry in came {
            let actor = Borderline::new(entry, self.scale, self.origin, eye);
            if inner.finds(entry) {
                self.core.push(entry.row);
            } else {
                self.shell.insert(self.shell.partition_point(|other| other.slack < actor.slack), actor);
            }
            entered.extend(actor.inside.then_some(entry.row));
        }
        gathering.compare(left.iter().copied(), entered.into_iter(), self.source.hold());
        true
    }

    #[inline(never)]
    fn gather(&mut self, statics: &StaticLayer, eye: [f32; 3], world: &World, gathering: &mut Gathering) {
        let [mut all, mut core] = std::mem::take(&mut gathering.spare);
        all.clear();
        core.clear();
        self.origin = eye;
        self.strayed = 0.0;
        self.margin *= statics.scale / self.scale;
        self.scale = statics.scale;
        let [outer, inner] = self.probes();
        statics.layer.cull(statics.level, outer, &mut [(outer, &mut all), (inner, &mut core)]);
        prefetch(self.core.as_slice(), 1024);
        // The shell's insiders join the old core, so that the shell can be built anew in place.
        self.core.extend(self.shell.drain(..).filter(|actor| actor.inside).map(|actor| actor.row));
        // Both probes find rows in the same order, so one walk leaves only the shell.
        let mut cores = core.rows().iter().peekable();
        all.retain(|row| cores.next_if_eq(&&row).is_none());
        if self.shell.spilled() && all.rows().len() <= INLINE_SHELL / 4 {
            self.shell = SmallVec::new();
        }
        if self.shell.capacity() < all.rows().len() {
            self.shell.reserve_exact(all.rows().len() * 3 / 2 + 8);
        }
        all.rows().iter().for_each(|&row| world.prefetch_range(row));
        for &row in all.rows() {
            let entry = Entry { position: world.position_of(row), cull_distance: world.cull_distance_of(row), row };
            self.shell.push(Borderline::new(entry, self.scale, eye, eye));
        }
        self.shell.sort_unstable_by_key(|actor| actor.slack.to_bits());
        let insiders = self.shell.iter().filter(|actor| actor.inside).map(|actor| actor.row);
        gathering.compare(self.core.iter().copied(), core.rows().iter().copied().chain(insiders), self.source.hold());
        self.core.clear();
        let count = core.rows().len() + self.shell.len();
        if self.core.capacity() < count {
            self.core = Vec::with_capacity(count * 9 / 8 + 32);
        }
        self.core.extend_from_slice(core.rows());
        gathering.spare = [all, core];
    }
}
