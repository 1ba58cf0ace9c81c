//! Owners, roles and possession.

use repgraph::{ClientEvent, Error, Owner, Role, Viewer};

use crate::common::on_each_link;
use crate::*;

/// Whether a client owns an actor and its role there, and how many notices of that it had since the last look.
fn standing(rig: &mut Rig, peer: usize, actor: Actor) -> (bool, Role, usize) {
    let id = rig.id(actor);
    let is_notice = |event: &_| matches!(event, ClientEvent::OwnerChanged(notice) if notice.id == id);
    let notices = rig.take_events(peer).into_iter().filter(is_notice).count();
    let replica = rig.client(peer).actor(id).unwrap();
    (replica.is_owned(), replica.role(), notices)
}

fn view_target(rig: &Rig, peer: usize) -> Option<Actor> {
    rig.server.viewers(rig.connection(peer)).unwrap()[0].target()
}

#[test]
fn possessing_and_releasing_change_owner_role_and_view_target_with_a_notice() {
    on_each_link(&schema(), |rig| {
        let [player, other] = [(); 2].map(|()| rig.join());
        let pawn = rig.server.spawn(Pawn::default()).unwrap();
        rig.settle();
        rig.server.possess(rig.connection(player), pawn).unwrap();
        rig.settle();
        assert_eq!(standing(rig, player, pawn), (true, Role::Autonomous, 1));
        assert_eq!(standing(rig, other, pawn), (false, Role::Simulated, 0));
        assert_eq!(rig.server.world().owner(pawn), Some(Owner::Connection(rig.connection(player))));
        assert_eq!(view_target(rig, player), Some(pawn));

        rig.server.unpossess(pawn).unwrap();
        rig.settle();
        assert_eq!(standing(rig, player, pawn), (false, Role::Simulated, 1));
        assert_eq!((rig.server.world().owner(pawn), view_target(rig, player)), (None, None));
    });
}

#[test]
fn a_pawn_is_handed_to_another_client_with_all_that_it_owns() {
    on_each_link(&schema(), |rig| {
        let new = rig.join();
        let (old, pawn) = join_with_pawn(rig);
        let gadget = rig.server.spawn(Controller).unwrap();
        rig.server.set_owner(gadget, pawn).unwrap();
        rig.settle();
        assert!(rig.holds(old, gadget) && !rig.holds(new, gadget));

        rig.server.call(gadget, Hint(1)).unwrap();
        rig.server.possess(rig.connection(new), pawn).unwrap();
        rig.server.call(gadget, Hint(2)).unwrap();
        rig.settle();
        assert_eq!([old, new].map(|peer| on_client::<Hint>(rig, peer)), [[Hint(1)], [Hint(2)]]);
        assert_eq!(
            [old, new].map(|peer| standing(rig, peer, pawn)),
            [(false, Role::Simulated, 1), (true, Role::Autonomous, 1)]
        );
        assert_eq!(
            [old, new].map(|peer| (view_target(rig, peer), rig.holds(peer, gadget))),
            [(None, false), (Some(pawn), true)]
        );
        assert_eq!(standing(rig, new, gadget), (true, Role::Simulated, 0));
        assert_eq!(rig.client(new).actor(rig.id(gadget)).unwrap().owner(), Some(rig.id(pawn)));

        let id = rig.id(gadget);
        rig.peers[new].client.call(id, Fire(3)).unwrap();
        rig.settle();
        assert_eq!(on_server::<Fire>(rig, new), [Fire(3)]);
    });
}

#[test]
fn a_client_call_comes_after_the_notice_that_made_the_client_the_owner() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
        rig.settle();
        rig.take_events(player);
        rig.server.possess(rig.connection(player), pawn).unwrap();
        rig.server.call(pawn, Hint(1)).unwrap();
        rig.settle();
        let events = rig.take_events(player);
        assert!(matches!(events[..], [ClientEvent::OwnerChanged(_), ClientEvent::Call(..)]), "{events:?}");
    });
}

#[test]
fn a_client_call_reaches_an_owner_that_loses_the_actor_later_in_the_tick() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let controller = rig.server.spawn(Controller).unwrap();
        rig.server.set_owner(controller, rig.connection(player)).unwrap();
        rig.settle();
        // Its settings change first, which is no reason to doubt that its owner may see it.
        rig.server.set_owner(controller, pawn).unwrap();
        rig.server.call(controller, Hint(1)).unwrap();
        rig.server.clear_owner(controller).unwrap();
        rig.settle();
        assert!(on_client::<Hint>(rig, player) == [Hint(1)] && !rig.holds(player, controller));
    });
}

#[test]
fn what_a_client_owns_through_any_chain_is_relevant_at_any_distance() {
    on_each_link(&schema(), |rig| {
        let [player, other] = [(); 2].map(|()| rig.join());
        let [turret, shell] = [(); 2].map(|()| rig.server.spawn(Pawn { position: FAR, ..Pawn::default() }).unwrap());
        let controller = rig.server.spawn(Controller).unwrap();
        rig.server.set_owner(shell, turret).unwrap();
        rig.server.set_owner(turret, controller).unwrap();
        rig.server.set_owner(controller, rig.connection(player)).unwrap();
        assert_eq!(rig.server.set_owner(controller, shell), Err(Error::Cycle));
        rig.settle();
        assert_eq!([player, other].map(|peer| rig.client(peer).len()), [3, 0]);

        rig.server.despawn(turret).unwrap();
        rig.settle();
        assert_eq!((rig.server.world().owner(shell), rig.holds(player, shell)), (None, false));
    });
}

#[test]
fn a_spectator_sees_its_target_and_what_that_owns_but_nothing_that_is_owner_only() {
    on_each_link(&schema(), |rig| {
        let spectator = rig.join_as(Viewer::at(FAR));
        let (_, pawn) = join_with_pawn(rig);
        let (drone, controller) = (rig.server.spawn(Pawn::default()).unwrap(), rig.server.spawn(Controller).unwrap());
        [drone, controller].into_iter().for_each(|actor| rig.server.set_owner(actor, pawn).unwrap());
        rig.server.set_viewers(rig.connection(spectator), &[Viewer::at(FAR).with_target(pawn)]).unwrap();
        rig.settle();
        assert_eq!([pawn, drone, controller].map(|actor| rig.holds(spectator, actor)), [true, true, false]);
        assert_eq!(standing(rig, spectator, pawn), (false, Role::Simulated, 0));
    });
}
