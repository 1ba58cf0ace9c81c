//! Codes and messages, and the guard that keeps a panic on this side.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use repgraph::{Error, ValueError};

/// What every function returns. Below zero it has failed, and `repgraph_error` says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    /// It is done.
    Ok = 0,
    /// There is nothing more to poll.
    Empty = 1,
    /// A pointer is null.
    Null = -1,
    /// A handle was freed, or an actor or a connection is gone.
    Stale = -2,
    /// A handle, an actor, a field or a value is of another type.
    WrongType = -3,
    /// A buffer, a stride or a `struct_size` is too small.
    ShortBuffer = -4,
    /// An argument makes no sense, or a value is out of its range.
    Invalid = -5,
    /// A limit was reached.
    Limit = -6,
    /// A socket, a certificate or a file failed.
    Io = -7,
    /// A bug in the library. The object that it happened in can only be freed.
    Panic = -8,
}

#[derive(Debug)]
pub(crate) struct Failure(Status, String);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

impl Status {
    #[cold]
    pub(crate) fn because(self, message: impl Display) -> Failure {
        Failure(self, message.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            #[cfg(not(target_family = "wasm"))]
            Error::StaleConnection(connection) => {
                let number = crate::server::connections::number_of(connection);
                return Status::Stale.because(format!("connection {number} has ended, or never was"));
            }
            Error::StaleActor(_) | Error::UnknownActor(_) => Status::Stale,
            Error::Missing { .. } | Error::NotInSchema(_) => Status::WrongType,
            Error::Value { problem: ValueError::WrongType { .. }, .. } => Status::WrongType,
            Error::Limit { .. } => Status::Limit,
            _ => Status::Invalid,
        };
        status.because(error)
    }
}

/// A peer's text may hold a zero, at which C would stop reading.
pub(crate) fn c_text(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\u{fffd}")).unwrap_or_default()
}

pub(crate) fn guard(call: impl FnOnce() -> Result) -> Status {
    guard_poll(|| call().map(Some))
}

#[inline]
pub(crate) fn guard_poll(call: impl FnOnce() -> Result<Option<()>>) -> Status {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(found)) => found.map_or(Status::Empty, |()| Status::Ok),
        Ok(Err(failure)) => report(failure),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            report(Status::Panic.because(format!("repgraph has a bug: {}", text.unwrap_or("it panicked"))))
        }
    }
}

fn report(Failure(status, message): Failure) -> Status {
    // A finalizer may call in while its thread is ending.
    MESSAGE.try_with(|slot| slot.replace(c_text(message))).ok();
    status
}

/// Why this thread's last failed call failed. The text is the library's, and lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_error() -> *const c_char {
    MESSAGE.try_with(|slot| slot.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
