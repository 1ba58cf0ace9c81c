//! Both ends of the players' inputs, with what must hold of them whatever the peer sends.

use std::collections::BTreeMap;

use repgraph::{Client, ConnectionId, Input, Server};

use crate::types::Steer;

/// A game steps its pawn for each input, so a server must not be able to ask for any number in one frame.
const MAX_INPUTS_IN_FRAME: usize = 257;

/// A client's game, which makes every input that is due.
#[derive(Default)]
pub struct Maker {
    made: BTreeMap<u64, Input<Steer>>,
    clock: f64,
}

impl Maker {
    pub fn frame(&mut self, client: &mut Client) {
        let Some(clock) = client.input_tick() else { return };
        assert!(clock.is_finite() && clock >= self.clock, "the input tick went from {} to {clock}", self.clock);
        self.clock = clock;
        for _ in 0..=MAX_INPUTS_IN_FRAME {
            let Some(tick) = client.next_input_tick() else { return };
            assert!(self.made.last_key_value().is_none_or(|(&last, _)| last < tick.0), "tick {tick} is due again");
            self.made.insert(tick.0, client.send_input(Steer::at(tick.0)).unwrap());
        }
        panic!("more than {MAX_INPUTS_IN_FRAME} inputs are due in one frame");
    }

    /// The server's game got this from a client whose link is perfect.
    pub fn assert_made(&self, taken: &Input<Steer>) {
        assert!(!taken.is_stand_in(), "{taken:?}");
        assert_eq!(Some(taken), self.made.get(&taken.tick.0));
    }
}

/// The server's game, which keeps each player's latest input.
#[derive(Default)]
pub struct Taker(BTreeMap<ConnectionId, Input<Steer>>);

impl Taker {
    /// Takes the coming tick's inputs: one from each player that has had one before and is still there.
    pub fn tick(&mut self, server: &mut Server) {
        let mut before = std::mem::take(&mut self.0);
        while let Some((connection, input)) = server.poll_input::<Steer>().unwrap() {
            assert_eq!(input.tick, server.world().tick());
            assert!(input.value.throttle.is_finite() && input.value.walk.abs().max_element() <= 1.0, "{input:?}");
            assert!((0.0..=input.tick.0 as f64).contains(&input.view_tick), "{input:?}");
            if let Some(last) = before.remove(&connection) {
                let is_the_same = input.age == last.age + 1 && input.value == last.value;
                assert!(input.age <= last.age || is_the_same, "{input:?} follows {last:?}");
            }
            assert!(self.0.insert(connection, input).is_none(), "{connection} has two inputs for one tick");
        }
        assert!(before.is_empty(), "{before:?} had no input to follow");
    }

    pub fn latest(&self, connection: ConnectionId) -> Option<&Input<Steer>> {
        self.0.get(&connection)
    }

    pub fn forget(&mut self, connection: ConnectionId) {
        self.0.remove(&connection);
    }
}
