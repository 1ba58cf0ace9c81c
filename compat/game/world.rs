//! One round's actors, and what the server's game does to them.

use fastrand::Rng;
use repgraph::{Actor, ActorId, ConnectionId, Dormancy, GroupId, Owner, Result, Server, Vec3};
use repgraph_compat::SEATS;

use crate::classes::{Body, CELLAR, Chest, Door, Goods, Guarded, MAP_ACTORS, Pawn, Sampler, Shield, map};
use crate::values::{self, Target, Values};
use crate::view::{Ties, View};

const TEAM: GroupId = GroupId(7);
/// Walkers stay this near the origin on each axis, so they are all within each other's cull distance.
const REACH: f32 = 40.0;
const FAR_AWAY: Vec3 = Vec3::new(5_000.0, 0.0, 0.0);

pub struct Round {
    connections: [ConnectionId; SEATS],
    pawns: [Actor; SEATS],
    /// A pawn that changes hands, and the seat that possesses it.
    mount: Actor,
    rider: Option<usize>,
    is_switched_on: bool,
    is_in_team: [bool; SEATS],
    sampler: Actor,
    /// A chest that the pawns own and carry.
    luggage: Actor,
    is_luggage_attached: bool,
    /// A chest that leaves everyone's sight and returns.
    wanderer: Actor,
    /// A chest that dies, and is replaced.
    mortal: Actor,
    /// A chest in the streaming level.
    stored: Actor,
    /// The map's, and then one that was spawned.
    doors: Vec<Actor>,
    next_serial: u32,
}

impl Round {
    /// Resets the world and fills it. Serial numbers go on from the `last` round's.
    pub fn begin(server: &mut Server, connections: [ConnectionId; SEATS], last: Option<&Self>) -> Result<Self> {
        server.reset_world(Some(map()))?;
        let mut next_serial = last.map_or(MAP_ACTORS + 1, |last| last.next_serial);
        let mut body = || {
            next_serial += 1;
            Body::new(next_serial - 1)
        };
        let mut pawn = || {
            let body = body();
            let initial = (body.serial, 0);
            let guarded = Guarded { initial, initial_or_owner: initial, ..Guarded::default() };
            server.spawn(Pawn { body, guarded, shield: None })
        };
        let (pawns, mount) = ([pawn()?, pawn()?], pawn()?);
        let mut chest = || server.spawn(Chest { body: body(), goods: Goods::default() });
        let (luggage, wanderer, mortal, stored) = (chest()?, chest()?, chest()?, chest()?);
        let sampler = server.spawn(Sampler { body: body(), values: Values::default() })?;
        let mut doors: Vec<_> = (1..=MAP_ACTORS).filter_map(|id| server.world().find(ActorId(id.into()))).collect();
        doors.push(server.spawn(Door { body: body() })?);
        for (connection, pawn) in connections.into_iter().zip(pawns) {
            server.possess(connection, pawn)?;
        }
        server.set_property_group(mount, Some(TEAM))?;
        server.set_level(stored, Some(CELLAR))?;
        server.begin_play();
        Ok(Self {
            connections,
            pawns,
            mount,
            rider: None,
            is_switched_on: true,
            is_in_team: [false; SEATS],
            sampler,
            luggage,
            is_luggage_attached: false,
            wanderer,
            mortal,
            stored,
            doors,
            next_serial,
        })
    }

    pub fn pawn(&self, seat: usize) -> Actor {
        self.pawns[seat]
    }

    /// An actor that every client holds all through the round, awake or asleep.
    pub fn any_fixture(&self, rng: &mut Rng) -> Actor {
        [self.pawns[0], self.pawns[1], self.sampler, self.doors[self.doors.len() - 1]][rng.usize(..4)]
    }

