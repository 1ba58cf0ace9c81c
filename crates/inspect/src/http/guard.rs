//! Who may ask: the checks of Host, Origin, method and token.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method, StatusCode};
use subtle::ConstantTimeEq;

use super::reply::Refusal;
use crate::config::InspectorConfig;

/// Checks every request, whatever it asks for.
pub(super) fn admit(request: &Parts, config: &InspectorConfig) -> Result<(), Refusal> {
    let headers = &request.headers;
    let host = sole(headers, HOST).filter(|host| is_our_host(host, config) && request.uri.authority().is_none());
    let Some(host) = host else {
        let text = "the inspector does not go by this host name; use its IP address, or list the name in host_names";
        return Err(Refusal::new(StatusCode::FORBIDDEN, text));
    };
    if !is_from_our_page(request, host) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "the inspector does not answer other sites' pages"));
    }
    if request.method != Method::GET {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "the inspector is read-only, and takes only GET"));
    }
    Ok(())
}

/// Checks a request for anything but the page's own files, which say nothing about the game.
pub(super) fn authorize(request: &Parts, config: &InspectorConfig) -> Result<(), Refusal> {
    let Some(token) = &config.token else { return Ok(()) };
    let given = sole(&request.headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    match given.is_some_and(|given| given.as_bytes().ct_eq(token.as_bytes()).into()) {
        true => Ok(()),
        false => Err(Refusal::new(StatusCode::UNAUTHORIZED, "the inspector's token is missing or wrong")),
    }
}

/// A header's value, if it is there exactly once.
fn sole(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// Another site can point a DNS name of its own at this machine, and so be the same origin. It cannot do that with an IP
/// address. The port is not compared, so that a tunnel may change it.
fn is_our_host(host: &str, config: &InspectorConfig) -> bool {
    let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
    let name = authority.host();
    match name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || config.token.is_some(),
        Err(_) => {
            let mut ours = config.host_names.iter().map(String::as_str).chain(["localhost"]);
            ours.any(|ours| ours.eq_ignore_ascii_case(name))
        }
    }
}

/// A browser sends no Origin for another site's image or script, but it does send Sec-Fetch-Site.
fn is_from_our_page(request: &Parts, host: &str) -> bool {
    let headers = &request.headers;
    let is_our_origin = |origin: &str| {
        let rest = origin.strip_prefix("http://").or(origin.strip_prefix("https://"));
        rest.is_some_and(|rest| rest.eq_ignore_ascii_case(host))
    };
    let follows_a_link = request.uri.path() == "/" && sole(headers, "sec-fetch-dest") == Some("document");
    let is_our_site = headers.get_all("sec-fetch-site").iter().all(|site| site == "same-origin" || site == "none");
    (!headers.contains_key(ORIGIN) || sole(headers, ORIGIN).is_some_and(is_our_origin))
        && (is_our_site || follows_a_link)
}
