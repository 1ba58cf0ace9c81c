//! The world, or this tick's changes to it, as the parts of a journal's entry.

use rustc_hash::FxHashMap;

use super::links::Relation;
use super::observers::Observer;
use super::{Flags, Mark, RowSet, World};
use crate::entry::actors::{Actors, Events};
use crate::entry::players::{DIRECTION_STEPS, Eye, Membership, PlayerNews, Preferences, Who};
use crate::entry::settings::{Basics, Settings};
use crate::ids::{Actor, ConnectionId, LevelId, Row, SpaceId};
use crate::schema::descriptor::Dormancy;

/// What a keyframe is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Has the writes that await a flush, and lacks players and transient actors.
    Save,
    /// Has what clients are sent.
    Mirror,
}

/// What an actor started with, which its class or its map gives.
pub(super) struct Origin {
    pub(super) space_and_level: (SpaceId, Option<LevelId>),
    pub(super) absent: u64,
    pub(super) dormancy: Dormancy,
}

/// Names the rows of one tick.
pub(crate) struct Namer<'a> {
    world: &'a World,
    dying: FxHashMap<Row, u32>,
}

impl Namer<'_> {
    /// `None` for an actor that died before the entry's tick, or that a keyframe leaves out.
    pub(crate) fn name(&self, row: Row) -> Option<Who> {
        match self.world.id_of(row).0 {
            id if self.world.is(row, Flags::ALIVE) => Some(Who::Living(id)),
            id if self.world.is(row, Flags::GHOST) => Some(Who::Ghost(id)),
            _ => self.dying.get(&row).copied().map(Who::Dying),
        }
    }
}

