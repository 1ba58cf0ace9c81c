//! Every kind of call. They all carry the same cargo.

use fastrand::Rng;
use repgraph::{ActorId, Call, Payload, SchemaBuilder, Value};
use repgraph_compat::{Calls, Ledger};

use crate::values::{self, Order};

#[derive(Value, Clone, Debug)]
pub struct Cargo {
    /// Makes each call unlike the others.
    nonce: u64,
    /// The stamp that the actor's state must have when the call runs. Zero unless it is `after_state`.
    pub stamp: u32,
    order: Order,
    bytes: Vec<u8>,
}

impl Cargo {
    pub fn random(rng: &mut Rng) -> Self {
        Self { nonce: rng.u64(..), stamp: 0, order: values::order(rng), bytes: values::bytes(rng) }
    }
}

pub trait Kind: Call + From<Cargo> {
    const NAME: &str;
    /// The stream whose order it keeps, or `None` if it is unreliable.
    const STREAM: Option<&str>;

    /// Enters a call that is about to be made.
    fn enter(calls: &mut Calls, actor: Option<ActorId>, cargo: &Cargo) {
        calls.made(Self::STREAM, describe(Self::NAME, actor, cargo));
    }
}

fn describe(name: &str, actor: Option<ActorId>, cargo: &Cargo) -> String {
    format!("{name} on {:?} with {cargo:?}", actor.map(|id| id.0))
}

macro_rules! calls {
    ($($name:ident($($key:tt)*) in $stream:expr,)*) => {
        $(
            #[derive(Call)]
            #[net($($key)*)]
            pub struct $name(Cargo);

            impl From<Cargo> for $name {
                fn from(cargo: Cargo) -> Self {
                    Self(cargo)
                }
            }

            impl Kind for $name {
                const NAME: &str = stringify!($name);
                const STREAM: Option<&str> = $stream;
            }
        )*

        pub fn declare(schema: SchemaBuilder) -> SchemaBuilder {
            schema$(.call::<$name>())*
        }

        fn open(payload: &Payload) -> (&'static str, Option<&'static str>, Cargo) {
            $(if let Some($name(cargo)) = payload.get() {
                return ($name::NAME, $name::STREAM, cargo);
            })*
            panic!("{payload:?} is none of the game's calls");
        }
    };
}

calls! {
    Explode(multicast) in Some("calls"),
    Spark(multicast, unreliable) in None,
    Reveal(multicast, after_state) in Some("calls"),
    Tell(client) in Some("calls"),
    Hint(client, unreliable) in None,
    Correct(client, unreliable, after_state) in None,
    Fire(server) in Some("calls"),
    Aim(server, unreliable) in None,
    Chat(message) in Some("calls"),
    Voice(message, unreliable) in None,
    Terrain(message, stream = "terrain") in Some("terrain"),
    Music(message, stream = "music") in Some("music"),
}

#[derive(Clone, Copy)]
pub enum Side {
    Client,
    Server,
}

/// Checks a call that has arrived against the ledger, and returns its cargo.
pub fn run(side: Side, ledger: &mut Ledger, actor: Option<ActorId>, payload: &Payload) -> Cargo {
    let (name, stream, cargo) = open(payload);
    let (side, calls) = match side {
        Side::Client => ("client", &mut ledger.to_client),
        Side::Server => ("server", &mut ledger.to_server),
    };
    calls.ran(stream, describe(name, actor, &cargo));
    ledger.saw(format!("{side} ran {name}"));
    if cargo.bytes.len() > crate::LARGEST_DATAGRAM {
        ledger.saw(format!("{side} ran a split call"));
    }
    cargo
}
