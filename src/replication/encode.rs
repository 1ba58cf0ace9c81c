//! Feeds the codec: the body of each channel's bunch, from the world and from what its client has.

use super::Frame;
use super::channels::{Block, Channel, Channels, Knowledge};
use super::scope::Scope;
use crate::bits::{BitWriter, Staged};
use crate::codec::age::Age;
use crate::codec::bind::{ActorHeader, Bind};
use crate::codec::code::Code;
use crate::codec::collection::Since;
use crate::codec::converted;
use crate::codec::encoder::{Encoder, Key};
use crate::codec::update::write_update;
use crate::edition::Edition;
use crate::ids::{ChannelIndex, Row};
use crate::wire::bunch::Close;
use crate::wire::{LONG_EDITS, OLD_BASELINES};
use crate::world::World;

/// The body of a channel's update, and its age.
#[inline]
pub(super) fn update_of(
    frame: &Frame,
    (scope, channels): (&Scope, &Channels),
    index: ChannelIndex,
    encoder: &mut Encoder,
) -> (Code, Age) {
    let channel = channels.get(index);
    let (world, row, baseline, age) = (frame.world, channel.row(), channel.baseline(), channel.age(frame.tick));
    let since = Since { tick: baseline, long_edits: scope.has_feature(LONG_EDITS) };
    if let Some(edition) = frame.view.edition {
        return converted_update(world, edition, row, channels.live_fields(world, scope, index), (since, age), encoder);
    } else if age == Age::WHOLE
        && let Some(base) = channels.old_baseline(index).filter(|_| scope.has_feature(OLD_BASELINES))
    {
        let ((state, layout), live) = (world.values(row), channels.live_fields(world, scope, index));
        let fields = world.changed_since(row, baseline) & live;
        return (encoder.unshared(|out| write_update((&state, layout), fields, since, Some(base), out)), Age::OLDEST);
    }
    let code = if channel.is_private() {
        let live = channels.live_fields(world, scope, index);
        let write = |out: &mut Staged| write_changes(world, row, live, since, age, out);
        let key = Key::update(row, frame.tick - baseline, age, since.long_edits);
        match key.filter(|_| live == world.group_fields(row)) {
            Some(key) => encoder.shared(key.for_group(), write),
            None => encoder.unshared(write),
        }
    } else {
        match frame.cache.at(age).get(row) {
            Code::NONE => public_update(world, row, since, age, encoder),
            cached => cached,
        }
    };
    (code, age)
}

/// The update for a client with an earlier schema. Those of one schema share it as others do.
#[inline(never)]
fn converted_update(
    world: &World,
    edition: &Edition,
    row: Row,
    live: u64,
    (since, age): (Since, Age),
    encoder: &mut Encoder,
) -> (Code, Age) {
    let (state, fields) = (world.state(row), world.changed_since(row, since.tick) & live);
    let mapping = edition.to_client().class(state.class.id()).expect("an actor of an unknown class has no channel");
    let age = if converted::has_history(mapping, &state, fields) { age } else { Age::WHOLE };
    let write = |out: &mut Staged| {
        let base = (age != Age::WHOLE).then(|| world.words_at(row, since.tick));
        converted::write_update((mapping, &state), (fields, live), since, base, out.flush());
    };
    let key = Key::update(row, world.tick().0 - since.tick, age, since.long_edits);
    let key = key.filter(|_| live == world.public_fields(row) & mapping.known());
    match key.and_then(|key| key.for_edition(edition.id().index())) {
        Some(key) => (encoder.shared(key, write), age),
        None => (encoder.unshared(write), age),
    }
}

/// The update that a stranger gets, when the cache lacks it.
#[inline(always)]
fn public_update(world: &World, row: Row, since: Since, age: Age, encoder: &mut Encoder) -> Code {
    let write = |out: &mut Staged| write_changes(world, row, world.public_fields(row), since, age, out);
    match Key::update(row, world.tick().0 - since.tick, age, since.long_edits) {
        Some(key) => encoder.shared(key, write),
        None => encoder.unshared(write),
    }
}

#[inline(never)]
fn write_changes(world: &World, row: Row, live: u64, since: Since, age: Age, out: &mut Staged) {
    let (base, (state, layout)) = ((age != Age::WHOLE).then(|| world.words_at(row, since.tick)), world.values(row));
    write_update((&state, layout), world.changed_since(row, since.tick) & live, since, base, out);
}

/// The body of a channel's bind.
pub(super) fn bind_of(frame: &Frame, scope: &Scope, channel: Channel<&Block>, encoder: &mut Encoder) -> Code {
    let write = |out: &mut Staged| write_bind(frame, scope, channel, out.flush());
    if channel.client_may_lack_actor() && scope.shown(channel.row()).header.is_none() && frame.view.edition.is_none() {
        encoder.shared(Key::plain_spawn(channel.row()), write)
    } else {
        encoder.unshared(write)
    }
}

/// Writes a channel's present state as a bind, whatever its phase.
pub(super) fn write_bind(frame: &Frame, scope: &Scope, channel: Channel<&Block>, out: &mut BitWriter) {
    let (world, row, baseline) = (frame.world, channel.row(), channel.baseline());
    let (state, shown) = (world.state(row), scope.shown(row));
    let header = shown.header.unwrap_or_else(|| ActorHeader::plain(state.class));
    let (doubtful, changed, incarnation) = if channel.client_may_lack_actor() {
        (u64::MAX, 0, world.incarnation(row))
    } else {
        (shown.doubtful_fields, world.changed_since(row, baseline), 0)
    };
    let fields = header.audience.visible & doubtful | header.audience.live & changed;
    let since = Since { tick: baseline, long_edits: scope.has_feature(LONG_EDITS) };
    let bind = Bind { id: world.id_of(row), incarnation, header, fields };
    match frame.view.edition.and_then(|edition| edition.to_client().class(state.class.id())) {
        Some(mapping) => converted::write_bind(&bind, mapping, &state, out),
        None => bind.encode(&state, !doubtful, since, out),
    }
}

pub(super) fn close_of(world: &World, channels: &Channels, index: ChannelIndex) -> Close {
    let channel = channels.get(index);
    Close {
        channel: index,
        reason: channel.close_reason(),
        id: (channel.client_has() < Knowledge::Channel).then(|| world.id_of(channel.row())),
        incarnation: world.incarnation(channel.row()),
    }
}
