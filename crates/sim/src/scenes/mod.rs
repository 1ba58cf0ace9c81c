//! Seeded worlds, shared by tests, benchmarks and demos. Each is a [`Game`] that any host can run.

mod check;
pub mod drift;
pub mod forest;
pub mod play;
#[cfg(feature = "simulation")]
pub mod recorded;
pub mod royale;
#[cfg(test)]
mod tests;

use repgraph::{ActorId, Client, ConnectionId, Map, Result, Schema, Server, ServerEvent};

pub use self::check::Mismatch;
use crate::portable::heading;

/// A seeded world that plays itself, and knows what each player's client should show.
///
/// A host makes a server with the [`schema`](Self::schema) and the [`map`](Self::map), calls
/// [`populate`](Self::populate) once, and [`seat`](Self::seat) for each client that it accepts. Then, 30 times a
/// second: [`step`](Self::step), [`write`](Self::write), [`Server::move_viewer`] to each seated player's
/// [`viewpoint`](Self::viewpoint), and [`Server::tick`].
///
/// ```
/// use repgraph_sim::Rig;
/// use repgraph_sim::scenes::Game;
/// use repgraph_sim::scenes::drift::{Drift, Scene};
///
/// let mut game = Drift::new(Scene { connections: 1, actors: 200, movers: 50, side: 500.0 }, 1)?;
/// let mut rig = Rig::with_config(game.schema(), |config| config.map = game.map());
/// game.populate(&mut rig.server)?;
/// let player = rig.join();
/// let connection = rig.connection(player);
/// game.seat(&mut rig.server, player, connection)?;
/// for _ in 0..30 {
///     game.step();
///     game.write(&mut rig.server)?;
///     let view = game.viewpoint(player);
///     rig.server.move_viewer(connection, view.eye, view.forward)?;
///     rig.tick();
/// }
/// rig.settle();
/// assert_eq!(game.check(player, rig.client(player)), Ok(()));
/// # Ok::<(), repgraph::Error>(())
/// ```
pub trait Game: Send + Sync {
    /// Its classes.
    fn schema(&self) -> Schema;

    /// The actors that the server and the clients load themselves.
    fn map(&self) -> Option<Map> {
        None
    }

    /// Whether the map has an actor with this id.
    fn is_on_map(&self, _id: ActorId) -> bool {
        false
    }

    /// How many players it has. Each plays on whether or not a client is seated as it.
    fn players(&self) -> usize;

    /// Spawns the world as it is before the first step, on a server that has spawned nothing.
    fn populate(&mut self, server: &mut Server) -> Result<()>;

    /// Gives a connection a player's viewer, and whatever that player owns.
    fn seat(&mut self, server: &mut Server, player: usize, connection: ConnectionId) -> Result<()>;

    /// Whether each viewer follows its player's pawn, so that the host must not move it.
    fn viewers_follow_pawns(&self) -> bool {
        false
    }

    /// Plays a thirtieth of a second. It is the game's own work, and touches no server.
    fn step(&mut self);

    /// Tells the server what the last step changed. Call it once after each step.
    fn write(&mut self, server: &mut Server) -> Result<()>;

    /// Makes the calls that a player makes in a step, on a client that is connected.
    fn act(&self, _player: usize, _client: &mut Client) -> Result<()> {
        Ok(())
    }

    /// Takes an event of the server, other than a login.
    fn answer(&mut self, _server: &mut Server, _event: ServerEvent) -> Result<()> {
        Ok(())
    }

    /// Where a player looks from now.
    fn viewpoint(&self, player: usize) -> Viewpoint;

    /// Where an actor is, if it is one that changes in every step.
    fn mover_position(&self, id: ActorId) -> Option<[f32; 3]>;

    /// How many metres a client's sample of a mover is from where a recording has it after `steps`, with their fraction.
    /// `None` if no recording has that actor then.
    fn drawn_error(&self, _client: &Client, _id: ActorId, _steps: f64) -> Option<f32> {
        None
    }

    /// How many updates the last step owes to all players together, if the game can count them. Call it after every
    /// step, or never.
    fn count_updates(&mut self) -> Option<usize> {
        None
    }

    /// Compares a client with what the player should see now, worked out by brute force with none of the engine's code.
    fn check(&self, player: usize, client: &Client) -> std::result::Result<(), Mismatch>;
}

/// Where a player's camera is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewpoint {
    /// Its position.
    pub eye: [f32; 3],
    /// Its direction.
    pub forward: [f32; 3],
}

impl Viewpoint {
    fn level(eye: [f32; 3], yaw: f32) -> Self {
        let [x, y] = heading(yaw);
        Self { eye, forward: [x, y, 0.0] }
    }

    fn viewer(self) -> repgraph::Viewer {
        repgraph::Viewer::at(self.eye).facing(self.forward)
    }
}
