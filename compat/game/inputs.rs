//! An input for each tick. The released build has none, so to it this is an ordinary message.

use fastrand::Rng;
use repgraph::{Call, Client, Result, SchemaBuilder};
use repgraph_compat::Ledger;

#[derive(Call, Clone, Copy, Debug)]
#[net(message, unreliable)]
pub struct Steer(u64);

/// Half of the matches leave today's build without an input, as a game that was written for the release does.
#[cfg(feature = "inputs")]
fn has_input(seed: u64) -> bool {
    seed < 3
}

#[cfg_attr(not(feature = "inputs"), expect(unused_variables))]
pub fn declare(schema: SchemaBuilder, seed: u64) -> SchemaBuilder {
    #[cfg(feature = "inputs")]
    if has_input(seed) {
        return schema.input::<Steer>();
    }
    schema.call::<Steer>()
}

#[cfg_attr(not(feature = "inputs"), expect(unused_variables))]
pub fn send(client: &mut Client, seed: u64, rng: &mut Rng, ledger: &mut Ledger) -> Result<()> {
    let mut make = || {
        let steer = Steer(rng.u64(..));
        ledger.to_server.made(None, format!("{steer:?}"));
        steer
    };
    #[cfg(feature = "inputs")]
    if has_input(seed) {
        while client.next_input_tick().is_some() {
            client.send_input(make())?;
        }
        return Ok(());
    }
    client.send(make())
}

pub fn run(steer: Steer, ledger: &mut Ledger) {
    ledger.to_server.ran(None, format!("{steer:?}"));
    ledger.saw("server ran Steer");
}
