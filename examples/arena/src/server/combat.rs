//! What players' inputs do on the server: walking, shots that are judged by what the shooter saw, and grenades.

use anyhow::Result;
use hecs::Entity;
use repgraph::{Actor, Input, Server, Vec2};

use super::{FULL_HEALTH, GameServer, OwnedBy, PAWN_RADIUS, Respawn, Surprises, entity_of};
use crate::protocol::{Grenade, Hurt, Intent, Item, Pawn, Pickup, Player, Shot, Weapon};
use crate::rules::{RIFLE_RANGE, anywhere, fired, inside, step_grenade, step_pawn, throw};

const DAMAGE: u8 = 25;
const BLAST_RADIUS: f32 = 2.5;
/// How far a hit throws its victim. No client can predict that, so it causes a correction.
const KNOCKBACK: f32 = 0.75;
const RESPAWN_TICKS: u64 = 90;

impl GameServer {
    /// Steps all that a player owns, as its client has already done.
    pub(super) fn play(&mut self, server: &mut Server, player: Entity, input: &Input<Intent>) -> Result<()> {
        self.world.get::<&mut Surprises>(player)?.0 += u32::from(input.is_stand_in());
        for entity in self.owned_by::<Grenade>(player) {
            let grenade = self.world.query_one_mut::<&mut Grenade>(entity)?;
            step_grenade(grenade, input);
            if let Grenade { fuse: 0, position, .. } = *grenade {
                self.despawn(server, entity)?;
                self.explode(server, position, player)?;
            }
        }
        let Some(entity) = self.owned_by::<Pawn>(player).pop() else { return Ok(()) };
        let (&actor, pawn) = self.world.query_one_mut::<(&Actor, &mut Pawn)>(entity)?;
        step_pawn(pawn, input);
        match fired(pawn, input) {
            Some(Weapon::Rifle) => {
                let from = pawn.position;
                self.shoot(server, actor, from, input, player)
            }
            Some(Weapon::Grenade) => {
                let thrown = throw(pawn, input);
                let (grenade, actor) = self.spawn(server, thrown)?;
                server.set_owner(actor, *self.world.get::<&Actor>(player)?)?;
                Ok(self.world.insert_one(grenade, OwnedBy(player))?)
            }
            None => Ok(()),
        }
    }

    fn shoot(
        &mut self,
        server: &mut Server,
        by: Actor,
        from: Vec2,
        input: &Input<Intent>,
        player: Entity,
    ) -> Result<()> {
        server.call(by, Shot(input.value.aim))?;
        self.tally.shots += 1;
        let (aim, world) = (Vec2::from_angle(input.value.aim), server.world());
        let near = self.rewind.seen_by(input).within(from.extend(0.0), RIFLE_RANGE.into());
        // One that was there then may have died since.
        let in_line = near.filter(|seen| seen.actor != by && world.contains(seen.actor)).filter_map(|seen| {
            let way = seen.position.as_vec3().truncate() - from;
            (aim.dot(way) >= 0.0 && aim.perp_dot(way).abs() < PAWN_RADIUS).then_some((seen.actor, aim.dot(way)))
        });
        match in_line.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((victim, _)) => self.hit(server, entity_of(server.world().user_data(victim)?)?, aim, player),
            None => Ok(()),
        }
    }

    /// Nothing is rewound for a grenade, since its victims see it coming.
    fn explode(&mut self, server: &mut Server, at: Vec2, by_player: Entity) -> Result<()> {
        self.tally.blasts += 1;
        let pawns = self.world.query_mut::<(Entity, &Pawn, &OwnedBy)>().into_iter();
        let enemies = pawns.filter(|(.., owner)| owner.0 != by_player).map(|(enemy, it, _)| (enemy, it.position - at));
        let caught: Vec<_> = enemies.filter(|(_, way)| way.length() < BLAST_RADIUS).collect();
        caught.into_iter().try_for_each(|(victim, way)| self.hit(server, victim, way.normalize_or_zero(), by_player))
    }

    fn hit(&mut self, server: &mut Server, victim: Entity, aim: Vec2, by_player: Entity) -> Result<()> {
        let (&actor, pawn) = self.world.query_one_mut::<(&Actor, &mut Pawn)>(victim)?;
        pawn.health = pawn.health.saturating_sub(DAMAGE);
        if pawn.health == 0 {
            return self.kill(server, victim, by_player);
        }
        pawn.position = inside(pawn.position + aim * KNOCKBACK);
        if let Some(medkit) = pawn.inventory.iter().position(|&item| item == Item::Medkit && pawn.health <= DAMAGE) {
            pawn.inventory.remove(medkit);
            pawn.health = FULL_HEALTH;
        }
        self.tally.wounds += 1;
        // Its client may have gone, with the event that says so still to come, or have stopped reading.
        if let Some(connection) = server.world().owning_connection(actor)
            && let Err(error) = server.call(actor, Hurt)
        {
            server.disconnect(connection, error.to_string())?;
        }
        Ok(())
    }

    fn kill(&mut self, server: &mut Server, victim: Entity, by_player: Entity) -> Result<()> {
        let (pawn, OwnedBy(player)) = self.world.remove::<(Pawn, OwnedBy)>(victim)?;
        self.despawn(server, victim)?;
        for item in pawn.inventory {
            let position = inside(pawn.position + anywhere(&mut self.random) * 0.1);
            self.spawn(server, Pickup { position, item })?;
        }
        self.world.get::<&mut Player>(by_player)?.kills += 1;
        self.world.get::<&mut Player>(player)?.deaths += 1;
        self.tally.kills += 1;
        Ok(self.world.insert_one(player, Respawn(server.world().tick() + RESPAWN_TICKS))?)
    }
}
