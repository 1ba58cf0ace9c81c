//! Makes the world's actors what a journal's entry says that they are.
//!
//! An entry has where each actor ended up, and not the order of the calls that led there. So the links that change are
//! cut first and made last, and no despawn or new owner in between has an effect that it did not have at the source.

use glam::Vec3;
use rustc_hash::FxHashSet;

use super::ActorMut;
use crate::codec::size::{check_exact_size, is_surely_small};
use crate::entry::Entry;
use crate::entry::actors::{Actors, Events, Head};
use crate::entry::bytes::damaged;
use crate::entry::settings::Settings;
use crate::error::{Error, Result};
use crate::ids::{ActorId, ConnectionId, GroupId, LevelId, Row, SpaceId};
use crate::schema::descriptor::{Condition, Dormancy, check_cull_distance, check_positive};
use crate::schema::draft::Draft;
use crate::schema::mapping::{ClassMapping, Mapping};
use crate::schema::state::StateView;
use crate::world::links::{Owner, Relation};
use crate::world::property_groups::PropertyGroups;
use crate::world::{Flags, Mark, World};

/// Above this, counting on from an id could overflow.
const MAX_NEXT_ID: u64 = 3 << 62;

#[derive(Default)]
pub(crate) struct Followed {
    /// For each of the entry's dying actors, its row here.
    pub(crate) dying: Vec<Option<Row>>,
    /// The living ones whose class the schema lacks, or that the map no longer has.
    pub(crate) left_out: Vec<ActorId>,
}

impl World {
    /// A keyframe comes after a reset to its map. `connection_of` gives the observer that stands for a player.
    pub(crate) fn follow(
        &mut self,
        entry: &Entry,
        mapping: &Mapping,
        connection_of: impl Fn(u32) -> Option<ConnectionId>,
    ) -> Result<Followed> {
        if entry.facts.next_id > MAX_NEXT_ID {
            return Err(damaged("the next id is too high"));
        }
        self.registry.skip_ids_below(entry.facts.next_id);
        for &id in entry.facts.keyframe.iter().flat_map(|keyframe| &keyframe.gone) {
            self.find(ActorId(id)).into_iter().for_each(|actor| ActorMut::new(self, actor.row).despawn(false));
        }
        self.cut_links(entry)?;
        let (mut followed, mut to_link, mut scratch) = (Followed::default(), Vec::new(), Vec::new());
        for (actors, is_dying) in [(&entry.dying, true), (&entry.living, false)] {
            for head in actors.heads() {
                let settings = actors.settings(head)?;
                let row = self.follow_actor((actors, head), settings.as_ref(), mapping, &mut scratch)?;
                to_link.extend(row.zip(settings));
                if is_dying {
                    row.into_iter()
                        .for_each(|row| ActorMut::new(self, row).despawn(head.events.contains(Events::TORN_OFF)));
                    followed.dying.push(row);
                } else if row.is_none() {
                    followed.left_out.push(head.id);
                }
            }
        }
        // Each chain of owners must have its connection before another joins it, or that one's pawns would be released.
        for (row, settings) in &to_link {
            let is_open =
                |&connection: &ConnectionId| connection.is_elsewhere() || self.observers.get(connection).is_ok();
            let connection = settings.player.and_then(&connection_of).filter(is_open);
            if self.link(*row, Relation::Owner).is_none() {
                ActorMut::new(self, *row).assign_owner(None, connection);
            }
        }
        for (row, settings) in &to_link {
            ActorMut::new(self, *row).follow_links(settings).map_err(damaged)?;
        }
        to_link.iter().for_each(|(row, settings)| ActorMut::new(self, *row).follow_possession(settings.is_possessed));
        Ok(followed)
    }

    fn cut_links(&mut self, entry: &Entry) -> Result<()> {
        let dying: FxHashSet<_> = entry.dying.heads().iter().map(|head| head.id).collect();
        for actors in [&entry.dying, &entry.living] {
            for head in actors.heads().iter().filter(|head| !head.events.contains(Events::NEW)) {
                let Some(settings) = actors.settings(head)? else { continue };
                let Some(row) = self.find(head.id).map(|actor| actor.row) else { continue };
                let is_stale = |relation, target: Option<u64>| {
                    let linked = self.link(row, relation).map(|other| self.id_of(other));
                    linked.is_some_and(|id| Some(id.0) != target || dying.contains(&id))
                };
                let (owner, parent) =
                    (is_stale(Relation::Owner, settings.owner), is_stale(Relation::Parent, settings.parent));
                if owner {
                    let connection = self.extra(row).connection;
                    ActorMut::new(self, row).assign_owner(None, connection);
                }
                if parent {
                    ActorMut::new(self, row).detach();
                }
            }
        }
        Ok(())
    }

