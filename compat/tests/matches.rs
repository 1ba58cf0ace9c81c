//! The released build and today's play each other. Run these with `scripts/compat-check`.

use game_released::BUILD as RELEASED;
use game_today::BUILD as TODAY;
use repgraph_compat::{Build, play_in_virtual_time, play_over_quic};

/// Every mix of the host's two datagram sizes and the links' three delays.
const SEEDS: u64 = 6;

/// What every match must show on a client.
const STATE_EVENTS: &[&str] = &[
    "world reset",
    "match started",
    "begin play",
    "owner changed",
    "parent changed",
    "possessed",
    "attached",
    "dependent",
    "reference resolved",
    "reference unresolved",
    "list item added",
    "list item changed",
    "list item removed",
    "over 256 list items removed",
    "map entry added",
    "map entry changed",
    "map entry removed",
    "component inserted",
    "component removed",
    "state larger than a datagram",
    "dormant",
    "map actor changed",
    "map actor removed",
    "id reused",
    "removed: not relevant",
    "removed: destroyed",
    "removed: level unloaded",
    "removed: torn off",
];

const CALLS: &[&str] = &[
    "client ran Explode",
    "client ran Spark",
    "client ran Reveal",
    "client ran Tell",
    "client ran Hint",
    "client ran Correct",
    "client ran Chat",
    "client ran Voice",
    "client ran Terrain",
    "client ran Music",
    "client ran a split call",
    "server ran Fire",
    "server ran Aim",
    "server ran Steer",
    "server ran Chat",
    "server ran Voice",
    "server ran Terrain",
    "server ran Music",
    "server ran a split call",
];

fn play_every_seed(server: Build, client: Build) {
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let missed = play_in_virtual_time(server, client, seed, &[STATE_EVENTS, CALLS].concat());
        assert!(missed.is_empty(), "seed {seed} never showed {missed:?}");
    }
}

#[test]
fn a_released_client_plays_on_todays_server() {
    play_every_seed(TODAY, RELEASED);
}

#[test]
fn todays_client_plays_on_a_released_server() {
    play_every_seed(RELEASED, TODAY);
}

// Which passing states a client sees depends on real time here, so only the calls are required.
#[test]
fn a_released_client_plays_on_todays_server_over_quic() {
    assert_eq!(play_over_quic(TODAY, RELEASED, CALLS), [""; 0]);
}

#[test]
fn todays_client_plays_on_a_released_server_over_quic() {
    assert_eq!(play_over_quic(RELEASED, TODAY, CALLS), [""; 0]);
}
