//! A replay with any contents. Playing and seeking may fail, but the mirror's world must stay sound.
#![no_main]

use std::io::Cursor;
use std::time::Duration;

use repgraph::internals::validate;
use repgraph::{Client, ClientConfig};
use repgraph_fuzz::script::Script;
use repgraph_fuzz::stored::{MAX_MEMORY, honest, seal};
use repgraph_journal::{Playback, Replay, Viewpoint};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (script, honest) = (&mut Script(bytes), honest());
    let (is_raw, seek, mut entries) = (script.byte() == 0, script.byte(), honest.entries.clone());
    while !script.is_over() && !is_raw {
        let index = usize::from(script.byte()) % entries.len();
        script.mutate(&mut entries[index].1);
    }
    let kind = |index: usize, is_keyframe: bool| if index == 0 { 2 } else { 4 - u64::from(is_keyframe) };
    let chunks =
        entries.iter().enumerate().map(|(index, (is_keyframe, bytes))| (kind(index, *is_keyframe), &bytes[..]));
    let mut file = seal(b"play", [(1, honest.manifest.as_bytes())].into_iter().chain(chunks));
    while !script.is_over() {
        script.mutate(&mut file);
    }
    let Ok(replay) = Replay::new(Cursor::new(file), MAX_MEMORY) else { return };
    let mut config = ClientConfig::default();
    config.nonce = Some(1);
    let client = Client::new(replay.schema().clone(), config).unwrap();
    let Ok(mut playback) = Playback::new(replay, client) else { return };
    if let Some(&player) = playback.players().get(usize::from(seek % 3)) {
        playback.look(Viewpoint::Player(player)).ok();
    }
    for position in [Duration::ZERO, Duration::from_millis(u64::from(seek) * 100)] {
        if playback.seek(position).and_then(|()| playback.advance(Duration::from_secs(60))).is_ok() {
            validate(playback.server_mut());
        }
    }
});