    /// All but its links. Returns its row, unless it is left out.
    fn follow_actor(
        &mut self,
        (actors, head): (&Actors, &Head),
        settings: Option<&Settings>,
        mapping: &Mapping,
        scratch: &mut Vec<u32>,
    ) -> Result<Option<Row>> {
        let Some(class) = mapping.class(head.class) else { return Ok(None) };
        let absent = settings.and_then(|settings| settings.basics.absent).unwrap_or(0);
        let state = StateView { absent, ..actors.state(head, mapping.source()) };
        let row = if head.events.contains(Events::NEW) {
            if self.map().is_some_and(|map| map.find(head.id).is_some()) {
                return Err(Error::Invalid(format!("actor {} was spawned, and the map now uses its id", head.id)));
            }
            let (state, absent) = class.convert(&state, scratch);
            let position = state.view(class.target(), 0).point();
            self.spawn_draft(Some(head.id), class.target().id(), Draft { state, absent, position })?.row
        } else {
            let found = self.find(head.id).filter(|actor| self.registry[actor.row].class == class.target().id());
            let Some(actor) = found else { return Ok(None) };
            ActorMut::new(self, actor.row).follow_values(class, &state, head.fields, scratch)?;
            actor.row
        };
        if let Some(settings) = settings {
            ActorMut::new(self, row).follow_settings(class, settings).map_err(damaged)?;
        }
        if head.events.contains(Events::FORCED) {
            self.changes.mark(row, Mark::Forced);
        }
        Ok(Some(row))
    }
}

