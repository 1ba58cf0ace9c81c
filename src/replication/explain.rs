//! Why an actor is, or is not, on a client, and how a connection is doing. This only reads.

use std::fmt;

use super::channels::Phase;
use super::lifecycle::is_behind;
use super::ordering::Prerequisites;
use super::scope::{Slot, is_excluded};
use super::{Frame, Replication};
use crate::graph::{Rule, View};
use crate::ids::{ChannelIndex, Row};
use crate::world::links::Relation;
use crate::world::{Flags, World};

/// Where an actor stands on one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Presence {
    /// The client does not hold it.
    Absent,
    /// The actor is relevant, and its spawn is not acked.
    Spawning,
    /// The client holds it, and it has a channel.
    Awake,
    /// The actor wants to sleep, and waits for acks or for its hold time.
    Pending,
    /// The client holds it asleep. Its channel is closed, or closing.
    Dormant,
    /// The actor is out of range, and the client keeps it as it last was.
    Kept,
    /// The actor is a map actor, which the client loaded itself. Any change is sent when it is relevant.
    OnMap,
    /// Its removal is not acked.
    Leaving,
}

/// What keeps the client from having an actor's latest state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// The connection has not been accepted, or has not answered a reset.
    Login,
    /// Every channel is in use. See `max_channels`.
    Channel,
    /// Its update frequency, or its turn in a node.
    Frequency,
    /// The byte budget.
    Budget,
    /// Its parent's spawn.
    Parent,
    /// The change was sent, and is not acked.
    Ack,
    /// Its turn in a burst of actors that came into range. See `max_range_changes`.
    Turn,
    /// The connection's next turn at its [send rate](crate::Server::set_send_rate).
    SendRate,
}

/// Why an actor is, or is not, on a client as of the last tick. It displays as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// Whether the client should hold it.
    pub is_relevant: bool,
    /// The rule that decided.
    pub rule: Rule,
    /// The node that offers it, if any does.
    pub node: Option<&'static str>,
    /// To the nearest viewer in its space, if both have positions.
    pub distance: Option<f32>,
    /// Its cull distance, times the connection's cull scale.
    pub cull_distance: f32,
    /// Where it stands.
    pub presence: Presence,
    /// What it waits for, if anything.
    pub wait: Option<Wait>,
}

impl Replication {
    /// The session gives the `wait`, since it knows of the one for the login.
    pub(crate) fn explain(&self, frame: &Frame, row: Row, wait: Option<Wait>) -> Explanation {
        let (view, world, slot) = (&frame.view, frame.world, self.scope.slot(row));
        let own_rule = view.rule(world.handle(row));
        let sources = self.interest.sources_of(world.handle(row));
        let source = sources.min_by_key(|source| (source.rule != own_rule, source.rule as u8));
        let pristine = world.is(row, Flags::PRISTINE);
        let awaits_turn = !slot.is_wanted() && own_rule.offers() && self.backlog.is_entering(row);
        let is_relevant = if pristine { own_rule.offers() } else { slot.is_wanted() || awaits_turn };
        let rule = match source {
            _ if pristine => own_rule,
            _ if self.scope.is_in_grace(row) => Rule::Grace,
            Some(source) if is_relevant => source.rule,
            _ => self.rule_without_offer(view, row, slot, own_rule),
        };
        Explanation {
            is_relevant,
            rule,
            node: source.map(|source| source.node),
            distance: view.distance_squared(row).map(f32::sqrt),
            cull_distance: view.cull_distance_of(row),
            presence: self.presence(world, row),
            wait: wait.or(awaits_turn.then_some(Wait::Turn)),
        }
    }

    fn rule_without_offer(&self, view: &View, row: Row, slot: Slot, own_rule: Rule) -> Rule {
        let parent = view.world().link(row, Relation::Parent);
        if slot.is_wanted() {
            let leader = view.world().link(row, Relation::Leader).or(parent);
            let follows = leader.is_some_and(|leader| self.scope.slot(leader).is_wanted());
            return match own_rule {
                _ if slot.is_lingering() => Rule::Lingering,
                Rule::AsOwner | Rule::AsParent if follows => own_rule,
                _ => Rule::Parent,
            };
        }
        match own_rule {
            Rule::UnknownClass | Rule::LevelNotLoaded | Rule::Concealed | Rule::Filtered | Rule::OwnerOnly => own_rule,
            _ if parent.is_some_and(|parent| is_excluded(&self.scope, view, parent)) => Rule::ParentExcluded,
            _ if own_rule.offers() => Rule::NotOffered,
            _ => own_rule,
        }
    }

