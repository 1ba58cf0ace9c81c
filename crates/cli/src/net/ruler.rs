//! The least that a connection's tick could cost a transport: one datagram sealed and sent, and one received and opened.

use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use anyhow::{Result, anyhow};
use cpu_time::ThreadTime;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

const ROUNDS: u32 = 25;
const DATAGRAMS_IN_A_ROUND: u32 = 4_000;
const MAX_PAYLOAD: usize = 1_150;

/// The processor time for a datagram of this size on loopback, as the median of the rounds.
pub(super) fn measure(payload_bytes: usize) -> Result<Duration> {
    let failed = |_| anyhow!("AES-GCM failed in the bare loop");
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[7; 16]).map_err(failed)?);
    let (sender, receiver) = (UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?, UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
    receiver.set_read_timeout(Some(Duration::from_secs(10)))?;
    let (address, mut sent, mut received, mut rounds) = (receiver.local_addr()?, Vec::new(), [0; 1_500], Vec::new());
    for _ in 0..ROUNDS {
        let start = ThreadTime::now();
        for _ in 0..DATAGRAMS_IN_A_ROUND {
            // Nothing here is secret, so the key and the nonce can be fixed.
            let nonce = || Nonce::assume_unique_for_key([0; 12]);
            sent.resize(payload_bytes.min(MAX_PAYLOAD), 0);
            key.seal_in_place_append_tag(nonce(), Aad::empty(), &mut sent).map_err(failed)?;
            sender.send_to(&sent, address)?;
            let (size, _) = receiver.recv_from(&mut received)?;
            key.open_in_place(nonce(), Aad::empty(), &mut received[..size]).map_err(failed)?;
        }
        rounds.push(start.elapsed() / DATAGRAMS_IN_A_ROUND);
    }
    rounds.sort_unstable();
    Ok(rounds[rounds.len() / 2])
}
