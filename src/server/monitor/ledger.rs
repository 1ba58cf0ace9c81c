//! Finds what each bit was spent on, by reading back what a connection sent and queued in a tick.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::profile::Cost;
use crate::bits::{BitReader, Decoded};
use crate::codec::age::Age;
use crate::codec::bind::Bind;
use crate::codec::update::{read_mask, skip_field};
use crate::ids::ChannelIndex;
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::session::Session;
use crate::wire::bunch::{Bunch, BunchReader};
use crate::wire::handshake::is_handshake;
use crate::wire::message::Message;
use crate::wire::packet::{Ack, Direction, Header};
use crate::world::World;

/// What a bit can be spent on. Classes, properties and calls go by their places in the schema.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Property(u16, u8),
    /// All that is sent of a class's actors besides values: gaps, ages, masks, ids and closes.
    Framing(u16),
    Call(u16),
    /// With padding and summaries.
    Headers,
    Acks,
    Handshakes,
    /// The frames of pieces, and the engine's own messages.
    Streams,
    Resends,
    /// All that goes to the clients of earlier schemas, whose classes and calls have other places.
    Earlier,
}

/// How far each of a connection's streams has been sent once, and how far it has been filled.
pub(super) struct StreamMarks(SmallVec<[(u64, u64); 4]>);

impl StreamMarks {
    pub(super) fn of(connection: &Session, schema: &Schema) -> Self {
        let outgoing = &connection.link().outgoing;
        let marks = |stream| (outgoing.unsent(stream), outgoing.delivered(stream) + outgoing.backlog(stream) as u64);
        Self((0..schema.streams().len()).map(marks).collect())
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    bits: FxHashMap<Item, u64>,
    words: Vec<u32>,
}

impl Ledger {
    /// Counts, `weight` times, the datagrams that a connection has just sent and what its streams gained `since`.
    pub(super) fn record<'a>(
        &mut self,
        connection: &Session,
        world: &World,
        since: &StreamMarks,
        datagrams: impl Iterator<Item = &'a [u8]>,
        weight: u64,
    ) {
        let mut reading = Reading { ledger: self, connection, world, weight, piece_bytes: 0 };
        for datagram in datagrams {
            let read = reading.datagram(datagram);
            debug_assert!(read.is_ok(), "the server cannot read its own datagram: {read:?}");
        }
        // A connection that has ended drops its streams, so the marks no longer apply.
        if !connection.is_under_way() && !connection.link().outgoing_active {
            return;
        }
        let (outgoing, mut first_sends) = (&connection.link().outgoing, 0);
        for (stream, &(unsent, end)) in since.0.iter().enumerate() {
            first_sends += (outgoing.unsent(stream) - unsent) as usize;
            for (framed_len, message) in outgoing.messages_from(stream, end) {
                let read = reading.message(&message, framed_len * 8);
                debug_assert!(read.is_ok(), "the server cannot read its own message: {read:?}");
            }
        }
        reading.spend(Item::Resends, reading.piece_bytes.saturating_sub(first_sends) * 8);
    }

    pub(super) fn record_earlier(&mut self, bytes: usize, weight: u64) {
        *self.bits.entry(Item::Earlier).or_default() += bytes as u64 * 8 * weight;
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.bits.iter().for_each(|(&item, bits)| *self.bits.entry(item).or_default() += bits);
    }

    pub(super) fn to_cost(&self, schema: &Schema) -> Cost<u64> {
        let leaf = |name: &str, item| Cost {
            name: name.into(),
            amount: self.bits.get(&item).copied().unwrap_or(0),
            parts: Vec::new(),
        };
        let classes = schema.classes().map(|class| {
            let id = class.id().0;
            let properties = class.fields.iter().zip(0..).map(|(field, at)| leaf(&field.name, Item::Property(id, at)));
            sum(class.name(), properties.chain([leaf("framing", Item::Framing(id))]))
        });
        let calls = schema.call_table().iter().map(|call| leaf(call.name, Item::Call(call.index as u16)));
        let overhead = [
            leaf("headers", Item::Headers),
            leaf("acks", Item::Acks),
            leaf("handshakes", Item::Handshakes),
            leaf("streams", Item::Streams),
            leaf("resends", Item::Resends),
        ];
        sum(
            "sent",
            [
                sum("classes", classes),
                sum("calls", calls),
                sum("overhead", overhead),
                leaf("earlier schemas", Item::Earlier),
            ],
        )
    }
}

