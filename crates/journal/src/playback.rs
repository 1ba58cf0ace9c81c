//! Plays a recording to an ordinary client.

use std::fmt;
use std::time::Duration;

use repgraph::journal::{Entry, Mirror};
use repgraph::{ActorId, Client, ConnectionId, Server, Tick, Viewer};

use crate::error::{Error, Result};
use crate::replay::Replay;
use crate::screening::Screening;

const MAX_SPEED: f64 = 1000.0;

/// Where a [`Playback`] is watched from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Viewpoint {
    /// A free camera, from [`Viewer::at`]. It sees what a stranger there would, and no filter applies.
    Camera(Viewer),
    /// The same, wherever an actor goes.
    Following(ActorId),
    /// What one of the recording's [players](Playback::players) was sent, with what it alone could see.
    Player(ConnectionId),
}

/// Plays a [`Replay`] to a [`Client`], so that the game's code for a live match draws it.
///
/// On each frame call [`advance`](Self::advance), then poll the client's events and sample it. The playback sends the
/// client's datagrams, moves its clock, and gives it the map. A seek and a change of player come to it as a
/// [`WorldReset`](repgraph::ClientEvent::WorldReset).
pub struct Playback {
    replay: Replay,
    screening: Screening,
    viewpoint: Viewpoint,
    speed: f64,
    position: Duration,
    /// The position of the last entry that was applied, and the entry after it.
    applied: Duration,
    next: Option<Entry>,
    has_camera_moved: bool,
}

impl Playback {
    /// Starts at the beginning, at full speed, with a camera at the origin. `client` is a new one, of the
    /// [recording's schema](Replay::schema) or a later one.
    pub fn new(mut replay: Replay, client: Client) -> Result<Self> {
        replay.rewind_to(Duration::ZERO)?;
        let mut screening = Screening::new(client, &replay.next_entry()?.ok_or(Error::CutShort)?)?;
        // The client learns the server's clock from the first ticks, so they must be as long as the recorded ones.
        let ticks = replay.ticks().end().since(*replay.ticks().start());
        screening.set_tick_length(replay.length() / u32::try_from(ticks).unwrap_or(u32::MAX).max(1));
        screening.connect()?;
        let (viewpoint, (position, applied, next, has_camera_moved)) =
            (Viewpoint::Camera(Viewer::at([0.0; 3])), Default::default());
        let mut playback = Self { replay, screening, viewpoint, speed: 1.0, position, applied, next, has_camera_moved };
        playback.seek(Duration::ZERO).map(|()| playback)
    }

    /// The recording.
    pub fn replay(&self) -> &Replay {
        &self.replay
    }

    /// The client, to read.
    pub fn client(&self) -> &Client {
        &self.screening.client
    }

    /// The client, to poll its events.
    pub fn client_mut(&mut self) -> &mut Client {
        &mut self.screening.client
    }

    /// The whole recorded world. Its server has ids of its own for the players, which [`Mirror::players`] gives.
    pub fn mirror(&self) -> &Mirror {
        &self.screening.mirror
    }

    /// The mirror's server, for the inspector.
    pub fn server_mut(&mut self) -> &mut Server {
        self.screening.mirror.server_mut()
    }

    /// The connections that the recording server had at this moment, by its ids and not the [mirror](Self::mirror)'s.
    pub fn players(&self) -> Vec<ConnectionId> {
        self.mirror().players().map(|(player, _)| player).collect()
    }

    /// How far it has played. At the end, this is the replay's [`length`](Replay::length).
    pub fn position(&self) -> Duration {
        self.position
    }

    /// The recording server's tick. The client's own ticks count on through pauses and seeks.
    pub fn tick(&self) -> Tick {
        self.mirror().tick().unwrap_or_default()
    }

    /// What [`set_speed`](Self::set_speed) last set.
    pub fn speed(&self) -> f64 {
        self.speed
    }

    /// Sets how fast it plays, up to 1,000. Zero pauses it.
    pub fn set_speed(&mut self, speed: f64) -> Result<()> {
        if !(0.0..=MAX_SPEED).contains(&speed) {
            return Err(Error::invalid(format!("the speed is {speed}; it must be from 0 to {MAX_SPEED}")));
        }
        self.speed = speed;
        Ok(())
    }

    /// Moves the camera, which is cheap. A change to or from a player takes as long as a seek.
    pub fn look(&mut self, viewpoint: Viewpoint) -> Result<()> {
        let former = std::mem::replace(&mut self.viewpoint, viewpoint);
        let aimed = match (former, viewpoint) {
            _ if former == viewpoint => return Ok(()),
            (Viewpoint::Player(_), _) | (_, Viewpoint::Player(_)) => self.seek(self.position),
            _ => self.aim().map(|()| self.has_camera_moved = true),
        };
        aimed.inspect_err(|_| self.viewpoint = former)
    }

    /// Jumps to a position, or to the end if that is sooner. The calls that it passes over do not run.
    pub fn seek(&mut self, position: Duration) -> Result<()> {
        let player = if let Viewpoint::Player(player) = self.viewpoint { Some(player) } else { None };
        self.position = position.min(self.replay.length());
        self.next = None;
        self.screening.mirror.watch(self.screening.connection, player)?;
        self.replay.rewind_to(self.position)?;
        self.next = self.replay.next_entry()?;
        while let Some(entry) = self.take_due()? {
            self.screening.mirror.skip(&entry)?;
        }
        self.aim()?;
        self.screening.settle()
    }

    /// Plays on by the time that has passed since the last frame, times the speed.
    pub fn advance(&mut self, elapsed: Duration) -> Result<()> {
        let played = Duration::from_nanos((elapsed.as_nanos() as f64 * self.speed) as u64);
        let is_at_rest = played.is_zero() || self.next.is_none();
        self.position = self.position.saturating_add(played).min(self.replay.length());
        while let Some(entry) = self.take_due()? {
            let is_new_tick = self.mirror().tick() != Some(entry.tick());
            self.screening.mirror.apply(&entry)?;
            if is_new_tick {
                self.aim()?;
                self.screening.tick()?;
            }
        }
        // With no tick due, one is made for a camera that has moved, and for the last states to be drawn.
        if is_at_rest && (std::mem::take(&mut self.has_camera_moved) || !played.is_zero()) {
            self.screening.tick()?;
        }
        let into_tick = self.position.saturating_sub(self.applied).min(self.screening.tick_length());
        self.screening.client.advance_clock(self.screening.now() + into_tick);
        Ok(())
    }

    fn take_due(&mut self) -> Result<Option<Entry>> {
        let Some(entry) = self.next.take_if(|entry| self.replay.position_of(entry) <= self.position) else {
            return Ok(None);
        };
        let before = std::mem::replace(&mut self.applied, self.replay.position_of(&entry));
        if !entry.is_keyframe() {
            self.screening.set_tick_length(self.applied.saturating_sub(before));
        }
        self.next = self.replay.next_entry()?;
        Ok(Some(entry))
    }

    /// A reset clears the viewers, and the actor to follow may come and go.
    fn aim(&mut self) -> Result<()> {
        let server = self.screening.mirror.server_mut();
        let viewer = match self.viewpoint {
            Viewpoint::Camera(viewer) => Some(viewer),
            Viewpoint::Following(id) => server.world().find(id).map(Viewer::following),
            Viewpoint::Player(_) => None,
        };
        Ok(viewer.map_or(Ok(()), |viewer| server.set_viewers(self.screening.connection, &[viewer]))?)
    }
}

impl fmt::Debug for Playback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Playback({:?} of {:?})", self.position, self.replay.length())
    }
}
