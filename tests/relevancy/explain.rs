//! "Why can't I see it?"

use repgraph::graph::{Graph, Predicate, Rule};
use repgraph::{Error, Explanation, GroupId, LevelId, Presence, SpaceId, Wait};

use super::*;

fn explain(rig: &Rig, actor: Actor) -> Explanation {
    rig.server.explain(rig.connection(ME), actor).unwrap()
}

fn standing(rig: &Rig, actor: Actor) -> (Presence, Option<Wait>) {
    let explanation = explain(rig, actor);
    (explanation.presence, explanation.wait)
}

#[test]
fn it_gives_the_rule_and_the_node_of_each_relevant_actor() {
    let mut rig = two_players();
    let [mate, listed, target, owned, shot, lift, hat, cart] = [(); 8].map(|()| rig.spawn::<Prop>(FAR));
    let (me, gun) = (rig.connection(ME), rig.spawn::<Weapon>(FAR));
    rig.server.add_to_group(mate, GroupId(1)).unwrap();
    rig.server.subscribe(me, GroupId(1)).unwrap();
    rig.server.set_listed(me, listed, true).unwrap();
    rig.look(ME, &[Viewer::at(Vec3::ZERO).with_target(target)]);
    rig.server.set_owner(owned, me).unwrap();
    rig.server.set_instigator(shot, Some(target)).unwrap();
    rig.server.set_base(target, Some(lift)).unwrap();
    rig.server.set_owner(gun, mate).unwrap();
    rig.server.attach(hat, mate).unwrap();
    rig.server.attach(owned, cart).unwrap();
    let cases = [
        (rig.spawn::<Storm>(NEAR), Rule::Always, Some("AlwaysRelevant")),
        (mate, Rule::Group, Some("Groups")),
        (listed, Rule::Listed, Some("ForConnection")),
        (target, Rule::Viewer, Some("ForConnection")),
        (owned, Rule::Owned, Some("ForConnection")),
        (shot, Rule::OfViewTarget, Some("ForConnection")),
        (lift, Rule::Based, Some("ForConnection")),
        (gun, Rule::AsOwner, None),
        (hat, Rule::AsParent, None),
        (cart, Rule::Parent, None),
        (rig.server.spawn(Weather { rain: 0 }).unwrap(), Rule::Everywhere, Some("Grid")),
        (rig.spawn::<Pawn>(NEAR), Rule::InRange, Some("Grid")),
        (rig.spawn::<Rock>(NEAR), Rule::InRange, Some("Grid")),
    ];
    rig.settle();
    for (actor, rule, node) in cases {
        let explanation = explain(&rig, actor);
        assert_eq!((explanation.is_relevant, explanation.rule, explanation.node), (true, rule, node));
    }
}

#[test]
fn it_gives_the_rule_that_keeps_each_actor_away() {
    let mut rig = two_players();
    let mut graph = Graph::new(&schema());
    let nobody = graph.add_node(Predicate::new(|_, _| false));
    graph.route::<Pawn>(nobody).unwrap();
    rig.server.set_driver(graph);
    let [unloaded, hidden, elsewhere, hat] = [(); 4].map(|()| rig.spawn::<Prop>(NEAR));
    let (far, beacon) = (rig.spawn::<Prop>(FAR), rig.spawn::<Storm>(NEAR));
    rig.server.set_level(unloaded, Some(LevelId(1))).unwrap();
    rig.server.set_filter::<Rock>(|_, _| false).unwrap();
    rig.server.set_hidden(hidden, true).unwrap();
    rig.server.set_space(elsewhere, SpaceId(1)).unwrap();
    rig.server.attach(hat, far).unwrap();
    rig.server.attach(beacon, hidden).unwrap();
    let cases = [
        (unloaded, Rule::LevelNotLoaded),
        (rig.spawn::<Rock>(NEAR), Rule::Filtered),
        (rig.spawn::<Controller>(NEAR), Rule::OwnerOnly),
        (hat, Rule::AsParent),
        (hidden, Rule::Hidden),
        (far, Rule::OutOfRange),
        (elsewhere, Rule::OtherSpace),
        (beacon, Rule::ParentExcluded),
        (rig.spawn::<Pawn>(NEAR), Rule::NotOffered),
    ];
    rig.settle();
    for (actor, rule) in cases {
        let explanation = explain(&rig, actor);
        assert_eq!((explanation.is_relevant, explanation.rule, explanation.presence), (false, rule, Presence::Absent));
    }
}

#[test]
fn it_reads_as_a_sentence_with_the_distance_against_the_cull_distance() {
    let mut rig = two_players();
    let pawn = rig.spawn::<Pawn>(NEAR);
    rig.settle();
    assert_eq!(
        explain(&rig, pawn).to_string(),
        "Relevant: it is in range (offered by Grid). It is 10.0 away, and its cull distance is 150. \
         The client holds it awake."
    );
    rig.server.set_position(pawn, FAR).unwrap();
    rig.tick();
    assert_eq!(explain(&rig, pawn).rule, Rule::Lingering);
    rig.settle();
    assert_eq!(
        explain(&rig, pawn).to_string(),
        "Not relevant: it is out of range. It is 1000.0 away, and its cull distance is 150. \
         The client does not hold it."
    );
    rig.server.despawn(pawn).unwrap();
    assert_eq!(rig.server.explain(rig.connection(ME), pawn), Err(Error::StaleActor(pawn)));
}

#[test]
fn it_follows_an_actor_through_its_waits_for_acks_and_frequency() {
    let mut rig = two_players();
    let prop = rig.spawn::<Prop>(NEAR);
    rig.server.set_frequency(prop, Some(1.0)).unwrap();
    rig.tick_and_lose_downlink();
    assert_eq!(standing(&rig, prop), (Presence::Spawning, Some(Wait::Ack)));
    rig.settle();
    assert_eq!(standing(&rig, prop), (Presence::Awake, None));
    rig.server.set(prop, Prop::MARK, 1).unwrap();
    rig.tick();
    assert_eq!(standing(&rig, prop), (Presence::Awake, Some(Wait::Frequency)));
    rig.server.set_position(prop, FAR).unwrap();
    rig.tick_and_lose_downlink();
    assert_eq!(standing(&rig, prop), (Presence::Leaving, Some(Wait::Ack)));
}

#[test]
fn it_tells_a_wait_for_the_budget_from_one_for_a_channel() {
    let mut rig = Rig::with_config(schema(), |config| (config.budget, config.max_channels) = (Some(2000), 300));
    rig.join();
    let props = [(); 301].map(|()| rig.spawn::<Prop>(NEAR));
    rig.tick();
    assert_eq!(standing(&rig, props[299]), (Presence::Spawning, Some(Wait::Budget)));
    assert_eq!(standing(&rig, props[300]), (Presence::Spawning, Some(Wait::Channel)));
}
