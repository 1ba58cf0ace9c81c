//! Calls of every kind, and the ledger of which must run, which may, and in what order.

use std::collections::{BTreeSet, VecDeque};

use repgraph::{Actor, Call, Error, Payload, SchemaBuilder};

use super::model::{Life, Tag};
use super::plan::one_in;
use super::report::{Broken, Checked, Path, ensure};
use super::run::Run;

/// The game stops calling a client that is this far behind, as a real one would.
const MAX_BACKLOG: usize = 30_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lane {
    Calls,
    Download,
    Unreliable,
}

macro_rules! calls {
    ($($name:ident($($key:tt)*) in $lane:ident,)*) => {
        $(
            /// Its number, and bytes that follow from that.
            #[derive(Call)]
            #[net($($key)*)]
            pub(super) struct $name(u32, Vec<u8>);

            impl Numbered for $name {
                const LANE: Lane = Lane::$lane;

                fn new(number: u32, len: usize) -> Self {
                    Self(number, body(number, len).collect())
                }
            }
        )*

        pub(super) fn declare(schema: SchemaBuilder) -> SchemaBuilder {
            schema$(.call::<$name>())*
        }

        fn open(payload: &Payload) -> Option<(u32, Vec<u8>)> {
            None$(.or_else(|| payload.get::<$name>().map(|call| (call.0, call.1))))*
        }
    };
}

trait Numbered: Call {
    const LANE: Lane;

    fn new(number: u32, len: usize) -> Self;
}

calls! {
    Explode(multicast) in Calls,
    Open(multicast, after_state) in Calls,
    Spark(multicast, unreliable) in Unreliable,
    Tell(client) in Calls,
    Hint(client, unreliable, after_state) in Unreliable,
    Fire(server) in Calls,
    Aim(server, unreliable) in Unreliable,
    Chat(message) in Calls,
    Voice(message, unreliable) in Unreliable,
    Download(message, stream = "download") in Download,
}

fn body(number: u32, len: usize) -> impl Iterator<Item = u8> {
    (0..len as u32).map(move |index| (index.wrapping_mul(31) ^ index >> 8 ^ number) as u8)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Made {
    number: u32,
    lane: Lane,
    len: usize,
    pub tick: u64,
    pub round: usize,
    pub tag: Option<Tag>,
    is_required: bool,
    /// Its actor's state must be as new as the call when it runs.
    pub is_after_state: bool,
}

/// The calls that are on their way in one direction of one connection.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    ordered: [VecDeque<Made>; 2],
    unordered: BTreeSet<u32>,
}

impl Ledger {
    fn expect(&mut self, made: Made) {
        match made.lane {
            Lane::Unreliable => drop(self.unordered.insert(made.number)),
            lane => self.ordered[lane as usize].push_back(made),
        }
    }

    /// Returns the reliable calls that were made before this one and have not run, or `None` if it is not expected.
    fn take(&mut self, made: &Made) -> Option<Vec<Made>> {
        let Some(queue) = self.ordered.get_mut(made.lane as usize) else {
            return self.unordered.remove(&made.number).then(Vec::new);
        };
        let place = queue.iter().position(|other| other.number == made.number)?;
        let skipped = queue.drain(..place).collect();
        queue.pop_front().map(|_| skipped)
    }

    fn take_all(&mut self) -> Vec<Made> {
        self.ordered.iter_mut().flat_map(std::mem::take).collect()
    }
}

impl Run {
    fn make<C: Numbered>(&mut self, tag: Option<Tag>) -> (C, Made) {
        let (number, len) = (self.calls.len() as u32, self.plan.size(&mut self.rng));
        let (tick, round) = (self.model.tick, self.model.past_rounds.len());
        let made = Made { number, lane: C::LANE, len, tick, round, tag, is_required: true, is_after_state: false };
        self.calls.push(made);
        (C::new(number, len), made)
    }

