//! What one connection was offered in the last tick, so that this tick's offers become who came and who went.

use smallvec::SmallVec;

use super::nearby_movers::NearbyMovers;
use super::nearby_statics::NearbyStatics;
use super::node::{AnyDriver, AnyState};
use super::offers::Offers;
use super::seen::{Key, Keyed, Positions, Seen};
use super::timer::Timer;
use super::view::{Rule, View};
use crate::growth::{trim, trim_small};
use crate::ids::{Actor, Row};
use crate::prefetch::prefetch;
use crate::spatial::kernel::Hits;
use crate::world::World;
use crate::world::list::{ActorList, Edit};

/// Which node made an offer, and how.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) node: &'static str,
    pub(crate) rule: Rule,
    pub(crate) paced: bool,
}

/// All that the connection needs to know of an offer: one bit for by range, and one for paced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hold(u8);

impl Hold {
    pub(crate) fn is_by_range(self) -> bool {
        self.0 & 1 != 0
    }

    pub(crate) fn is_paced(self) -> bool {
        self.0 & 2 != 0
    }

    fn bit(self) -> u8 {
        1 << self.0
    }
}

impl Source {
    #[inline]
    pub(super) fn hold(&self) -> Hold {
        Hold(u8::from(self.rule == Rule::InRange) | u8::from(self.paced) << 1)
    }

    #[inline]
    fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.node, other.node) && (self.rule, self.paced) == (other.rule, other.paced)
    }
}

/// Runs of rows that have one source, by where each ends.
type Spans = SmallVec<[(Source, u32); 1]>;

fn runs<'a>(spans: &'a [(Source, u32)], rows: &'a [Row]) -> impl Iterator<Item = (Source, &'a [Row])> {
    let mut start = 0;
    spans.iter().map(move |&(source, end)| (source, &rows[std::mem::replace(&mut start, end as usize)..end as usize]))
}

/// A worker's scratch for one connection at a time, and the result.
#[derive(Default)]
pub(crate) struct Gathering {
    pub(crate) entered: Vec<(Row, Hold)>,
    pub(crate) left: Vec<(Row, Hold)>,
    pub(crate) due: Vec<Row>,
    pub(super) rows: Hits,
    spans: Spans,
    pub(super) found: Hits,
    pub(super) spare: [Hits; 2],
    /// For the lists, the static layers and the moving ones.
    pub(super) positions: [Positions; 3],
    /// A byte for each row of the world, all zero between uses.
    marks: Vec<u8>,
    /// Set only while a connection is being profiled.
    pub(crate) timer: Option<Box<Timer>>,
}

impl Gathering {
    /// The rows since the last span have this source.
    #[inline]
    pub(super) fn end_span(&mut self, source: Source) {
        let end = self.rows.rows().len() as u32;
        match self.spans.last_mut() {
            Some((last, last_end)) if last.is(&source) => *last_end = end,
            last if last.as_ref().map_or(0, |(_, last_end)| *last_end) == end => {}
            _ => self.spans.push((source, end)),
        }
    }

    /// Brings a copy of a list up to date. An actor that came and went again was never offered, so it is not reported:
    /// its going would count as a loss that rules out lingering.
    #[inline]
    fn replay(&mut self, edits: impl Iterator<Item = Edit>, copy: &mut Vec<Actor>, world: &World, hold: Hold) {
        let first = self.entered.len();
        for edit in edits {
            match edit {
                Edit::Push(actor) => {
                    copy.push(actor);
                    if let Some(row) = world.known_row(actor) {
                        self.marks[row.index()] = 1;
                        self.entered.push((row, hold));
                    }
                }
                Edit::SwapRemove(index) => {
                    if let Some(row) = world.known_row(copy.swap_remove(index as usize))
                        && std::mem::take(&mut self.marks[row.index()]) == 0
                    {
                        self.left.push((row, hold));
                    }
                }
            }
        }
        for at in (first..self.entered.len()).rev() {
            if std::mem::take(&mut self.marks[self.entered[at].0.index()]) == 0 {
                self.entered.swap_remove(at);
            }
        }
    }

    /// Reports the difference between two sets of rows, each without duplicates.
    pub(super) fn compare(
        &mut self,
        old: impl Iterator<Item = Row> + Clone,
        new: impl Iterator<Item = Row>,
        hold: Hold,
    ) {
        let marks = self.marks.as_mut_slice();
        old.clone().for_each(|row| marks[row.index()] = 1);
        let mut take = |row: Row| std::mem::take(&mut marks[row.index()]) != 0;
        new.filter(|&row| !take(row)).for_each(|row| self.entered.push((row, hold)));
        old.filter(|&row| take(row)).for_each(|row| self.left.push((row, hold)));
    }
}

/// A copy of a list as the connection last saw it.
struct SeenList {
    key: Key,
    version: u64,
    source: Source,
    actors: Vec<Actor>,
}

impl Keyed for SeenList {
    #[inline]
    fn key(&self) -> Key {
        self.key
    }
}

#[derive(Default)]
pub(crate) struct Interest {
    driver_state: AnyState,
    /// The single offers.
    rows: SmallVec<[Row; 4]>,
    spans: Spans,
    lists: Seen<SeenList>,
    pub(super) statics: Seen<NearbyStatics>,
    pub(super) movers: Seen<NearbyMovers>,
}

