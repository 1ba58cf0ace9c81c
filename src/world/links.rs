//! What ties an actor to others and to connections, and its settings at run time.

use smallvec::SmallVec;

use super::{Flags, World};
use crate::error::{Error, Result};
use crate::ids::{Actor, ConnectionId, GroupId, LevelId, Row, SpaceId};
use crate::schema::descriptor::Dormancy;
use crate::schema::state::Draft;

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

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relation {
    Owner,
    /// What it is attached to, or depends on.
    Parent,
    /// Its owner again, if it uses its owner's relevancy. So the followers of a pawn are found without its walls.
    Leader,
    Base,
    Instigator,
}

const RELATIONS: [Relation; 5] =
    [Relation::Owner, Relation::Parent, Relation::Leader, Relation::Base, Relation::Instigator];

/// What few actors have.
#[derive(Default)]
pub(crate) struct Extra {
    /// For each relation, the other actor's row, and this one's place among its sources.
    links: [Option<(Row, u32)>; RELATIONS.len()],
    sources: [Vec<Row>; RELATIONS.len()],
    /// The top of its chain of owners.
    pub(crate) connection: Option<ConnectionId>,
    /// The tick in which it came to that connection.
    pub(crate) owned_since: u64,
    /// Whether that connection possesses it.
    pub(crate) possessed: bool,
    pub(crate) attached: bool,
    /// While it is attached.
    pub(super) own_position: [f32; 3],
    pub(crate) teleports: u8,
    pub(crate) groups: SmallVec<[GroupId; 1]>,
    pub(crate) property_group: Option<GroupId>,
    /// In place of its class's.
    pub(crate) frequency: Option<Option<f32>>,
    pub(crate) absent: u64,
    pub(super) switched_off: u64,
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

    /// The fields that nobody sees.
    #[inline]
    pub(crate) fn withheld(&self) -> u64 {
        self.absent | self.switched_off
    }
}

impl World {
    /// Who may see the actor, or how it is sent, may have changed.
    pub(crate) fn refile(&mut self, row: Row) {
        self.disturb(row);
        self.changes.refiled.insert(row);
        self.changes.links_changed |= self.rows[row.index()].is(Flags::LINKED);
    }

    /// What connections are told of the actor may have changed.
    pub(crate) fn restate(&mut self, row: Row) {
        self.rows[row.index()].flags |= Flags::HEADER_CHANGED;
        self.refile(row);
    }

    /// The top of the actor's chain of attachments.
    #[inline]
    pub(crate) fn anchor(&self, mut row: Row) -> Row {
        while let Some(parent) = self.extra(row).link(Relation::Parent).filter(|_| self.extra(row).attached) {
            row = parent;
        }
        row
    }

    pub(crate) fn frequency_of(&self, row: Row) -> Option<f32> {
        self.extra(row).frequency.unwrap_or(self.class_of(row).settings.frequency)
    }

    /// The actor and all that lead to it through a relation, each after the one it is linked to.
    pub(crate) fn tree(&self, row: Row, relation: Relation) -> SmallVec<[Row; 8]> {
        let (mut rows, mut next) = (smallvec::smallvec![row], 0);
        while let Some(&row) = SmallVec::<[Row; 8]>::as_slice(&rows).get(next) {
            rows.extend_from_slice(self.extra(row).sources(relation));
            next += 1;
        }
        rows
    }

    fn check_no_cycle(&self, row: Row, target: Row) -> Result<()> {
        let (mut open, mut seen) = (vec![target], rustc_hash::FxHashSet::default());
        while let Some(above) = open.pop() {
            if above == row {
                return Err(Error::Cycle);
            } else if seen.insert(above) {
                open.extend(
                    [Relation::Owner, Relation::Parent].into_iter().filter_map(|up| self.extra(above).link(up)),
                );
            }
        }
        Ok(())
    }

    pub(crate) fn relink(&mut self, row: Row, relation: Relation, target: Option<Row>) {
        let (kind, former) = (relation as usize, self.extra(row).links[relation as usize]);
        if former.map(|(former, _)| former) == target {
            return;
        }
        if let Some((former, place)) = former {
            let sources = &mut self.extra_mut(former).sources[kind];
            sources.swap_remove(place as usize);
            if let Some(&moved) = sources.get(place as usize) {
                self.extra_mut(moved).links[kind] = Some((former, place));
            }
        }
        self.extra_mut(row).links[kind] = target.map(|target| {
            let sources = &mut self.extra_mut(target).sources[kind];
            sources.push(row);
            (target, sources.len() as u32 - 1)
        });
        if matches!(relation, Relation::Parent | Relation::Leader) {
            self.changes.links_changed = true;
            [Some(row), former.map(|(former, _)| former), target]
                .into_iter()
                .flatten()
                .for_each(|row| self.note_links(row));
        }
    }

    fn note_links(&mut self, row: Row) {
        let extra = self.extra(row);
        let linked = [Relation::Parent, Relation::Leader]
            .into_iter()
            .any(|by| extra.link(by).is_some() || !extra.sources(by).is_empty());
        if linked != self.rows[row.index()].is(Flags::LINKED) {
            self.rows[row.index()].set(Flags::LINKED, linked);
            self.refile(row);
        }
    }

    /// A change of owner ends a possession.
    pub(crate) fn set_owner(&mut self, row: Row, owner: Option<Owner>) -> Result<()> {
        let (by_actor, connection) = match owner {
            Some(Owner::Actor(actor)) => {
                self.check_no_cycle(row, self.living_row(actor)?)?;
                (Some(actor.row), self.extra(actor.row).connection)
            }
            Some(Owner::Connection(connection)) => (None, Some(self.sight(connection).map(|_| connection)?)),
            None => (None, None),
        };
        self.assign_owner(row, by_actor, connection);
        Ok(())
    }

