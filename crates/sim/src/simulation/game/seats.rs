//! What the server's game does with its players: it lets them in, and gives them viewers and subscriptions.

use repgraph::{ConnectionId, GroupId, ServerEvent, SpaceId, Vec3, Viewer};

use super::Game;
use crate::simulation::Context;
use crate::simulation::model::{Eye, Tag};
use crate::simulation::plan::{self, GROUPS, one_in, pick};
use crate::simulation::report::Checked;

impl Game {
    pub fn accept(&mut self, cx: &mut Context, seat: usize, connection: ConnectionId) -> Checked {
        cx.trace.note(Some(seat), None, || "is accepted".into());
        self.server.accept(connection)?;
        self.model.sights[seat].connection = Some(connection);
        self.set_viewers(cx, seat, connection)
    }

    pub fn follow_event(&mut self, cx: &mut Context, seat: usize, event: &ServerEvent) {
        if let ServerEvent::Level { level, loaded, .. } = event {
            let levels = &mut self.model.sights[seat].levels;
            *levels = *levels & !(1 << level.0) | u8::from(*loaded) << level.0;
            cx.trace.note(Some(seat), None, || format!("has the levels {levels:b}"));
        } else if let ServerEvent::Disconnected { .. } = event {
            self.outgoing.retain(|&(addressee, _)| addressee != seat);
            self.model.vacate(seat);
        }
    }

    /// A random seat, if its player has joined.
    pub fn any_seat(&self, cx: &mut Context) -> Option<(usize, ConnectionId)> {
        let seat = cx.rng.usize(..cx.plan.seats);
        Some((seat, self.model.sights[seat].connection?))
    }

    pub(super) fn change_viewers(&mut self, cx: &mut Context, _: Tag) -> Checked {
        self.any_seat(cx).map_or(Ok(()), |(seat, connection)| self.set_viewers(cx, seat, connection))
    }

    pub(super) fn change_terms(&mut self, cx: &mut Context, _: Tag) -> Checked {
        let Some((seat, connection)) = self.any_seat(cx) else { return Ok(()) };
        let sight = &mut self.model.sights[seat];
        if one_in(&mut cx.rng, 3) {
            let rate = pick(&mut cx.rng, &[None, None, Some(5.0), Some(10.0), Some(25.0)]);
            sight.send_period = sight.send_period.max(rate.map_or(0, |_| cx.plan.period(rate)));
            cx.trace.note(Some(seat), None, || format!("has the send rate {rate:?}"));
            return Ok(self.server.set_send_rate(connection, rate)?);
        }
        let scale = pick(&mut cx.rng, &[0.3, 0.7, 1.0, 1.0, 2.5]);
        sight.cull_scale = Some(scale);
        cx.trace.note(Some(seat), None, || format!("has the cull scale {scale}"));
        Ok(self.server.set_cull_scale(connection, scale)?)
    }

    fn set_viewers(&mut self, cx: &mut Context, seat: usize, connection: ConnectionId) -> Checked {
        let count = if one_in(&mut cx.rng, 6) { 2 } else { 1 };
        let (eyes, viewers): (Vec<_>, Vec<_>) = (0..count).map(|_| self.any_viewer(cx)).unzip();
        cx.trace.note(Some(seat), None, || format!("looks from {eyes:?}"));
        self.model.sights[seat].eyes = eyes;
        Ok(self.server.set_viewers(connection, &viewers)?)
    }

    fn any_viewer(&mut self, cx: &mut Context) -> (Eye, Viewer) {
        let (target, controller) = (self.any_actor(cx), one_in(&mut cx.rng, 3).then(|| self.any_actor(cx)));
        let (handle, rng) = (|tag| self.model.entity(tag).actor, &mut cx.rng);
        let (position, space) = (cx.plan.position(rng), u32::from(one_in(rng, 10)));
        let mut eye = Eye { position: Some(position), space, controller, ..Eye::default() };
        let mut viewer = Viewer::at(position);
        match rng.u8(..4) {
            0 => (viewer, eye.target) = (viewer.with_target(handle(target)), Some(target)),
            1 => {
                viewer = Viewer::following(handle(target));
                (eye.position, eye.target, eye.follows) = (None, Some(target), true);
            }
            _ => {}
        }
        if !cx.plan.is_crush && rng.bool() {
            (viewer, eye.has_direction) = (viewer.facing([rng.f32() - 0.5, rng.f32() - 0.5, 0.1]), true);
        }
        (eye, controller.map_or(viewer, |tag| viewer.with_controller(handle(tag))).in_space(SpaceId(space)))
    }

    pub(super) fn walk_a_viewer(&mut self, cx: &mut Context) -> Checked {
        let Some((seat, connection)) = self.any_seat(cx) else { return Ok(()) };
        let (eye, rng) = (&mut self.model.sights[seat].eyes[0], &mut cx.rng);
        let step = plan::step(rng);
        let Some(position) = eye.position.as_mut().filter(|_| !eye.follows) else {
            return Ok(self.server.turn_viewer(connection, if eye.has_direction { step } else { Vec3::ZERO })?);
        };
        *position += step;
        Ok(self.server.move_viewer(connection, *position, if eye.has_direction { step } else { Vec3::ZERO })?)
    }

    pub fn toggle_subscription(&mut self, cx: &mut Context, seat: usize, connection: ConnectionId) -> Checked {
        let (group, groups) = (cx.rng.u8(..GROUPS), &mut self.model.sights[seat].groups);
        *groups ^= 1 << group;
        cx.trace.note(Some(seat), None, || format!("subscribes to {groups:b}"));
        let (id, subscribes) = (GroupId(group.into()), *groups >> group & 1 != 0);
        Ok(if subscribes { self.server.subscribe(connection, id) } else { self.server.unsubscribe(connection, id) }?)
    }
}
