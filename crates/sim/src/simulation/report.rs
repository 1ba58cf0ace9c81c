//! What a run tells: the rare paths that it reached, or the promise that it broke.

use std::fmt;
use std::ops::AddAssign;

use super::model::Tag;

/// How many lines of trace a failure keeps.
const TRACE_LINES: usize = 40;
const TRACE_WIDTH: usize = 200;

macro_rules! paths {
    ($($path:ident: $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Path {
            $($path,)*
        }

        const PATH_NAMES: &[&str] = &[$($name,)*];
    };
}

paths! {
    StateChecked: "states checked against the model",
    CallRun: "calls and messages run",
    InputInTime: "inputs that came in time",
    InputStoodIn: "inputs that stood in for late ones",
    Converged: "clients found exact after healing",
    WaitTimed: "waits timed against their bound",
    SaturationChecked: "ticks of a saturated spell checked for 95% use",
    WakeDuringClose: "writes or wakes during a dormancy close",
    WakeWhilePending: "writes or wakes while about to sleep",
    KeptChanged: "writes or wakes of an actor kept out of range",
    SplitCall: "split calls reassembled",
    SplitCallAfterLoss: "split calls reassembled across a loss",
    SplitState: "states received of an actor larger than a datagram",
    ChannelReused: "channels opened in place of closed ones",
    ChannelsRanOut: "spawns left waiting for a channel",
    IdReused: "ids reused",
    Respawned: "actors that left a client and came back",
    TornOff: "tear-offs received",
    FinalState: "final states received",
    LevelUnloaded: "removals by an unloaded level",
    MapCorrected: "map actors removed from a client",
    ReferenceResolved: "references resolved late",
    CallDropped: "client calls that crossed a destroy or a handover",
    QueryChecked: "actors found by range queries",
    SampleBehind: "samples that trailed the newest state",
    Profiled: "profiles taken",
    Reset: "world resets received",
    MapLoaded: "new maps loaded after a reset",
    Joined: "joins",
    Refused: "logins refused",
    TimedOut: "timeouts",
    StrayDatagram: "datagrams refused as another connection's",
    Mirrored: "ticks after which a mirror and a restored save equalled their source",
    Watched: "ticks in which a watcher was served just what its player was",
    EarlierExact: "actors found exact on a client of an earlier schema",
    JoinedGateway: "joins through a gateway",
    CaughtUp: "gaps that a gateway caught up on",
    RegionsLeft: "ticks in which a gateway let go of a part of the world",
    GatewayKilled: "gateways killed",
    TickWrapped: "runs whose tick passed a multiple of 65,536",
}

/// How often each rare path was reached, so that a quiet run cannot pass for a thorough one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths([u64; PATH_NAMES.len()]);

impl Default for Paths {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Paths {
    pub(super) fn count(&mut self, path: Path) {
        self.count_if(true, path);
    }

    pub(super) fn count_if(&mut self, was_reached: bool, path: Path) {
        self.0[path as usize] += u64::from(was_reached);
    }

    /// Each path's description, and its count.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        PATH_NAMES.iter().copied().zip(self.0)
    }
}

impl AddAssign<&Paths> for Paths {
    fn add_assign(&mut self, other: &Paths) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

/// A seed that kept every promise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many ticks it ran, healing included.
    pub ticks: u64,
    /// A hash of every byte that the server sent.
    pub digest: u64,
    /// The rare paths that it reached.
    pub paths: Paths,
}

/// A seed that broke a promise. It displays as a short story of what led there.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Failure {
    /// The seed.
    pub seed: u64,
    /// How many ticks it had run.
    pub tick: u64,
    /// The check that failed, such as `secrecy`.
    pub check: &'static str,
    /// What was wrong.
    pub detail: String,
    /// The last things that happened to the client and the actor in question, oldest first.
    pub trace: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} failed after {} ticks: {}: {}", self.seed, self.tick, self.check, self.detail)?;
        self.trace.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Broken {
    pub check: &'static str,
    pub detail: String,
}

pub(super) type Checked<T = ()> = Result<T, Box<Broken>>;

impl Broken {
    #[cold]
    pub fn boxed(check: &'static str, detail: String) -> Box<Self> {
        Box::new(Self { check, detail })
    }

    pub fn into_failure(self, seed: u64, tick: u64, trace: Vec<String>) -> Failure {
        Failure { seed, tick, check: self.check, detail: self.detail, trace }
    }
}

impl From<repgraph::Error> for Box<Broken> {
    fn from(error: repgraph::Error) -> Self {
        Broken::boxed("errors", format!("a valid call failed: {error}"))
    }
}

macro_rules! ensure {
    ($holds:expr, $check:literal, $($detail:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            return Err($crate::simulation::report::Broken::boxed($check, format!($($detail)*)));
        }
    }};
}
pub(super) use ensure;

/// A seat and an actor. Either may be unknown.
pub(super) type Subject = (Option<usize>, Option<Tag>);

/// A first run notes nothing. One that fails is run again, and then notes what concerns its subject.
#[derive(Default)]
pub(super) struct Trace {
    pub follows: Option<Subject>,
    pub tick: u64,
    /// What is being checked.
    pub subject: Subject,
    pub lines: std::collections::VecDeque<String>,
}

impl Trace {
    #[inline]
    pub fn note(&mut self, seat: Option<usize>, tag: Option<Tag>, text: impl FnOnce() -> String) {
        let Some((followed_seat, followed_tag)) = self.follows else { return };
        let differs = |a: Option<usize>, b: Option<usize>| a.zip(b).is_some_and(|(a, b)| a != b);
        if differs(seat, followed_seat) || differs(tag, followed_tag) {
            return;
        }
        let seat = seat.map_or_else(String::new, |seat| format!("client {seat}: "));
        let tag = tag.map_or_else(String::new, |tag| format!("actor {tag} "));
        self.lines.push_back(format!("tick {}: {seat}{tag}{}", self.tick, text()).chars().take(TRACE_WIDTH).collect());
        if self.lines.len() > TRACE_LINES {
            self.lines.pop_front();
        }
    }
}
