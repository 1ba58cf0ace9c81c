//! A kill-cam on its way to a client, and on that client.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use repgraph::{Call, Client, ClientConfig, Schema, Time};

use crate::error::{Error, Result};

/// A part is closed at this size, so that playing can begin while the rest is on its way.
const PART_BYTES: usize = 2048;
/// The most that a player holds of a clip.
const MAX_CLIP_BYTES: usize = 16 << 20;
/// About what a datagram takes in the queue, besides its bytes.
const DATAGRAM_OVERHEAD: usize = 64;

/// A piece of a kill-cam. Add it to the schema on both sides, and send the pieces in order.
///
/// It holds the datagrams that a client in the other player's place would have been sent, and nothing else.
#[derive(Call, Clone, Debug, PartialEq)]
#[net(message, stream = "kill-cam")]
pub struct ClipPart {
    /// Tells one clip from the next. It is the nonce that the datagrams are for.
    clip: u64,
    /// In nanoseconds, as the datagrams' times are. Those up to this set the scene, and are taken at once.
    starts_at: u64,
    /// In the last part, when the last state has been drawn.
    ends_at: Option<u64>,
    datagrams: Vec<(u64, Vec<u8>)>,
}

fn nanos(time: Time) -> u64 {
    Duration::from(time).as_nanos() as u64
}

impl ClipPart {
    pub(crate) fn cut(clip: u64, [starts_at, ends_at]: [Time; 2], tape: Vec<(Time, Vec<u8>)>) -> Vec<Self> {
        let (mut parts, mut datagrams, mut size) = (Vec::new(), Vec::new(), 0);
        let mut tape = tape.into_iter().peekable();
        while let Some((time, bytes)) = tape.next() {
            size += bytes.len();
            datagrams.push((nanos(time), bytes));
            let is_last = tape.peek().is_none();
            if size >= PART_BYTES || is_last {
                parts.push(Self {
                    clip,
                    starts_at: nanos(starts_at),
                    ends_at: is_last.then(|| nanos(ends_at)),
                    datagrams: std::mem::take(&mut datagrams),
                });
                size = 0;
            }
        }
        parts
    }
}

/// Plays kill-cams on a client of its own, beside the live one. The game's code for the live client can draw it.
pub struct ClipPlayer {
    schema: Schema,
    config: ClientConfig,
    playing: Option<Playing>,
}

struct Playing {
    clip: u64,
    client: Client,
    waiting: VecDeque<(u64, Vec<u8>)>,
    received_bytes: usize,
    ends_at: Option<u64>,
    now: u64,
}

impl ClipPlayer {
    /// Takes the live client's schema and settings. Make a new one if the map changes.
    pub fn new(schema: Schema, config: ClientConfig) -> Self {
        Self { schema, config, playing: None }
    }

    /// Takes a part as it arrives. The first of another clip ends the one that is playing, and starts a new client.
    /// Fails past 16 MiB in one clip.
    pub fn push(&mut self, part: ClipPart) -> Result<()> {
        let playing = match self.playing.take().filter(|playing| playing.clip == part.clip) {
            Some(playing) => playing,
            None => {
                self.config.nonce = Some(part.clip);
                let (client, waiting) = (Client::new(self.schema.clone(), self.config.clone())?, VecDeque::new());
                Playing { clip: part.clip, client, waiting, received_bytes: 0, ends_at: None, now: part.starts_at }
            }
        };
        let playing = self.playing.insert(playing);
        let size: usize = part.datagrams.iter().map(|(_, bytes)| bytes.len() + DATAGRAM_OVERHEAD).sum();
        playing.received_bytes = playing.received_bytes.saturating_add(size);
        playing.ends_at = playing.ends_at.or(part.ends_at);
        if playing.received_bytes > MAX_CLIP_BYTES {
            return Err(Error::invalid(format!("the size of a clip is limited to {MAX_CLIP_BYTES} bytes")));
        }
        playing.waiting.extend(part.datagrams);
        Ok(())
    }

    /// Plays on by this much, or as far as has arrived. Scale it for slow motion.
    pub fn advance(&mut self, elapsed: Duration) {
        let Some(Playing { client, waiting, ends_at, now, .. }) = &mut self.playing else { return };
        let arrived = ends_at.or(waiting.back().map(|&(time, _)| time)).unwrap_or(0);
        *now = now.saturating_add(elapsed.as_nanos().try_into().unwrap_or(u64::MAX)).min(arrived).max(*now);
        while waiting.front().is_some_and(|(time, _)| time <= now)
            && let Some((time, datagram)) = waiting.pop_front()
        {
            // The client is never polled for datagrams, so it only listens.
            client.handle_datagram(&datagram, Duration::from_nanos(time).into()).ok();
            client.advance_clock(Duration::from_nanos(time).into());
        }
        client.advance_clock(Duration::from_nanos(*now).into());
    }

    /// The clip's client, once a part has come. Poll its events and sample it, and never poll its datagrams.
    pub fn client_mut(&mut self) -> Option<&mut Client> {
        self.playing.as_mut().map(|playing| &mut playing.client)
    }

    /// Whether a clip has begun, and has more to show.
    pub fn is_playing(&self) -> bool {
        self.playing.as_ref().is_some_and(|playing| playing.ends_at.is_none_or(|end| playing.now < end))
    }
}

impl fmt::Debug for ClipPlayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ClipPlayer({:?})", self.playing.as_ref().map(|playing| &playing.client))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clip_that_never_ends_is_refused_at_its_limit() {
        let mut player = ClipPlayer::new(Schema::builder().build().unwrap(), ClientConfig::default());
        let part = ClipPart { clip: 1, starts_at: 0, ends_at: None, datagrams: vec![(1, vec![0; 1 << 20])] };
        let (pushed, error) = (0..20).find_map(|pushed| Some((pushed, player.push(part.clone()).err()?))).unwrap();
        assert_eq!((pushed, error.to_string().as_str()), (15, "the size of a clip is limited to 16777216 bytes"));
    }
}
