//! A game that uses everything that the released build can put on the wire. It may use only that build's API,
//! except under the feature `inputs`.

mod calls;
mod classes;
mod host;
mod inputs;
mod player;
mod values;
mod view;
mod world;

use repgraph::{DisconnectReason, Schema};
use repgraph_compat::Build;

pub const BUILD: Build = Build { host: host::start, player: player::start };

const GOODBYE: &str = "good night";
const LARGEST_DATAGRAM: usize = 1_200;

fn schema(seed: u64) -> Schema {
    inputs::declare(calls::declare(classes::declare(Schema::builder())), seed).build().expect("the schema is valid")
}

/// Small datagrams split more, and the usual ones hold more bunches.
fn datagram_size(seed: u64) -> usize {
    [LARGEST_DATAGRAM, 300][seed as usize % 2]
}

fn login(seat: usize) -> Vec<u8> {
    vec![seat as u8; 2_000]
}

/// The server dismisses the first player, and the second quits. Any other ending is a failure.
fn check_ending(seat: usize, reason: &DisconnectReason) {
    let expected = if seat == 0 { DisconnectReason::ByServer } else { DisconnectReason::ByClient };
    assert_eq!(*reason, expected(GOODBYE.into()), "player {seat} was cut off");
}
