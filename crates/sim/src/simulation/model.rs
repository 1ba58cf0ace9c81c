//! The simulation's own record of the world: what the game did, and what each client may therefore see at each tick.
//!
//! The model never asks the engine. A seat is a place for one player at a time, and a tag is an actor's place in a round.

use std::time::Duration;

use repgraph::{Actor, ActorId, ConnectionId, Dormancy, Map, Vec3};

use super::classes::State;
use super::graphs::{Fog, ROUTED_CLASSES, Route};
use super::plan::MAX_SEATS;

pub(super) type Tag = usize;
/// A bit for each seat.
pub(super) type Seats = u8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Holder {
    Seat(usize),
    Actor(Tag),
}

/// All that decides where an actor is relevant by distance.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub position: Option<Vec3>,
    pub cull_distance: f32,
    pub space: u32,
    pub level: Option<u8>,
    pub is_always_relevant: bool,
}

/// How an actor stands to each seat in one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Standing {
    /// The actor is relevant.
    pub must: Seats,
    /// The actor is relevant, or might linger.
    pub may: Seats,
    /// A client might keep the actor asleep out of range.
    pub keepable: Seats,
    /// The actor has left its place on the map, and that place is relevant.
    pub haunted: Seats,
}

/// What is replicated of an actor, before any condition.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Snapshot {
    pub state: State,
    /// The seat at the top of the chain of owners.
    pub seat: Option<usize>,
    pub is_possessed: bool,
    pub owner: Option<ActorId>,
    pub parent: Option<ActorId>,
    pub is_attached: bool,
    pub is_switched_on: bool,
    pub property_group: Option<u8>,
    /// The group of the property `squad`, if it has one of its own.
    pub squad_group: Option<u8>,
}

/// What one client shows of an actor. Values that are sent only once are left at zero.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shown {
    pub state: State,
    pub is_owned: bool,
    pub is_possessed: bool,
    pub owner: Option<ActorId>,
    pub parent: Option<ActorId>,
    pub is_attached: bool,
}

impl Snapshot {
    pub fn new(state: State) -> Self {
        let (seat, is_possessed, owner, parent, is_attached, property_group, squad_group) = Default::default();
        Self {
            state,
            seat,
            is_possessed,
            owner,
            parent,
            is_attached,
            is_switched_on: true,
            property_group,
            squad_group,
        }
    }

    pub fn shown_to(&self, seat: usize, groups: u8) -> Shown {
        let (mut state, is_owned) = (self.state.clone(), self.seat == Some(seat));
        let is_possessed = is_owned && self.is_possessed;
        if let Some(guarded) = &mut state.guarded {
            guarded.initial = 0;
            if is_owned {
                guarded.skip_owner = 0;
            } else {
                (guarded.initial_or_owner, guarded.owner_only, guarded.hand) = Default::default();
                state.shield.iter_mut().for_each(|shield| shield.code = 0);
            }
            *(if is_possessed { &mut guarded.simulated } else { &mut guarded.autonomous }) = 0;
            guarded.switched *= u16::from(self.is_switched_on);
            let is_member = |group: Option<u8>| u16::from(group.is_some_and(|group| groups >> group & 1 != 0));
            guarded.team *= is_member(self.property_group);
            guarded.squad *= is_member(self.squad_group.or(self.property_group));
        }
        Shown { state, is_owned, is_possessed, owner: self.owner, parent: self.parent, is_attached: self.is_attached }
    }
}

/// Each value with the tick from which it held.
#[derive(Debug, Default)]
pub(super) struct History<T>(Vec<(u64, T)>);

impl<T: PartialEq + Clone> History<T> {
    pub fn starting_with(value: T) -> Self {
        Self(vec![(0, value)])
    }

    /// Returns whether the value changed.
    pub fn record(&mut self, tick: u64, value: &T) -> bool {
        let changed = self.0.last().is_none_or(|(_, last)| last != value);
        if changed {
            self.0.push((tick, value.clone()));
        }
        changed
    }

    pub fn at(&self, tick: u64) -> &T {
        &self.0[self.place_of(tick)].1
    }

