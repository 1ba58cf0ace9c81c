//! Plays a recording for the inspector, as its page asks.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use repgraph::{Client, ClientConfig, Viewer};
use repgraph_inspect::{Inspector, Timeline};
use repgraph_journal::{Playback, Replay, Viewpoint};

use super::Args;
use crate::demo::start_inspector;

const FRAME: Duration = Duration::from_millis(20);
/// A slow machine plays more slowly, and still answers the page.
const LONGEST_FRAME: Duration = Duration::from_millis(100);

pub(super) fn serve(replay: Replay, args: &Args) -> Result<()> {
    let mut inspector = start_inspector(args.listen, args.token.clone())?;
    let client = Client::new(replay.schema().clone(), ClientConfig::default())?;
    let (mut playback, mut timeline) = (Playback::new(replay, client)?, Timeline::default());
    timeline.length = playback.replay().length();
    writeln!(std::io::stdout(), "Playing {:.1} s. Open\n\n  {}\n", timeline.length.as_secs_f64(), inspector.url())?;
    let (start, mut last_frame) = (Instant::now(), Instant::now());
    while args.seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds.into()) {
        std::thread::sleep(FRAME.saturating_sub(last_frame.elapsed()));
        let elapsed = std::mem::replace(&mut last_frame, Instant::now()).elapsed().min(LONGEST_FRAME);
        // It waits for its audience.
        playback.advance(if inspector.is_watched() { elapsed } else { Duration::ZERO })?;
        obey(&inspector, &mut playback, &mut timeline)?;
        while playback.client_mut().poll_event().is_some() {}
        inspector.update(playback.server_mut());
    }
    Ok(())
}

fn obey(inspector: &Inspector, playback: &mut Playback, timeline: &mut Timeline) -> Result<()> {
    timeline.position = playback.position();
    timeline.speed = playback.speed();
    timeline.players = playback.players();
    inspector.steer(timeline);
    playback.set_speed(timeline.speed)?;
    playback.look(timeline.player.map_or(Viewpoint::Camera(Viewer::at([0.0; 3])), Viewpoint::Player))?;
    if timeline.position != playback.position() {
        playback.seek(timeline.position)?;
    }
    Ok(())
}
