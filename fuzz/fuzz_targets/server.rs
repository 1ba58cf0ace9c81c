//! A live server takes a client's tampered datagrams. A second, honest client must end exact.
#![no_main]

use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::Session;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let mut session = Session::new(script);
    session.add_honest_client();
    session.start();
    session.play(true, script);
    session.frame();
    session.check_honest_client();
});
