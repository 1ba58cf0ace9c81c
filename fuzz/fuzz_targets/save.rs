//! A save with any contents. One that is restored must leave a sound world, which can be served and saved again.
#![no_main]

use repgraph::internals::validate;
use repgraph::{Server, Time};
use repgraph_fuzz::script::Script;
use repgraph_fuzz::stored::{MAX_MEMORY, honest, seal};
use repgraph_journal::Save;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (script, honest) = (&mut Script(bytes), honest());
    let (is_raw, mut contents) = (script.byte() == 0, honest.save.clone());
    while !script.is_over() && !is_raw {
        script.mutate(&mut contents);
    }
    let mut file = seal(b"save", [(1, honest.manifest.as_bytes()), (2, &contents)]);
    while !script.is_over() {
        script.mutate(&mut file);
    }
    let Ok(save) = Save::read(file.as_slice(), MAX_MEMORY) else { return };
    let source = honest.server.lock().unwrap();
    let mut server = Server::new(source.world().schema().clone(), source.config().clone()).unwrap();
    let actors = server.world().len();
    if save.restore(&mut server).is_err() {
        return assert_eq!(server.world().len(), actors);
    }
    for _ in 0..3 {
        server.tick(Time::ZERO);
        validate(&server);
    }
    let again = server.snapshot();
    server.restore(&again).unwrap();
});
