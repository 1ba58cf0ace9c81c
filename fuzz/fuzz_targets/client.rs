//! A live client takes a server's tampered datagrams. Everything that it then holds must be safe to read.
#![no_main]

use repgraph_fuzz::inspect::check_replica;
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::Session;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let mut session = Session::new(script);
    session.start();
    session.play(false, script);
    for _ in 0..2 {
        session.frame();
        check_replica(&session.suspect.client);
    }
});
