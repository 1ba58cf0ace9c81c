//! Why a QUIC connection ended, in words that name the cause.

use std::net::SocketAddr;
use std::time::Duration;

use quinn_proto::{ConnectionError, TransportErrorCode};

/// RFC 8446 and RFC 7301, in the range that RFC 9001 keeps for TLS alerts.
const TLS_ALERTS: std::ops::Range<u64> = 0x100..0x200;
const UNKNOWN_AUTHORITY: u8 = 48;
const NO_COMMON_PROTOCOL: u8 = 120;

pub(crate) fn for_server(error: &ConnectionError) -> String {
    match error {
        ConnectionError::ApplicationClosed(close) => String::from_utf8_lossy(&close.reason).into_owned(),
        error => format!("the QUIC connection failed: {error}"),
    }
}

pub(crate) fn for_client(error: &ConnectionError, server: SocketAddr, timeout: Duration) -> String {
    match error {
        ConnectionError::ApplicationClosed(close) => String::from_utf8_lossy(&close.reason).into_owned(),
        ConnectionError::TimedOut => format!(
            "no answer from {server} in {timeout:?} (check that the server is running there, and that UDP gets through)"
        ),
        ConnectionError::Reset => {
            format!("the server at {server} no longer knows this connection, so it may have restarted")
        }
        ConnectionError::ConnectionClosed(close) => match close.error_code {
            TransportErrorCode::CONNECTION_REFUSED => format!("the server at {server} is full, or is shutting down"),
            TransportErrorCode::APPLICATION_ERROR => format!("the server at {server} gave up during the handshake"),
            code if code == TransportErrorCode::crypto(NO_COMMON_PROTOCOL) => {
                format!("{server} is a QUIC server, but not a repgraph server")
            }
            _ => format!("the server at {server} ended the connection: {close}"),
        },
        ConnectionError::TransportError(error) if error.code == TransportErrorCode::crypto(UNKNOWN_AUTHORITY) => {
            format!(
                "cannot trust {server}: its certificate is not from a trusted authority (serve a chain with its \
                 intermediates, and pin a self-signed one by its fingerprint)"
            )
        }
        ConnectionError::TransportError(error) if TLS_ALERTS.contains(&error.code.into()) => {
            // rustls puts this before the words of a verifier that is not its own.
            format!("cannot trust {server}: {}", error.reason.trim_start_matches("unexpected error: "))
        }
        error => format!("the QUIC connection to {server} failed: {error}"),
    }
}
