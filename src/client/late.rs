//! A datagram that a later tick has overtaken. It is not acked, so the server sends its state and its reliable calls
//! again. Its unreliable calls have no other chance, so they run.

use super::Client;
use crate::bits::{BitReader, Decoded};
use crate::codec::age::Age;
use crate::codec::bind::Bind;
use crate::codec::update::{read_mask, skip_field};
use crate::error::DatagramError;
use crate::ids::ChannelIndex;
use crate::schema::class::Class;
use crate::wire::bunch::{Bunch, BunchReader};
use crate::wire::packet::{Ack, Header};

impl Client {
    #[cold]
    pub(super) fn read_late(&mut self, header: &Header, input: BitReader) -> Decoded<()> {
        let may_have_run = header.sequence <= self.cut_short || self.read_late.contains(header.sequence);
        if may_have_run || header.tick < self.reset_at || !self.store.unbound.reaches_back_to(header.tick) {
            return Ok(());
        } else if self.is_full() {
            return Err(DatagramError::Backlog);
        }
        let calls = self.calls_in(header.tick, BunchReader::new(input))?;
        self.read_late.insert(header.sequence);
        calls.iter().try_for_each(|call| self.read_message(call, false))
    }

    fn calls_in(&self, tick: u64, mut bunches: BunchReader) -> Decoded<Vec<Vec<u8>>> {
        let (mut calls, mut scratch) = (Vec::new(), Vec::new());
        while let Some(bunch) = bunches.next()? {
            let input = &mut bunches.input;
            let mut skip = |class: &Class, fields, is_difference, input: &mut BitReader| {
                let mut fields = class.fields_in(fields);
                fields.try_for_each(|(_, field)| skip_field(class, field, is_difference, input, &mut scratch))
            };
            match bunch {
                Bunch::Update { channel, age } => {
                    let class = self.class_at(channel, tick)?;
                    skip(class, read_mask(class.fields.len(), input)?, age != Age::WHOLE, input)?;
                }
                Bunch::Bind { .. } => {
                    let (bind, class) = Bind::decode(&self.store.schema, input)?;
                    skip(class, bind.fields, false, input)?;
                }
                Bunch::Ack => _ = Ack::read(input, 0)?,
                Bunch::Unreliable(call) => calls.push(call.to_vec()),
                Bunch::Inputs => return Err(DatagramError::Malformed("a server may not send inputs")),
                Bunch::Close(_) | Bunch::Piece { .. } | Bunch::Summary(_) | Bunch::Extension(_) => {}
            }
        }
        Ok(calls)
    }

    fn class_at(&self, channel: ChannelIndex, tick: u64) -> Decoded<&Class> {
        let store = &self.store;
        let former = store.unbound.class_at(channel, tick).map(|class| &*store.schema.class_table()[class.index()]);
        let class = former.or_else(|| Some(&store.at(store.bound_to(channel)?).class));
        class.ok_or(DatagramError::Malformed("an update names a channel that is not bound"))
    }
}
