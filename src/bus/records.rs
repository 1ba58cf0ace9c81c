//! What steps and the gateways' streams are made of.
//!
//! Records name a player by its index on the authority, and reports by its connection on the gateway.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::letters::as_bytes;
use crate::entry::Reach;
use crate::entry::players::{Membership, Preferences, Who};
use crate::entry::settings::Settings;
use crate::wire::inputs::RawInput;

/// The records of a step are in no order, since they come in several parcels.
#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// In a gateway's first step.
    Welcome {
        #[serde(serialize_with = "as_bytes")]
        terms: &'a [u8],
        #[serde(serialize_with = "as_bytes")]
        map: &'a [u8],
        is_playing: bool,
    },
    /// Ends its step, after the orders that were made in the old world.
    Reset {
        keeps_map: bool,
        #[serde(serialize_with = "as_bytes")]
        map: &'a [u8],
    },
    Rules(Rules),
    Actor(Box<ActorRecord>),
    Ghost(GhostRecord),
    /// The actors that were only written or moved, as `World::put_update` writes them.
    Updates(#[serde(serialize_with = "as_bytes")] &'a [u8]),
    /// The actor lives on, but none of the gateway's players is near it.
    Withdrawal(u64),
    Player {
        player: u32,
        connection: u64,
    },
    /// The authority has no room for a login.
    Refusal {
        connection: u64,
        ending: Ending,
    },
    Viewers {
        player: u32,
        cull_scale: f32,
        viewers: Vec<ViewerRecord>,
    },
    /// Where a player hears the step's near broadcasts from, if its viewers end before the step does.
    Ears {
        player: u32,
        places: Vec<([f32; 3], u32)>,
    },
    Membership(Membership),
    Preferences(Preferences),
    InputReport {
        player: u32,
        newest: u16,
        ticks_early: (i64, i64),
    },
    /// What the game did, with its rank among all the server's calls.
    Order(u64, #[serde(borrow)] Order<'a>),
}

/// An actor that is new to a gateway, or to which more than a write happened.
#[derive(Serialize, Deserialize)]
pub(crate) struct ActorRecord {
    pub(crate) id: u64,
    pub(crate) class: u16,
    pub(crate) events: u8,
    /// Its place among those that died in the tick.
    pub(crate) dying: Option<u32>,
    /// The values of these fields lie end to end in the words.
    pub(crate) fields: u64,
    pub(crate) words: Vec<u32>,
    /// Before quantizing, since that is what relevancy goes by.
    pub(crate) position: [f32; 3],
    pub(crate) settings: Option<Settings>,
}

/// The mark where a map actor used to be. It is seen as that was when it left.
#[derive(Serialize, Deserialize)]
pub(crate) struct GhostRecord {
    pub(crate) id: u64,
    pub(crate) cull_distance: f32,
    pub(crate) is_always_relevant: bool,
    /// The actor was despawned before the gateway joined.
    pub(crate) is_gone: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ViewerRecord {
    pub(crate) eye: [f32; 3],
    pub(crate) forward: [f32; 3],
    pub(crate) space: u32,
    pub(crate) follows: bool,
    pub(crate) controller: Option<Who>,
    pub(crate) target: Option<Who>,
}

/// Messages are as on the wire.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order<'a> {
    BeginPlay,
    Multicast { actor: Who, settled: bool, message: &'a [u8] },
    Broadcast { reach: Reach, message: &'a [u8] },
    Call { player: u32, actor: Option<Who>, message: &'a [u8] },
    Command(u32, Command),
}

/// What the game does to one connection.
#[derive(Serialize, Deserialize)]
pub(crate) enum Command {
    Accept,
    /// It may have lost sight of something, so later calls on that must not reach it.
    Narrow,
    End(Ending),
    Abort(String),
    SetBudget(Option<u32>),
    SetSendRate(Option<f32>),
    SetDatagramSize(usize),
}

/// A `DisconnectReason` as the wire has it: a code and a text.
pub(crate) type Ending = (u64, String);

/// The game's own code that decides who sees what. It cannot be sent, so this only tells whether a gateway has it too.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// Each filtered class, and how often a filter was set or added for it.
    pub(crate) filters: Vec<(String, u64)>,
    /// Unless the driver is a built-in one: its nodes, and how often it was set or borrowed to be changed.
    pub(crate) driver: Option<(String, u64)>,
    /// Whether these are lent a context.
    pub(crate) have_context: bool,
}

/// What a gateway tells of one of its connections. The first is its login.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report<'a> {
    Login {
        edition: u8,
        payload: &'a [u8],
    },
    Call {
        actor: Option<u64>,
        tick: u64,
        call: usize,
        words: Cow<'a, [u32]>,
    },
    Level {
        level: u32,
        loaded: bool,
    },
    Input(RawInput),
    /// How many reliable bytes the authority has posted to a stream, and how many wait in that.
    Backlog {
        stream: u8,
        posted: u64,
        waiting: u64,
    },
    Stats(Stats),
    Ended(Ending),
}

/// A connection's `ConnectionStats`, with their counts in the order of their fields.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stats {
    pub(crate) rtt: Duration,
    pub(crate) link: [u64; 4],
    pub(crate) budget: Option<u32>,
    pub(crate) slots_and_channels: [usize; 2],
    pub(crate) longest_wait: u32,
    pub(crate) calls: [u64; 2],
    pub(crate) is_saturated: bool,
    pub(crate) is_settled: bool,
}
