//! The simulator compares every setting of a restored save. These are the rest of its rules.

use repgraph::{ActorId, GroupId, Owner, Replicate, Server, ServerConfig, SpaceId, Vec3};
use repgraph_journal::Save;

use crate::game::*;

fn through_bytes(server: &Server) -> Save {
    let mut bytes = Vec::new();
    Save::capture(server).write(&mut bytes).unwrap();
    Save::read(bytes.as_slice(), MEMORY).unwrap()
}

#[test]
fn ids_links_and_the_games_numbers_come_back_and_the_next_id_goes_on() {
    let (mut rig, mut later) = (rig(), rig());
    let (_, knight) = join_as_hero(&mut rig, 5.0);
    let [squire, dead] = [1.0, 2.0].map(|x| rig.server.spawn(hero_at(x)).unwrap());
    let (ids, last_id) = ([knight, squire].map(|actor| rig.id(actor)), rig.id(dead));
    rig.server.set_owner(squire, knight).unwrap();
    rig.server.attach(squire, knight).unwrap();
    rig.server.add_to_group(squire, GroupId(9)).unwrap();
    rig.server.set_user_data(knight, 77).unwrap();
    rig.server.despawn(dead).unwrap();
    rig.server.begin_play();

    let (player, stray) = (later.join(), later.server.spawn(hero_at(9.0)).unwrap());
    assert!(through_bytes(&rig.server).restore(&mut later.server).unwrap().is_empty());
    let (world, [knight, squire]) = (later.server.world(), ids.map(|id| later.server.world().find(id).unwrap()));
    assert!(!world.contains(stray));
    assert_eq!((world.owner(knight), world.user_data(knight)), (None, Ok(77)));
    assert_eq!((world.owner(squire), world.groups(squire)), (Some(Owner::Actor(knight)), &[GroupId(9)][..]));
    let next = later.server.spawn(hero_at(0.0)).unwrap();
    assert_eq!(later.id(next).0, last_id.0 + 1);
    later.server.possess(later.connection(player), knight).unwrap();
    later.settle();
    assert_eq!(later.client(player).sample_position(ids[1]), Some((Vec3::X * 6.0).into()));
    assert!(later.client(player).is_playing());
}

#[test]
fn a_transient_actor_is_left_out_and_its_rider_stays_where_it_was() {
    let (mut rig, mut later) = (rig(), rig());
    let (balloon, rider) =
        (rig.server.spawn(Balloon { position: Vec3::Z * 50.0 }).unwrap(), rig.server.spawn(hero_at(1.0)).unwrap());
    rig.server.set_space(balloon, SpaceId(3)).unwrap();
    rig.server.attach(rider, balloon).unwrap();
    through_bytes(&rig.server).restore(&mut later.server).unwrap();
    let (world, rider) = (later.server.world(), later.server.world().find(rig.id(rider)).unwrap());
    assert_eq!(world.find(rig.id(balloon)), None);
    assert_eq!((world.position(rider), world.space(rider)), (Some(Vec3::new(1.0, 0.0, 50.0)), Some(SpaceId(3))));
}

#[test]
fn only_the_maps_changes_are_kept_so_a_patched_map_shows_through() {
    let mut rig = rig();
    let [chopped, felled, cut_from_the_map] = [1, 2, 3].map(|id| rig.server.world().find(ActorId(id)).unwrap());
    rig.server.set_many(Tree::WOOD, [(chopped, 4), (cut_from_the_map, 4)]).unwrap();
    rig.server.despawn(felled).unwrap();
    rig.run(3);
    let mut later = crate::game::rig().server;
    later.reset_world(Some(map_of([1, 2, 100], 9))).unwrap();
    assert_eq!(through_bytes(&rig.server).restore(&mut later).unwrap(), [ActorId(3)]);
    let tree = |id| {
        later.world().find(ActorId(id)).map(|tree| later.read::<Tree>(tree).unwrap()).map(|it| (it.wood, it.rings))
    };
    assert_eq!([1, 2, 3, 100].map(tree), [Some((4, 9)), None, None, Some((10, 9))]);
}

#[derive(Replicate, Debug, PartialEq)]
#[net(was = "Hero", cull_distance = 40)]
pub struct Champion {
    pub mana: u8,
    #[net(was = "health")]
    pub life: u32,
    #[net(position, precision = 0.25)]
    pub position: Vec3,
}

#[test]
fn a_save_opens_under_a_later_schema_and_takes_its_tuning() {
    let mut server = Server::new(schema(), ServerConfig::default()).unwrap();
    let [plain, tuned] = [1.1, 2.0].map(|x| server.spawn(hero_at(x)).unwrap());
    let tree = server.spawn(Tree::default()).unwrap();
    server.set_cull_distance(tuned, 7.0).unwrap();
    let mut later = Server::new(calls().class::<Champion>().build().unwrap(), ServerConfig::default()).unwrap();
    assert_eq!(through_bytes(&server).restore(&mut later).unwrap(), [server.id(tree).unwrap()]);
    let [plain, tuned] = [plain, tuned].map(|actor| later.world().find(server.id(actor).unwrap()).unwrap());
    assert_eq!(later.read(plain), Ok(Champion { mana: 0, life: 100, position: Vec3::X }));
    assert_eq!([plain, tuned].map(|actor| later.world().cull_distance(actor)), [Some(40.0), Some(7.0)]);
}

