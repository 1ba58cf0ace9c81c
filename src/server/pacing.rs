//! The server's API for when an actor's changes go out.

use super::Server;
use crate::error::{Error, Result};
use crate::ids::{Actor, ConnectionId};
use crate::schema::descriptor::{Dormancy, check_positive};
use crate::world::Mark;
use crate::world::observers::Preference;

/// # Priority, frequency and dormancy
impl Server {
    /// Sets one actor's share of a tight budget.
    pub fn set_priority(&mut self, actor: Actor, priority: f32) -> Result<()> {
        check_positive("priority", priority)?;
        self.world.edit(actor).map(|actor| actor.set_priority(priority))
    }

    /// Multiplies an actor's weight on one connection.
    pub fn set_priority_scale(&mut self, connection: ConnectionId, actor: Actor, scale: f32) -> Result<()> {
        check_positive("the priority scale", scale)?;
        self.world.set_preference(connection, actor, Preference::PriorityScale(scale)).map(drop)
    }

    /// What [`set_priority_scale`](Self::set_priority_scale) last set, or 1.
    pub fn priority_scale(&self, connection: ConnectionId, actor: Actor) -> Result<f32> {
        let scale = self.world.preferences(connection, actor)?.and_then(|details| details.scales.get(&actor));
        Ok(scale.copied().unwrap_or(1.0))
    }

    /// Sets the most updates a second of one actor. `None` is every tick.
    pub fn set_frequency(&mut self, actor: Actor, frequency: Option<f32>) -> Result<()> {
        frequency.map_or(Ok(()), |frequency| check_positive("frequency", frequency))?;
        self.world.edit(actor).map(|actor| actor.set_frequency(frequency))
    }

    /// Lets the actor's changes skip its update frequency and its node's pacing, and flushes it.
    pub fn force_update(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.flush_for(Mark::Forced))
    }

    /// Sets whether an actor sleeps. Waking it flushes it.
    pub fn set_dormancy(&mut self, actor: Actor, mode: Dormancy) -> Result<()> {
        self.world.edit(actor)?.set_dormancy(mode)
    }

    /// Sets whether an actor whose mode is [`Partial`](Dormancy::Partial) sleeps on one connection. At first it does not.
    pub fn set_dormant_for(&mut self, connection: ConnectionId, actor: Actor, dormant: bool) -> Result<()> {
        if self.world.dormancy_of(self.world.living_row(actor)?) != Dormancy::Partial {
            return Err(Error::invalid("set_dormant_for needs an actor whose dormancy is Partial"));
        }
        self.world.set_preference(connection, actor, Preference::Asleep(dormant)).map(drop)
    }

    /// What [`set_dormant_for`](Self::set_dormant_for) last set.
    pub fn is_dormant_for(&self, connection: ConnectionId, actor: Actor) -> Result<bool> {
        Ok(self.world.preferences(connection, actor)?.is_some_and(|details| details.asleep.contains(&actor)))
    }

    /// Makes the writes that await a manual flush the actor's replicated state. Other classes flush on every write.
    pub fn flush(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor).map(|mut actor| actor.flush())
    }
}