    /// One tick's changes. Deaths come first, so that an actor's last state is one that a tick has recorded.
    pub fn play(&mut self, server: &mut Server, rng: &mut Rng) -> Result<()> {
        let seat = rng.usize(..SEATS);
        match rng.u8(..16) {
            0 | 1 => self.replace_mortal(server, rng)?,
            2 => self.hand_over_mount(server, rng.bool().then_some(seat))?,
            3 => self.change_audience(server, rng, seat)?,
            4 | 5 => self.hand_over_luggage(server, rng, seat)?,
            6 => server.teleport(self.wanderer, if rng.bool() { FAR_AWAY } else { Vec3::ZERO })?,
            7 | 8 => self.use_door(server, rng)?,
            _ => {}
        }
        for walker in [self.pawns[seat], self.sampler] {
            walk(server, rng, walker)?;
        }
        let mut values: Values = server.read(self.sampler)?;
        values.edit(rng);
        server.write(self.sampler, values)?;
        edit_pawn(server, if rng.bool() { self.mount } else { self.pawns[seat] }, rng)?;
        let chest = [self.luggage, self.wanderer, self.mortal, self.stored][rng.usize(..4)];
        let target = Target(server.id([self.wanderer, self.mortal][rng.usize(..2)])?.0);
        edit_goods(server, chest, rng, target)
    }

    fn replace_mortal(&mut self, server: &mut Server, rng: &mut Rng) -> Result<()> {
        let id = server.id(self.mortal)?;
        if rng.bool() {
            server.despawn(self.mortal)?;
        } else {
            server.tear_off(self.mortal)?;
        }
        let successor = Chest { body: Body::new(self.next_serial), goods: Goods::default() };
        self.next_serial += 1;
        self.mortal = if rng.bool() { server.spawn_with_id(id, successor) } else { server.spawn(successor) }?;
        Ok(())
    }

    fn hand_over_mount(&mut self, server: &mut Server, rider: Option<usize>) -> Result<()> {
        self.rider = rider;
        match rider {
            Some(seat) => server.possess(self.connections[seat], self.mount),
            None => server.unpossess(self.mount),
        }
    }

    fn change_audience(&mut self, server: &mut Server, rng: &mut Rng, seat: usize) -> Result<()> {
        self.is_switched_on = rng.bool();
        server.set_switch(self.mount, Guarded::SWITCHED, self.is_switched_on)?;
        self.is_in_team[seat] = !self.is_in_team[seat];
        if self.is_in_team[seat] {
            server.subscribe(self.connections[seat], TEAM)
        } else {
            server.unsubscribe(self.connections[seat], TEAM)
        }
    }

    fn hand_over_luggage(&mut self, server: &mut Server, rng: &mut Rng, seat: usize) -> Result<()> {
        let (pawn, choice) = (self.pawns[seat], rng.u8(..5));
        self.is_luggage_attached = choice < 2;
        match choice {
            0 | 1 => server.attach(self.luggage, pawn)?,
            2 | 3 => server.depend_on(self.luggage, pawn)?,
            _ => server.detach(self.luggage)?,
        }
        if rng.bool() { server.set_owner(self.luggage, pawn) } else { server.clear_owner(self.luggage) }
    }

    /// The first use destroys one of the map's doors.
    fn use_door(&mut self, server: &mut Server, rng: &mut Rng) -> Result<()> {
        if self.doors.len() > MAP_ACTORS as usize {
            return server.despawn(self.doors.remove(0));
        }
        let door = self.doors[rng.usize(..self.doors.len())];
        server.update(door, Body::STAMP, |stamp| *stamp += 1)?;
        server.set_dormancy(door, if rng.u8(..4) == 0 { Dormancy::Awake } else { Dormancy::All })
    }

