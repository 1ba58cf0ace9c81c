//! One player is shown another's last seconds.

use std::time::Duration;

use repgraph::{ActorId, ClientEvent, Schema, Vec3};
use repgraph_journal::{ClipPart, ClipPlayer, KillCam};
use repgraph_sim::{LinkConfig, Rig};

use crate::game::*;

/// Sends a clip over the live connection, and calls `frame` after each tick of playing it.
fn show(rig: &mut Rig, cam: &mut KillCam, [killer, victim]: [usize; 2], mut frame: impl FnMut(&mut repgraph::Client)) {
    let clip = cam.clip(&rig.server, rig.connection(killer), rig.connection(victim)).unwrap();
    for part in std::thread::spawn(|| clip.film()).join().unwrap().unwrap() {
        rig.server.send(rig.connection(victim), part).unwrap();
    }
    let (mut player, mut has_begun) = (ClipPlayer::new(schema(), rig.client_config()), false);
    rig.tick_until(|rig| {
        for event in rig.take_events(victim) {
            if let ClientEvent::Message { payload, .. } = event {
                player.push(payload.get::<ClipPart>().unwrap()).unwrap();
                has_begun = true;
            }
        }
        player.advance(TICK);
        player.client_mut().into_iter().for_each(&mut frame);
        has_begun && !player.is_playing()
    });
}

#[test]
fn the_victim_sees_the_killers_last_seconds_while_the_live_game_goes_on() {
    let mut rig = rig();
    let mut cam = KillCam::start(&mut rig.server, Duration::from_secs(2));
    let [(killer, pawn), (victim, _)] = [0.0, 1000.0].map(|x| join_as_hero(&mut rig, x));
    rig.set_links(LinkConfig::lossy(0.2).with_delay(TICK));
    for step in 1..=150 {
        rig.server.set_position(pawn, Vec3::X * step as f32).unwrap();
        rig.server.call(pawn, Bang(step)).unwrap();
        rig.tick();
    }
    let (id, mut bangs, mut last) = (rig.id(pawn), Vec::new(), None);
    show(&mut rig, &mut cam, [killer, victim], |client| {
        bangs.extend(calls_of::<Bang>(client).into_iter().map(|bang| bang.0));
        last = client.sample_position(id).zip(client.get(ActorId(1), Tree::WOOD));
        assert!(!client.contains(HERMIT));
    });
    assert_eq!(bangs, (111..=150).collect::<Vec<_>>());
    assert_eq!(last, Some(((Vec3::X * 150.0).into(), 10)));
    assert!(rig.client(victim).is_connected() && !rig.holds(victim, pawn));
}

#[test]
fn it_reveals_nothing_that_the_killer_could_not_see() {
    let mut rig = rig();
    let mut cam = KillCam::start(&mut rig.server, Duration::from_secs(5));
    let [(killer, _), (victim, _), (_, bystander)] = [0.0, 1000.0, 5.0].map(|x| join_as_hero(&mut rig, x));
    // The last is in range once its position is rounded.
    let [fogged, concealed, just_too_far] = [1.0, 2.0, 150.004].map(|x| rig.server.spawn(hero_at(x)).unwrap());
    rig.server.set_filter::<Hero>(move |_, actor| actor != fogged).unwrap();
    rig.server.set_concealed(rig.connection(killer), concealed, true).unwrap();
    let tree = rig.server.world().find(ActorId(1)).unwrap();
    rig.server.set_filter::<Tree>(|_, _| false).unwrap();
    rig.server.despawn(tree).unwrap();
    rig.server.call(fogged, Bang(1)).unwrap();
    rig.server.send(rig.connection(killer), Chat("a whisper".into())).unwrap();
    rig.run(20);
    let (secrets, bystander, mut frames) =
        ([fogged, concealed, just_too_far].map(|it| rig.id(it)), rig.id(bystander), 0);
    assert!(secrets.iter().all(|&id| !rig.client(killer).contains(id)) && rig.client(killer).contains(ActorId(1)));
    show(&mut rig, &mut cam, [killer, victim], |client| {
        assert!(secrets.iter().all(|&id| !client.contains(id)) && client.contains(ActorId(1)));
        assert!(
            std::iter::from_fn(|| client.poll_event())
                .all(|it| !matches!(it, ClientEvent::Call(..) | ClientEvent::Message { .. }))
        );
        frames += usize::from(client.get(bystander, Hero::AMMO) == Some(0));
    });
    assert!(frames >= 19, "{frames}");
}

#[test]
fn it_is_refused_before_the_first_tick_and_for_a_client_of_an_earlier_schema() {
    let earlier = Schema::builder().class::<Hero>().call::<ClipPart>().build().unwrap();
    let mut rig = Rig::with_config(schema(), |config| config.earlier.push(earlier.clone().into()));
    let (veteran, recruit) = (rig.connect(repgraph::Client::new(earlier, rig.client_config()).unwrap()), rig.join());
    let (mut cam, [veteran, recruit]) =
        (KillCam::start(&mut rig.server, TICK), [veteran, recruit].map(|it| rig.connection(it)));
    assert!(cam.clip(&rig.server, veteran, recruit).unwrap_err().to_string().contains("no tick yet"));
    rig.tick();
    assert!(cam.clip(&rig.server, recruit, veteran).unwrap_err().to_string().contains("earlier schema"));
}

#[test]
fn a_client_whose_properties_are_in_another_order_is_sent_no_clip() {
    let [today, swapped] = [["health", "armour"], ["armour", "health"]].map(|names| {
        let properties = names.map(|name| format!(r#"{{"name": "{name}", "type": "bool"}}"#)).join(",");
        let manifest = format!(r#"{{"format": 1, "classes": [{{"name": "Knight", "properties": [{properties}]}}]}}"#);
        Schema::builder().manifest(&manifest).call::<ClipPart>().build().unwrap()
    });
    let mut rig = Rig::with_config(today, |config| config.earlier.push(swapped.clone().into()));
    let mut cam = KillCam::start(&mut rig.server, Duration::from_secs(1));
    let (new, old) = (rig.join(), rig.connect(repgraph::Client::new(swapped, rig.client_config()).unwrap()));
    rig.run(20);
    let [new, old] = [new, old].map(|peer| rig.connection(peer));
    assert!(cam.clip(&rig.server, old, new).is_ok());
    assert!(cam.clip(&rig.server, new, old).unwrap_err().to_string().contains("has an earlier schema"));
}