impl World {
    pub(crate) fn namer(&self, is_keyframe: bool) -> Namer<'_> {
        let dying = self.changes.dying().iter().copied().zip(0..).filter(|_| !is_keyframe);
        Namer { world: self, dying: dying.collect() }
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.registry.next_id()
    }

    /// The living actors that are not as the map has them, and the ids of the map's that are gone.
    pub(crate) fn capture_all(&self, purpose: Purpose) -> (Actors, Vec<u64>) {
        let spawned = self.len().saturating_sub(self.map().map_or(0, |map| map.len()));
        let [words, heap] = self.tables.value_counts().map(|count| count.min(spawned * 32));
        let (mut actors, mut gone) = (Actors::with_room(spawned, words, heap), Vec::new());
        for row in self.registry.rows_with(Flags::ALIVE | Flags::GHOST, 0) {
            let (class, id) = (self.class_of(row), self.id_of(row));
            if purpose == Purpose::Save && class.settings.transient || self.is_untouched(row) {
                continue;
            } else if self.is(row, Flags::GHOST) {
                gone.extend(self.is_gone(row).then_some(id.0));
                continue;
            }
            let state = if purpose == Purpose::Save { self.latest_state(row) } else { self.state(row) };
            let settings = self.settings_of(row, state.absent, purpose);
            if self.is(row, Flags::FROM_MAP) {
                let replicated = self.state(row);
                let is_staged = |&field: &usize| state.words_of(field) != replicated.words_of(field);
                let staged = (0..class.fields.len()).filter(|_| self.has_staged_writes(row)).filter(is_staged);
                let fields = staged.fold(self.changed_since(row, 0), |fields, field| fields | 1 << field);
                if fields == 0 && settings.is_none() {
                    continue;
                }
                actors.push(id, Events::empty(), &state, fields);
            } else {
                actors.push(id, Events::NEW, &state, class.all);
            }
            settings.iter().for_each(|settings| actors.add_settings(settings));
        }
        (actors, gone)
    }

    /// Whether the map actor that a ghost stands for was despawned. During a tick, it may still be found.
    pub(super) fn is_gone(&self, ghost: Row) -> bool {
        self.find(self.id_of(ghost)).is_none_or(|actor| !self.is(actor.row, Flags::ALIVE))
    }

    /// A quick test, for maps of a million trees.
    #[inline]
    pub(crate) fn is_untouched(&self, row: Row) -> bool {
        self.is(row, Flags::PRISTINE)
            && self.is_plain(row)
            && self.poses()[row.index()].priority == self.class_of(row).settings.priority
            && self.registry.user_data(row) == 0
    }

    fn has_staged_writes(&self, row: Row) -> bool {
        self.extra(row).overrides.staged.is_some()
    }

    /// The actors that died in this tick, and the others that anything happened to. `seen` is overwritten.
    pub(crate) fn capture_changes(&self, seen: &mut RowSet) -> [Actors; 2] {
        let marked = |mark| self.changes.marked(mark);
        let written = marked(Mark::Written).rows();
        let words = written.last().map_or(0, |&row| self.class_of(row).defaults.words.len()) * written.len();
        let (mut dying, mut living) = (Actors::default(), Actors::with_room(written.len(), words, 0));
        seen.clear();
        self.changes.spawned().iter().for_each(|&row| seen.insert(row));
        self.changes.dying().iter().for_each(|&row| self.capture_change(row, seen.contains(row), &mut dying));
        let others = [Mark::Reconfigured, Mark::Tuned, Mark::Forced].into_iter().flat_map(|mark| marked(mark).rows());
        let spawned = seen.rows().len();
        others.for_each(|&row| seen.insert(row));
        for (index, &row) in seen.rows().iter().enumerate().filter(|&(_, &row)| self.is(row, Flags::ALIVE)) {
            self.capture_change(row, index < spawned, &mut living);
        }
        for &row in written.iter().filter(|&&row| !seen.contains(row) && self.is(row, Flags::ALIVE)) {
            living.push(self.id_of(row), Events::empty(), &self.values(row).0, self.written_fields(row));
        }
        [dying, living]
    }

    /// Those that lie inline all count, which spares a look at their stamps.
    #[inline]
    fn written_fields(&self, row: Row) -> u64 {
        let class = self.class_of(row);
        class.all & !class.on_heap | if class.on_heap == 0 { 0 } else { self.changed_since(row, self.tick - 1) }
    }

    fn capture_change(&self, row: Row, is_new: bool, actors: &mut Actors) {
        let (state, mut events) = (self.state(row), Events::empty());
        events.set(Events::NEW, is_new);
        events.set(Events::TORN_OFF, self.is(row, Flags::TORN_OFF));
        events.set(Events::FORCED, self.changes.was_forced(row));
        actors.push(self.id_of(row), events, &state, if is_new { state.class.all } else { self.written_fields(row) });
        if is_new || [Mark::Reconfigured, Mark::Tuned].iter().any(|&mark| self.changes.marked(mark).contains(row)) {
            let settings = self.settings_of(row, state.absent, Purpose::Mirror);
            if !is_new || settings.is_some() {
                actors.add_settings(&settings.unwrap_or_default());
            }
        }
    }

    #[inline]
    pub(super) fn origin(&self, row: Row) -> Origin {
        let mode = self.class_of(row).settings.dormancy;
        let map = self.map().filter(|_| self.is(row, Flags::FROM_MAP));
        match map.and_then(|map| Some((map, &map.entries()[map.find(self.id_of(row))?]))) {
            Some((map, entry)) => Origin {
                space_and_level: (map.setting(entry).space, map.setting(entry).level),
                absent: map.state(entry).absent,
                dormancy: if mode == Dormancy::Never { mode } else { Dormancy::Initial },
            },
            None => {
                let dormancy = if mode == Dormancy::Initial { Dormancy::All } else { mode };
                Origin { space_and_level: Default::default(), absent: 0, dormancy }
            }
        }
    }

    /// `None` if they are all the default.
    #[inline(always)]
    pub(super) fn settings_of(&self, row: Row, absent: u64, purpose: Purpose) -> Option<Settings> {
        let (class, origin) = (&self.class_of(row).settings, self.origin(row));
        let site = unless(origin.space_and_level, (self.locations.space_of(row), self.level_of(row)));
        let basics = Basics {
            space_and_level: site.map(|(space, level)| (space.0, level.map(|level| level.0))),
            cull_distance: unless(class.cull_distance, self.cull_distance_of(row)),
            priority: unless(class.priority, self.poses()[row.index()].priority),
            dormancy: unless(origin.dormancy, self.dormancy_of(row)),
            is_always_relevant: unless(class.always_relevant, self.is(row, Flags::ALWAYS)),
            is_hidden: self.is(row, Flags::HIDDEN),
            has_left_map: self.is(row, Flags::FROM_MAP) && !self.is(row, Flags::ON_MAP),
            user_data: self.registry.user_data(row),
            absent: unless(origin.absent, absent),
            ..Basics::default()
        };
        if self.is_plain(row) {
            return (basics != Basics::default()).then(|| Settings { basics, ..Settings::default() });
        }
        Some(self.with_extras(basics, row, purpose)).filter(|settings| *settings != Settings::default())
    }

    fn with_extras(&self, basics: Basics, row: Row, purpose: Purpose) -> Settings {
        let frequency = unless(self.class_of(row).settings.frequency, self.frequency_of(row));
        let (extra, is_save) = (self.extra(row), purpose == Purpose::Save);
        let link = |relation| extra.link(relation).map(|other| self.id_of(other).0);
        let carrier = extra.link(Relation::Parent).filter(|_| is_save && extra.attached);
        let place_of = |row| self.drawn_position(self.handle(row)).unwrap_or_default().as_vec3().into();
        Settings {
            owner: link(Relation::Owner),
            player: extra.connection.filter(|_| !is_save).map(|connection| connection.index),
            is_possessed: extra.possessed && !is_save,
            parent: link(Relation::Parent),
            is_attached: extra.attached,
            carrier: carrier.map(|row| (place_of(row), self.space_of(row).0)),
            base: link(Relation::Base),
            instigator: link(Relation::Instigator),
            groups: extra.groups.iter().map(|group| group.0).collect(),
            basics: Basics { frequency, teleports: extra.overrides.teleports, ..basics },
            switched_off: extra.overrides.switched_off,
            own_groups: extra.overrides.property_groups.all_own().map(|(field, it)| (field as u8, it.0)).collect(),
            property_group: extra.overrides.property_groups.common().map(|group| group.0),
        }
    }

    pub(crate) fn capture_eyes(&self) -> Vec<Eye> {
        let id = |actor: Option<Actor>| Some(self.id_of(self.row_with(actor?, Flags::ALIVE)?).0);
        let mut eyes = Vec::with_capacity(self.observers.capacity());
        for (player, observer) in self.observers.iter() {
            eyes.extend(observer.viewers().iter().map(|viewer| {
                let target = id(viewer.target);
                Eye {
                    player,
                    position: if viewer.follows && target.is_some() { [f32::NAN; 3] } else { viewer.eye },
                    direction: viewer.forward.map(|axis| (axis * DIRECTION_STEPS) as i32),
                    space: viewer.space.0,
                    follows: viewer.follows,
                    controller: id(viewer.controller).unwrap_or(0),
                    target: target.unwrap_or(0),
                }
            }));
        }
        eyes
    }

    /// All but their sight, which their sessions know.
    pub(crate) fn capture_players(&self, namer: &Namer, is_keyframe: bool) -> PlayerNews {
        let mut news = PlayerNews::default();
        self.observers.iter().for_each(|player| self.capture_player(namer, player, is_keyframe, &mut news));
        news
    }

    #[inline]
    pub(crate) fn capture_player(
        &self,
        namer: &Namer,
        (player, observer): (ConnectionId, &Observer),
        is_keyframe: bool,
        news: &mut PlayerNews,
    ) {
        if is_keyframe || observer.needs_rescan() {
            news.memberships.push(membership_of(player, observer));
        }
        let Some(details) = observer.details().filter(|_| is_keyframe || !observer.reviews().is_empty()) else {
            return;
        };
        let mut actors = observer.reviews().to_vec();
        if is_keyframe {
            actors.extend(observer.preferred());
        }
        actors.sort_unstable();
        actors.dedup();
        news.preferences.extend(actors.into_iter().filter_map(|actor| {
            Some(Preferences {
                player: player.index,
                actor: namer.name(self.known_row(actor)?)?,
                is_listed: details.listed.contains(actor),
                is_concealed: details.concealed.contains(&actor),
                is_asleep: details.asleep.contains(&actor),
                priority_scale: details.scales.get(&actor).copied().unwrap_or(1.0),
            })
        }));
    }
}

fn unless<T: PartialEq>(usual: T, value: T) -> Option<T> {
    (value != usual).then_some(value)
}

fn membership_of(player: ConnectionId, observer: &Observer) -> Membership {
    let details = observer.details().into_iter();
    let mut levels: Vec<_> = details.clone().flat_map(|details| &details.levels).map(|level| level.0).collect();
    levels.sort_unstable();
    let groups = details.flat_map(|details| &details.groups).map(|group| group.0).collect();
    Membership { player: player.index, groups, levels, cull_scale: observer.cull_scale() }
}
