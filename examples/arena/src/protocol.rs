//! Everything that crosses the wire. A client's login payload is its name, in UTF-8.

use repgraph::{ActorRef, Call, Replicate, Result, Schema, Value, Vec2};

/// The most bytes in a name.
pub const MAX_NAME: usize = 16;
/// The most bytes in a line of chat.
pub const MAX_LINE: usize = 120;
/// The most items that a pawn carries.
pub const MAX_ITEMS: usize = 8;
/// The most steps that a client may be ahead of the server: two seconds of them.
pub const MAX_STEPS_AHEAD: usize = 60;

/// The classes and calls, which both sides must agree on.
pub fn schema() -> Result<Schema> {
    let classes = Schema::builder().class::<Player>().class::<Pawn>().class::<Pickup>();
    classes.call::<Walk>().call::<Fire>().call::<Shot>().call::<Hurt>().call::<Say>().call::<Said>().build()
}

/// A line of the scoreboard. It outlives the player's pawns.
#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(always_relevant)]
pub struct Player {
    /// The name that it logged in with.
    #[net(max_len = MAX_NAME)]
    pub name: String,
    /// How many pawns it has killed.
    pub kills: u32,
    /// How many pawns it has lost.
    pub deaths: u32,
}

/// A player's body, for one life.
#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(cull_distance = 25, priority = 2, routing = moving)]
pub struct Pawn {
    /// Where it is.
    #[net(position, precision = 0.01)]
    pub position: Vec2,
    /// Its [`Player`].
    pub player: ActorRef,
    /// It dies at zero.
    #[net(range = 0..=100)]
    pub health: u8,
    /// What it carries, which its enemies must not learn.
    #[net(condition = owner_only, max_len = MAX_ITEMS)]
    pub inventory: Vec<Item>,
    /// How many of its client's steps `position` includes. States arrive whole, so the two always agree.
    #[net(condition = autonomous_only)]
    pub steps_taken: u32,
}

/// An item on the ground. It never changes, so it sleeps and costs nothing.
#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(cull_distance = 25, dormancy = all)]
pub struct Pickup {
    /// Where it is.
    #[net(position, precision = 0.01)]
    pub position: Vec2,
    /// What it gives.
    pub item: Item,
}

/// Something to carry. A pawn drops its items when it dies.
#[derive(Value, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item {
    /// Used up when its bearer is badly hurt.
    Medkit,
    /// Only for keeping.
    Gem,
}

/// One frame of walking: -1, 0 or 1 along each axis.
#[derive(Value, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step(#[net(range = -1..=1)] pub [i8; 2]);

/// Every step that the server has not yet confirmed, so that the next call makes up for a lost one.
#[derive(Call, Debug)]
#[net(server, unreliable)]
pub struct Walk {
    /// How many steps came before these.
    pub first: u32,
    /// Oldest first.
    #[net(max_len = MAX_STEPS_AHEAD)]
    pub steps: Vec<Step>,
}

/// Pulls the trigger, at this angle.
#[derive(Call, Debug)]
#[net(server)]
pub struct Fire(#[net(angle)] pub f32);

/// A pawn fired, at this angle. It is only for show, so it may be lost.
#[derive(Call, Debug)]
#[net(multicast, unreliable)]
pub struct Shot(#[net(angle, bits = 8)] pub f32);

/// Tells a pawn's own client that it was hit.
#[derive(Call, Debug)]
#[net(client)]
pub struct Hurt;

/// A line of chat, to the server.
#[derive(Call, Debug)]
#[net(message, stream = "chat")]
pub struct Say(#[net(max_len = MAX_LINE)] pub String);

/// A line of chat, from the server.
#[derive(Call, Clone, Debug, PartialEq, Eq)]
#[net(message, stream = "chat")]
pub struct Said {
    /// Who said it.
    #[net(max_len = MAX_NAME)]
    pub name: String,
    /// What they said.
    #[net(max_len = MAX_LINE)]
    pub line: String,
}