/// The handles that still mean an actor. A row that has left the driver needs no report: its slots are ended anyway.
fn present<'a>(actors: &'a [Actor], world: &'a World) -> impl Iterator<Item = Row> + Clone {
    actors.iter().filter_map(|&actor| world.known_row(actor))
}

impl Interest {
    /// Asks the driver, and leaves who came, who went and who is due in `gathering`.
    #[inline]
    pub(crate) fn gather(&mut self, driver: &dyn AnyDriver, view: &View<'_>, gathering: &mut Gathering) {
        let world = view.world;
        gathering.entered.clear();
        gathering.left.clear();
        gathering.due.clear();
        gathering.rows.clear();
        gathering.spans.clear();
        if gathering.marks.len() < world.poses().len() {
            gathering.marks = vec![0; world.poses().len() + world.poses().len() / 8];
        }
        let mut state = self.driver_state.take();
        driver.gather_any(view, &mut state, &mut Offers { world, interest: self, gathering, node: "", paced: false });
        self.driver_state = state;
        let Gathering { left, positions: [lists, statics, movers], .. } = gathering;
        let mut leave = |rows: &mut dyn Iterator<Item = Row>, source: Source| {
            left.extend(rows.map(|row| (row, source.hold())));
        };
        self.lists.sweep(lists, |list| leave(&mut present(&list.actors, world), list.source));
        self.statics.sweep(statics, |near| leave(&mut near.rows(), near.source));
        self.movers.sweep(movers, |near| leave(&mut near.rows.iter().copied(), near.source));
        self.compare_single_offers(gathering);
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        if let Some(near) = self.statics.all().first() {
            near.prefetch();
        }
        if let Some(near) = self.movers.all().first().filter(|near| near.rows.spilled()) {
            prefetch(near.rows.as_slice(), 256);
        }
    }

    /// Gives back the memory that a crowd has left.
    pub(crate) fn trim(&mut self) {
        self.lists.all_mut().iter_mut().for_each(|list| trim!(list.actors));
        self.statics.all_mut().iter_mut().for_each(NearbyStatics::trim);
        self.movers.all_mut().iter_mut().for_each(|near| trim_small(&mut near.rows));
        trim_small(&mut self.rows);
    }

    /// A new driver starts with new state.
    pub(crate) fn forget_driver(&mut self) {
        self.driver_state = None;
    }

    #[inline]
    fn compare_single_offers(&mut self, gathering: &mut Gathering) {
        let Gathering { entered, left, rows, spans, marks, .. } = gathering;
        let (rows, marks) = (rows.rows(), marks.as_mut_slice());
        let same_spans =
            self.spans.len() == spans.len() && self.spans.iter().zip(&*spans).all(|(a, b)| a.0.is(&b.0) && a.1 == b.1);
        if same_spans && self.rows.iter().eq(rows) {
            return;
        }
        // The low half of a mark holds the ways that the row was offered before, and the high half the ways it is now.
        for (source, rows) in runs(&self.spans, &self.rows) {
            let was = source.hold().bit();
            rows.iter().for_each(|&row| marks[row.index()] |= was);
        }
        for (source, rows) in runs(spans, rows) {
            let (was, is) = (source.hold().bit(), source.hold().bit() << 4);
            for &row in rows {
                let mark = &mut marks[row.index()];
                if *mark & (was | is) == 0 {
                    entered.push((row, source.hold()));
                }
                *mark = *mark & !was | is;
            }
        }
        rows.iter().for_each(|&row| marks[row.index()] &= 0x0f);
        for (source, rows) in runs(&self.spans, &self.rows) {
            let was = source.hold().bit();
            for &row in rows {
                if marks[row.index()] & was != 0 {
                    marks[row.index()] &= !was;
                    left.push((row, source.hold()));
                }
            }
        }
        self.rows.clear();
        self.rows.extend_from_slice(rows);
        self.spans.clear();
        self.spans.extend(spans.iter().copied());
    }

    pub(super) fn see_list(&mut self, list: &ActorList, source: Source, world: &World, gathering: &mut Gathering) {
        let hold = source.hold();
        let key = Key { id: list.id(), viewer: 0, hold };
        let make = || SeenList { key, version: 0, source, actors: Vec::new() };
        let Some(seen) = self.lists.offer(key, &mut gathering.positions[0], make) else { return };
        match list.edits_since(seen.version) {
            Some(edits) => gathering.replay(edits, &mut seen.actors, world, hold),
            None => {
                gathering.compare(present(&seen.actors, world), present(list.as_slice(), world), hold);
                list.as_slice().clone_into(&mut seen.actors);
            }
        }
        seen.version = list.version();
        seen.source = source;
    }

    /// Who offered an actor in the last tick.
    pub(crate) fn sources_of(&self, actor: Actor) -> impl Iterator<Item = Source> {
        let single =
            runs(&self.spans, &self.rows).filter(move |(_, rows)| rows.contains(&actor.row)).map(|(source, _)| source);
        let listed = self.lists.all().iter().filter(move |list| list.actors.contains(&actor)).map(|list| list.source);
        let passing = self.movers.all().iter().filter(move |near| near.rows.contains(&actor.row));
        let around = self.statics.all().iter().filter(move |near| near.rows().any(|row| row == actor.row));
        listed.chain(single).chain(passing.map(|near| near.source)).chain(around.map(|near| near.source))
    }
}
