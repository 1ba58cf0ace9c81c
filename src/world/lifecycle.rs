//! How actors begin and end, and how map actors leave the map.

use std::collections::hash_map::Entry;

use super::history::Past;
use super::links::Extra;
use super::sight::Sight;
use super::{Flags, NONE, Pose, Record, Site, World};
use crate::codec::update::check_size;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, LevelId, Row, SpaceId};
use crate::map::Map;
use crate::schema::descriptor::{Dormancy, Replicate, Routing};
use crate::schema::state::{Draft, StateView};
use crate::spatial::patches::Patch;

/// The counter of automatic ids steps past a chosen id below this. A higher one is a hash, or from a range of its own.
const MAX_COUNTED_ID: u64 = 1 << 40;

impl World {
    pub(crate) fn spawn<C: Replicate>(&mut self, id: Option<ActorId>, value: &C) -> Result<Actor> {
        let class = self.classes[self.schema.class_id::<C>()?.index()].clone();
        self.check_room(self.living + 1)?;
        if let Some(id) = id.filter(|&id| self.is_taken(id)) {
            return Err(Error::IdTaken(id));
        }
        let draft = Draft::new(&class, 0, value, &mut self.words)?;
        check_size(&draft.state.view(&class, 0), None)?;
        let id =
            id.unwrap_or_else(|| (self.next_id..).map(ActorId).find(|&id| !self.is_taken(id)).unwrap_or(ActorId(0)));
        self.step_past(id);
        let row = self.add_row(id, draft.state.view(&class, draft.absent), draft.position.unwrap_or([f32::NAN; 3]));
        if let Some(former) = self.by_id.insert(row, &self.ids) {
            self.share_id(former, row);
            self.rows[row.index()].flags |= Flags::REPLACES;
            self.last_incarnation += 1;
            self.incarnations.insert(row, self.last_incarnation);
        }
        let mode = class.settings.dormancy;
        self.enter_mode(row, if mode == Dormancy::Initial { Dormancy::All } else { mode });
        Ok(self.handle(row))
    }

    /// What tells an actor from earlier ones with its id, or zero if no client can still hold one of those.
    pub(crate) fn incarnation(&self, row: Row) -> u64 {
        if self.rows[row.index()].is(Flags::REPLACES) { self.incarnations[&row] } else { 0 }
    }

    fn share_id(&mut self, older: Row, newer: Row) {
        for row in [older, newer] {
            if !self.rows[row.index()].is(Flags::SHARES_ID) {
                self.rows[row.index()].flags |= Flags::SHARES_ID;
                self.namesakes.entry(self.ids[row.index()]).or_default().push(row);
            }
        }
    }

    /// The other rows with this one's id, oldest first.
    pub(crate) fn same_id(&self, row: Row) -> impl Iterator<Item = Row> {
        let rows = self.rows[row.index()].is(Flags::SHARES_ID).then(|| &self.namesakes[&self.ids[row.index()]]);
        rows.into_iter().flatten().copied().filter(move |&other| other != row)
    }

    /// A dead actor that a client may still hold answers for its id again, once a later namesake is freed.
    pub(super) fn reclaim_id(&mut self, row: Row) {
        let record = &self.rows[row.index()];
        if record.is(Flags::SHARES_ID)
            && !record.is(Flags::FROM_MAP)
            && self.by_id.get(self.ids[row.index()], &self.ids).is_none()
        {
            self.by_id.insert(row, &self.ids);
        }
    }

    pub(crate) fn check_map(&self, map: Option<&Map>) -> Result<()> {
        map.map_or(Ok(()), |map| map.check_schema(&self.schema).and_then(|()| self.check_room(map.len())))
    }

    fn check_room(&self, actors: usize) -> Result<()> {
        if actors > self.max_actors { Err(Error::Limit { name: "max_actors", limit: self.max_actors }) } else { Ok(()) }
    }

    fn is_taken(&self, id: ActorId) -> bool {
        id.0 == 0 || self.find(id).is_some() || self.map.as_ref().is_some_and(|map| map.find(id).is_some())
    }

    fn step_past(&mut self, id: ActorId) {
        if id.0 == self.next_id || id.0 < MAX_COUNTED_ID {
            self.next_id = self.next_id.max(id.0 + 1);
        }
    }

