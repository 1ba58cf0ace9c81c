//! What a client tells the server.

use std::ffi::c_void;

use repgraph::ActorId;

use super::{ClientObject, with_client};
use crate::handles::{Handle, Object};
use crate::status::{Status, guard};
use crate::value::{call_type, input_call, load_call, size_of_type, store};

/// Makes a server call on an actor that this client owns. `value` is the call's struct, of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_call(
    client: Handle,
    actor: u64,
    call: u32,
    value: *const c_void,
    size: usize,
) -> Status {
    with_client(client, |engine| {
        let call = load_call(engine.schema(), call as usize, value, size)?;
        Ok(engine.call(ActorId(actor), call)?)
    })
}

/// Sends a message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_send(client: Handle, call: u32, value: *const c_void, size: usize) -> Status {
    with_client(client, |engine| {
        let message = load_call(engine.schema(), call as usize, value, size)?;
        Ok(engine.send(message)?)
    })
}

/// Sends the input for `next_input_tick`. On each frame, send one for as long as that is not zero.
///
/// `value` is rounded in place to what the server will get, to predict with. That counts as a read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_send_input(client: Handle, value: *mut c_void, size: usize) -> Status {
    guard(|| {
        ClientObject::with(client, |ClientObject { engine, lent_by_read, .. }| {
            let (schema, call) = (engine.schema().clone(), input_call(engine.schema())?);
            let (input, of) =
                (engine.send_input(load_call(&schema, call, value, size)?)?, call_type(&schema, call, value, size)?);
            lent_by_read.clear();
            value.cast::<u8>().write_bytes(0, size_of_type(of));
            store(&input.value.value, of, value.cast(), lent_by_read);
            Ok(())
        })
    })
}
