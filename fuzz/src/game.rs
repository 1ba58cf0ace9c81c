//! The moves of the server's game, and of a client's.

use fastrand::Rng;
use repgraph::{Actor, ActorId, Client, ConnectionId, Dormancy, LevelId, Server, Vec2, Vec3};

use crate::script::Script;
use crate::types::*;

/// Every client starts with it loaded.
pub const LEVEL: LevelId = LevelId(1);
const MAX_ACTORS: usize = 12;

/// A hero for each player, one more that rides on the first, and a chest.
pub fn populate(server: &mut Server, players: &[ConnectionId]) {
    let random = &mut Rng::with_seed(1);
    let rider = server.spawn(Hero { containers: Some(Containers::random(random)), ..Hero::random(random) }).unwrap();
    for &player in players.iter().rev() {
        let hero = server.spawn(Hero::random(random)).unwrap();
        server.possess(player, hero).ok();
        server.attach(rider, hero).unwrap();
    }
    server.spawn(Chest { position: near(random), items: vec![1, 2, 3] }).unwrap();
}

/// One change to the world, or one call. A move that does not fit its actor is an error, which is no fault.
pub fn play_server(server: &mut Server, players: &[ConnectionId], script: &mut Script) {
    let actors: Vec<Actor> = server.world().actors().collect();
    if actors.is_empty() {
        return populate(server, players);
    }
    let (choice, actor, seed) = (script.byte(), script.pick(&actors), script.byte());
    let random = &mut Rng::with_seed(seed.into());
    let (other, player) = (actors[usize::from(seed) % actors.len()], players[usize::from(seed) % players.len()]);
    let (on, has_room) = (seed & 1 == 1, actors.len() < MAX_ACTORS);
    let _may_not_fit = match choice % 32 {
        0 if has_room => server.spawn(Hero::random(random)).map(drop),
        1 if has_room => server.spawn(Chest { position: near(random), items: vec![7] }).map(drop),
        2 if has_room => server.spawn_with_id(ActorId(random.u64(..12)), Hero::random(random)).map(drop),
        0..4 => server.despawn(actor),
        4 => server.tear_off(actor),
        5 => server.set_position(actor, near(random)),
        6 => server.teleport(actor, near(random) + Vec3::X * 1000.0),
        7 => server.write(actor, Numbers::random(random)),
        8 => server.write(actor, Containers::random(random)),
        9 => server.remove_component::<Containers>(actor).map(drop),
        10 => server.update(actor, Containers::LIST, |list| list.insert(random.usize(..=list.len()), seed.into())),
        11 => server.update(actor, Chest::ITEMS, |items| if on { items.push(9) } else { items.truncate(1) }),
        12 => server.set(actor, Door::OPENS, reference(random)),
        13 => server.set_switch(actor, Hero::BADGE, on),
        14 => server.attach(actor, other),
        15 => server.depend_on(actor, other),
        16 => server.detach(actor),
        17 => server.possess(player, actor),
        18 => server.set_owner(actor, other),
        19 => server.set_hidden(actor, on),
        20 => server.set_level(actor, on.then_some(LEVEL)),
        21 => server.set_dormancy(actor, if on { Dormancy::All } else { Dormancy::Awake }),
        22 => server.call(actor, Show(Containers::random(random))),
        23 => server.call(actor, Nudge(Vec2::X)),
        24 => server.call(actor, Shout(Order::random(random))),
        25 => server.call(actor, Spark),
        26 => server.send(player, File(blob(random))),
        27 => server.send(player, Voice(blob(random))),
        28 => server.set(actor, Hero::SECRET, seed.into()),
        29 => server.flush(actor),
        30 => {
            server.begin_play();
            Ok(())
        }
        _ => server.reset_world(MAPS.get(usize::from(seed % 3)).cloned()),
    };
}

/// One call, message or level report.
pub fn play_client(client: &mut Client, script: &mut Script) {
    let (choice, seed) = (script.byte(), script.byte());
    let random = &mut Rng::with_seed(seed.into());
    let owned = client.actors().filter(|actor| actor.is_owned() || choice >= 224).map(|actor| actor.id()).min();
    let id = owned.unwrap_or(ActorId(1));
    let _may_not_fit = match choice % 6 {
        0 => client.call(id, Equip(Numbers::random(random), Containers::random(random))),
        1 => client.call(id, Aim(Numbers::random(random))),
        2 => client.send(File(blob(random))),
        3 => client.send(Voice(blob(random))),
        4 => client.send(Count(seed.into())),
        _ => client.set_level_loaded(LevelId(u32::from(seed / 2 % 8)), seed & 1 == 1),
    };
}

/// Brings every actor into plain view, so that each client must come to hold them all.
pub fn reveal_all(server: &mut Server) {
    for actor in server.world().actors().collect::<Vec<_>>() {
        server.set_hidden(actor, false).unwrap();
        server.set_switch(actor, Hero::BADGE, true).ok();
        if server.world().position(actor).is_some_and(|position| position.length() > 100.0) {
            server.detach(actor).unwrap();
            server.set_position(actor, Vec3::ONE).unwrap();
        }
    }
}