    /// The values that held at any time from one tick to another.
    pub fn between(&self, first: u64, last: u64) -> impl Iterator<Item = &T> {
        self.0[self.place_of(first)..=self.place_of(last.max(first))].iter().map(|(_, value)| value)
    }

    fn place_of(&self, tick: u64) -> usize {
        self.0.partition_point(|(since, _)| *since <= tick).saturating_sub(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Life {
    Alive,
    /// The actor ends in this tick, in which it can still be called on and sent.
    Dying,
    Dead,
}

#[derive(Debug)]
pub(super) struct Entity {
    pub actor: Actor,
    pub id: ActorId,
    pub class: usize,
    pub life: Life,
    pub site: Site,
    pub is_hidden: bool,
    pub owner: Option<Holder>,
    /// The tick in which the top of its chain of owners last changed.
    pub handed_over_at: u64,
    pub parent: Option<Tag>,
    /// Whether the actor or a predecessor with its id was ever a parent: a client knows a parent by its id.
    pub had_children: bool,
    pub base: Option<Tag>,
    pub instigator: Option<Tag>,
    /// A bit for each group.
    pub groups: u8,
    pub listed: Seats,
    pub concealed: Seats,
    pub dormancy: Dormancy,
    pub asleep: Seats,
    pub standing: Standing,
    /// The seats that had the actor in range in the last tick, and those on which it might linger.
    pub near: Seats,
    pub lingering: Seats,
    pub lingers_until: [Duration; MAX_SEATS],
    /// The seats from which it was filtered or concealed in the last tick.
    pub refused: Seats,
    pub grace_until: [Duration; MAX_SEATS],
    pub priority: f32,
    pub scales: [f32; MAX_SEATS],
    /// The longest update period that it ever had, in ticks.
    pub period: u32,
    pub is_from_map: bool,
    /// When a map actor stopped being where the map has it.
    pub uprooted_at: Option<u64>,
    /// The tick of its end, and whether that was a tear-off.
    pub end: Option<(u64, bool)>,
    pub now: Snapshot,
    /// The writes that await a manual flush.
    pub staged: Option<State>,
    pub snapshots: History<Snapshot>,
    pub standings: History<Standing>,
}

impl Entity {
    pub fn is_sleepy(&self) -> bool {
        !matches!(self.dormancy, Dormancy::Never | Dormancy::Awake)
    }

    pub fn is_rooted_at(&self, tick: u64) -> bool {
        self.is_from_map && self.uprooted_at.is_none_or(|uprooted| tick < uprooted)
    }
}

/// A world, from one reset to the next.
#[derive(Debug, Default)]
pub(super) struct Round {
    pub map: Option<Map>,
    /// The map's actors come first.
    pub entities: Vec<Entity>,
    /// The tick of the reset that ended it.
    pub end: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Eye {
    pub position: Option<Vec3>,
    pub space: u32,
    pub has_direction: bool,
    pub follows: bool,
    pub controller: Option<Tag>,
    pub target: Option<Tag>,
}

/// A seat as the server's game knows it.
#[derive(Debug, Default)]
pub(super) struct Sight {
    /// Set from the moment that a player is accepted until the connection ends.
    pub connection: Option<ConnectionId>,
    pub eyes: Vec<Eye>,
    /// What it possesses, the latest last.
    pub pawns: Vec<Tag>,
    /// A bit for each group, and for each level.
    pub groups: u8,
    pub levels: u8,
    pub group_history: History<u8>,
    pub cull_scale: Option<f32>,
    /// The most ticks that its connection ever had between two sends.
    pub send_period: u32,
}

impl Sight {
    fn lose_pawn(&mut self, tag: Tag) {
        let is_unwatched = |pawn: &&Tag| self.eyes.iter().all(|eye| eye.target != Some(**pawn));
        if self.pawns.contains(&tag) && self.eyes[0].target == Some(tag) {
            self.eyes[0].target = self.pawns.iter().rfind(is_unwatched).copied().or(Some(tag));
        }
        self.pawns.retain(|&pawn| pawn != tag);
    }
}

#[derive(Debug, Default)]
pub(super) struct Model {
    /// The tick that is being made.
    pub tick: u64,
    pub round: Round,
    pub past_rounds: Vec<Round>,
    /// The actors that are not dead.
    pub present: Vec<Tag>,
    /// The map actors that have left their places, with those places.
    pub ghosts: Vec<(Tag, Site)>,
    /// The dead actors that some client might still keep.
    pub graves: Vec<Tag>,
    pub sights: Vec<Sight>,
    pub routes: [Route; ROUTED_CLASSES],
    pub fog: Fog,
    /// The actors whose snapshot or standing may have changed in this tick.
    pub touched: Vec<Tag>,
}

impl Model {
    pub fn entity(&self, tag: Tag) -> &Entity {
        &self.round.entities[tag]
    }

    pub fn edit(&mut self, tag: Tag) -> &mut Entity {
        self.touched.push(tag);
        &mut self.round.entities[tag]
    }

    pub fn round(&self, number: usize) -> &Round {
        self.past_rounds.get(number).unwrap_or(&self.round)
    }

    pub fn route(&self, class: usize) -> Route {
        self.routes.get(class).copied().unwrap_or_default()
    }

    pub fn shown_at(&self, entity: &Entity, seat: usize, tick: u64) -> Shown {
        entity.snapshots.at(tick).shown_to(seat, *self.sights[seat].group_history.at(tick))
    }

    /// The position and the space of an eye, which are its target's if it follows one.
    pub fn place_of(&self, eye: &Eye) -> (Option<Vec3>, u32) {
        let target = eye.target.map(|tag| self.entity(tag)).filter(|target| eye.follows && target.life == Life::Alive);
        let parent = |entity: &&Entity| entity.parent.filter(|_| entity.now.is_attached).map(|tag| self.entity(tag));
        let anchor = std::iter::successors(target, parent).last();
        anchor.map_or((eye.position, eye.space), |anchor| (anchor.site.position, anchor.site.space))
    }

    /// Whether linking `tag` to `above` would close a cycle of owners and parents.
    pub fn would_cycle(&self, tag: Tag, above: Tag) -> bool {
        let entity = self.entity(above);
        above == tag
            || entity.parent.is_some_and(|parent| self.would_cycle(tag, parent))
            || matches!(entity.owner, Some(Holder::Actor(owner)) if self.would_cycle(tag, owner))
    }

    /// Must come before the change that takes a map actor from its place.
    pub fn uproot(&mut self, tag: Tag) {
        let entity = &mut self.round.entities[tag];
        if entity.is_rooted_at(self.tick) {
            entity.uprooted_at = Some(self.tick);
            self.ghosts.push((tag, entity.site));
        }
    }

    pub fn set_state(&mut self, tag: Tag, state: State) {
        if state.place != self.entity(tag).now.state.place {
            self.uproot(tag);
        }
        let entity = self.edit(tag);
        entity.site.position = state.place.as_ref().map(|place| place.position);
        entity.now.state = state;
    }

    pub fn flush(&mut self, tag: Tag) {
        if let Some(state) = self.round.entities[tag].staged.take() {
            self.set_state(tag, state);
        }
    }

    pub fn set_parent(&mut self, tag: Tag, parent: Option<Tag>, is_attached: bool) {
        if let Some(parent) = parent {
            let id = self.round.entities[parent].id;
            self.round.entities.iter_mut().filter(|other| other.id == id).for_each(|other| other.had_children = true);
            self.uproot(tag);
        }
        let id = parent.map(|parent| self.entity(parent).id);
        let entity = self.edit(tag);
        (entity.parent, entity.now.parent, entity.now.is_attached) = (parent, id, is_attached);
    }

    pub fn set_owner(&mut self, tag: Tag, owner: Option<Holder>) {
        let (seat, id) = match owner {
            Some(Holder::Actor(owner)) => (self.entity(owner).now.seat, Some(self.entity(owner).id)),
            Some(Holder::Seat(seat)) => (Some(seat), None),
            None => (None, None),
        };
        let (tick, entity) = (self.tick, self.edit(tag));
        (entity.owner, entity.now.owner) = (owner, id);
        let former = std::mem::replace(&mut entity.now.seat, seat);
        if former == seat {
            return;
        }
        entity.handed_over_at = tick;
        if let (true, Some(former)) = (std::mem::take(&mut entity.now.is_possessed), former) {
            self.sights[former].lose_pawn(tag);
            self.sights[former].eyes.iter_mut().for_each(|eye| eye.target = eye.target.filter(|&other| other != tag));
        }
        for owned in self.find(|entity| entity.owner == Some(Holder::Actor(tag))) {
            self.set_owner(owned, Some(Holder::Actor(tag)));
        }
    }

    pub fn find(&self, matches: impl Fn(&Entity) -> bool) -> Vec<Tag> {
        self.present.iter().copied().filter(|&tag| matches(self.entity(tag))).collect()
    }

    fn set_down_riders(&mut self, carrier: Tag) {
        let parent = |entity: &&Entity| entity.parent.filter(|_| entity.now.is_attached).map(|tag| self.entity(tag));
        let sites: Vec<_> = std::iter::successors(Some(self.entity(carrier)), parent).map(|it| it.site).collect();
        let anchor = sites[sites.len() - 1];
        let origin = anchor.position.map(|_| sites.iter().filter_map(|site| site.position).sum::<Vec3>());
        for rider in self.find(|it| it.parent == Some(carrier) && it.now.is_attached && it.life == Life::Alive) {
            self.flush(rider);
            self.edit(rider).site.space = anchor.space;
            let mut state = self.entity(rider).now.state.clone();
            if let (Some(place), Some(origin)) = (&mut state.place, origin) {
                place.position += origin;
            }
            self.set_state(rider, state);
        }
    }

    pub fn kill(&mut self, tag: Tag, is_torn_off: bool) {
        self.uproot(tag);
        self.set_down_riders(tag);
        self.sights.iter_mut().for_each(|sight| sight.lose_pawn(tag));
        let end = Some((self.tick, is_torn_off));
        let entity = self.edit(tag);
        (entity.life, entity.end) = (Life::Dying, end);
        for other in self.present.clone() {
            let entity = &mut self.round.entities[other];
            entity.base.take_if(|base| *base == tag);
            entity.instigator.take_if(|instigator| *instigator == tag);
            let (was_owned, was_child) = (entity.owner == Some(Holder::Actor(tag)), entity.parent == Some(tag));
            if was_owned {
                self.set_owner(other, None);
            }
            if was_child {
                self.set_parent(other, None, false);
            }
        }
    }

    pub fn vacate(&mut self, seat: usize) {
        for tag in self.find(|entity| entity.owner == Some(Holder::Seat(seat))) {
            self.set_owner(tag, None);
        }
        for entity in &mut self.round.entities {
            (entity.listed, entity.asleep) = (entity.listed & !(1 << seat), entity.asleep & !(1 << seat));
            entity.concealed &= !(1 << seat);
            entity.scales[seat] = 1.0;
        }
        let sight = &mut self.sights[seat];
        (sight.connection, sight.eyes, sight.groups, sight.levels) = (None, vec![Eye::default()], 0, 0);
        (sight.cull_scale, sight.send_period) = (None, 0);
    }

    /// Writes down this tick's snapshots and subscriptions.
    pub fn record(&mut self) {
        for sight in &mut self.sights {
            if sight.group_history.record(self.tick, &sight.groups) {
                self.touched.extend(&self.present);
            }
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        for &tag in &self.touched {
            let entity = &mut self.round.entities[tag];
            entity.snapshots.record(self.tick, &entity.now);
        }
    }

    /// Starts the next tick, in which those that ended in this one are gone.
    pub fn advance(&mut self) {
        self.tick += 1;
        let entities = &mut self.round.entities;
        self.touched.retain(|&tag| entities[tag].life == Life::Dying);
        for &tag in &self.touched {
            let entity = &mut entities[tag];
            let keepable = entity.standing.keepable;
            (entity.life, entity.standing) = (Life::Dead, Standing { keepable, ..Standing::default() });
            self.graves.extend((keepable != 0).then_some(tag));
            entity.standings.record(self.tick, &entity.standing);
        }
        if !self.touched.is_empty() {
            self.present.retain(|&tag| entities[tag].life != Life::Dead);
        }
    }
}
