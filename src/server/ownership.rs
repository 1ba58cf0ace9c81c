//! The server's API for owners and possession.

use super::Server;
use crate::error::Result;
use crate::ids::{Actor, ConnectionId};
use crate::world::links::Owner;

/// # Ownership
impl Server {
    /// Gives an actor to a connection or to another actor. Handing it to another connection ends its possession.
    pub fn set_owner(&mut self, actor: Actor, owner: impl Into<Owner>) -> Result<()> {
        self.world.edit(actor)?.set_owner(Some(owner.into()))
    }

    /// Leaves an actor with no owner, and ends its possession.
    pub fn clear_owner(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor)?.set_owner(None)
    }

    /// Gives a connection control of a pawn. It owns it, the pawn is autonomous there, and it is the view target of
    /// the first viewer, which follows it if it has no position of its own.
    ///
    /// A pawn that the connection owns through a controller keeps that owner. One that it possessed before stays
    /// possessed, for split screen: [`unpossess`](Self::unpossess) it.
    pub fn possess(&mut self, connection: ConnectionId, pawn: Actor) -> Result<()> {
        if self.world.owning_connection(pawn) != Some(connection) {
            self.set_owner(pawn, connection)?;
        }
        self.world.edit(pawn)?.set_possessed(true);
        self.world.observers_mut().get_mut(connection).map(|observer| observer.add_pawn(pawn))
    }

    /// Ends a pawn's possession. It then has no owner, is simulated everywhere, and is not that connection's target.
    /// The first viewer goes back to the pawn that was possessed before it, as it does when a pawn is despawned.
    pub fn unpossess(&mut self, pawn: Actor) -> Result<()> {
        self.clear_owner(pawn)
    }
}
