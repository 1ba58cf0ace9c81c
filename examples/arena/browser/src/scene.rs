//! What the page draws in one frame. page/scene.js has its shape.

use arena::protocol::{Grenade, Hurt, Intent, Pawn, Pickup, Player, Said, Shot, Weapon};
use arena::{GameClient, HALF_WIDTH, Position, RIFLE_RANGE};
use repgraph::{ActorId, Client, ClientEvent, RemoveReason, Vec2};
use serde_json::{Value, json};

#[derive(Default)]
pub(crate) struct Scene {
    /// What has happened since the last frame.
    effects: Vec<Value>,
    /// Its own pawn's, as of the last frame.
    reload: u8,
    /// The last pull of the trigger, which may wait a frame for its tick.
    pull: Intent,
}

impl Scene {
    pub(crate) fn note(&mut self, client: &Client, event: &ClientEvent) {
        let effect = match event {
            ClientEvent::Call(_, call) if call.is::<Hurt>() => Some(json!({"kind": "hurt"})),
            // Its own shots were shown when they were predicted.
            ClientEvent::Call(notice, call) if client.actor(notice.id).is_some_and(|pawn| !pawn.is_owned()) => {
                let from = client.sample_position(notice.id).map(|at| at.as_vec3().truncate());
                from.zip(call.get()).map(|(from, Shot(aim))| shot(from, aim))
            }
            ClientEvent::Removed(_, RemoveReason::Destroyed, remains) => {
                let blast = remains.replica().get(Grenade::POSITION).map(|at| ("blast", at));
                let death = remains.replica().get(Pawn::POSITION).map(|at| ("death", at));
                blast.or(death).map(|(kind, at)| json!({"kind": kind, "at": at.to_array()}))
            }
            ClientEvent::Message { payload, .. } => {
                payload.get().map(|Said { name, line }| json!({"kind": "said", "name": name, "line": line}))
            }
            _ => None,
        };
        self.effects.extend(effect);
    }

    pub(crate) fn take_json(&mut self, client: &Client, game: &GameClient, intent: Intent) -> String {
        self.note_own_shot(game, intent);
        let pawn = |(&id, at, pawn): (&ActorId, &Position, &Pawn)| {
            let name = client.resolve(pawn.player).and_then(|player| player.get(Player::NAME)).unwrap_or_default();
            let items: Vec<_> = pawn.inventory.iter().map(|item| format!("{item:?}")).collect();
            let is_mine = game.pawn.get(id).is_some();
            json!({"name": name, "at": at.0.to_array(), "health": pawn.health, "items": items, "isMine": is_mine})
        };
        let pickup = |it: &Pickup| json!({"at": it.position.to_array(), "item": format!("{:?}", it.item)});
        let score = |(&id, Player { name, kills, deaths }): (&ActorId, &Player)| {
            let is_mine = client.actor(id).is_some_and(|player| player.is_owned());
            json!({"name": name, "kills": kills, "deaths": deaths, "isMine": is_mine})
        };
        let mut grenades: Vec<_> =
            game.world.query::<&Position>().with::<&Grenade>().iter().map(|at| at.0.to_array()).collect();
        grenades.extend(game.grenades.actors().map(|own| own.position.truncate().to_array()));
        let scene = json!({
            "halfWidth": HALF_WIDTH,
            "rttMs": client.link_stats().rtt.as_secs_f64() * 1e3,
            "pawns": Value::from_iter(game.world.query::<(&ActorId, &Position, &Pawn)>().iter().map(pawn)),
            "pickups": Value::from_iter(game.world.query::<&Pickup>().iter().map(pickup)),
            "scores": Value::from_iter(game.world.query::<(&ActorId, &Player)>().iter().map(score)),
            "grenades": grenades,
            "effects": std::mem::take(&mut self.effects),
        });
        scene.to_string()
    }

    fn note_own_shot(&mut self, game: &GameClient, intent: Intent) {
        self.pull = if intent.trigger.is_some() { intent } else { self.pull };
        let Some(own) = game.pawn.actors().next() else { return };
        if own.state.reload > std::mem::replace(&mut self.reload, own.state.reload)
            && self.pull.trigger == Some(Weapon::Rifle)
        {
            self.effects.push(shot(own.position.truncate(), self.pull.aim));
        }
    }
}

fn shot(from: Vec2, aim: f32) -> Value {
    json!({"kind": "shot", "at": from.to_array(), "to": (from + Vec2::from_angle(aim) * RIFLE_RANGE).to_array()})
}
