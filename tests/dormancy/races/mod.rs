//! The races between close, ack, loss, flush, wake, call, destroy and leaving range, on the real server and client.
//!
//! A server cannot be cloned, so each sequence is replayed from a fresh one. `--nocapture` prints the counts.

mod duel;

use std::time::Duration;

use repgraph::Presence;

use self::duel::Step::*;
use self::duel::{Duel, Kind, Setup, Step};

const STEPS: [Step; 12] =
    [Tick, Write, WakeOrSleep, Multicast, Destroy, LeaveOrReturn, Ack, DropAck, Deliver, Drop, Reorder, ClientCall];

/// A state of the diagram in docs/dormancy.md.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Spawning,
    Awake,
    Pending,
    CloseInFlight,
    CloseLost,
    CloseUnacked,
    Dormant,
    Leaving,
    /// Absent, kept or on the map, by its kind.
    Away,
    /// A map actor that was never flushed.
    Initial,
}

impl Start {
    /// Takes a new duel there, and checks on both sides that it arrived.
    fn reach(self, duel: &mut Duel, kind: Kind) {
        let (before_settling, after): (&[Step], &[Step]) = match self {
            Self::Initial => (&[], &[]),
            // A map actor has no spawn: its first flush stands for it.
            Self::Spawning => (&[], &[Write, Tick]),
            Self::Awake => (&[WakeOrSleep], &[]),
            Self::Pending => (&[WakeOrSleep], &[WakeOrSleep, Write, Tick]),
            Self::CloseInFlight => (&[Write, WakeOrSleep], &[WakeOrSleep, Tick]),
            Self::CloseLost => (&[Write, WakeOrSleep], &[WakeOrSleep, Tick, Drop]),
            Self::CloseUnacked => (&[Write, WakeOrSleep], &[WakeOrSleep, Tick, Deliver]),
            Self::Dormant => (&[Write], &[]),
            Self::Leaving if kind == Kind::Spawned => (&[Write], &[LeaveOrReturn, Tick]),
            // The others stay on the client unless it is they that move.
            Self::Leaving => (&[Write], &[Carry, Tick]),
            Self::Away => (&[Write], &[LeaveOrReturn]),
        };
        if !before_settling.is_empty() {
            before_settling.iter().for_each(|&step| duel.take(step));
            duel.settle();
            // A keep-alive may be on its way.
            while duel.can(Deliver) {
                duel.take(Deliver);
                duel.take(Ack);
            }
        }
        after.iter().for_each(|&step| duel.take(step));
        if self == Self::Away {
            duel.settle();
        }
        let expected = match (self, kind) {
            (Self::Spawning, Kind::OnMap) => ((Presence::Pending, 1, 1, 0), Some(true)),
            (Self::Spawning, _) => ((Presence::Spawning, 1, 1, 0), None),
            (Self::Awake, _) => ((Presence::Awake, 1, 0, 0), Some(false)),
            (Self::Pending, _) => ((Presence::Pending, 1, 1, 0), Some(false)),
            (Self::CloseInFlight, _) => ((Presence::Dormant, 1, 1, 0), Some(false)),
            (Self::CloseLost, _) => ((Presence::Dormant, 1, 0, 0), Some(false)),
            (Self::CloseUnacked, _) => ((Presence::Dormant, 1, 0, 1), Some(true)),
            (Self::Dormant, _) => ((Presence::Dormant, 0, 0, 0), Some(true)),
            (Self::Leaving, _) => ((Presence::Leaving, 1, 1, 0), Some(true)),
            (Self::Away, Kind::Spawned) => ((Presence::Absent, 0, 0, 0), None),
            (Self::Away, Kind::Kept) => ((Presence::Kept, 0, 0, 0), Some(true)),
            (Self::Away | Self::Initial, _) => ((Presence::OnMap, 0, 0, 0), Some(true)),
        };
        assert_eq!((duel.standing(), duel.sleeps_on_client()), expected);
    }
}

/// Names the sequence that failed.
struct Trace<'a>(&'a dyn std::fmt::Debug, &'a [Step]);

impl std::ops::Drop for Trace<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("from {:?}: {:?}", self.0, self.1);
        }
    }
}

struct Search {
    setup: Setup,
    kind: Kind,
    depth: usize,
    /// Whether each change to the world brings its own tick. If not, several can fall in one.
    ticks_each_play: bool,
}