    pub(super) fn assign_owner(&mut self, row: Row, by_actor: Option<Row>, connection: Option<ConnectionId>) {
        let former = self.extra(row).connection;
        if (self.extra(row).link(Relation::Owner), former) == (by_actor, connection) {
            return;
        }
        self.relink(row, Relation::Owner, by_actor);
        if self.class_of(row).settings.use_owner_relevancy {
            self.relink(row, Relation::Leader, by_actor);
        }
        self.restate(row);
        if former == connection {
            return;
        }
        for row in self.tree(row, Relation::Owner) {
            self.set_possessed(row, false);
            former.inspect(|&former| self.note_owned(former, row, false));
            connection.inspect(|&connection| self.note_owned(connection, row, true));
            self.extra_mut(row).connection = connection;
            self.extra_mut(row).owned_since = self.tick;
            self.restate(row);
        }
    }

    /// `attached` also puts the child where its parent is.
    pub(crate) fn set_parent(&mut self, row: Row, parent: Option<Row>, attached: bool) -> Result<()> {
        parent.map_or(Ok(()), |parent| self.check_no_cycle(row, parent))?;
        self.assign_parent(row, parent, attached);
        Ok(())
    }

    fn assign_parent(&mut self, row: Row, parent: Option<Row>, attached: bool) {
        let attached = attached && parent.is_some();
        if (self.extra(row).link(Relation::Parent), self.extra(row).attached) == (parent, attached) {
            return;
        }
        self.uproot(row);
        match (std::mem::replace(&mut self.extra_mut(row).attached, attached), attached) {
            (false, true) => self.extra_mut(row).own_position = self.poses[row.index()].position,
            (true, false) => self.poses[row.index()].position = self.extra(row).own_position,
            _ => {}
        }
        self.relink(row, Relation::Parent, parent);
        self.restate(row);
        self.refile_tree(row);
    }

    /// What is attached to the actor is where it is.
    fn refile_tree(&mut self, row: Row) {
        self.tree(row, Relation::Parent).into_iter().for_each(|row| self.refile(row));
        self.changes.moved.insert(row);
        self.changes.carriers_moved = true;
    }

    /// Nothing stays linked to an actor that has died.
    pub(super) fn release_dependents(&mut self, row: Row) {
        for relation in RELATIONS {
            while let Some(&source) = self.extra(row).sources(relation).last() {
                match relation {
                    Relation::Owner => self.assign_owner(source, None, None),
                    Relation::Parent => self.assign_parent(source, None, false),
                    _ => self.relink(source, relation, None),
                }
            }
        }
    }

    /// Takes a dead actor out of every list that the world keeps.
    pub(super) fn unlink(&mut self, row: Row) {
        if self.rows[row.index()].is_plain() {
            return;
        }
        self.extra(row).connection.inspect(|&connection| self.note_owned(connection, row, false));
        self.extra_mut(row).attached = false;
        RELATIONS.into_iter().for_each(|relation| self.relink(row, relation, None));
        self.extra(row).groups.clone().into_iter().for_each(|group| self.set_member(row, group, false));
    }

    pub(crate) fn set_member(&mut self, row: Row, group: GroupId, member: bool) {
        let actor = self.handle(row);
        let members = self.groups.entry(group).or_default();
        let changed = members.set(actor, member);
        if members.is_empty() {
            self.groups.remove(&group);
        }
        if changed {
            let groups = &mut self.extra_mut(row).groups;
            if member {
                groups.push(group)
            } else {
                groups.retain(|other| *other != group)
            }
            self.refile(row);
        }
    }

    pub(crate) fn set_flag(&mut self, row: Row, flag: Flags, on: bool) {
        if self.rows[row.index()].is(flag) != on {
            if flag == Flags::HIDDEN {
                self.uproot(row);
            }
            self.rows[row.index()].set(flag, on);
            self.refile(row);
        }
    }

    pub(crate) fn set_space(&mut self, row: Row, space: SpaceId) {
        self.move_site(row, space, self.sites[row.index()].level());
    }

    pub(crate) fn set_level(&mut self, row: Row, level: Option<LevelId>) {
        self.move_site(row, self.sites[row.index()].space, level);
    }

    fn move_site(&mut self, row: Row, space: SpaceId, level: Option<LevelId>) {
        if (self.sites[row.index()].space, self.sites[row.index()].level()) != (space, level) {
            self.uproot(row);
            self.put_site(row, space, level);
            self.refile_tree(row);
        }
    }

    pub(crate) fn set_dormancy(&mut self, row: Row, mode: Dormancy) -> Result<()> {
        let (former, class) = (self.sites[row.index()].dormancy, self.class_of(row).name());
        match (former, mode) {
            _ if former == mode => return Ok(()),
            (Dormancy::Never, Dormancy::Awake) => return Ok(()),
            (Dormancy::Never, _) => {
                return Err(Error::invalid(format!("this {class} cannot sleep: its dormancy is Never")));
            }
            (_, Dormancy::Initial) => {
                return Err(Error::invalid("only a map actor that was never flushed is Initial; use All"));
            }
            (_, Dormancy::Never | Dormancy::Awake) => self.flush(row),
            _ => {}
        }
        self.refile(row);
        self.enter_mode(row, mode);
        Ok(())
    }
}
