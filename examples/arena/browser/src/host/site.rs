//! Serves the page over HTTP, and tells it how to reach the game.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use repgraph_quic::Fingerprint;
use tiny_http::{Header, Request, Response};

use crate::files::Files;

/// Trusted types make the browser refuse any string as markup, so a player's name can only be text.
const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self' https:; \
                      require-trusted-types-for 'script'";

pub(crate) struct Site {
    address: SocketAddr,
    files: Arc<Mutex<Files>>,
}

impl Site {
    pub(crate) fn start(address: SocketAddr, files: Files) -> Result<Self> {
        let server = tiny_http::Server::http(address)
            .map_err(|cause| anyhow!("cannot serve the page on {address}: {cause} (choose another with --page)"))?;
        let site = Self { address: server.server_addr().to_ip().unwrap_or(address), files: Arc::new(files.into()) };
        let files = site.files.clone();
        std::thread::spawn(move || server.incoming_requests().for_each(|request| answer(request, &files)));
        Ok(site)
    }

    /// Those at which a browser on this machine reaches the page.
    pub(crate) fn origins(&self) -> Vec<String> {
        let loopback = if self.address.is_ipv4() { "127.0.0.1" } else { "[::1]" };
        [loopback, "localhost"].map(|host| format!("http://{host}:{}", self.address.port())).into()
    }

    pub(crate) fn announce(&self, port: u16, fingerprints: &[Fingerprint]) {
        let fingerprints: Vec<_> = fingerprints.iter().map(Fingerprint::to_string).collect();
        let json = serde_json::json!({"port": port, "fingerprints": fingerprints}).to_string();
        self.files.lock().unwrap_or_else(PoisonError::into_inner).insert("/server.json".into(), json.into());
    }
}

fn answer(request: Request, files: &Mutex<Files>) {
    let path = request.url().split('?').next().filter(|&path| path != "/").unwrap_or("/index.html");
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript",
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        Some("wasm") => "application/wasm",
        _ => "text/plain",
    };
    let file = files.lock().unwrap_or_else(PoisonError::into_inner).get(path).cloned();
    let mut response =
        file.map_or_else(|| Response::from_data("no such file").with_status_code(404), Response::from_data);
    for (name, value) in
        [("Content-Type", content_type), ("Cache-Control", "no-store"), ("Content-Security-Policy", POLICY)]
    {
        Header::from_bytes(name, value).into_iter().for_each(|header| response.add_header(header));
    }
    request.respond(response).ok();
}
