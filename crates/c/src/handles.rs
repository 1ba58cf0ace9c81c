//! Objects by number, so that a stale or mistaken handle is an error and never a wild pointer.

use std::any::Any;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::status::{Result, Status, guard};

/// A schema, a builder, a layout, a server or a client. Zero is never one.
pub type Handle = u64;

const PAGE: usize = 256;
const MAX_OBJECTS: usize = PAGE * PAGE;

/// Slots never move, so a call takes no lock but its own object's.
static PAGES: [OnceLock<Box<[Mutex<Slot>]>>; PAGE] = [const { OnceLock::new() }; PAGE];
static PLACES: Mutex<Places> = Mutex::new(Places { free: Vec::new(), used: 0, serial: 0 });

#[derive(Default)]
struct Slot {
    handle: Handle,
    object: Option<Box<dyn Any + Send>>,
}

struct Places {
    free: Vec<usize>,
    used: usize,
    serial: u64,
}

/// A handle has its slot in the low 16 bits, its kind in the next 4, and a serial number above.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Schema = 1,
    Builder,
    Layout,
    Server,
    Client,
}

pub(crate) trait Object: Any + Send + Sized {
    const KIND: Kind;

    fn into_handle(self) -> Result<Handle> {
        let (index, serial) = take_place()?;
        let handle = serial << 20 | (Self::KIND as u64) << 16 | index as u64;
        let page = PAGES[index / PAGE].get_or_init(|| (0..PAGE).map(|_| Mutex::default()).collect());
        *lock(&page[index % PAGE]) = Slot { handle, object: Some(Box::new(self)) };
        Ok(handle)
    }

    /// The kind is checked before the lock is taken, so one handle in two arguments cannot wait for itself.
    #[inline]
    fn with<T>(handle: Handle, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let slot = slot_of(handle, Some(Self::KIND))?;
        let mut slot = slot.lock().map_err(|_| Status::Panic.because("an earlier call on this object panicked"))?;
        let is_current = slot.handle == handle;
        let object = slot.object.as_mut().filter(|_| is_current).and_then(|object| object.downcast_mut());
        work(object.ok_or_else(|| stale(handle))?)
    }
}

fn take_place() -> Result<(usize, u64)> {
    let mut places = lock(&PLACES);
    let index = places.free.pop().unwrap_or(places.used);
    if index == MAX_OBJECTS {
        return Err(Status::Limit.because("there are 65,536 objects already: free some"));
    }
    (places.used, places.serial) = (places.used.max(index + 1), places.serial + 1);
    Ok((index, places.serial))
}

fn slot_of(handle: Handle, wanted: Option<Kind>) -> Result<&'static Mutex<Slot>> {
    let name = |kind: u64| ["schema", "builder", "layout", "server", "client"].get((kind as usize).wrapping_sub(1));
    let (index, kind) = (handle as u16 as usize, handle >> 16 & 15);
    match (name(kind), wanted.map(|wanted| wanted as u64).filter(|&wanted| wanted != kind).and_then(name)) {
        _ if handle == 0 => Err(Status::Null.because("the handle is zero")),
        (Some(given), Some(wanted)) => Err(Status::WrongType.because(format!("a {given} was given for a {wanted}"))),
        (Some(_), None) => Ok(&PAGES[index / PAGE].get().ok_or_else(|| stale(handle))?[index % PAGE]),
        (None, _) => Err(stale(handle)),
    }
}

fn stale(handle: Handle) -> crate::status::Failure {
    Status::Stale.because(format!("the handle {handle:#x} was freed, or never was one"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Frees an object of any kind. What was made from it lives on. Over QUIC, the other side is told.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_free(handle: Handle) -> Status {
    guard(|| {
        let slot = slot_of(handle, None)?;
        let mut held = lock(slot);
        if held.handle != handle {
            return Err(stale(handle));
        }
        let freed = std::mem::take(&mut *held);
        slot.clear_poison();
        drop(held);
        lock(&PLACES).free.push(handle as u16 as usize);
        drop(freed);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::status::repgraph_error;

    impl Object for u8 {
        const KIND: Kind = Kind::Server;
    }

    #[test]
    fn a_panic_is_a_code_and_its_object_can_only_be_freed() {
        let handle = 7_u8.into_handle().unwrap();
        assert_eq!(guard(|| u8::with(handle, |_| panic!("oops"))), Status::Panic);
        assert_eq!(unsafe { CStr::from_ptr(repgraph_error()) }, c"repgraph has a bug: oops");
        assert_eq!(guard(|| u8::with(handle, |_| Ok(()))), Status::Panic);
        assert_eq!([repgraph_free(handle), repgraph_free(handle)], [Status::Ok, Status::Stale]);
        let successor = 8_u8.into_handle().unwrap();
        assert_eq!(u8::with(successor, |it| Ok(*it)).unwrap(), 8);
        assert_eq!(guard(|| u8::with(handle, |_| Ok(()))), Status::Stale);
    }
}
