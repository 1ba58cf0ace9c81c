//! The players' inputs, as their clients make them and as the server's game gets them.

use std::collections::{BTreeMap, HashMap};

use repgraph::{Call, Client, ConnectionId, Input, Server};

use super::Context;
use super::players::{Players, Stage};
use super::report::{Checked, Path, ensure};

/// The ticks from one look at a connection's statistics to the next, since they take a walk of its channels.
const TALLY_PERIOD: u64 = 32;

#[derive(Call, Clone, Debug, PartialEq)]
#[net(message, unreliable)]
pub(super) struct Steer {
    #[net(precision = 0.01)]
    turn: f32,
    keys: Vec<u8>,
}

impl Steer {
    /// Each field is held for a few ticks, so that some inputs repeat the last in part and some in full.
    fn at(tick: u64) -> Self {
        Self { turn: (tick / 3 % 500) as f32 / 7.0, keys: vec![(tick / 5) as u8; (tick / 5 % 24) as usize] }
    }
}

#[derive(Default)]
struct Account {
    made: BTreeMap<u64, Input<Steer>>,
    clock: f64,
    /// The tick that the server last had an input for.
    last_taken: Option<u64>,
    /// How many inputs the server's game got, and how many of those were stand-ins.
    taken: (u64, u64),
}

#[derive(Default)]
pub(super) struct Inputs(HashMap<ConnectionId, Account>);

impl Inputs {
    /// Sends every input that is due.
    pub fn make(&mut self, connection: ConnectionId, client: &mut Client) -> Checked {
        let Some(clock) = client.input_tick() else { return Ok(()) };
        let account = self.0.entry(connection).or_default();
        ensure!(clock >= account.clock, "inputs", "the input tick went from {} to {clock}", account.clock);
        account.clock = clock;
        while let Some(tick) = client.next_input_tick() {
            let is_new = account.made.insert(tick.0, client.send_input(Steer::at(tick.0))?).is_none();
            ensure!(is_new, "inputs", "tick {tick} was due twice");
        }
        Ok(())
    }

    /// Takes those of the coming tick.
    pub fn take(&mut self, cx: &mut Context, server: &mut Server, players: &Players) -> Checked {
        let coming = server.world().tick().0;
        while let Some((connection, input)) = server.poll_input::<Steer>()? {
            let account = self.0.entry(connection).or_default();
            let follows = account.last_taken.replace(coming).is_none_or(|last| last + 1 == coming);
            ensure!(follows && input.tick.0 == coming, "inputs", "{connection} had {input:?} out of turn");

            // What is older than the input that was given must never be given, so it is forgotten.
            account.made = account.made.split_off(&(coming - input.age));
            let made = account.made.get(&(coming - input.age));
            let is_same = made.is_some_and(|made| *made == input || input.is_stand_in() && made.value == input.value);
            ensure!(is_same, "inputs", "{connection} made {made:?}, and the server had {input:?}");
            account.taken = (account.taken.0 + 1, account.taken.1 + u64::from(input.is_stand_in()));
            if coming.is_multiple_of(TALLY_PERIOD) {
                let counted = server.connection_stats(connection).map(|stats| (stats.inputs, stats.stand_ins))?;
                ensure!(counted == account.taken, "inputs", "{connection} had {:?}, not {counted:?}", account.taken);
            }
            cx.paths.count(if input.is_stand_in() { Path::InputStoodIn } else { Path::InputInTime });
        }
        for player in (0..cx.plan.seats).filter_map(|seat| players.get(seat)) {
            let last = self.0.get(&player.connection).and_then(|account| account.last_taken);
            let is_playing = player.stage == Stage::Joined && !player.is_dismissed;
            ensure!(!is_playing || last.is_none_or(|last| last == coming), "inputs", "{} had none", player.connection);
        }
        Ok(())
    }
}
