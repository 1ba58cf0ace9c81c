//! A live server takes a client's changed and forged inputs. Its game gets one valid input for each player and tick,
//! and those of a second, honest client come whole and in time.
#![no_main]

use repgraph::internals::Forgery;
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::Session;

/// The input's place among the schema's calls.
const STEER: u64 = 9;

/// Inputs of any ticks that are valid in all but perhaps their number, so that the connection lives to be sent more.
fn held_input(forgery: Forgery, script: &mut Script) -> Forgery {
    let (offset, more) = (script.word() as u64 >> (script.byte() % 16), script.byte() % 34);
    let header = forgery.golomb(STEER, 0).golomb(offset, 4).golomb(more.into(), 2).bits(1, 1);
    let gaps = (0..=more).fold(header, |forgery, _| forgery.bits(1, 1).bits(u64::from(script.byte() % 32), 5));
    let header = gaps.golomb(script.word() as u64, 8);
    let numbers = header.bits(0, 2).bits(script.word() as u64 & 0x7f7f, 16).bits((script.word() as u64) << 16, 32);
    let first = numbers.bits(0, 1).golomb(0, 3).golomb(0, 3);
    (0..more).fold(first, |forgery, _| forgery.golomb(0, 0).bits(0, 1))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let mut session = Session::from_tick(script.pick(&[1, (1 << 16) - 25, (1 << 32) - 25]), script);
    session.add_honest_client();
    session.start();
    session.start_inputs();
    for forged in 0..100 {
        if script.is_over() {
            break;
        }
        let forgery = Forgery::to_server(&session.suspect.client, forged).inputs();
        match script.byte() % 8 {
            0 | 1 => session.frame(),
            2 => session.tick(),
            3 => session.disturb(true, script),
            4 => session.tamper(true, script),
            5 => session.in_flight[1].push(forgery.raw(script.bytes(255)).seal()),
            6 => session.in_flight[1].push(forgery.golomb(STEER, 0).raw(script.bytes(255)).seal()),
            _ => session.in_flight[1].push(held_input(forgery, script).seal()),
        }
    }
    (0..8).for_each(|_| session.frame());
});
