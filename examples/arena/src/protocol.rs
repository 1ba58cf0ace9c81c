//! Everything that crosses the wire. A client's login payload is its name, in UTF-8.

use repgraph::{ActorRef, Call, Replicate, Result, Schema, Value, Vec2};

/// The most bytes in a name.
pub const MAX_NAME: usize = 16;
/// The most bytes in a line of chat.
pub const MAX_LINE: usize = 120;
/// The most items that a pawn carries.
pub const MAX_ITEMS: usize = 8;

/// The classes and calls, which both sides must agree on.
pub fn schema() -> Result<Schema> {
    let classes = Schema::builder().class::<Player>().class::<Pawn>().class::<Grenade>().class::<Pickup>();
    classes.input::<Intent>().call::<Shot>().call::<Hurt>().call::<Say>().call::<Said>().build()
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
    /// Ticks until it can fire. It is replicated so that its client can predict a shot.
    #[net(condition = owner_only)]
    pub reload: u8,
}

/// Its thrower sees it at once, a round trip before the server's word.
#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(cull_distance = 25, routing = moving)]
pub struct Grenade {
    /// Where it is.
    #[net(position, precision = 0.01)]
    pub position: Vec2,
    /// The way that it flies.
    #[net(angle, bits = 12)]
    pub heading: f32,
    /// Ticks until it goes off.
    #[net(condition = owner_only)]
    pub fuse: u8,
    /// The tick that it was thrown in, by which its thrower knows it.
    #[net(condition = owner_only)]
    pub thrown: u64,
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

/// Something to fire.
#[derive(Value, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weapon {
    /// Hits at once.
    Rifle,
    /// Throws a [`Grenade`].
    Grenade,
}

/// A player's input for one tick.
#[derive(Call, Clone, Copy, Debug, Default, PartialEq)]
#[net(message, unreliable)]
pub struct Intent {
    /// Which way to walk.
    pub step: Step,
    /// The angle to fire at.
    #[net(angle, bits = 12)]
    pub aim: f32,
    /// What to fire.
    pub trigger: Option<Weapon>,
}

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
