//! Calls of every kind. Each carries its number, so that the checker can tell which one ran.

use repgraph::{Call, Payload, SchemaBuilder};

use super::model::Tag;

/// A side stops calling a peer that is this far behind, as a real one would.
pub(super) const MAX_BACKLOG: usize = 30_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    Calls,
    Download,
    Unreliable,
}

macro_rules! calls {
    ($($name:ident($($key:tt)*) in $lane:ident,)*) => {
        $(
            /// The call's number, and bytes that follow from the number.
            #[derive(Call)]
            #[net($($key)*)]
            pub(super) struct $name(u32, Vec<u8>);

            impl Numbered for $name {
                const LANE: Lane = Lane::$lane;

                fn new(number: u32, len: usize) -> Self {
                    Self(number, body(number, len).collect())
                }
            }
        )*

        pub(super) fn declare(schema: SchemaBuilder) -> SchemaBuilder {
            schema$(.call::<$name>())*
        }

        pub(super) fn open(payload: &Payload) -> Option<(u32, Vec<u8>)> {
            None$(.or_else(|| payload.get::<$name>().map(|call| (call.0, call.1))))*
        }
    };
}

pub(super) trait Numbered: Call {
    const LANE: Lane;

    fn new(number: u32, len: usize) -> Self;
}

calls! {
    Explode(multicast) in Calls,
    Open(multicast, after_state) in Calls,
    Spark(multicast, unreliable) in Unreliable,
    Tell(client) in Calls,
    Hint(client, unreliable, after_state) in Unreliable,
    Fire(server) in Calls,
    Aim(server, unreliable) in Unreliable,
    Chat(message) in Calls,
    Voice(message, unreliable) in Unreliable,
    Download(message, stream = "download") in Download,
}

pub(super) fn body(number: u32, len: usize) -> impl Iterator<Item = u8> {
    (0..len as u32).map(move |index| (index.wrapping_mul(31) ^ index >> 8 ^ number) as u8)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Made {
    pub number: u32,
    pub lane: Lane,
    pub len: usize,
    pub tick: u64,
    pub round: usize,
    pub tag: Option<Tag>,
    pub is_required: bool,
    /// The actor's state must be as new as the call when it runs.
    pub is_after_state: bool,
}
