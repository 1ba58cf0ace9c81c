//! Players' inputs: taking them in, and giving them to the game.

use super::Server;
use crate::bits::{BitReader, Decoded};
use crate::error::{DatagramError, Result};
use crate::ids::ConnectionId;
use crate::input::Input;
use crate::schema::call::Call;
use crate::wire::inputs::{self, RawInput};

/// # Inputs
impl Server {
    /// The next player's input for the coming tick. Call it until there is none, once before each
    /// [`tick`](Self::tick).
    ///
    /// From a player's first input on, there is exactly one for each tick, whatever its client sends. In place of a
    /// late one comes a [stand-in](Input::is_stand_in). Fails if `I` is not the schema's
    /// [input](crate::SchemaBuilder::input).
    pub fn poll_input<I: Call>(&mut self) -> Result<Option<(ConnectionId, Input<I>)>> {
        let (of, coming) = (self.world.schema().input_type::<I>()?, self.world.tick().0);
        Ok(self.inputs.take_next(coming).map(|(connection, input)| (connection, input.typed(of, coming))))
    }

    pub(super) fn read_inputs(&mut self, connection: ConnectionId, tick: u64, bits: &mut BitReader) -> Decoded<()> {
        let edition = self.connections.inbound(connection).edition();
        let of = self.editions.schema(edition).input().ok_or(DatagramError::Malformed("the schema has no input"))?;
        let (queue, coming) = (self.inputs.open(connection), self.world.tick().0);
        let mut take = |input: &RawInput| {
            if queue.insert(input, coming)
                && let Some(gateway) = &mut self.gateway
            {
                gateway.pass_input(connection, input);
            }
        };
        inputs::decode(of, tick, bits, &mut self.call_words, |input| match self.editions.get(edition) {
            Some(edition) => input.convert(of, edition.to_server()).iter().for_each(&mut take),
            None => take(input),
        })?;
        // Only the authority knows how early they come.
        if let Some(report) = queue.take_report().filter(|_| self.gateway.is_none())
            && let Some(session) = self.connections.get_mut(connection)
        {
            session.post_input_report(report);
        }
        Ok(())
    }
}
