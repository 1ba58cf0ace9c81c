//! A reliable stream, against a plain model: honest pieces in any order, and pieces that no sender cut.
#![no_main]

use std::collections::{BTreeMap, VecDeque};

use repgraph::internals::StreamEnds;
use repgraph_fuzz::script::Script;

const LIMIT: usize = 300;

/// Every message arrives once, whole and in order, however its pieces are lost, repeated and reordered.
fn honest(first: u64, script: &mut Script) {
    let (mut ends, mut awaited, mut in_flight) = (StreamEnds::new(first), VecDeque::new(), Vec::new());
    loop {
        let is_over = script.is_over();
        let choice = usize::from(script.byte());
        if choice % 4 == 3 {
            let message: Vec<u8> = (0..script.word() % 20_000).map(|at| (at + choice) as u8).collect();
            ends.push(&message);
            awaited.push_back(message);
        } else if choice % 4 != 2 {
            in_flight.extend(ends.cut(if is_over { 16_000 } else { 1 + script.word() % 16_000 }));
        }
        if in_flight.is_empty() && is_over {
            return assert!(awaited.is_empty());
        } else if !in_flight.is_empty() && choice % 2 == 0 {
            let (offset, piece) = in_flight.swap_remove(choice / 16 % in_flight.len());
            let (arrives, is_acked) = (choice & 4 == 0, choice & 12 == 0);
            if arrives {
                ends.insert(offset, &piece).unwrap();
            }
            ends.resolve(offset, piece.len(), is_acked);
            while let Some(message) = ends.pop(20_000).unwrap() {
                assert_eq!(Some(message), awaited.pop_front());
            }
        }
    }
}

/// The first message of `bytes` with the size of its length, or an error if that is over the limit.
fn first_message(bytes: &[u8]) -> Result<Option<(usize, &[u8])>, ()> {
    let mut len = 0;
    for (place, byte) in bytes.iter().enumerate().take(4) {
        len += usize::from(byte % 128) * 128_usize.pow(place as u32);
        if len > LIMIT {
            return Err(());
        } else if *byte < 128 {
            return Ok(bytes[place + 1..].get(..len).map(|message| (place + 1, message)));
        }
    }
    if bytes.len() < 4 { Ok(None) } else { Err(()) }
}

/// Pieces overlap, contradict each other, and land anywhere.
fn hostile(first: u64, script: &mut Script) {
    let (mut ends, mut ahead, mut in_order, mut next) = (StreamEnds::new(first), BTreeMap::new(), Vec::new(), first);
    while !script.is_over() {
        let around = script.pick(&[0, 0, 0, 0, 100, StreamEnds::WINDOW as i64, (1 << 23) - 200, 200 - (1 << 23)]);
        let offset = next.saturating_add_signed(around + i64::from(script.byte() as i8));
        let piece = script.bytes(40);
        let fits = offset + piece.len() as u64 <= next + StreamEnds::WINDOW;
        assert_eq!(ends.insert(offset, piece).is_ok(), fits);
        ahead.extend((offset..).zip(piece.iter().copied()).filter(|(at, _)| fits && *at >= next));
        while let Some(byte) = ahead.remove(&next) {
            in_order.push(byte);
            next += 1;
        }
        loop {
            let Ok(expected) = first_message(&in_order) else { return assert!(ends.pop(LIMIT).is_err()) };
            assert_eq!(ends.pop(LIMIT).unwrap().as_deref(), expected.map(|(_, message)| message));
            let Some((frame, message)) = expected else { break };
            in_order.drain(..frame + message.len());
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let first = script.pick(&[1, (1 << 24) - 100, (1 << 32) - 100, 1 << 62]);
    if script.flag() { honest(first, script) } else { hostile(first, script) }
});