#[test]
fn a_restore_that_fails_names_the_cause_and_changes_nothing() {
    #[derive(Replicate)]
    struct Hero {
        health: String,
    }
    let mut rig = rig();
    let id = rig.server.spawn(hero_at(0.0)).map(|hero| rig.id(hero)).unwrap();
    let save = through_bytes(&rig.server);
    let mut other = Server::new(calls().class::<Hero>().build().unwrap(), ServerConfig::default()).unwrap();
    assert!(save.restore(&mut other).unwrap_err().to_string().contains("Hero.health changed from u8 to String"));

    rig.server.reset_world(Some(map_of([id.0], 1))).unwrap();
    let survivor = rig.server.spawn(hero_at(0.0)).unwrap();
    assert!(save.restore(&mut rig.server).unwrap_err().to_string().contains("the map now uses its id"));
    assert!(rig.server.contains(survivor));
}

#[test]
fn a_file_is_replaced_whole_and_a_reader_of_the_old_one_is_not_disturbed() {
    let (folder, mut rig) = (tempfile::tempdir().unwrap(), rig());
    let path = folder.path().join("world.save");
    Save::capture(&rig.server).write_file(&path).unwrap();
    let (first, first_tick) = (std::fs::File::open(&path).unwrap(), rig.server.world().tick());
    rig.run(5);
    Save::capture(&rig.server).write_file(&path).unwrap();
    // The old bytes were never written over, so no cut could have harmed them.
    assert_eq!(Save::read(first, MEMORY).unwrap().tick(), first_tick);
    assert_eq!(Save::read_file(&path).unwrap().tick(), first_tick + 5);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_new_property_does_not_inherit_from_a_removed_one_of_its_type() {
    let server = |name: &str| {
        let property = format!(r#"{{"name": "{name}", "type": {{"integer": {{"bits": 8}}}}}}"#);
        let manifest = format!(r#"{{"format": 1, "classes": [{{"name": "Mage", "properties": [{property}]}}]}}"#);
        let schema = repgraph::Schema::from_manifest(&manifest).unwrap();
        let class = schema.class("Mage").unwrap();
        let (actor, property) = (repgraph::DynActor::new(class), class.property::<u8>(name).unwrap());
        (Server::new(schema.clone(), ServerConfig::default()).unwrap(), actor, property)
    };
    let ((mut before, mage, mana), (mut after, _, gold)) = (server("mana"), server("gold"));
    let mage = before.spawn(mage).unwrap();
    before.set(mage, mana, 55).unwrap();
    through_bytes(&before).restore(&mut after).unwrap();
    assert_eq!(after.get(after.world().find(before.id(mage).unwrap()).unwrap(), gold), Ok(0));
}

#[test]
fn another_games_save_does_not_empty_the_world() {
    #[derive(Replicate)]
    struct Spaceship;
    let mut other = Server::new(calls().class::<Spaceship>().build().unwrap(), ServerConfig::default()).unwrap();
    let ship = other.spawn(Spaceship).unwrap();
    assert!(through_bytes(&rig().server).restore(&mut other).unwrap_err().to_string().contains("no class is left"));
    assert!(other.contains(ship));
}

#[test]
fn no_change_to_calls_or_the_input_keeps_a_save_from_opening() {
    #[derive(Replicate)]
    struct Boat {
        fish: u8,
    }
    #[derive(repgraph::Call)]
    #[net(message, unreliable)]
    struct Helm(bool);
    #[derive(repgraph::Call)]
    #[net(server)]
    struct Horn(u8);
    #[derive(repgraph::Call)]
    #[net(multicast, was = "Horn")]
    struct Siren(String);

    let boats = || repgraph::Schema::builder().class::<Boat>();
    let schemas = [boats().input::<Helm>().call::<Horn>(), boats().call::<Siren>()].map(|it| it.build().unwrap());
    assert_eq!(schemas[1].changes_since(&schemas[0]).iter().filter(|change| change.is_breaking()).count(), 2);
    let [mut before, mut after] = schemas.map(|schema| Server::new(schema, ServerConfig::default()).unwrap());
    before.spawn(Boat { fish: 7 }).unwrap();
    assert_eq!(through_bytes(&before).restore(&mut after).unwrap(), []);
    assert_eq!(after.world().actors().map(|boat| after.read::<Boat>(boat).unwrap().fish).collect::<Vec<_>>(), [7]);
}

#[test]
fn no_change_of_a_condition_keeps_a_save_from_opening() {
    let server = |condition: &str| {
        let property =
            format!(r#"{{"name": "seed", "condition": "{condition}", "type": {{"integer": {{"bits": 8}}}}}}"#);
        let manifest = format!(r#"{{"format": 1, "classes": [{{"name": "Isle", "properties": [{property}]}}]}}"#);
        let schema = repgraph::Schema::from_manifest(&manifest).unwrap();
        let class = schema.class("Isle").unwrap();
        let (actor, seed) = (repgraph::DynActor::new(class), class.property::<u8>("seed").unwrap());
        (Server::new(schema.clone(), ServerConfig::default()).unwrap(), actor, seed)
    };
    for (from, to) in [("initial_only", "always"), ("always", "initial_only"), ("owner_only", "initial_or_owner")] {
        let ((mut before, mut isle, old_seed), (mut after, _, seed)) = (server(from), server(to));
        isle.set(old_seed, 3).unwrap();
        let isle = before.spawn(isle).unwrap();
        assert_eq!(through_bytes(&before).restore(&mut after).unwrap(), []);
        assert_eq!(after.get(after.world().find(before.id(isle).unwrap()).unwrap(), seed), Ok(3));
        let changes = after.world().schema().changes_since(before.world().schema());
        assert!(changes[0].is_breaking() && changes[0].to_string().contains(&format!("from {from} to {to}")));
    }
}
