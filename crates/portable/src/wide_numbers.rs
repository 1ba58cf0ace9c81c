//! A number from the wire that is too wide for a 32-bit `usize` must not be taken for its low bits.

use anyhow::Result;
use repgraph::internals::Forgery;
use repgraph::{Call, DatagramError, Error, Replicate, Schema};
use repgraph_sim::Rig;

pub(crate) const NO_SUCH_CALL: Option<Error> = malformed("no such call");
pub(crate) const NO_SUCH_CLASS: Option<Error> = malformed("no such class, or an id of zero");
/// Its low bits name the first call, or the first class.
const WIDE: u64 = 1 << 32;

#[derive(Replicate)]
struct Door {
    is_open: bool,
}

#[derive(Call)]
#[net(message, unreliable)]
struct Ping;

const fn malformed(complaint: &'static str) -> Option<Error> {
    Some(Error::Datagram(DatagramError::Malformed(complaint)))
}

fn error_of(forge: impl FnOnce(Forgery) -> Forgery) -> Result<Option<Error>> {
    let mut rig = Rig::new(Schema::builder().class::<Door>().call::<Ping>().build()?);
    let (peer, now) = (rig.join(), rig.time());
    let client = &mut rig.peers[peer].client;
    Ok(client.handle_datagram(&forge(Forgery::to_client(client, 1)).seal(), now).err())
}

pub(crate) fn call() -> Result<Option<Error>> {
    // The kind of a call, a tick of zero, and the number in the Golomb code of order 2.
    let message: u128 = 1 | (1 << 30 | 4 << 31) << 7;
    error_of(|forgery| forgery.unreliable(&message.to_le_bytes()[..9]))
}

pub(crate) fn class() -> Result<Option<Error>> {
    // A bind of channel 0 to the id 1, with a plain header and one value.
    error_of(|forgery| forgery.bits(1 << 3, 6).golomb(0, 5).bits(1, 6).golomb(WIDE, 1).bits(0b11, 2))
}
