//! Getting onto the bus, and the errors of a wrong start.

use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use repgraph::gateway::{Address, Bus};
use repgraph_nats::{NatsBus, NatsConfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::{Nats, WORLD, assert_fails_saying, free_port, repeat_until, repgraph};
use crate::world::{Pawn, World};

fn gateway(url: &str, world: &str, more: &[&str]) -> Output {
    let arguments = ["gateway", "--listen=127.0.0.1:0", "--seconds=0", "--nats", url, "--world", world];
    repgraph(&arguments).args(more).output().unwrap()
}

#[track_caller]
fn assert_gets_in(url: &str, more: &[&str]) {
    let output = gateway(url, WORLD, more);
    assert!(output.status.success(), "{output:?}");
}

/// Runs a gateway to its end, with `frame` in between.
fn gateway_beside(nats: &Nats, mut frame: impl FnMut()) -> Output {
    let arguments = ["gateway", "--listen=127.0.0.1:0", "--seconds=60", "--world", WORLD];
    let mut command = repgraph(&arguments);
    let mut child = command.env("NATS_URL", nats.url()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    repeat_until("the gateway ends", || {
        frame();
        child.try_wait().unwrap().is_some()
    });
    child.wait_with_output().unwrap()
}

fn write(folder: &TempDir, name: &str, text: &str) -> String {
    let path: PathBuf = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn a_wrong_url_or_name_is_an_error_that_says_so() {
    let closed = format!("nats://127.0.0.1:{}", free_port());
    assert_fails_saying(&gateway(&closed, WORLD, &[]), "cannot connect to NATS at 127.0.0.1");
    assert_fails_saying(&gateway("http://127.0.0.1", WORLD, &[]), "is not one like nats://host:4222");
    for (name, cause) in [("a.b", "has '.'"), ("*", "has '*'"), ("a b", "has ' '"), (">", "has '>'"), ("", "is empty")]
    {
        assert_fails_saying(&gateway(&closed, name, &[]), cause);
    }
    assert_fails_saying(&repgraph(&["gateway", "--world", WORLD]).output().unwrap(), "--world needs --nats");
    assert_fails_saying(&gateway(&closed, WORLD, &["--nats-creds=missing.creds"]), "cannot read missing.creds");
    assert_fails_saying(&gateway(&Nats::start_with(|_| String::new()).url(), WORLD, &[]), "--jetstream");
}

#[test]
fn a_user_who_may_not_use_the_worlds_subjects_is_told_so() {
    let store = r#""$JS.API.>", "$KV.repgraph.>", "_INBOX.>""#;
    let all = format!(r#"{store}, "repgraph.{WORLD}.>""#);
    let user = |name, publish, subscribe| {
        format!("{{ user: {name}, password: p, permissions: {{ publish: [{publish}], subscribe: [{subscribe}] }} }}")
    };
    let users = [user("able", &*all, &*all), user("mute", store, &all)].join(", ");
    let nats = Nats::start(&format!("authorization {{ users: [{users}] }}"));
    let url = |name| nats.url().replace("//", &format!("//{name}:p@"));
    assert_gets_in(&url("able"), &[]);
    assert_fails_saying(
        &gateway(&url("mute"), WORLD, &[]),
        "let this user publish and subscribe to repgraph.test-world.>",
    );
}

#[test]
fn a_serve_that_cannot_start_leaves_the_world_to_its_authority() {
    let nats = Nats::start("");
    let epoch = nats.bus().claim().unwrap();
    let arguments = ["serve", "small", "--listen=127.0.0.1:0", "--record=no/such/folder", "--world", WORLD];
    assert_fails_saying(&repgraph(&arguments).args(["--nats", &nats.url()]).output().unwrap(), "no/such/folder");
    assert_eq!(nats.bus().epoch(), epoch);
}

#[test]
fn a_password_or_a_token_goes_in_the_url_and_never_in_an_error() {
    let nats = Nats::start("authorization { user: game, password: \"p@ss/word\" }");
    let with = |login: &str, nats: &Nats| nats.url().replace("//", &format!("//{login}@"));
    assert_gets_in(&with("game:p%40ss%2Fword", &nats), &[]);
    let refused = gateway(&with("game:hunter2", &nats), WORLD, &[]);
    assert_fails_saying(&refused, "check the user and the password");
    assert!(!format!("{refused:?} {:?}", NatsConfig::new(with("game:hunter2", &nats), WORLD)).contains("hunter2"));
    assert_gets_in(&with("sesame", &Nats::start("authorization { token: sesame }")), &[]);
}

#[test]
fn tls_is_checked_both_ways_and_is_never_given_up() {
    let (folder, names) = (TempDir::new().unwrap(), ["127.0.0.1".to_owned()]);
    let identity = |name: &str| {
        let made = rcgen::generate_simple_self_signed(names.clone()).unwrap();
        [(".crt", made.cert.pem()), (".key", made.signing_key.serialize_pem())]
            .map(|(end, text)| write(&folder, &format!("{name}{end}"), &text))
    };
    let ([server, server_key], [own, own_key]) = (identity("server"), identity("own"));
    let nats = Nats::start(&format!(
        "tls {{ cert_file: {server:?}, key_file: {server_key:?}, ca_file: {own:?}, verify: true }}"
    ));
    assert_gets_in(&nats.url(), &["--nats-ca", &server, "--nats-cert", &own, "--nats-key", &own_key]);
    assert_fails_saying(&gateway(&nats.url(), WORLD, &["--nats-ca", &server]), "cannot connect to NATS");
    assert_fails_saying(&gateway(&nats.url(), WORLD, &["--nats-ca", &own]), "certificate");
    assert_fails_saying(&gateway(&Nats::start("").url(), WORLD, &["--nats-ca", &server]), "TLS");
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let body =
        json!({ "jti": "test", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let parts = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body].map(|it| URL_SAFE_NO_PAD.encode(it.to_string()));
    let signed = parts.join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_lets_a_gateway_in() {
    let (operator, system, account, user) =
        (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": -1 });
    let nats = Nats::start(&format!(
        "operator: {}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{1}: {}\n{}: {}\n}}",
        jwt(&operator, &operator, json!({ "type": "operator", "version": 2 })),
        system.public_key(),
        jwt(&operator, &system, json!({ "type": "account", "version": 2 })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "version": 2, "limits": limits })),
    ));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let token = jwt(&account, &user, json!({ "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1 }));
    let folder = TempDir::new().unwrap();
    let file =
        write(&folder, "user.creds", &(block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap())));
    assert_gets_in(&nats.url(), &["--nats-creds", &file]);
    assert_fails_saying(&gateway(&nats.url(), WORLD, &[]), "or the credentials");
    assert_fails_saying(
        &gateway(&nats.url(), WORLD, &["--nats-creds", &write(&folder, "junk", "x")]),
        "no NATS credentials file",
    );
}

#[test]
fn an_authority_of_another_version_or_with_a_filter_stops_a_stock_gateway() {
    let nats = Nats::start("");
    let mut later = nats.bus();
    let answer: Arc<[u8]> = [&[200][..], &later.claim().unwrap().to_le_bytes()].concat().into();
    assert_fails_saying(&gateway_beside(&nats, || later.send(Address::AllGateways, &answer)), "version 200 of the bus");
    let mut world = World::new(nats.bus());
    world.server.set_filter::<Pawn>(|_, _| false).unwrap();
    assert_fails_saying(&gateway_beside(&nats, || world.step()), "a filter on Pawn");
}

#[test]
fn a_message_reaches_just_its_seats_in_just_its_world() {
    let nats = Nats::start("");
    let listener = |world: &str, seat: u32| {
        let mut bus = NatsBus::connect(NatsConfig::new(nats.url(), world)).unwrap();
        bus.listen(Address::Seats(1 << seat));
        // The claim's round trip follows the subscription.
        bus.claim().unwrap();
        bus
    };
    let mut listeners = [listener(WORLD, 0), listener(WORLD, 5), listener(WORLD, 63), listener("test", 0)];
    let (mut sender, audiences) = (nats.bus(), [1, 1 << 5, 1 | 1 << 63, u64::MAX]);
    (0..).zip(audiences).for_each(|(number, seats)| sender.send(Address::Seats(seats), &[number].into()));
    let mut heard: [Vec<u8>; 4] = Default::default();
    repeat_until("the last has come", || {
        listeners.iter_mut().zip(&mut heard).for_each(|(bus, heard)| heard.extend(bus.poll().map(|it| it[0])));
        heard[..3].iter().all(|heard| heard.contains(&3))
    });
    assert_eq!(heard, [vec![0, 2, 3], vec![1, 3], vec![2, 3], vec![]]);
}
