//! Calls, messages and inputs.

use std::ffi::c_void;

use repgraph::DynCall;

use super::connections::{connection_of, number_of};
use super::{ServerObject, with_server};
use crate::handles::{Handle, Object};
use crate::pointers::Growing;
use crate::status::{Result, Status, guard_poll};
use crate::value::{call_type, input_call, load_call, size_of_type, store};

/// Whose an input is, and for when.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InputInfo {
    /// `sizeof(RepgraphInputInfo)`
    pub struct_size: u32,
    /// The player.
    pub connection: u64,
    /// The tick that it is for.
    pub tick: u64,
    /// Zero for the player's own input. Otherwise that is late, and this repeats the one from so many ticks before.
    pub age: u64,
    /// The tick that the player says it was looking at.
    pub view_tick: f64,
}

// SAFETY: it begins with its size, and has only numbers.
unsafe impl Growing for InputInfo {
    const NAME: &str = "info";
}

impl ServerObject {
    unsafe fn load_call(&self, call: u32, value: *const c_void, size: usize) -> Result<DynCall> {
        load_call(self.engine.world().schema(), call as usize, value, size)
    }
}

/// Makes a client call or a multicast on an actor. `value` is the call's struct, of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_call(
    server: Handle,
    actor: u64,
    call: u32,
    value: *const c_void,
    size: usize,
) -> Status {
    with_server(server, |it| {
        let (actor, call) = (it.actor(actor)?, it.load_call(call, value, size)?);
        Ok(it.engine.call(actor, call)?)
    })
}

/// Sends a message to one client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_send(
    server: Handle,
    connection: u64,
    call: u32,
    value: *const c_void,
    size: usize,
) -> Status {
    with_server(server, |it| {
        let message = it.load_call(call, value, size)?;
        Ok(it.engine.send(connection_of(connection), message)?)
    })
}

/// Sends a message to every client.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_broadcast(
    server: Handle,
    call: u32,
    value: *const c_void,
    size: usize,
) -> Status {
    with_server(server, |it| {
        let message = it.load_call(call, value, size)?;
        Ok(it.engine.broadcast(message)?)
    })
}

/// The next player's input for the coming tick, into the input's struct. Poll until there is none, before each tick.
/// It counts as a read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_poll_input(
    server: Handle,
    info: *mut InputInfo,
    value: *mut c_void,
    size: usize,
) -> Status {
    guard_poll(|| {
        let fill = InputInfo::filler(info)?;
        ServerObject::with(server, |it| {
            let call = input_call(it.engine.world().schema())?;
            call_type(it.engine.world().schema(), call, value, size)?;
            let Some((connection, input)) = it.engine.poll_input::<DynCall>()? else { return Ok(None) };
            let of = call_type(it.engine.world().schema(), call, value, size)?;
            it.lent_by_read.clear();
            value.cast::<u8>().write_bytes(0, size_of_type(of));
            store(&input.value.value, of, value.cast(), &mut it.lent_by_read);
            fill(InputInfo {
                struct_size: 0,
                connection: number_of(connection),
                tick: input.tick.0,
                age: input.age,
                view_tick: input.view_tick,
            });
            Ok(Some(()))
        })
    })
}
