//! One browser's streams, which carry nothing but the opening and the end of its session.

use std::sync::Arc;

use quinn_proto::coding::Codec;
use quinn_proto::{Connection, Dir, ReadError, StreamId, VarInt};

use super::fields::{ACCEPTED, BAD_REQUEST, FORBIDDEN};
use super::request::{DATA, Fault, HEADERS, MAX_REQUEST_BYTES, Request, SETTINGS, frame};
use super::{MAX_STREAM_BYTES, Origins};

const CONTROL_STREAM: u8 = 0;
const CLOSE_SESSION: u32 = 0x2843;
/// A browser takes no longer a reason.
const MAX_REASON_BYTES: usize = 1024;
const OUR_SETTINGS: [(u32, u32); 6] = [
    (0x06, MAX_REQUEST_BYTES as u32),
    // Extended CONNECT, and datagrams.
    (0x08, 1),
    (0x33, 1),
    // One session, as drafts 2, 7 and 13 of WebTransport say it.
    (0x2b60_3742, 1),
    (0xc671_706a, 1),
    (0x14e9_cd29, 1),
];

pub(crate) struct Session {
    origins: Arc<Origins>,
    /// The control stream and QPACK's. Their bytes are read and dropped, since no setting changes what the server does.
    side_streams: Vec<StreamId>,
    request_stream: Option<StreamId>,
    /// `None` once it is answered.
    request: Option<Vec<u8>>,
    bytes_read: usize,
}

/// What a browser's latest bytes have led to.
#[derive(Debug)]
pub(crate) enum Progress {
    None,
    Opened,
    /// The answer that says so is on its way.
    Refused,
    Ended(&'static str),
}

impl Session {
    /// Before each datagram: the number of its session's stream, over four. The one stream allowed is 0.
    pub(crate) const PREFIX: &[u8] = &[0];

    pub(crate) fn start(origins: Arc<Origins>, connection: &mut Connection) -> Self {
        let mut settings = Vec::new();
        for number in OUR_SETTINGS.into_iter().flat_map(<[u32; 2]>::from) {
            VarInt::from_u32(number).encode(&mut settings);
        }
        if let Some(control) = connection.streams().open(Dir::Uni) {
            connection.send_stream(control).write(&[vec![CONTROL_STREAM], frame(SETTINGS, &settings)].concat()).ok();
        }
        Self { origins, side_streams: Vec::new(), request_stream: None, request: Some(Vec::new()), bytes_read: 0 }
    }

    pub(crate) fn read(&mut self, connection: &mut Connection) -> Progress {
        self.try_read(connection).unwrap_or_else(|Fault(complaint)| Progress::Ended(complaint))
    }

    fn try_read(&mut self, connection: &mut Connection) -> Result<Progress, Fault> {
        // None is ever closed, so QUIC lets no more come than its first limit.
        self.side_streams.extend(std::iter::from_fn(|| connection.streams().accept(Dir::Uni)));
        for &stream in &self.side_streams {
            drain(connection, stream, &mut self.bytes_read, None)?;
        }
        self.request_stream = self.request_stream.or_else(|| connection.streams().accept(Dir::Bi));
        let Some(stream) = self.request_stream else { return Ok(Progress::None) };
        let drained = drain(connection, stream, &mut self.bytes_read, self.request.as_mut());
        let Some(request) = self.request.as_deref().map(Request::parse).transpose()?.flatten() else {
            return drained.map(|()| Progress::None);
        };
        let (answer, progress) = match request {
            Request::Session { origin } if self.origins.admits(origin.as_deref()) => {
                drained?;
                (ACCEPTED, Progress::Opened)
            }
            Request::Session { .. } => (FORBIDDEN, Progress::Refused),
            Request::Other => (BAD_REQUEST, Progress::Refused),
        };
        self.request = None;
        let mut stream = connection.send_stream(stream);
        stream.write(&frame(HEADERS, answer)).map_err(|_| Fault("the browser takes no answer"))?;
        if matches!(progress, Progress::Refused) {
            stream.finish().ok();
        }
        Ok(progress)
    }

    /// A page never sees the reason of a QUIC close, so it is told in the session.
    pub(crate) fn say_farewell(&mut self, connection: &mut Connection, reason: &str) {
        let Some(stream) = self.request_stream else { return };
        let length = (0..=MAX_REASON_BYTES).rfind(|&length| reason.is_char_boundary(length)).unwrap_or(0);
        let code_and_reason = [&[0; 4], &reason.as_bytes()[..length]].concat();
        let mut stream = connection.send_stream(stream);
        stream.write(&frame(DATA, &frame(CLOSE_SESSION, &code_and_reason))).ok();
        stream.finish().ok();
    }
}

/// Takes all that a stream holds. The end of any of them is the end of the session.
fn drain(
    connection: &mut Connection,
    stream: StreamId,
    total: &mut usize,
    mut kept: Option<&mut Vec<u8>>,
) -> Result<(), Fault> {
    const LEFT: Fault = Fault("the browser closed the session");
    let mut stream = connection.recv_stream(stream);
    let mut chunks = stream.read(true).map_err(|_| LEFT)?;
    loop {
        let bytes = match chunks.next(MAX_STREAM_BYTES) {
            Ok(Some(chunk)) => chunk.bytes,
            Err(ReadError::Blocked) => return Ok(()),
            Ok(None) | Err(ReadError::Reset(_)) => return Err(LEFT),
        };
        *total += bytes.len();
        if *total >= MAX_STREAM_BYTES {
            return Err(Fault("the browser sent 16 KiB on its streams"));
        }
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&bytes));
    }
}
