//! The client's own actors, run ahead of the server.

use std::collections::VecDeque;
use std::time::Duration;

use repgraph::glam::Vec3;
use repgraph::{ActorId, Call, Client, Error, Input, Replica, Replicate, Result, Schema, ServerClock};

use crate::track::Track;

/// The most ticks that can be replayed. A client is never further ahead of the newest tick.
pub(crate) const HISTORY: usize = 256;

/// A class that the owning client predicts.
pub trait Predict: Replicate + Clone + PartialEq {
    /// The schema's input.
    type Input: Call + Clone;

    /// The time in which half of a correction is made up on the screen.
    const HALF_LIFE: Duration = Duration::from_millis(60);

    /// A correction over this distance is shown at once, as a respawn should be.
    const SNAP_DISTANCE: f32 = 3.0;

    /// For how long a predicted spawn waits for the server's, beyond the round trip.
    const SPAWN_PATIENCE: Duration = Duration::from_millis(300);

    /// Where it is.
    fn position(&self) -> Vec3;

    /// Whether to predict this actor of the class. It must pick those that the server steps with this player's inputs.
    fn is_predicted(actor: &Replica<'_>) -> bool {
        actor.is_owned()
    }

    /// Whether this actor of the server's is the one that was [spawned ahead](Predictor::spawn) as `predicted`. Compare
    /// a property that both sides can work out, such as the tick of the input that fired it.
    fn replaces(&self, _predicted: &Self) -> bool {
        false
    }
}

/// One predicted actor.
#[derive(Debug)]
#[non_exhaustive]
pub struct Prediction<'a, C> {
    /// `None` for a predicted spawn, until the server's actor replaces it.
    pub id: Option<ActorId>,
    /// The tick that it was [spawned ahead](Predictor::spawn) in, if it was. This stays when it is replaced.
    pub spawned: Option<repgraph::Tick>,
    /// After the latest input.
    pub state: &'a C,
    /// Where to draw it: between its last two ticks, and with corrections smoothed.
    pub position: Vec3,
}

/// Predicts the client's own actors of one class.
///
/// On each frame call [`reconcile`](Self::reconcile), then [`advance`](Self::advance) for each input that is sent. Both
/// take the step function that the server uses, which is run again for past ticks, and so must change nothing else.
pub struct Predictor<C: Predict> {
    /// Of consecutive ticks.
    inputs: VecDeque<Input<C::Input>>,
    tracks: Vec<Track<C>>,
    /// The client's input tick at the last frame.
    now: f64,
    corrections: u64,
}

impl<C: Predict> Default for Predictor<C> {
    fn default() -> Self {
        Self { inputs: VecDeque::new(), tracks: Vec::new(), now: 0.0, corrections: 0 }
    }
}

impl<C: Predict> Predictor<C> {
    /// Takes up the actors that have become the client's, and drops those that no longer are. Each of the rest is
    /// compared with the server's newest state, and replayed from there if it differs. All are dropped when the
    /// connection ends, so the predictor can serve the next.
    ///
    /// `clock` is what [`Client::advance_clock`] has just returned. Fails if a step makes a value that the class
    /// cannot hold.
    pub fn reconcile(
        &mut self,
        client: &Client,
        clock: ServerClock,
        mut step: impl FnMut(&mut C, &Input<C::Input>),
    ) -> Result<()> {
        let ticks_in = |time: Duration| time.as_secs_f64() / clock.tick_length.as_secs_f64();
        // One connection's input tick never runs backwards.
        if client.input_tick().is_none_or(|now| now < self.now) {
            *self = Self { corrections: self.corrections, ..Self::default() };
        }
        let Some(now) = client.input_tick() else { return Ok(()) };
        let kept = 0.5_f64.powf((now - std::mem::replace(&mut self.now, now)).max(0.0) / ticks_in(C::HALF_LIFE));
        let overdue = client.server_tick().0.saturating_sub(ticks_in(C::SPAWN_PATIENCE) as u64);
        self.tracks.retain_mut(|track| {
            // Not a number if no time has passed and the half life is zero.
            track.fade_error(kept.max(0.0) as f32);
            match track.id() {
                Some(id) => client.actor(id).is_some_and(|actor| actor.has::<C>() && C::is_predicted(&actor)),
                None => track.spawned().is_some_and(|tick| tick >= overdue),
            }
        });
        for actor in client.actors_of::<C>().filter(C::is_predicted) {
            let Some(state) = actor.read::<C>() else { continue };
            let (id, tick) = (actor.id(), actor.confirmed_tick().0);
            let known = self.tracks.iter().position(|track| track.id() == Some(id));
            let is_its_spawn = |track: &Track<C>| track.id().is_none() && state.replaces(track.state());
            let place = known.or_else(|| self.tracks.iter().position(is_its_spawn));
            let carrier = actor.parent().filter(|_| actor.is_attached());
            if place.is_some_and(|place| self.tracks[place].confirm(id, carrier, tick, &state)) {
                continue;
            }
            let mut replayed = Track::of_actor(id, carrier, tick, state);
            for input in self.inputs.iter().filter(|input| input.tick.0 > tick) {
                replayed.step(client.schema(), input, &mut step)?;
            }
            match place {
                Some(place) => self.corrections += u64::from(self.tracks[place].replace(replayed, now)),
                None => self.tracks.push(replayed),
            }
        }
        Ok(())
    }

