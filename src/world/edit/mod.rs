//! Changes to one actor that span the world's parts: here its settings and its end, and beside it its links and values.

mod elements;
mod follow;
mod links;
mod values;

use super::links::{Extra, Overrides};
use super::{Flags, Mark, World};
use crate::error::{Error, Result};
use crate::ids::{GroupId, LevelId, Row, SpaceId};
use crate::schema::descriptor::Dormancy;

/// One actor, to change.
pub(crate) struct ActorMut<'a> {
    world: &'a mut World,
    row: Row,
}

impl<'a> ActorMut<'a> {
    #[inline]
    pub(super) fn new(world: &'a mut World, row: Row) -> Self {
        Self { world, row }
    }

    #[inline]
    fn is(&self, any_of: Flags) -> bool {
        self.world.is(self.row, any_of)
    }

    fn extra(&self) -> &Extra {
        self.world.extra(self.row)
    }

    fn overrides_mut(&mut self) -> &mut Overrides {
        self.world.links.overrides_mut(&mut self.world.registry, self.row)
    }

    /// Who may see the actor, or how it is sent, may have changed.
    fn mark_reconfigured(&mut self) {
        self.end_pristine();
        self.world.changes.mark(self.row, Mark::Reconfigured);
        if self.is(Flags::LINKED) {
            self.world.changes.note_link_change(self.row);
        }
    }

    /// What connections are told of the actor besides its values may have changed.
    fn mark_header_changed(&mut self) {
        self.world.registry.set(self.row, Flags::HEADER_CHANGED, true);
        self.mark_reconfigured();
    }

    /// A map actor's first flush. From now on it is gathered.
    #[inline]
    fn end_pristine(&mut self) {
        if self.is(Flags::PRISTINE) {
            self.world.registry.set(self.row, Flags::PRISTINE, false);
            self.world.locations.set_dormancy(self.row, Dormancy::All);
            self.world.changes.mark(self.row, Mark::Reconfigured);
        }
    }

    /// A map actor is no longer to be found where clients loaded it. The actor goes on as if it were spawned, and a
    /// ghost is left there, to correct the clients that come by.
    fn leave_map(&mut self) {
        let (world, row) = (&mut *self.world, self.row);
        let Some(map) = world.map().filter(|_| world.is(row, Flags::ON_MAP)).cloned() else { return };
        let Some(entry) = map.find(world.id_of(row)).map(|index| &map.entries()[index]) else { return };
        let ghost = world.add_row(entry.id, map.state(entry), entry.position, Flags::GHOST | Flags::SLEEPY);
        world.locations.copy_site(row, ghost);
        world.locations.set_dormancy(ghost, Dormancy::All);
        world.registry.set(ghost, Flags::ALWAYS, world.is(row, Flags::ALWAYS));
        world.registry.set(row, Flags::ON_MAP, false);
        world.registry.share_id(row, ghost);
        world.changes.mark(row, Mark::Reconfigured);
    }

    /// Kills the handle. The row stays until no connection needs it.
    pub(crate) fn despawn(mut self, torn_off: bool) {
        if torn_off || self.world.class_of(self.row).settings.final_state {
            self.flush();
        }
        self.leave_map();
        self.set_down_riders();
        self.kill();
        self.world.registry.set(self.row, Flags::TORN_OFF, torn_off);
    }

    pub(super) fn kill(&mut self) {
        self.world.registry.kill(self.row);
        self.release_dependents();
        self.world.changes.note_despawn(self.row);
    }

    /// For `HIDDEN` and `ALWAYS`.
    pub(crate) fn set_flag(mut self, flag: Flags, on: bool) {
        if self.is(flag) != on {
            if flag == Flags::HIDDEN {
                self.leave_map();
            }
            self.world.registry.set(self.row, flag, on);
            self.mark_reconfigured();
        }
    }

    pub(crate) fn set_space(self, space: SpaceId) {
        let level = self.world.level_of(self.row);
        self.set_space_and_level(space, level);
    }

    pub(crate) fn set_level(self, level: Option<LevelId>) {
        let space = self.world.locations.space_of(self.row);
        self.set_space_and_level(space, level);
    }

    fn set_space_and_level(mut self, space: SpaceId, level: Option<LevelId>) {
        if (self.world.locations.space_of(self.row), self.world.level_of(self.row)) != (space, level) {
            self.leave_map();
            self.world.locations.set_space_and_level(self.row, space, level);
            self.mark_tree_moved();
        }
    }

    pub(crate) fn set_cull_distance(mut self, distance: f32) {
        if self.world.locations.set_cull_distance(self.row, distance) {
            self.mark_reconfigured();
        }
    }

    pub(crate) fn set_priority(self, priority: f32) {
        self.world.locations.poses_mut()[self.row.index()].priority = priority;
        self.world.changes.mark(self.row, Mark::Tuned);
    }

    pub(crate) fn set_frequency(mut self, frequency: Option<f32>) {
        if self.world.frequency_of(self.row) != frequency {
            self.overrides_mut().frequency = Some(frequency);
            self.mark_reconfigured();
        }
    }

    pub(crate) fn set_property_group(mut self, group: Option<GroupId>) {
        if self.overrides_mut().property_groups.set_common(group) {
            self.mark_header_changed();
        }
    }

    pub(crate) fn count_teleport(mut self) {
        self.overrides_mut().teleports = self.extra().overrides.teleports.wrapping_add(1);
        self.mark_header_changed();
    }

    pub(crate) fn set_user_data(self, data: u64) {
        self.world.registry.set_user_data(self.row, data);
        self.world.changes.mark(self.row, Mark::Tuned);
    }

    pub(crate) fn set_dormancy(mut self, mode: Dormancy) -> Result<()> {
        match (self.world.dormancy_of(self.row), mode) {
            (former, _) if former == mode => return Ok(()),
            (Dormancy::Never, Dormancy::Awake) => return Ok(()),
            (Dormancy::Never, _) => {
                let class = self.world.class_of(self.row).name();
                return Err(Error::invalid(format!("this {class} cannot sleep: its dormancy is Never")));
            }
            (_, Dormancy::Initial) => {
                return Err(Error::invalid("only a map actor that was never flushed is Initial; use All"));
            }
            (_, Dormancy::Never | Dormancy::Awake) => self.flush(),
            _ => {}
        }
        self.mark_reconfigured();
        self.enter_mode(mode);
        Ok(())
    }

    pub(super) fn enter_mode(self, mode: Dormancy) {
        let sleepy = self.world.locations.set_dormancy(self.row, mode);
        let staged = sleepy && self.world.class_of(self.row).settings.manual_flush;
        self.world.registry.set(self.row, Flags::SLEEPY, sleepy);
        self.world.registry.set(self.row, Flags::STAGED, staged);
    }
}
