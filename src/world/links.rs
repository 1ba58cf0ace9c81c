//! What ties actors to each other, to groups and to connections.

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::list::ActorList;
use super::property_groups::PropertyGroups;
use super::registry::Registry;
use super::{Flags, RowSet};
use crate::error::{Error, Result};
use crate::ids::{Actor, ConnectionId, GroupId, Row};
use crate::schema::draft::Draft;

/// Who owns an actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// A client.
    Connection(ConnectionId),
    /// Another actor, and through it whoever owns that.
    Actor(Actor),
}

impl From<ConnectionId> for Owner {
    fn from(connection: ConnectionId) -> Self {
        Self::Connection(connection)
    }
}

impl From<Actor> for Owner {
    fn from(actor: Actor) -> Self {
        Self::Actor(actor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    Owner,
    /// What the actor is attached to, or depends on.
    Parent,
    /// The owner again, if the actor uses its relevancy. So the followers of a pawn are found without its walls.
    Leader,
    Base,
    Instigator,
}

impl Relation {
    pub(crate) const ALL: [Self; 5] = [Self::Owner, Self::Parent, Self::Leader, Self::Base, Self::Instigator];
    /// The relations along which relevancy spreads.
    const FAMILY: [Self; 2] = [Self::Parent, Self::Leader];
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ExtraKey(u32);

impl ExtraKey {
    /// The empty extra that most actors share, which is never written.
    pub(super) const NONE: Self = Self(0);
}

/// What few actors have. An actor without one is *plain*. [`Links`] lends extras only to be read.
/// What a view target's tick reads comes first.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Extra {
    /// For each relation, the other actor's row, and this one's index among its sources.
    links: [Option<(Row, u32)>; Relation::ALL.len()],
    sources: [Vec<Row>; Relation::ALL.len()],
    /// The top of the chain of owners.
    pub(crate) connection: Option<ConnectionId>,
    /// The tick in which the actor came to that connection.
    pub(crate) owned_since: u64,
    pub(crate) possessed: bool,
    pub(crate) attached: bool,
    /// Where the actor goes back to when it is detached.
    own_position: [f32; 3],
    pub(crate) groups: SmallVec<[GroupId; 1]>,
    pub(crate) overrides: Overrides,
}

/// The ways in which one actor differs from its class. They share the links' entry, so one test finds a plain actor.
#[derive(Default)]
pub(crate) struct Overrides {
    pub(crate) teleports: u8,
    pub(crate) property_groups: PropertyGroups,
    pub(super) frequency: Option<Option<f32>>,
    /// The fields of the optional components that are not there.
    pub(super) absent: u64,
    pub(super) switched_off: u64,
    /// The writes that wait for a flush.
    pub(super) staged: Option<Box<Draft>>,
}

impl Extra {
    #[inline]
    pub(crate) fn link(&self, relation: Relation) -> Option<Row> {
        self.links[relation as usize].map(|(row, _)| row)
    }

    /// The actors that have this one as their owner, parent, and so on.
    #[inline]
    pub(crate) fn sources(&self, relation: Relation) -> &[Row] {
        &self.sources[relation as usize]
    }

    /// An attached actor's position, as the game gave it. NaN if it has none.
    pub(super) fn offset(&self) -> [f32; 3] {
        self.own_position
    }

    /// The fields that nobody sees.
    #[inline]
    pub(crate) fn withheld(&self) -> u64 {
        self.overrides.absent | self.overrides.switched_off
    }

    fn has_family(&self) -> bool {
        Relation::FAMILY.into_iter().any(|by| self.link(by).is_some() || !self.sources(by).is_empty())
    }
}

pub(super) struct Links {
    extras: Slab<Extra>,
    groups: FxHashMap<GroupId, ActorList>,
}

impl Links {
    pub(super) fn new() -> Self {
        Self { extras: Slab::from_iter([(0, Extra::default())]), groups: FxHashMap::default() }
    }

    #[inline]
    pub(super) fn of(&self, registry: &Registry, row: Row) -> &Extra {
        &self.extras[registry[row].extra.0 as usize]
    }

    /// The actor is never plain again.
    fn of_mut(&mut self, registry: &mut Registry, row: Row) -> &mut Extra {
        let key = registry.extra_key_mut(row);
        if *key == ExtraKey::NONE {
            *key = ExtraKey(self.extras.insert(Extra::default()) as u32);
        }
        &mut self.extras[key.0 as usize]
    }

    pub(super) fn overrides_mut(&mut self, registry: &mut Registry, row: Row) -> &mut Overrides {
        &mut self.of_mut(registry, row).overrides
    }

    pub(super) fn free(&mut self, key: ExtraKey) {
        if key != ExtraKey::NONE {
            self.extras.remove(key.0 as usize);
        }
    }

    pub(super) fn members(&self, group: GroupId) -> Option<&ActorList> {
        self.groups.get(&group)
    }

    /// An actor comes once for each of its groups.
    pub(super) fn grouped(&self) -> impl Iterator<Item = Actor> {
        self.groups.values().flat_map(ActorList::as_slice).copied()
    }

    /// The top of the actor's chain of attachments.
    #[inline]
    pub(super) fn anchor(&self, registry: &Registry, mut row: Row) -> Row {
        while let Some(parent) = self.carrier(registry, row) {
            row = parent;
        }
        row
    }

    /// The actor that this one is attached to.
    #[inline]
    pub(super) fn carrier(&self, registry: &Registry, row: Row) -> Option<Row> {
        let extra = registry.is(row, Flags::LINKED).then(|| self.of(registry, row))?;
        extra.link(Relation::Parent).filter(|_| extra.attached)
    }

    /// The actor and all that lead to it through a relation, each after the one it is linked to.
    pub(super) fn tree(&self, registry: &Registry, row: Row, relation: Relation) -> SmallVec<[Row; 8]> {
        let (mut rows, mut next) = (SmallVec::from_slice(&[row]), 0);
        while next < rows.len() {
            rows.extend_from_slice(self.of(registry, rows[next]).sources(relation));
            next += 1;
        }
        rows
    }

    /// Adds the whole family of each row of the set, from its `first` on.
    pub(super) fn add_families(&self, registry: &Registry, set: &mut RowSet, mut first: usize) {
        while let Some(&row) = set.rows().get(first) {
            first += 1;
            let extra = self.of(registry, row);
            for by in Relation::FAMILY {
                extra.sources(by).iter().copied().chain(extra.link(by)).for_each(|other| set.insert(other));
            }
        }
    }

    pub(super) fn check_no_cycle(&self, registry: &Registry, row: Row, target: Row) -> Result<()> {
        let (mut open, mut seen) = (vec![target], FxHashSet::default());
        while let Some(above) = open.pop() {
            if above == row {
                return Err(Error::Cycle);
            } else if seen.insert(above) {
                let extra = self.of(registry, above);
                open.extend(extra.link(Relation::Owner).into_iter().chain(extra.link(Relation::Parent)));
            }
        }
        Ok(())
    }

    /// Changes one link. Returns the actors that thereby gained or lost [`Flags::LINKED`], or `None` if no family
    /// changed.
    pub(super) fn relink(
        &mut self,
        registry: &mut Registry,
        row: Row,
        relation: Relation,
        target: Option<Row>,
    ) -> Option<SmallVec<[Row; 3]>> {
        let (kind, former) = (relation as usize, self.of(registry, row).link(relation));
        if former == target {
            return None;
        }
        if let Some((former, index)) = self.of(registry, row).links[kind] {
            let sources = &mut self.of_mut(registry, former).sources[kind];
            sources.swap_remove(index as usize);
            if let Some(&moved) = sources.get(index as usize) {
                self.of_mut(registry, moved).links[kind] = Some((former, index));
            }
        }
        self.of_mut(registry, row).links[kind] = target.map(|target| {
            let sources = &mut self.of_mut(registry, target).sources[kind];
            sources.push(row);
            (target, sources.len() as u32 - 1)
        });
        if relation == Relation::Parent && target.is_none() {
            self.of_mut(registry, row).attached = false;
        }
        if !Relation::FAMILY.contains(&relation) {
            return None;
        }
        let mut flipped: SmallVec<_> = [Some(row), former, target].into_iter().flatten().collect();
        flipped.retain(|&mut row| self.of(registry, row).has_family() != registry.is(row, Flags::LINKED));
        for &row in &flipped {
            registry.set(row, Flags::LINKED, !registry.is(row, Flags::LINKED));
        }
        Some(flipped)
    }

    pub(super) fn set_connection(&mut self, registry: &mut Registry, row: Row, to: Option<ConnectionId>, tick: u64) {
        let extra = self.of_mut(registry, row);
        extra.connection = to;
        extra.owned_since = tick;
    }

    pub(super) fn set_possessed(&mut self, registry: &mut Registry, row: Row, possessed: bool) {
        self.of_mut(registry, row).possessed = possessed;
    }

    /// Puts the actor's `position` aside when it is attached, and back when it is detached.
    pub(super) fn set_attached(&mut self, registry: &mut Registry, row: Row, attached: bool, position: &mut [f32; 3]) {
        let extra = self.of_mut(registry, row);
        match (extra.attached, attached) {
            (false, true) => extra.own_position = *position,
            (true, false) => *position = extra.own_position,
            _ => {}
        }
        extra.attached = attached;
    }

    pub(super) fn set_own_position(&mut self, registry: &mut Registry, row: Row, position: [f32; 3]) {
        self.of_mut(registry, row).own_position = position;
    }

    /// Returns whether that was a change.
    pub(super) fn set_member(&mut self, registry: &mut Registry, row: Row, group: GroupId, member: bool) -> bool {
        let members = self.groups.entry(group).or_default();
        let changed = members.set(registry.handle(row), member);
        if members.is_empty() {
            self.groups.remove(&group);
        }
        if changed && member {
            self.of_mut(registry, row).groups.push(group);
        } else if changed {
            self.of_mut(registry, row).groups.retain(|other| *other != group);
        }
        changed
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &Registry) {
        let keys = registry.records().iter().filter(|record| record.extra != ExtraKey::NONE);
        assert_eq!(self.extras.len(), 1 + keys.count(), "the count of extras");
        let memberships: usize = self.extras.iter().map(|(_, extra)| extra.groups.len()).sum();
        assert_eq!(memberships, self.groups.values().map(ActorList::len).sum(), "the count of group members");
        for row in registry.rows_with(Flags::PRESENT, 0) {
            let (extra, actor) = (self.of(registry, row), registry.handle(row));
            for by in Relation::ALL {
                if let Some((target, index)) = extra.links[by as usize] {
                    assert!(!registry.is_dead(target), "row {row:?}'s {by:?} is dead");
                    assert_eq!(self.of(registry, target).sources(by).get(index as usize), Some(&row), "a {by:?} link");
                }
                let links_back = |&source: &Row| self.of(registry, source).link(by) == Some(row);
                assert!(extra.sources(by).iter().all(links_back), "row {row:?} has a stale {by:?} source");
            }
            if let Some(owner) = extra.link(Relation::Owner) {
                assert_eq!(extra.connection, self.of(registry, owner).connection, "row {row:?}'s connection");
            }
            assert_eq!(registry.is(row, Flags::LINKED), extra.has_family(), "whether row {row:?} is linked");
            assert!(!extra.attached || extra.link(Relation::Parent).is_some(), "row {row:?} is attached to nothing");
            assert!(!extra.possessed || extra.connection.is_some(), "row {row:?} is possessed by nobody");
            assert!(extra.groups.iter().all(|group| self.groups[group].contains(actor)), "row {row:?}'s groups");
        }
    }
}
