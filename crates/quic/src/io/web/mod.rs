//! WebTransport: the least of HTTP/3 that opens one session of datagrams for a browser.

mod certificates;
mod fields;
mod origins;
pub mod request;
mod session;

pub(crate) use self::certificates::ShortLived;
pub(crate) use self::origins::Origins;
pub(super) use self::session::{Progress, Session};

/// The ALPN of HTTP/3.
pub(crate) const PROTOCOL: &[u8] = b"h3";
/// All that a browser may send on its streams together, in the connection's life. Chromium sends about 200 bytes.
pub(crate) const MAX_STREAM_BYTES: usize = 16 * 1024;