    pub(crate) fn presence(&self, world: &World, row: Row) -> Presence {
        let slot = self.scope.slot(row);
        match self.channels.of(&self.scope, row) {
            Some(channel) if channel.phase() == Phase::Closing && channel.close_reason().is_some() => Presence::Leaving,
            _ if slot.is_kept() => Presence::Kept,
            _ if !slot.is_wanted() && world.is(row, Flags::ON_MAP) => Presence::OnMap,
            _ if !slot.is_wanted() => Presence::Absent,
            _ if slot.is_starved() => Presence::Spawning,
            Some(channel) if channel.client_may_lack_actor() => Presence::Spawning,
            Some(channel) if channel.wants_sleep() => Presence::Pending,
            Some(channel) if channel.phase() != Phase::Closing => Presence::Awake,
            _ => Presence::Dormant,
        }
    }

    pub(crate) fn wait(&self, frame: &Frame, row: Row) -> Option<Wait> {
        let (world, slot) = (frame.world, self.scope.slot(row));
        if slot.is_starved() {
            return Some(Wait::Channel);
        }
        let index = slot.channel()?;
        let channel = self.channels.get(index);
        let is_closing = channel.phase() == Phase::Closing;
        if !channel.is_unsent() || channel.is_frozen() {
            let is_unacked = is_closing || is_behind(world, &self.scope, &self.channels, index) || self.pins.holds(row);
            return is_unacked.then_some(Wait::Ack);
        }
        let prerequisites = Prerequisites::new(world, &self.scope, &self.channels, &self.pins);
        Some(if self.channels.awaits_turn(frame, index) {
            Wait::Frequency
        } else if channel.phase() == Phase::Binding && !prerequisites.unsure_ancestors(index).is_empty() {
            Wait::Parent
        } else if channel.client_may_lack_actor() && prerequisites.would_overtake(row)
            || is_closing && self.pins.holds(row)
        {
            Wait::Ack
        } else {
            Wait::Budget
        })
    }

    /// The actors that are offered or held, in no order.
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = Row> {
        self.scope.rows()
    }

    /// Those of them that are relevant.
    pub(crate) fn relevant_rows(&self) -> impl Iterator<Item = Row> {
        self.scope.rows().filter(|&row| self.scope.slot(row).is_wanted())
    }

    pub(crate) fn row_of(&self, channel: ChannelIndex) -> Row {
        self.channels.get(channel).row()
    }

    pub(crate) fn open_channels(&self) -> usize {
        self.channels.len()
    }

    pub(crate) fn longest_wait(&self) -> u32 {
        self.scheduler.longest_wait()
    }

    /// Whether the budget held something back in the last tick.
    pub(crate) fn is_saturated(&self) -> bool {
        self.scheduler.is_saturated()
    }

    /// Whether nothing waits to be sent, to sleep or to go.
    pub(crate) fn is_idle(&self) -> bool {
        self.channels.select(|block| block.unsent() | block.sleepy()).next().is_none()
            && !self.scope.is_any_about_to_go()
            && self.backlog.is_empty()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_relevant { "Relevant" } else { "Not relevant" }, self.rule)?;
        if let Some(node) = self.node {
            write!(f, " (offered by {node})")?;
        }
        if let Some(distance) = self.distance {
            write!(f, ". It is {distance:.1} away, and its cull distance is {}", self.cull_distance)?;
        }
        f.write_str(match self.presence {
            Presence::Absent => ". The client does not hold it",
            Presence::Spawning => ". Its spawn is on the way",
            Presence::Awake => ". The client holds it awake",
            Presence::Pending => ". The client holds it, and it is about to sleep",
            Presence::Dormant => ". The client holds it asleep",
            Presence::Kept => ". The client keeps it as it last was",
            Presence::OnMap => ". The client has it from the map",
            Presence::Leaving => ". Its removal is on the way",
        })?;
        f.write_str(match self.wait {
            None => ".",
            Some(Wait::Login) => ", and the connection has not joined.",
            Some(Wait::Channel) => ", and it waits for a free channel (see max_channels).",
            Some(Wait::Frequency) => ", and a change waits on its update frequency.",
            Some(Wait::Budget) => ", and it waits on the budget.",
            Some(Wait::Parent) => ", and it waits for its parent's spawn.",
            Some(Wait::Turn) => ", and it waits for its turn to enter (see max_range_changes).",
            Some(Wait::SendRate) => ", and it waits on the connection's send rate.",
            Some(Wait::Ack) => ", and it waits on an ack.",
        })
    }
}
