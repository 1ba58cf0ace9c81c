//! A client that sends inputs takes changed and forged reports on them, while ticks and time jump. Its input tick
//! stays finite and never runs backwards, and no frame is asked for an unbounded number of inputs.
#![no_main]

use std::time::Duration;

use repgraph::internals::Forgery;
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::Session;

/// The extension's type, and the low bits of an input's tick. The script's bytes say how early the inputs came.
fn report_up_to(tick: u64, script: &mut Script) -> [u8; 7] {
    let earliness = (script.word() as u64) | (script.word() as u64) << 16 | u64::from(script.byte()) << 32;
    let [report @ .., _] = (0b010 | (tick % 1024) << 3 | earliness << 13).to_le_bytes();
    report
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let mut session = Session::new(script);
    session.start();
    session.start_inputs();
    for _ in 0..200 {
        if script.is_over() {
            break;
        }
        let (client, choice) = (&mut session.suspect.client, script.byte());
        let forgery = Forgery::to_client(client, [0, 1, 1, 1, 2, 30, 300, 30_000][usize::from(choice >> 5)]);
        let newest = client.input_tick().unwrap_or(0.0) as u64;
        let forgery = match choice % 8 {
            0 => forgery.extension(script.bytes(16)),
            1 | 2 => forgery.extension(&report_up_to(newest.saturating_sub(script.byte().into()), script)),
            other => {
                match other {
                    3 => session.tamper(false, script),
                    4 => session.now += Duration::from_micros((script.word() as u64) << (choice >> 5)),
                    5 => session.tick(),
                    _ => session.frame(),
                }
                continue;
            }
        };
        client.handle_datagram(&forgery.seal(), session.now.into()).ok();
    }
    (0..2).for_each(|_| session.frame());
});