impl ActorMut<'_> {
    fn again(&mut self) -> ActorMut<'_> {
        ActorMut::new(self.world, self.row)
    }

    /// What the source has replicated is not staged again.
    fn follow_values(
        mut self,
        class: &ClassMapping,
        from: &StateView,
        fields: u64,
        words: &mut Vec<u32>,
    ) -> Result<()> {
        let (target, mask) = (class.target(), class.mask(fields));
        let mut on_heap = Vec::new();
        for (index, field) in target.fields_in(mask) {
            class.convert_field(from, index, words);
            if target.on_heap >> index & 1 != 0 {
                on_heap.push((index, std::mem::take(words)));
            } else {
                self.store(index, words, (target.position == Some(index)).then(|| field.kind.point_of(words)));
            }
        }
        let state = self.world.state(self.row);
        if !on_heap.is_empty() && !is_surely_small(&state, on_heap.iter().map(|(_, words)| words.len()).sum()) {
            check_exact_size(&state, on_heap.iter().map(|(index, words)| (*index, words.as_slice())))?;
        }
        on_heap.iter().for_each(|(index, words)| self.store(*index, words, None));
        Ok(())
    }

    /// One inline field as an authority has replicated it. Its exact position follows apart.
    #[inline]
    pub(in crate::world) fn store_relayed(mut self, field: usize, words: &[u32]) {
        let class = self.world.class_of(self.row);
        let leaves_map = self.is(Flags::ON_MAP) && class.position == Some(field);
        let point = leaves_map.then(|| class.fields[field].kind.point_of(words));
        self.store(field, words, point);
    }

    fn follow_settings(mut self, class: &ClassMapping, settings: &Settings) -> Result<()> {
        let (target, origin) = (class.target(), self.world.origin(self.row));
        let cull_distance = settings.basics.cull_distance.unwrap_or(target.settings.cull_distance);
        let priority = settings.basics.priority.unwrap_or(target.settings.priority);
        let frequency = settings.basics.frequency.unwrap_or(target.settings.frequency);
        check_cull_distance(cull_distance)?;
        check_positive("priority", priority)?;
        check_positive("frequency", frequency.unwrap_or(1.0))?;
        self.again().set_cull_distance(cull_distance);
        self.again().set_priority(priority);
        self.again().set_frequency(frequency);
        self.again()
            .set_flag(Flags::ALWAYS, settings.basics.is_always_relevant.unwrap_or(target.settings.always_relevant));
        self.again().set_flag(Flags::HIDDEN, settings.basics.is_hidden);
        let site = settings.basics.space_and_level.map(|(space, level)| (SpaceId(space), level.map(LevelId)));
        let (space, level) = site.unwrap_or(origin.space_and_level);
        self.again().set_space_and_level(space, level);
        if settings.basics.has_left_map {
            self.end_pristine();
            self.leave_map();
        }
        // A later class may forbid the mode, and then keeps its own.
        let mode = settings.basics.dormancy.unwrap_or(origin.dormancy);
        if mode != Dormancy::Initial && target.settings.dormancy != Dormancy::Never {
            self.again().set_dormancy(mode).ok();
        }
        if self.world.registry.user_data(self.row) != settings.basics.user_data {
            self.again().set_user_data(settings.basics.user_data);
        }
        let groups: FxHashSet<_> = settings.groups.iter().copied().map(GroupId).collect();
        for group in self.extra().groups.clone().into_iter().filter(|group| !groups.contains(group)) {
            self.set_member(group, false);
        }
        settings.groups.iter().for_each(|&group| self.set_member(GroupId(group), true));
        let absent = target.absent_parts(!class.visible(!settings.basics.absent.unwrap_or(0)));
        self.set_absent(if settings.basics.absent.is_none() && self.is(Flags::FROM_MAP) {
            origin.absent
        } else {
            absent
        });
        self.follow_header(class, settings);
        Ok(())
    }

    fn follow_header(&mut self, class: &ClassMapping, settings: &Settings) {
        let with = |condition| class.target().fields_with(condition);
        let switched_off = class.mask(settings.switched_off) & with(Condition::Switch);
        let mut groups = PropertyGroups::default();
        groups.set_common(settings.property_group.map(GroupId));
        for &(field, group) in &settings.own_groups {
            let fields = class.mask(1_u64.unbounded_shl(field.into())) & with(Condition::Group);
            class.target().fields_in(fields).for_each(|(field, _)| _ = groups.set_own(field, Some(GroupId(group))));
        }
        let now = &self.extra().overrides;
        if (now.switched_off, now.teleports, &now.property_groups) != (switched_off, settings.basics.teleports, &groups)
        {
            let overrides = self.overrides_mut();
            overrides.switched_off = switched_off;
            overrides.teleports = settings.basics.teleports;
            overrides.property_groups = groups;
            self.mark_header_changed();
        }
    }

    fn follow_links(mut self, settings: &Settings) -> Result<()> {
        let find = |id: Option<u64>| self.world.find(ActorId(id?));
        let [owner, parent, base, instigator] =
            [settings.owner, settings.parent, settings.base, settings.instigator].map(find);
        if let Some(owner) = owner {
            self.again().set_owner(Some(Owner::Actor(owner)))?;
        }
        match (parent, settings.carrier) {
            (Some(parent), _) => self.again().set_parent(parent, settings.is_attached)?,
            (None, Some((carrier, space))) => self.set_down(carrier.into(), SpaceId(space)),
            (None, None) => {}
        }
        self.again().set_link(Relation::Base, base)?;
        self.set_link(Relation::Instigator, instigator)
    }

    /// Its position is an offset from a carrier that is not there. One with a range that only fits that keeps it.
    fn set_down(&mut self, carrier: Vec3, space: SpaceId) {
        let place = (self.world.handle(self.row), (carrier + Vec3::from(self.world.position_of(self.row))).into());
        self.again().set_space(space);
        if self.world.set_positions(std::iter::once(place)).is_ok() {
            self.flush();
        }
    }

    fn follow_possession(mut self, is_possessed: bool) {
        let (connection, pawn) = (self.extra().connection.filter(|_| is_possessed), self.world.handle(self.row));
        let is_new = connection.is_some() && !self.extra().possessed && self.is(Flags::ALIVE);
        self.set_possessed(connection.is_some());
        if let Some(Ok(observer)) = connection.filter(|_| is_new).map(|it| self.world.observers.get_mut(it)) {
            observer.add_pawn(pawn);
        }
    }
}
