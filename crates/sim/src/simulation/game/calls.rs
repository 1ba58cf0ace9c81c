//! The server's calls, and the numbering of every call that is made.

use repgraph::{Error, SpaceId};

use super::Game;
use crate::simulation::Context;
use crate::simulation::calls::{Chat, Download, Explode, Hint, MAX_BACKLOG, Made, Numbered, Open, Spark, Tell, Voice};
use crate::simulation::model::{Eye, Tag};
use crate::simulation::plan::cull_distance;
use crate::simulation::report::{Checked, ensure};

impl Game {
    pub fn make_call<C: Numbered>(&mut self, cx: &mut Context, tag: Option<Tag>) -> (C, Made) {
        let (number, len) = (self.calls.len() as u32, cx.plan.size(&mut cx.rng));
        let (tick, round) = (self.model.tick, self.model.past_rounds.len());
        let made = Made { number, lane: C::LANE, len, tick, round, tag, is_required: true, is_after_state: false };
        self.calls.push(made);
        (C::new(number, len), made)
    }

    pub(super) fn call_from_server(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let is_behind = |connection| self.server.backlog::<Chat>(connection).is_ok_and(|bytes| bytes > MAX_BACKLOG);
        if self.server.connections().any(is_behind) {
            return Ok(());
        }
        match cx.rng.u8(..14) {
            0..=2 => self.call_on::<Explode>(cx, tag, true, false),
            3 | 4 => self.call_on::<Open>(cx, tag, true, true),
            5 | 6 => self.call_on::<Spark>(cx, tag, true, false),
            7 => self.call_on::<Tell>(cx, tag, false, false),
            8 => self.call_on::<Hint>(cx, tag, false, true),
            9 => self.send_to_client::<Chat>(cx),
            10 => self.send_to_client::<Voice>(cx),
            11 => self.broadcast(cx),
            12 => self.broadcast_near(cx),
            _ => self.send_to_client::<Download>(cx),
        }
    }

    fn broadcast(&mut self, cx: &mut Context) -> Checked {
        let (message, made) = self.make_call::<Chat>(cx, None);
        let seats = (0..cx.plan.seats).filter(|&seat| self.model.sights[seat].connection.is_some());
        self.outgoing.extend(seats.map(|seat| (seat, made)));
        Ok(self.server.broadcast(message)?)
    }

    fn broadcast_near(&mut self, cx: &mut Context) -> Checked {
        let (message, made) = self.make_call::<Chat>(cx, None);
        let (at, radius) = (cx.plan.position(&mut cx.rng), cull_distance(&mut cx.rng));
        let is_near = |eye: &Eye| {
            let (position, space) = self.model.place_of(eye);
            space == 0 && position.is_some_and(|position| position.distance_squared(at) <= radius * radius)
        };
        for (seat, sight) in self.model.sights.iter().enumerate() {
            // A gateway goes by where the viewers are at the end of the tick.
            if sight.connection.is_some() && (cx.plan.has_gateways || sight.eyes.iter().any(is_near)) {
                self.outgoing.push((seat, Made { is_required: !cx.plan.has_gateways, ..made }));
            }
        }
        Ok(self.server.broadcast_near(SpaceId(0), at, radius, message)?)
    }

    fn call_on<C: Numbered>(&mut self, cx: &mut Context, tag: Tag, is_multicast: bool, after_state: bool) -> Checked {
        let ((call, made), entity) = (self.make_call::<C>(cx, Some(tag)), self.model.entity(tag));
        let result = self.server.call(entity.actor, call);
        if !is_multicast && entity.now.seat.is_none() {
            ensure!(result == Err(Error::NotOwned(entity.id)), "errors", "a call to no owner gave {result:?}");
            return Ok(());
        }
        result?;
        cx.trace.note(None, Some(tag), || format!("is called: {made:?}"));
        for (seat, sight) in self.model.sights.iter().enumerate() {
            if sight.connection.is_some() && (is_multicast || entity.now.seat == Some(seat)) {
                self.outgoing.push((seat, made));
            }
        }
        self.calls[made.number as usize].is_after_state = after_state;
        self.model.flush(tag);
        Ok(())
    }

    fn send_to_client<C: Numbered>(&mut self, cx: &mut Context) -> Checked {
        let Some((seat, connection)) = self.any_seat(cx) else { return Ok(()) };
        if self.server.backlog::<C>(connection)? <= MAX_BACKLOG {
            let (message, made) = self.make_call::<C>(cx, None);
            self.server.send(connection, message)?;
            self.outgoing.push((seat, made));
        }
        Ok(())
    }
}
