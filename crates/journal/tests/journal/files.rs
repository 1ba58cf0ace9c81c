//! Files that were kept from each format, and files that are cut, damaged or of another kind.

use std::io::Cursor;

use repgraph::{ActorId, GroupId, Vec3};
use repgraph_journal::{Error, Replay, Save, Viewpoint};

use crate::game::*;

const SAVE: &[u8] = include_bytes!("../files/format-1.save");
/// Of `short_match(210)`.
const REPLAY: &[u8] = include_bytes!("../files/format-1.replay");

fn count_entries(replay: &mut Replay) -> repgraph_journal::Result<usize> {
    std::iter::from_fn(|| replay.next_entry().transpose()).try_fold(0, |count, entry| entry.map(|_| count + 1))
}

#[test]
fn a_save_of_format_1_opens() {
    let mut server = rig().server;
    assert!(Save::read(SAVE, MEMORY).unwrap().restore(&mut server).unwrap().is_empty());
    let world = server.world();
    let [chopped, knight, squire] = [1, 4, 5].map(|id| world.find(ActorId(id)).unwrap());
    assert_eq!(world.read(knight), Ok(Hero { bag: vec!["rope".into()], ..hero_at(1.25) }));
    assert_eq!(
        (world.parent(squire), world.groups(squire), world.user_data(squire)),
        (Some(knight), &[GroupId(9)][..], Ok(77))
    );
    assert_eq!(
        (world.cull_distance(knight), world.frequency(knight), world.is_hidden(knight)),
        (Some(20.0), Some(5.0), true)
    );
    assert_eq!((world.get(chopped, Tree::WOOD), world.find(ActorId(2)), world.len()), (Ok(4), None, 4));
}

#[test]
fn a_replay_of_format_1_plays() {
    let mut playback = play(REPLAY);
    playback.look(Viewpoint::Player(playback.players()[0])).unwrap();
    playback.advance(TICK * 210).unwrap();
    let runner: Hero = playback.client().actor(RUNNER).unwrap().read().unwrap();
    assert_eq!((runner.position, runner.ammo, runner.bag[20].as_str()), (Vec3::X * 21.0, 30, "shell 205"));
    assert_eq!((calls_of::<Bang>(playback.client_mut()).len(), playback.client().len()), (21, 3));
    assert!(!playback.replay().is_cut_short());
}

#[test]
fn a_replay_cut_at_any_byte_plays_up_to_its_last_whole_chunk_and_says_so() {
    let mut counts = Vec::new();
    for end in 0..REPLAY.len() {
        match open(&REPLAY[..end]) {
            Ok(mut replay) => {
                assert!(replay.is_cut_short());
                counts.push(count_entries(&mut replay).unwrap());
                assert!(counts[counts.len() - 1] as u64 > replay.ticks().end().since(*replay.ticks().start()));
            }
            Err(error) => assert!(matches!(error, Error::CutShort) && counts.is_empty(), "at {end}: {error}"),
        }
    }
    counts.dedup();
    assert_eq!(counts, [1, 21, 41, 61, 81, 101, 121, 141, 161, 181, 201, 202, 212]);
    assert_eq!(play(&REPLAY[..REPLAY.len() / 2]).client().get(RUNNER, Hero::HEALTH), Some(100));
}

#[test]
fn a_replay_that_ends_in_zeros_plays_as_one_that_was_cut_there() {
    for end in (REPLAY.len() / 2..REPLAY.len() - 2).step_by(7) {
        let mut zeroed = open(&[&REPLAY[..end], &[0; 5000]].concat()).unwrap();
        let written = REPLAY[..end].iter().rposition(|&byte| byte != 0).unwrap() + 1;
        assert!(zeroed.is_cut_short());
        assert_eq!(count_entries(&mut zeroed).unwrap(), count_entries(&mut open(&REPLAY[..written]).unwrap()).unwrap());
    }
}

#[test]
fn a_save_that_is_cut_is_never_taken_for_a_smaller_world() {
    // Its last chunk only marks the end.
    assert!((0..SAVE.len() - 66).all(|end| matches!(Save::read(&SAVE[..end], MEMORY), Err(Error::CutShort))));
}

#[test]
fn a_flipped_bit_anywhere_is_noticed() {
    let flipped = |file: &[u8], at: usize| [&file[..at], &[file[at] ^ 1 << (at % 8)], &file[at + 1..]].concat();
    for at in 16..REPLAY.len() {
        let read = open(&flipped(REPLAY, at)).and_then(|mut replay| count_entries(&mut replay));
        assert!(matches!(read, Err(Error::Damaged { offset, .. }) if offset <= at as u64), "at {at}: {read:?}");
    }
    assert!(
        (16..SAVE.len() - 66).all(|at| matches!(Save::read(&*flipped(SAVE, at), MEMORY), Err(Error::Damaged { .. })))
    );
}

#[test]
fn a_foreign_a_newer_and_a_too_large_file_each_get_their_own_error() {
    let newer = [&REPLAY[..12], &[2], &REPLAY[13..]].concat();
    for (error, words) in [
        (open(b"tick,actor,x,y,z").unwrap_err(), "this is not a repgraph replay"),
        (open(SAVE).unwrap_err(), "this is not a repgraph replay, but a save"),
        (Save::read(REPLAY, MEMORY).unwrap_err(), "this is not a repgraph save, but a replay"),
        (open(&newer).unwrap_err(), "the file has format 2, and this release of repgraph reads format 1"),
        (
            Replay::new(Cursor::new(REPLAY), 1000).unwrap_err(),
            "reading the file would take more than its max_memory of 1000 bytes",
        ),
    ] {
        assert_eq!(error.to_string(), words);
    }
}

#[test]
fn a_small_file_of_a_large_world_is_held_to_the_memory_limit() {
    let (mut rig, mut bytes) = (rig(), Vec::new());
    (0..50_000).for_each(|_| _ = rig.server.spawn(hero_at(0.0)).unwrap());
    Save::capture(&rig.server).write(&mut bytes).unwrap();
    assert!(bytes.len() < 5000);
    assert!(
        matches!(Save::read(&*bytes, 16 << 20), Err(Error::TooLarge { .. })) && Save::read(&*bytes, 256 << 20).is_ok()
    );
}

#[test]
fn a_file_that_cannot_be_opened_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing").join("world");
    let written = Save::capture(&rig().server).write_file(&path);
    for error in [written.unwrap_err(), Save::read_file(&path).unwrap_err(), Replay::open(&path).unwrap_err()] {
        assert!(error.to_string().starts_with(&format!("{}: ", path.display())), "{error}");
        assert!(matches!(error, Error::Io(error) if error.kind() == std::io::ErrorKind::NotFound));
    }
}
