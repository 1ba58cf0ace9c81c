//! How QUIC and TLS are set up to carry nothing but the engine's datagrams.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{ClientConfig, EndpointConfig, ServerConfig, TransportConfig};
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{self, cipher_suite, kx_group};
use rustls::server::NoServerSessionStorage;
use rustls::version::TLS13;

use super::credentials::Credentials;
use super::routing::ShardIds;
use super::web;
use super::window::OpenWindow;
use crate::{Error, Result, Trust};

/// The engine agrees on versions and features in its own handshake, so this never changes.
const PROTOCOL: &[u8] = b"repgraph";
/// Datagrams wait in QUIC only while a new address is validated, or the peer has stopped acknowledging.
const SEND_QUEUE_BYTES: usize = 16 * 1024;
/// Emptied after every packet.
const RECEIVE_QUEUE_BYTES: usize = 4 * 1024;
/// The rest of a hello that spans packets, kept while its client waits for a handshake.
const WAITING_BYTES: u64 = 3 * 1024;
/// A client that a busy server leaves unanswered tries again with the same token, so that must outlast its patience.
const RETRY_TOKEN_LIFETIME: Duration = Duration::from_secs(60);
const SUITES_SUPPORT_QUIC: &str = "the provider has the TLS 1.3 suite that QUIC starts with";

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds with only a C compiler")]
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    let cipher_suites = vec![
        cipher_suite::TLS13_AES_128_GCM_SHA256,
        cipher_suite::TLS13_CHACHA20_POLY1305_SHA256,
        cipher_suite::TLS13_AES_256_GCM_SHA384,
    ];
    // The provider's first choice is P-384, which makes a handshake several times dearer.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    Arc::new(CryptoProvider { cipher_suites, kx_groups, ..ring::default_provider() })
}

pub(crate) fn server(credentials: Arc<Credentials>, serves_browsers: bool) -> Arc<ServerConfig> {
    let mut tls = rustls::ServerConfig::builder_with_provider(crypto_provider())
        .with_protocol_versions(&[&TLS13])
        .expect(SUITES_SUPPORT_QUIC)
        .with_no_client_auth()
        .with_cert_resolver(credentials);
    tls.alpn_protocols = vec![PROTOCOL.to_vec()];
    let mut transport = transport();
    if serves_browsers {
        tls.alpn_protocols.push(web::PROTOCOL.to_vec());
        allow_http3_streams(&mut transport);
    }
    tls.send_tls13_tickets = 0;
    tls.session_storage = Arc::new(NoServerSessionStorage {});
    let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(SUITES_SUPPORT_QUIC)));
    config
        .transport_config(transport.into())
        .incoming_buffer_size(WAITING_BYTES)
        .retry_token_lifetime(RETRY_TOKEN_LIFETIME);
    Arc::new(config)
}

pub(crate) fn client(trust: &Trust) -> ClientConfig {
    client_of(PROTOCOL, trust, transport())
}

pub(super) fn client_of(protocol: &[u8], trust: &Trust, transport: TransportConfig) -> ClientConfig {
    let mut tls = rustls::ClientConfig::builder_with_provider(crypto_provider())
        .with_protocol_versions(&[&TLS13])
        .expect(SUITES_SUPPORT_QUIC)
        .dangerous()
        .with_custom_certificate_verifier(trust.0.clone())
        .with_no_client_auth();
    tls.alpn_protocols = vec![protocol.to_vec()];
    tls.resumption = rustls::client::Resumption::disabled();
    let mut config = ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(SUITES_SUPPORT_QUIC)));
    config.transport_config(transport.into());
    config
}

pub(crate) fn server_endpoint(shard: usize, credentials: Arc<Credentials>) -> EndpointConfig {
    let mut config = EndpointConfig::new(credentials);
    // quinn's own limit is 50 resets a second, and a restart leaves thousands of clients to tell. `Endpoint` has ours.
    config.cid_generator(move || Box::new(ShardIds::new(shard))).min_reset_interval(Duration::ZERO);
    config
}

pub(crate) fn client_endpoint() -> EndpointConfig {
    let mut config = EndpointConfig::default();
    config.cid_generator(|| Box::new(ShardIds::new(0)));
    config
}

pub(super) fn transport() -> TransportConfig {
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(0u8.into())
        .max_concurrent_uni_streams(0u8.into())
        // The engine's timeout is the only one, so that there is one setting and one reason.
        .max_idle_timeout(None)
        // Discovery could add 4% to a datagram at most, since the engine stops at 1,200 bytes.
        .mtu_discovery_config(None)
        // A lost first packet is sent again after three times this.
        .initial_rtt(Duration::from_millis(150))
        .datagram_send_buffer_size(SEND_QUEUE_BYTES)
        .datagram_receive_buffer_size(Some(RECEIVE_QUEUE_BYTES))
        .congestion_controller_factory(Arc::new(OpenWindow::default()));
    config
}

/// One request, a control stream, and the two of QPACK. Limits are set before the protocol is known, so a native
/// client has them too, and what it sends there lies unread.
pub(super) fn allow_http3_streams(config: &mut TransportConfig) {
    let window = (web::MAX_STREAM_BYTES as u32).into();
    config.max_concurrent_bidi_streams(1u8.into()).max_concurrent_uni_streams(3u8.into());
    config.receive_window(window).stream_receive_window(window);
}

pub(crate) fn check_timeout(name: &str, timeout: Duration) -> Result<()> {
    if timeout.is_zero() || timeout > Duration::from_secs(3_600) {
        return Err(Error::Config(format!("{name} is {timeout:?}; it must be above zero, and an hour at most")));
    }
    Ok(())
}
