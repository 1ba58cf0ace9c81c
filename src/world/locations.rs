//! Where each actor is, how far it is seen and whether it rests, in columns that are split by who reads them.

use crate::ids::{LevelId, Row, SpaceId};
use crate::prefetch::prefetch_element;
use crate::schema::descriptor::{ClassSettings, Dormancy, Routing};
use crate::spatial::UpAxis;
use crate::spatial::patches::Patch;

/// What scoring reads.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pose {
    /// NaN for no position. An attached actor has its parent's.
    pub(crate) position: [f32; 3],
    pub(crate) priority: f32,
}

/// What the grid and the rules of relevancy read.
#[derive(Clone, Copy)]
struct Site {
    cull_distance: f32,
    space: SpaceId,
    /// With `has_level`, four bytes smaller than an `Option` would make the whole.
    level: LevelId,
    has_level: bool,
    dormancy: Dormancy,
}

#[derive(Default)]
pub(super) struct Locations {
    poses: Vec<Pose>,
    sites: Vec<Site>,
    /// For the actors that are static, or were ever asleep.
    patches: Vec<Option<Patch>>,
    /// Whether any actor was ever outside the default space.
    has_spaces: bool,
    up: UpAxis,
}

impl Locations {
    pub(super) fn new(up: UpAxis) -> Self {
        Self { up, ..Self::default() }
    }

    pub(super) fn up(&self) -> UpAxis {
        self.up
    }

    #[inline]
    pub(super) fn has_spaces(&self) -> bool {
        self.has_spaces
    }

    #[inline]
    pub(super) fn poses(&self) -> &[Pose] {
        &self.poses
    }

    #[inline]
    pub(super) fn poses_mut(&mut self) -> &mut [Pose] {
        &mut self.poses
    }

    #[inline]
    pub(super) fn position_of(&self, row: Row) -> [f32; 3] {
        self.poses[row.index()].position
    }

    #[inline]
    pub(super) fn cull_distance_of(&self, row: Row) -> f32 {
        self.sites[row.index()].cull_distance
    }

    /// The actor's own, which does not count while it is attached.
    #[inline]
    pub(super) fn space_of(&self, row: Row) -> SpaceId {
        self.sites[row.index()].space
    }

    #[inline]
    pub(super) fn level_of(&self, row: Row) -> Option<LevelId> {
        let site = &self.sites[row.index()];
        site.has_level.then_some(site.level)
    }

    #[inline]
    pub(super) fn dormancy_of(&self, row: Row) -> Dormancy {
        self.sites[row.index()].dormancy
    }

    #[inline]
    pub(super) fn patch_of(&self, row: Row) -> Option<Patch> {
        self.patches[row.index()]
    }

    /// Fetches what the cull reads.
    #[inline]
    pub(super) fn prefetch_range(&self, row: Row) {
        prefetch_element(&self.poses, row.index());
        prefetch_element(&self.sites, row.index());
    }

    #[inline]
    pub(super) fn prefetch_settings(&self, row: Row) {
        prefetch_element(&self.sites, row.index());
        prefetch_element(&self.patches, row.index());
    }

    pub(super) fn reserve(&mut self, rows: usize) {
        self.poses.reserve_exact(rows);
        self.sites.reserve_exact(rows);
        self.patches.reserve_exact(rows);
    }

    pub(super) fn add(&mut self, row: Row, position: [f32; 3], settings: &ClassSettings) {
        let (space, level, dormancy) = (SpaceId::default(), LevelId(0), Dormancy::Awake);
        let site = Site { cull_distance: settings.cull_distance, space, level, has_level: false, dormancy };
        put(&mut self.poses, row, Pose { position, priority: settings.priority });
        put(&mut self.sites, row, site);
        put(&mut self.patches, row, None);
        if settings.routing == Routing::Static {
            self.give_patch(row);
        }
    }

    /// A ghost is seen from wherever its map actor was.
    pub(super) fn copy_site(&mut self, from: Row, to: Row) {
        self.sites[to.index()] = self.sites[from.index()];
    }

    /// Returns whether that was a change.
    pub(super) fn set_cull_distance(&mut self, row: Row, distance: f32) -> bool {
        std::mem::replace(&mut self.sites[row.index()].cull_distance, distance) != distance
    }

    pub(super) fn set_space_and_level(&mut self, row: Row, space: SpaceId, level: Option<LevelId>) {
        self.has_spaces |= space != SpaceId::default();
        let site = &mut self.sites[row.index()];
        *site = Site { space, level: level.unwrap_or(LevelId(0)), has_level: level.is_some(), ..*site };
    }

    /// Returns whether the mode is one in which the actor may sleep.
    pub(super) fn set_dormancy(&mut self, row: Row, mode: Dormancy) -> bool {
        self.sites[row.index()].dormancy = mode;
        if may_sleep(mode) {
            self.give_patch(row);
        }
        may_sleep(mode)
    }

    fn give_patch(&mut self, row: Row) {
        let (position, cull_distance) = (self.position_of(row), self.cull_distance_of(row));
        self.patches[row.index()].get_or_insert_with(|| Patch::of(position, cull_distance, self.up));
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &super::registry::Registry) {
        use super::Flags;
        let lens = [self.poses.len(), self.sites.len(), self.patches.len()];
        assert_eq!(lens, [registry.records().len(); 3], "the lengths of the columns");
        for row in registry.rows_with(Flags::PRESENT, 0) {
            let mode = self.dormancy_of(row);
            assert_eq!(registry.is(row, Flags::SLEEPY), may_sleep(mode), "row {row:?} is {mode:?}");
            assert_eq!(registry.is(row, Flags::PRISTINE), mode == Dormancy::Initial, "row {row:?} is {mode:?}");
            assert!(!may_sleep(mode) || self.patch_of(row).is_some(), "row {row:?} may sleep, but has no patch");
            assert!(self.has_spaces || self.space_of(row) == SpaceId::default(), "row {row:?}'s space went unnoticed");
        }
    }
}

fn may_sleep(mode: Dormancy) -> bool {
    !matches!(mode, Dormancy::Never | Dormancy::Awake)
}

/// The row is one that is reused, or the next.
fn put<T>(column: &mut Vec<T>, row: Row, value: T) {
    match column.get_mut(row.index()) {
        Some(old) => *old = value,
        None => column.push(value),
    }
}