    /// Every actor as a player may see it, and whether it is relevant to that player.
    pub fn views(&self, server: &Server, seat: usize, has_cellar: bool) -> impl Iterator<Item = (View, bool)> {
        let world = server.world();
        let id = |actor| world.id(actor).expect("the actor is alive").0;
        world.actors().map(move |actor| {
            let is_mount = actor == self.mount;
            let ties = Ties {
                is_owned: world.owning_connection(actor) == Some(self.connections[seat]),
                is_possessed: actor == self.pawns[seat] || is_mount && self.rider == Some(seat),
                owner: match world.owner(actor) {
                    Some(Owner::Actor(owner)) => Some(id(owner)),
                    _ => None,
                },
                parent: world.parent(actor).map(id),
                is_attached: actor == self.luggage && self.is_luggage_attached,
            };
            let is_relevant = world.position(actor) != Some(FAR_AWAY) && (actor != self.stored || has_cellar);
            let (is_switched_on, is_in_team) = (!is_mount || self.is_switched_on, is_mount && self.is_in_team[seat]);
            (View::on_server(server, actor, ties, is_switched_on, is_in_team), is_relevant)
        })
    }
}

/// Leaves an axis out at times, since the difference of a position has a short form for that.
fn walk(server: &mut Server, rng: &mut Rng, actor: Actor) -> Result<()> {
    let axes = [Vec3::new(1.0, 1.0, 0.0), Vec3::new(1.0, 0.0, 1.0), Vec3::ONE][rng.usize(..3)];
    let step = Vec3::new(values::float(rng), values::float(rng), values::float(rng)) * axes * 0.1;
    server.update(actor, Body::POSITION, |at| *at = (*at + step).clamp(Vec3::splat(-REACH), Vec3::splat(REACH)))
}

fn edit_pawn(server: &mut Server, pawn: Actor, rng: &mut Rng) -> Result<()> {
    let mut guarded: Guarded = server.read(pawn)?;
    let Guarded { initial, initial_or_owner, owner_only, skip_owner, autonomous, simulated, switched, team, hand } =
        &mut guarded;
    for value in
        [&mut initial.1, &mut initial_or_owner.1, owner_only, skip_owner, autonomous, simulated, switched, team]
    {
        if rng.u8(..3) == 0 {
            *value = rng.u16(1..);
        }
    }
    edit_list(hand, rng.u16(..), rng);
    server.write(pawn, guarded)?;
    match rng.u8(..8) {
        0 => server.write(pawn, Shield { charge: rng.u8(..), code: rng.u16(1..) }),
        1 => server.remove_component::<Shield>(pawn).map(drop),
        _ => Ok(()),
    }
}

fn edit_goods(server: &mut Server, chest: Actor, rng: &mut Rng, target: Target) -> Result<()> {
    let mut goods: Goods = server.read(chest)?;
    match (rng.u8(..8), goods.items.len()) {
        // More removals than a released client takes in one edit.
        (0..4, 700..) => drop(goods.items.drain(..300)),
        (0, _) => goods.items.extend(0..700),
        _ => edit_list(&mut goods.items, rng.u16(..), rng),
    }
    let (name, mark) = (["ale", "rope", "grüße"][rng.usize(..3)], (rng.i8(-2..2), rng.bool()));
    if rng.u8(..3) == 0 {
        goods.prices.remove(name);
        goods.marks.remove(&mark);
    } else {
        goods.prices.insert(name.into(), rng.i64(..));
        goods.marks.insert(mark, rng.bool().then(|| rng.u32(..)));
    }
    match rng.u8(..4) {
        0 => goods.target = target,
        1 => edit_list(&mut goods.friends, target, rng),
        _ => goods.blob = values::bytes(rng),
    }
    server.write(chest, goods)
}

fn edit_list<T>(list: &mut Vec<T>, item: T, rng: &mut Rng) {
    let at = rng.usize(..=list.len());
    match rng.u8(..16) {
        0 => list.truncate(at),
        1..=3 if at < list.len() => drop(list.remove(at)),
        4..=8 if at < list.len() => list[at] = item,
        _ => list.insert(at, item),
    }
}