fn sum(name: &str, parts: impl IntoIterator<Item = Cost<u64>>) -> Cost<u64> {
    let parts: Vec<_> = parts.into_iter().filter(|part| part.amount > 0).collect();
    Cost { name: name.into(), amount: parts.iter().map(|part| part.amount).sum(), parts }
}

/// One connection's tick, as it is read into a ledger.
struct Reading<'a> {
    ledger: &'a mut Ledger,
    connection: &'a Session,
    world: &'a World,
    weight: u64,
    /// The bytes of streams that its datagrams held. They were counted when they were queued, unless they are resent.
    piece_bytes: usize,
}

impl Reading<'_> {
    fn spend(&mut self, item: Item, bits: usize) {
        *self.ledger.bits.entry(item).or_default() += bits as u64 * self.weight;
    }

    /// A channel keeps its row until a later tick's ack, so it still has the one that it was packed with.
    fn framing_of(&self, channel: ChannelIndex) -> Item {
        Item::Framing(self.world.class_of(self.connection.replication().row_of(channel)).id().0)
    }

    fn datagram(&mut self, datagram: &[u8]) -> Decoded<()> {
        if is_handshake(datagram) {
            self.spend(Item::Handshakes, datagram.len() * 8);
            return Ok(());
        }
        let (world, link) = (self.world, self.connection.link());
        let (_, input) = Header::open(datagram, Direction::ToClient, link.key, (link.sent.next, world.tick().0))?;
        self.spend(Item::Headers, datagram.len() * 8 - input.remaining());
        let mut bunches = BunchReader::new(input);
        loop {
            let before = bunches.input.remaining();
            let Some(bunch) = bunches.next()? else {
                self.spend(Item::Headers, before);
                return Ok(());
            };
            let input = &mut bunches.input;
            // What the bunch's bits go to, but for those that are counted elsewhere.
            let (item, elsewhere) = match bunch {
                Bunch::Update { channel, age } => {
                    let row = self.connection.replication().row_of(channel);
                    let class = world.class_of(row);
                    let mask = read_mask(class.fields.len(), input)?;
                    (Item::Framing(class.id().0), self.values(class, mask, age != Age::WHOLE, input)?)
                }
                Bunch::Bind { .. } => self.bind(input)?,
                Bunch::Close(close) => (self.framing_of(close.channel), 0),
                // An ack speaks of the client's datagrams, whose numbers do not matter here.
                Bunch::Ack => Ack::read(input, 0).map(|_| (Item::Acks, 0))?,
                Bunch::Piece { bytes, .. } => {
                    self.piece_bytes += bytes.len();
                    (Item::Streams, bytes.len() * 8)
                }
                Bunch::Unreliable(message) => {
                    self.message(&message, before - input.remaining())?;
                    continue;
                }
                Bunch::Summary(_) | Bunch::Extension(_) | Bunch::Inputs => (Item::Headers, 0),
            };
            self.spend(item, before - input.remaining() - elsewhere);
        }
    }

    /// `bits` is its size with its frame.
    fn message(&mut self, message: &[u8], bits: usize) -> Decoded<()> {
        let mut input = BitReader::new(message);
        let (item, elsewhere) = match Message::decode(self.world.schema(), &mut input, &mut Vec::new())?.1 {
            Message::Call { payload, .. } => (Item::Call(payload.call.index as u16), 0),
            Message::Bind { .. } => self.bind(&mut input)?,
            Message::Close(close) => (self.framing_of(close.channel), 0),
            _ => (Item::Streams, 0),
        };
        self.spend(item, bits - elsewhere);
        Ok(())
    }

    /// Counts its values. Returns what the rest goes to, and their bits.
    fn bind(&mut self, input: &mut BitReader) -> Decoded<(Item, usize)> {
        let (bind, class) = Bind::decode(self.world.schema(), input)?;
        Ok((Item::Framing(class.id().0), self.values(class, bind.fields, false, input)?))
    }

    /// Counts each value for its property, and returns the bits of them all.
    fn values(&mut self, class: &Class, mask: u64, is_difference: bool, input: &mut BitReader) -> Decoded<usize> {
        let start = input.remaining();
        for (index, field) in class.fields_in(mask) {
            let before = input.remaining();
            skip_field(class, field, is_difference, input, &mut self.ledger.words)?;
            self.spend(Item::Property(class.id().0, index as u8), before - input.remaining());
        }
        Ok(start - input.remaining())
    }
}