    fn add_row(&mut self, id: ActorId, state: StateView, position: [f32; 3]) -> Row {
        let (class, settings) = (state.class.id(), &state.class.settings);
        let row = self.free_rows.pop().unwrap_or(Row::new(self.rows.len() as u32));
        let at = row.index();
        let record = Record {
            generation: self.rows.get(at).map_or(0, |row| row.generation),
            index: self.tables[class.index()].push(row, state),
            stamps: NONE,
            past: Past::NONE,
            extra: 0,
            class,
            flags: Flags::ALIVE
                | Flags::PRESENT
                | if settings.always_relevant { Flags::ALWAYS } else { Flags::empty() },
        };
        let place = Pose { position, priority: settings.priority };
        let (space, level, dormancy) = (SpaceId::default(), LevelId(0), Dormancy::Awake);
        let site = Site { cull_distance: settings.cull_distance, space, level, has_level: false, dormancy };
        put(&mut self.rows, at, record);
        put(&mut self.ids, at, id);
        put(&mut self.poses, at, place);
        put(&mut self.sites, at, site);
        put(&mut self.patches, at, None);
        if settings.routing == Routing::Static {
            self.give_patch(row);
        }
        if state.absent != 0 {
            self.extra_mut(row).absent = state.absent;
        }
        self.living += 1;
        self.changes.born.push(row);
        row
    }

    /// Gives each of the map's actors a row. The world holds no living actor.
    pub(crate) fn load_map(&mut self, map: Option<Map>) {
        let entries = map.as_ref().map_or(&[][..], Map::entries);
        // Exactly, since doubling a million rows for one more spawn would waste the most here.
        let more = (entries.len() + entries.len() / 32).saturating_sub(self.free_rows.len());
        self.rows.reserve_exact(more);
        self.ids.reserve_exact(more);
        self.poses.reserve_exact(more);
        self.sites.reserve_exact(more);
        self.patches.reserve_exact(more);
        self.map_rows = Vec::with_capacity(entries.len());
        for (map, entry) in map.iter().flat_map(|map| entries.iter().map(move |entry| (map, entry))) {
            let (state, setting) = (map.state(entry), map.setting(entry));
            let row = self.add_row(entry.id, state, entry.position);
            self.step_past(entry.id);
            self.put_site(row, setting.space, setting.level);
            let never = state.class.settings.dormancy == Dormancy::Never;
            self.rows[row.index()].flags |=
                Flags::FROM_MAP | Flags::ON_MAP | if never { Flags::empty() } else { Flags::PRISTINE };
            self.enter_mode(row, if never { Dormancy::Never } else { Dormancy::Initial });
            self.map_rows.push(row);
        }
        self.map = map;
    }

    pub(super) fn put_site(&mut self, row: Row, space: SpaceId, level: Option<LevelId>) {
        self.has_spaces |= space != SpaceId::default();
        let site = &mut self.sites[row.index()];
        (site.space, site.level, site.has_level) = (space, level.unwrap_or(LevelId(0)), level.is_some());
    }

    pub(super) fn enter_mode(&mut self, row: Row, mode: Dormancy) {
        let sleepy = !matches!(mode, Dormancy::Never | Dormancy::Awake);
        let staged = sleepy && self.class_of(row).settings.manual_flush;
        self.sites[row.index()].dormancy = mode;
        self.rows[row.index()].set(Flags::SLEEPY, sleepy);
        self.rows[row.index()].set(Flags::STAGED, staged);
        if sleepy {
            self.give_patch(row);
        }
    }

    fn give_patch(&mut self, row: Row) {
        let (position, cull_distance) = (self.poses[row.index()].position, self.sites[row.index()].cull_distance);
        self.patches[row.index()].get_or_insert_with(|| Patch::of(position, cull_distance, self.up));
    }

    /// A map actor's first flush. From now on it is gathered.
    #[inline]
    pub(crate) fn disturb(&mut self, row: Row) {
        if self.rows[row.index()].is(Flags::PRISTINE) {
            self.rows[row.index()].set(Flags::PRISTINE, false);
            self.sites[row.index()].dormancy = Dormancy::All;
            self.changes.refiled.insert(row);
        }
    }