    pub(super) fn call_from_server(&mut self, tag: Tag) -> Checked {
        let is_behind = |connection| self.server.backlog::<Chat>(connection).is_ok_and(|bytes| bytes > MAX_BACKLOG);
        if self.server.connections().any(is_behind) {
            return Ok(());
        }
        match self.rng.u8(..13) {
            0..=2 => self.call_on::<Explode>(tag, true, false),
            3 | 4 => self.call_on::<Open>(tag, true, true),
            5 | 6 => self.call_on::<Spark>(tag, true, false),
            7 => self.call_on::<Tell>(tag, false, false),
            8 => self.call_on::<Hint>(tag, false, true),
            9 => self.send_to_client::<Chat>(),
            10 => self.send_to_client::<Voice>(),
            11 => self.broadcast(),
            _ => self.send_to_client::<Download>(),
        }
    }

    fn broadcast(&mut self) -> Checked {
        let (message, made) = self.make::<Chat>(None);
        let seats = (0..self.plan.seats).filter(|&seat| self.model.sights[seat].connection.is_some());
        self.outgoing.extend(seats.map(|seat| (seat, made)));
        Ok(self.server.broadcast(message)?)
    }

    fn call_on<C: Numbered>(&mut self, tag: Tag, is_multicast: bool, after_state: bool) -> Checked {
        let ((call, made), entity) = (self.make::<C>(Some(tag)), self.model.entity(tag));
        let result = self.server.call(entity.actor, call);
        if !is_multicast && entity.now.seat.is_none() {
            ensure!(result == Err(Error::NotOwned(entity.id)), "errors", "a call to no owner gave {result:?}");
            return Ok(());
        }
        result?;
        self.trace.note(None, Some(tag), || format!("is called: {made:?}"));
        for (seat, sight) in self.model.sights.iter().enumerate() {
            if sight.connection.is_some() && (is_multicast || entity.now.seat == Some(seat)) {
                self.outgoing.push((seat, made));
            }
        }
        self.calls[made.number as usize].is_after_state = after_state;
        self.model.flush(tag);
        Ok(())
    }

    fn send_to_client<C: Numbered>(&mut self) -> Checked {
        let Some((seat, connection)) = self.any_seat() else { return Ok(()) };
        if self.server.backlog::<C>(connection)? <= MAX_BACKLOG {
            let (message, made) = self.make::<C>(None);
            self.server.send(connection, message)?;
            self.outgoing.push((seat, made));
        }
        Ok(())
    }

    /// Enters this tick's calls in the ledgers, now that it is known who sees their actors.
    pub(super) fn address_calls(&mut self, is_reset: bool) {
        for (seat, mut made) in self.outgoing.drain(..) {
            let Some(peer) = &mut self.peers[seat] else { continue };
            if let Some(entity) = made.tag.map(|tag| self.model.entity(tag)) {
                // One that leaves in this tick may still get the calls that were made while it was in sight.
                if (entity.standing.may | entity.standings.at(made.tick - 1).may) >> seat & 1 == 0 {
                    continue;
                }
                made.is_required = !is_reset && entity.standing.must >> seat & 1 != 0;
                peer.waits.add_backlog(super::waits::size_of_family(&self.model, entity));
            }
            peer.waits.add_backlog(made.len + 16);
            peer.to_client.expect(made);
        }
    }

    pub(super) fn call_from_client(&mut self, tag: Tag) -> Checked {
        let owner = self.model.entity(tag).now.seat.filter(|_| !one_in(&mut self.rng, 8));
        let seat = owner.unwrap_or_else(|| self.rng.usize(..self.plan.seats));
        match self.rng.u8(..if owner.is_some() { 12 } else { 5 }) {
            0 => self.send_to_server::<Chat>(seat, None),
            1 => self.send_to_server::<Voice>(seat, None),
            2 => self.send_to_server::<Download>(seat, None),
            3 | 5 => self.send_to_server::<Aim>(seat, Some(tag)),
            _ => self.send_to_server::<Fire>(seat, Some(tag)),
        }
    }

    pub(super) fn call_on_replaced(&mut self) -> Checked {
        match self.replaced.filter(|&(.., until)| self.model.tick < until && one_in(&mut self.rng, 3)) {
            Some((seat, tags, _)) => tags.into_iter().try_for_each(|tag| self.send_to_server::<Fire>(seat, Some(tag))),
            None => Ok(()),
        }
    }

