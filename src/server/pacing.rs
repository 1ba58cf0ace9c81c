//! The server's API for when an actor's changes go out.

use super::Server;
use crate::error::{Error, Result};
use crate::ids::{Actor, ConnectionId};
use crate::schema::descriptor::{Dormancy, check_positive};

/// # Priority, frequency and dormancy
impl Server {
    /// Sets one actor's share of a tight budget.
    pub fn set_priority(&mut self, actor: Actor, priority: f32) -> Result<()> {
        check_positive("priority", priority)?;
        self.world.living_row(actor).map(|row| self.world.poses[row.index()].priority = priority)
    }

    /// Multiplies an actor's weight on one connection.
    pub fn set_priority_scale(&mut self, connection: ConnectionId, actor: Actor, scale: f32) -> Result<()> {
        check_positive("the priority scale", scale)?;
        let scales = &mut self.world.details_for(connection, actor)?.scales;
        if scale == 1.0 {
            scales.remove(&actor)
        } else {
            scales.insert(actor, scale)
        };
        Ok(())
    }

    /// Sets the most updates a second of one actor. `None` is every tick.
    pub fn set_frequency(&mut self, actor: Actor, frequency: Option<f32>) -> Result<()> {
        frequency.map_or(Ok(()), |frequency| check_positive("frequency", frequency))?;
        let row = self.world.living_row(actor)?;
        if self.world.frequency_of(row) != frequency {
            self.world.extra_mut(row).frequency = Some(frequency);
            self.world.refile(row);
        }
        Ok(())
    }

    /// Lets the actor's changes skip its update frequency and its node's pacing, and flushes it.
    pub fn force_update(&mut self, actor: Actor) -> Result<()> {
        self.flush(actor)?;
        self.world.changes.forced.insert(actor.row);
        Ok(())
    }

    /// Sets whether an actor sleeps. Waking it flushes it.
    pub fn set_dormancy(&mut self, actor: Actor, mode: Dormancy) -> Result<()> {
        self.world.set_dormancy(self.world.living_row(actor)?, mode)
    }

    /// Sets whether an actor whose mode is [`Partial`](Dormancy::Partial) sleeps on one connection. At first it does not.
    pub fn set_dormant_for(&mut self, connection: ConnectionId, actor: Actor, dormant: bool) -> Result<()> {
        if self.world.sites[self.world.living_row(actor)?.index()].dormancy != Dormancy::Partial {
            return Err(Error::invalid("set_dormant_for needs an actor whose dormancy is Partial"));
        }
        let asleep = &mut self.world.details_for(connection, actor)?.asleep;
        if dormant {
            asleep.insert(actor)
        } else {
            asleep.remove(&actor)
        };
        Ok(())
    }

    /// Makes the writes that await a manual flush the actor's replicated state. Other classes flush on every write.
    pub fn flush(&mut self, actor: Actor) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.flush(row))
    }
}