impl Search {
    /// Checks a sequence and every one that extends it, and returns how many that was.
    fn explore(&self, start: Start, sequence: &mut Vec<Step>) -> usize {
        let mut count = 1;
        for step in self.replay(start, sequence) {
            sequence.push(step);
            count += self.explore(start, sequence);
            sequence.pop();
        }
        count
    }

    /// Returns the steps that may follow.
    ///
    /// A client's step that could have been taken before the server's last one is left out. The two touch nothing in
    /// common, so the other order, which is explored, ends in the very same state.
    fn replay(&self, start: Start, sequence: &[Step]) -> Vec<Step> {
        let _trace = Trace(&(self.kind, start), sequence);
        let mut duel = Duel::new(&self.setup);
        start.reach(&mut duel, self.kind);
        let mut commutes = [false; STEPS.len()];
        for &step in sequence {
            commutes = STEPS.map(|next| !step.is_on_client() && next.is_on_client() && duel.can(next));
            duel.take(step);
            if step.is_play() && self.ticks_each_play {
                duel.take(Tick);
            }
        }
        let next = STEPS.into_iter().zip(commutes).filter(|&(step, commutes)| !commutes && duel.can(step));
        let next = if sequence.len() < self.depth { next.map(|(step, _)| step).collect() } else { Vec::new() };
        duel.finish();
        next
    }
}

fn explore(kind: Kind, depth: usize, ticks_each_play: bool) {
    use Start::*;
    let search = Search { setup: Setup::new(kind, |_| ()), kind, depth, ticks_each_play };
    let starts = [Spawning, Awake, Pending, CloseInFlight, CloseLost, CloseUnacked, Dormant, Leaving, Away];
    let starts = starts.into_iter().chain((kind == Kind::OnMap).then_some(Initial));
    let counts: Vec<_> = starts.map(|start| (start, search.explore(start, &mut Vec::new()))).collect();
    // Five kinds of step are possible at any time before a destroy.
    assert!(counts.iter().all(|&(_, count)| count > 5usize.pow(depth as u32)), "{counts:?}");
    println!("{kind:?}, {depth} deep: {} sequences {counts:?}", counts.iter().map(|(_, count)| count).sum::<usize>());
}

#[test]
fn every_five_steps_converge_for_a_spawned_actor() {
    explore(Kind::Spawned, 5, true);
}

#[test]
fn every_five_steps_converge_for_a_map_actor() {
    explore(Kind::OnMap, 5, true);
}

#[test]
fn every_five_steps_converge_for_a_kept_actor() {
    explore(Kind::Kept, 5, true);
}

#[test]
fn every_four_steps_converge_when_they_share_a_tick() {
    [Kind::Spawned, Kind::OnMap, Kind::Kept].into_iter().for_each(|kind| explore(kind, 4, false));
}

#[test]
fn long_random_walks_converge_with_moves_hiding_owners_and_timers() {
    let steps = [&STEPS[..], &[Tick, Tick, Tick, Deliver, Deliver, Ack, Ack, Carry, HideOrShow, OwnOrDisown]].concat();
    for kind in [Kind::Spawned, Kind::OnMap, Kind::Kept] {
        for (hold, linger) in [(0, 0), (120, 0), (0, 120)] {
            let setup = Setup::new(kind, |class| {
                (class.hold, class.linger) = (Duration::from_millis(hold), Duration::from_millis(linger));
            });
            for seed in 0..4_000 {
                let mut random = fastrand::Rng::with_seed(seed);
                // Each walk does without some kinds of step, so that it goes deep with the others.
                let shunned = STEPS.into_iter().skip(1).chain([Destroy, Carry, Carry, HideOrShow, HideOrShow]);
                let shunned: Vec<_> = shunned.filter(|_| random.u8(..3) == 0).collect();
                let walk: Vec<_> = (0..random.usize(5..80)).map(|_| steps[random.usize(..steps.len())]).collect();
                let walk: Vec<_> = walk.into_iter().filter(|step| !shunned.contains(step)).collect();
                let _trace = Trace(&(kind, hold, linger, seed), &walk);
                let mut duel = Duel::new(&setup);
                for &step in &walk {
                    if duel.can(step) {
                        duel.take(step);
                    }
                }
                duel.finish();
            }
        }
    }
}