    fn send_to_server<C: Numbered>(&mut self, seat: usize, tag: Option<Tag>) -> Checked {
        let (call, made) = self.make::<C>(tag);
        let Some(peer) = self.peers[seat].as_mut().filter(|peer| peer.client.is_connected()) else { return Ok(()) };
        match tag {
            _ if peer.client.backlog::<C>()? > MAX_BACKLOG => return Ok(()),
            Some(tag) if peer.round != made.round || peer.mirror.shown(tag).is_none() => return Ok(()),
            Some(tag) => peer.client.call(self.model.entity(tag).id, call)?,
            None => peer.client.send(call)?,
        }
        self.trace.note(Some(seat), tag, || format!("makes call {}", made.number));
        let (tick, is_required) = (peer.client.server_tick().0, tag.is_none() || !peer.awaits_map);
        peer.to_server.expect(Made { tick, is_required, ..made });
        Ok(())
    }

    fn look_up(&mut self, payload: &Payload) -> Checked<Made> {
        let whole = |(number, bytes): (u32, Vec<u8>)| {
            self.calls.get(number as usize).filter(|made| bytes.into_iter().eq(body(number, made.len))).copied()
        };
        self.paths.count(Path::CallRun);
        open(payload).and_then(whole).ok_or_else(|| Broken::boxed("calls", format!("{payload:?} came damaged")))
    }

    pub(super) fn run_on_client(&mut self, seat: usize, payload: &Payload) -> Checked<Made> {
        let made = self.look_up(payload)?;
        self.trace.subject.1 = made.tag;
        self.trace.note(Some(seat), made.tag, || format!("runs call {}", made.number));
        let peer = self.peer_mut(seat);
        let (skipped, is_split, lost_at) = (peer.to_client.take(&made), made.len > peer.datagram_size, peer.lost_at);
        ensure!(skipped.is_some(), "calls", "{made:?} ran twice, out of order, or where it may not be seen");
        if is_split {
            self.paths.count(if lost_at >= made.tick { Path::SplitCallAfterLoss } else { Path::SplitCall });
        }
        self.check_skipped_on_client(skipped.unwrap_or_default()).map(|()| made)
    }

    fn check_skipped_on_client(&mut self, skipped: Vec<Made>) -> Checked {
        let Some(made) = skipped.into_iter().find(|made| made.is_required) else { return Ok(()) };
        self.trace.subject.1 = made.tag;
        Err(Broken::boxed("calls", format!("{made:?} never ran on the client")))
    }

    pub(super) fn run_on_server(&mut self, seat: usize, actor: Option<Actor>, payload: &Payload) -> Checked {
        let made = self.look_up(payload)?;
        self.trace.subject = (Some(seat), made.tag);
        let skipped = self.peer_mut(seat).to_server.take(&made);
        ensure!(skipped.is_some(), "calls", "{made:?} ran twice or out of order on the server");
        let meant = made.tag.filter(|_| made.round == self.model.past_rounds.len()).map(|tag| self.model.entity(tag));
        let is_meant = |actor| meant.is_some_and(|entity| entity.actor == actor && entity.now.seat == Some(seat));
        ensure!(
            actor.map_or(made.tag.is_none(), is_meant),
            "calls",
            "{made:?} ran on another actor, or on one that is not the caller's"
        );
        self.check_skipped_on_server(seat, skipped.unwrap_or_default())
    }

    /// A call may be dropped only if its actor was not the caller's at some time since the last tick that it had.
    fn check_skipped_on_server(&mut self, seat: usize, skipped: Vec<Made>) -> Checked {
        for made in skipped {
            let is_excused = made.tag.is_some_and(|tag| {
                let entity = &self.model.round(made.round).entities[tag];
                made.round != self.model.past_rounds.len()
                    || entity.life != Life::Alive
                    || entity.now.seat != Some(seat)
                    || entity.handed_over_at > made.tick
            });
            self.trace.subject = (Some(seat), made.tag);
            ensure!(is_excused || !made.is_required, "calls", "{made:?} never ran on the server");
            self.paths.count(Path::CallDropped);
        }
        Ok(())
    }

    /// For a connection that has settled: whatever has not run never will.
    pub(super) fn close_ledgers(&mut self, seat: usize) -> Checked {
        let peer = self.peer_mut(seat);
        let (to_client, to_server) = (peer.to_client.take_all(), peer.to_server.take_all());
        self.check_skipped_on_client(to_client)?;
        self.check_skipped_on_server(seat, to_server)
    }
}
