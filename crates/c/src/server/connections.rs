//! Connections by number: joining, leaving, and their datagrams.

use std::ffi::{c_char, c_void};

use repgraph::ConnectionId;

use super::{ServerObject, with_server};
use crate::client::{taken, time};
use crate::handles::{Handle, Object};
use crate::pointers::{Out, bytes, text};
use crate::status::{Status, guard_poll};
use crate::value::Slice;

#[inline]
pub(crate) fn number_of(connection: ConnectionId) -> u64 {
    connection.to_bits().wrapping_add(1)
}

/// Zero is left for no connection. The engine says if this one is stale.
#[inline]
pub(super) fn connection_of(number: u64) -> ConnectionId {
    ConnectionId::from_bits(number.wrapping_sub(1))
}

/// Lets in a client that asked to log in.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_accept(server: Handle, connection: u64) -> Status {
    with_server(server, |it| Ok(it.engine.accept(connection_of(connection))?))
}

/// Turns a client away, and tells it why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_refuse(server: Handle, connection: u64, reason: *const c_char) -> Status {
    with_server(server, |it| Ok(it.engine.refuse(connection_of(connection), text(reason, "reason")?)?))
}

/// Ends a connection after its reliable calls, and tells it why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_disconnect(server: Handle, connection: u64, reason: *const c_char) -> Status {
    with_server(server, |it| Ok(it.engine.disconnect(connection_of(connection), text(reason, "reason")?)?))
}

/// Sets a connection's bytes a second. `UINT32_MAX` is no limit.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_budget(server: Handle, connection: u64, budget: u32) -> Status {
    let budget = Some(budget).filter(|&budget| budget != u32::MAX);
    with_server(server, |it| Ok(it.engine.set_budget(connection_of(connection), budget)?))
}

/// The game's own transport: opens a connection for a new peer. `datagram_size` is 1,200 if it is zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_connect(
    server: Handle,
    datagram_size: usize,
    now_ns: u64,
    connection: *mut u64,
) -> Status {
    with_server(server, |it| {
        let (out, engine) = (Out::new(connection, "connection")?, it.engine.bare()?);
        if datagram_size != 0 && !(256..=16_384).contains(&datagram_size) {
            return Err(Status::Invalid.because(format!("datagram_size is {datagram_size}; it must be in 256..=16384")));
        }
        let connection = engine.connect(time(now_ns))?;
        out.set(number_of(connection));
        if datagram_size == 0 { Ok(()) } else { Ok(engine.set_datagram_size(connection, datagram_size)?) }
    })
}

/// The game's own transport: gives the server a datagram. One that is damaged or stray is dropped, and is no failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_handle_datagram(
    server: Handle,
    connection: u64,
    data: *const c_void,
    length: usize,
    now_ns: u64,
) -> Status {
    with_server(server, |it| {
        let (connection, datagram) = (connection_of(connection), bytes(data, length, "data")?);
        taken(it.engine.bare()?.handle_datagram(connection, datagram, time(now_ns)))
    })
}

/// The game's own transport: the next datagram to send, which lasts until the next call on this server. Poll until
/// there is none after each tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_poll_datagram(
    server: Handle,
    connection: *mut u64,
    datagram: *mut Slice,
) -> Status {
    guard_poll(|| {
        let (to, out) = (Out::new(connection, "connection")?, Out::new(datagram, "datagram")?);
        ServerObject::with(server, |it| {
            Ok(it.engine.bare()?.poll_datagram().map(|datagram| {
                to.set(number_of(datagram.connection));
                out.set(Slice { data: datagram.bytes.as_ptr().cast(), length: datagram.bytes.len() });
            }))
        })
    })
}

/// The game's own transport: ends a connection that it has lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_abort(server: Handle, connection: u64, reason: *const c_char) -> Status {
    with_server(server, |it| Ok(it.engine.abort(connection_of(connection), text(reason, "reason")?)?))
}
