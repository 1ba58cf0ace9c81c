//! Why an actor is, or is not, on a client.

use std::fmt;

use super::channels::has_bit;
use super::holdings::{Slot, state};
use super::{Connection, Phase, Serving};
use crate::graph::{Rule, View};
use crate::ids::Row;
use crate::world::Flags;
use crate::world::links::Relation;

/// Where an actor stands on one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Presence {
    /// The client does not hold it.
    Absent,
    /// It is relevant, and its spawn is not acked.
    Spawning,
    /// The client holds it, and it has a channel.
    Awake,
    /// It wants to sleep, and waits for acks or for its hold time.
    Pending,
    /// The client holds it asleep. Its channel is closed, or closing.
    Dormant,
    /// It is out of range, and the client keeps it as it last was.
    Kept,
    /// It is a map actor, which the client loaded itself. Any change is sent when it is relevant.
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
    /// It was sent, and is not acked.
    Ack,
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
    /// Its cull distance.
    pub cull_distance: f32,
    /// Where it stands.
    pub presence: Presence,
    /// What it waits for, if anything.
    pub wait: Option<Wait>,
}

impl Connection {
    pub(crate) fn explain(&self, serving: &Serving, row: Row) -> Explanation {
        let (view, slot) = (&serving.view, self.holdings.slot(row));
        let own_rule = view.rule(view.world.handle(row));
        let mut sources: Vec<_> = self.interest.sources_of(view.world.handle(row)).collect();
        sources.sort_by_key(|source| (source.rule != own_rule, source.rule as u8));
        let pristine = view.world.is(row, Flags::PRISTINE);
        let is_relevant = if pristine { own_rule.offers() } else { slot.is(state::WANTED) };
        let rule = match sources.first() {
            _ if pristine => own_rule,
            Some(source) if is_relevant => source.rule,
            _ => self.rule_without_offer(view, row, slot, own_rule),
        };
        Explanation {
            is_relevant,
            rule,
            node: sources.first().map(|source| source.node),
            distance: view.distance_squared(row).map(f32::sqrt),
            cull_distance: view.world.cull_distance_of(row),
            presence: self.presence(view, row),
            wait: self.wait(serving, row),
        }
    }

    fn rule_without_offer(&self, view: &View, row: Row, slot: Slot, own_rule: Rule) -> Rule {
        let extra = view.world.extra(row);
        if slot.is(state::WANTED) {
            let leader = extra.link(Relation::Leader).or(extra.link(Relation::Parent));
            return match own_rule {
                _ if slot.is(state::LINGERING) => Rule::Lingering,
                Rule::AsOwner | Rule::AsParent
                    if leader.is_some_and(|leader| self.holdings.slot(leader).is(state::WANTED)) =>
                {
                    own_rule
                }
                _ => Rule::Parent,
            };
        }
        let parent = extra.link(Relation::Parent);
        match own_rule {
            Rule::LevelNotLoaded | Rule::Filtered | Rule::OwnerOnly => own_rule,
            _ if parent.is_some_and(|parent| self.holdings.is_excluded(view, parent)) => Rule::ParentExcluded,
            _ if own_rule.offers() => Rule::NotOffered,
            _ => own_rule,
        }
    }

    pub(crate) fn presence(&self, view: &View, row: Row) -> Presence {
        let slot = self.holdings.slot(row);
        match slot.channel().map(|channel| self.holdings.channels.at(channel)) {
            Some((block, lane)) if has_bit(block.closing, lane) && block.lanes.reasons[lane].is_some() => {
                Presence::Leaving
            }
            _ if slot.is(state::KEPT) => Presence::Kept,
            _ if !slot.is(state::WANTED) && view.world.is(row, Flags::ON_MAP) => Presence::OnMap,
            _ if !slot.is(state::WANTED) => Presence::Absent,
            _ if slot.is(state::STARVED) => Presence::Spawning,
            Some((block, lane)) if has_bit(block.fresh, lane) => Presence::Spawning,
            Some((block, lane)) if has_bit(block.pending, lane) => Presence::Pending,
            Some((block, lane)) if !has_bit(block.closing, lane) => Presence::Awake,
            _ => Presence::Dormant,
        }
    }

    pub(crate) fn wait(&self, serving: &Serving, row: Row) -> Option<Wait> {
        let (holdings, world, slot) = (&self.holdings, serving.view.world, self.holdings.slot(row));
        if self.phase != Phase::Joined || self.paused {
            return Some(Wait::Login);
        } else if slot.is(state::STARVED) {
            return Some(Wait::Channel);
        }
        let channel = slot.channel()?;
        let (block, lane) = holdings.channels.at(channel);
        if !has_bit((block.dirty | block.lost) & !block.frozen, lane) {
            let unacked = has_bit(block.closing, lane)
                || holdings.is_behind(channel, world)
                || holdings.detail(row).pins != [0; 2];
            return unacked.then_some(Wait::Ack);
        }
        let may_wait = !has_bit(block.binding | block.closing | block.lost | block.forced, lane);
        let rested = |frequency| holdings.schedule.is_rested(channel, frequency, serving.now, serving.tick_length);
        let resting = has_bit(block.throttled, lane) && !world.frequency_of(row).is_none_or(rested);
        Some(if may_wait && (resting || has_bit(block.paced & !block.released, lane)) {
            Wait::Frequency
        } else if has_bit(block.binding, lane) && !holdings.unsure_ancestors(world, channel).is_empty() {
            Wait::Parent
        } else if has_bit(block.fresh, lane) && holdings.is_overtaking(world, row)
            || has_bit(block.closing, lane) && holdings.detail(row).pins != [0; 2]
        {
            Wait::Ack
        } else {
            Wait::Budget
        })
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
            Some(Wait::Ack) => ", and it waits on an ack.",
        })
    }
}