    /// Steps every predicted actor by an input that [`Client::send_input`] has returned. Ticks that the client skipped
    /// are first filled with stand-ins, as the server fills them.
    ///
    /// Fails if the input is not newer than the last, or if a step makes a value that the class cannot hold.
    pub fn advance(
        &mut self,
        client: &Client,
        input: &Input<C::Input>,
        mut step: impl FnMut(&mut C, &Input<C::Input>),
    ) -> Result<()> {
        match self.inputs.back().map(|last| last.tick.0) {
            Some(last) if input.tick.0 <= last => {
                return Err(Error::Invalid(format!("the input for tick {} is not newer than the last", input.tick.0)));
            }
            Some(last) if input.tick.0 - last > HISTORY as u64 => self.inputs.clear(),
            _ => {}
        }
        while let Some(last) = self.inputs.back().filter(|last| last.tick.0 + 1 < input.tick.0) {
            let mut stand_in = last.clone();
            stand_in.tick.0 += 1;
            stand_in.view_tick += 1.0;
            stand_in.age += 1;
            self.apply(client.schema(), stand_in, &mut step)?;
        }
        self.apply(client.schema(), input.clone(), &mut step)
    }

    fn apply(
        &mut self,
        schema: &Schema,
        input: Input<C::Input>,
        step: &mut impl FnMut(&mut C, &Input<C::Input>),
    ) -> Result<()> {
        let stepped = self.tracks.iter_mut().try_for_each(|track| track.step(schema, &input, step));
        if self.inputs.len() == HISTORY {
            self.inputs.pop_front();
        }
        self.inputs.push_back(input);
        stepped
    }

    /// Shows an actor that the server will spawn for the latest input, such as a projectile. `state` is what it will be
    /// at the end of that tick.
    ///
    /// It is stepped like the others, until an actor of the server's [replaces](Predict::replaces) it, or
    /// [none has come](Predict::SPAWN_PATIENCE). Fails before the first [`advance`](Self::advance).
    pub fn spawn(&mut self, client: &Client, state: &C) -> Result<()> {
        let input = self.inputs.back().ok_or_else(|| Error::Invalid("advance the predictor before a spawn".into()))?;
        self.tracks.push(Track::of_spawn(input.tick.0, client.schema().quantize(state)?));
        Ok(())
    }

    /// One actor, if it is predicted. Draw the others with [`Client::sample`].
    pub fn get(&self, id: ActorId) -> Option<Prediction<'_, C>> {
        self.tracks.iter().find(|track| track.id() == Some(id)).map(|track| self.show(track))
    }

    /// Every predicted actor.
    pub fn actors(&self) -> impl Iterator<Item = Prediction<'_, C>> {
        self.tracks.iter().map(|track| self.show(track))
    }

    fn show<'a>(&self, track: &'a Track<C>) -> Prediction<'a, C> {
        let spawned = track.spawned().map(repgraph::Tick);
        Prediction { id: track.id(), spawned, state: track.state(), position: track.drawn(self.now) }
    }

    /// How many times the server's word has changed a prediction.
    pub fn corrections(&self) -> u64 {
        self.corrections
    }
}

impl<C: Predict> std::fmt::Debug for Predictor<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Predictor({} actors, {} corrections)", self.tracks.len(), self.corrections)
    }
}