    /// A map actor is no longer to be found where clients loaded it. It goes on as if it were spawned, and a ghost
    /// takes its place, to correct the clients that come there.
    pub(super) fn uproot(&mut self, row: Row) {
        let Some(map) = self.map.clone().filter(|_| self.rows[row.index()].is(Flags::ON_MAP)) else { return };
        let Some(entry) = map.find(self.ids[row.index()]).map(|index| &map.entries()[index]) else { return };
        let ghost = self.add_row(entry.id, map.state(entry), entry.position);
        self.living -= 1;
        self.sites[ghost.index()] = Site { dormancy: Dormancy::All, ..self.sites[row.index()] };
        let always = self.rows[row.index()].flags & Flags::ALWAYS;
        self.rows[ghost.index()].flags = Flags::PRESENT | Flags::GHOST | Flags::SLEEPY | always;
        self.give_patch(ghost);
        self.rows[row.index()].set(Flags::ON_MAP, false);
        self.share_id(row, ghost);
        self.changes.refiled.insert(row);
    }

    /// The row of the map actor that a ghost stands for, unless it was freed.
    pub(crate) fn origin_of(&self, ghost: Row) -> Option<Row> {
        self.map_row(self.ids[ghost.index()])
    }

    /// The row of one of the map's actors, unless it was freed.
    pub(super) fn map_row(&self, id: ActorId) -> Option<Row> {
        let row = self.map_rows[self.map.as_ref()?.find(id)?];
        (self.rows[row.index()].is(Flags::FROM_MAP) && self.ids[row.index()] == id).then_some(row)
    }

    /// Kills the handle. The row stays until no connection needs it.
    pub(crate) fn despawn(&mut self, row: Row, torn_off: bool) {
        if torn_off || self.class_of(row).settings.final_state {
            self.flush(row);
        }
        self.uproot(row);
        self.kill(row);
        self.rows[row.index()].set(Flags::TORN_OFF, torn_off);
    }

    fn kill(&mut self, row: Row) {
        self.living -= usize::from(self.rows[row.index()].is(Flags::ALIVE));
        self.rows[row.index()].set(Flags::ALIVE | Flags::GHOST, false);
        self.release_dependents(row);
        self.changes.dying.push(row);
    }

    /// Ends every actor and ghost. The connections forget them by other means.
    pub(crate) fn clear(&mut self) {
        for row in (0..self.rows.len() as u32).map(Row::new) {
            if self.rows[row.index()].is(Flags::ALIVE | Flags::GHOST) {
                self.kill(row);
            }
        }
        self.by_id.clear();
        self.changes.needed.clear();
        for sight in &mut self.sights {
            let levels = sight.details.take().map(|details| details.levels).filter(|levels| !levels.is_empty());
            *sight = Sight::new(sight.connection);
            levels.into_iter().for_each(|levels| sight.details_mut().levels = levels);
        }
        self.changes.buried_next.append(&mut self.changes.dying);
    }

    pub(super) fn free_row(&mut self, row: Row) {
        let Record { generation, index, stamps, past, extra, class, .. } = self.rows[row.index()];
        let table = &mut self.tables[class.index()];
        if let Some(moved) = table.swap_remove(index) {
            self.rows[moved.index()].index = index;
        }
        if stamps != NONE {
            table.release_stamps(stamps);
        }
        table.history.forget(past);
        if extra != 0 {
            self.extras[extra as usize] = Extra::default();
            self.free_extras.push(extra);
        }
        self.by_id.remove(row, &self.ids);
        if self.rows[row.index()].is(Flags::REPLACES) {
            self.incarnations.remove(&row);
        }
        if self.rows[row.index()].is(Flags::SHARES_ID)
            && let Entry::Occupied(mut namesakes) = self.namesakes.entry(self.ids[row.index()])
        {
            namesakes.get_mut().retain(|other| *other != row);
            if namesakes.get().is_empty() {
                namesakes.remove();
            }
        }
        if let Some(data) = self.user_data.get_mut(row.index()) {
            *data = 0;
        }
        let generation = generation.wrapping_add(1);
        self.rows[row.index()] =
            Record { generation, index: NONE, stamps: NONE, past: Past::NONE, extra: 0, class, flags: Flags::empty() };
        // A row whose generations ran out is retired, so that no stale handle ever works again.
        if generation != 0 {
            self.free_rows.push(row);
        }
    }
}

fn put<T>(column: &mut Vec<T>, at: usize, value: T) {
    match column.get_mut(at) {
        Some(place) => *place = value,
        None => column.push(value),
    }
}
