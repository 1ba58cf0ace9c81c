use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use repgraph::ServerConfig;
use repgraph_quic::{Identity, Trust};
use tempfile::TempDir;

use crate::rig::{Rig, assert_says, server_config};

/// A root, and a chain from it through an intermediate to `game.test`, in PEM files.
struct Files(TempDir);

impl Files {
    fn new(authority_name: &str) -> Self {
        Self::with(authority_name, |_| ())
    }

    fn with(authority_name: &str, change: impl FnOnce(&mut CertificateParams)) -> Self {
        let authority = |name: &str| {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.distinguished_name.push(DnType::CommonName, name);
            params
        };
        let [root_key, middle_key, key] = [(); 3].map(|()| KeyPair::generate().unwrap());
        let root = CertifiedIssuer::self_signed(authority(authority_name), root_key).unwrap();
        let middle = CertifiedIssuer::signed_by(authority("Intermediate"), middle_key, &root).unwrap();
        let mut params = CertificateParams::new(["game.test".into()]).unwrap();
        change(&mut params);
        let leaf = params.signed_by(&key, &middle).unwrap().pem();
        let (files, chain) = (Self(TempDir::new().unwrap()), format!("{leaf}{}", middle.pem()));
        for (name, pem) in
            [("ca.pem", root.pem()), ("cert.pem", chain), ("leaf.pem", leaf), ("key.pem", key.serialize_pem())]
        {
            std::fs::write(files.path(name), pem).unwrap();
        }
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn serve(&self) -> Rig {
        let mut config = server_config();
        config.identity = Identity::from_pem_files(self.path("cert.pem"), self.path("key.pem")).unwrap();
        Rig::with(ServerConfig::default(), config)
    }

    fn connect_trusting_authority(&self, rig: &mut Rig, name: &str) {
        let mut config = rig.client_config(rig.server.local_addr());
        config.trust = Trust::authorities_from_pem_file(self.path("ca.pem")).unwrap();
        config.server_name = Some(name.into());
        rig.connect_with(config);
    }
}

#[test]
fn a_certificate_from_files_is_trusted_by_its_authority_or_its_fingerprint() {
    let files = Files::new("Studio");
    let mut rig = files.serve();
    files.connect_trusting_authority(&mut rig, "game.test");
    rig.join(1);
    assert_eq!(rig.joined.len(), 2);
}

#[test]
fn a_chain_that_is_longer_than_a_server_may_send_unasked_is_trusted() {
    let name = |number| rcgen::SanType::DnsName(format!("server-{number}.game.test").try_into().unwrap());
    let files = Files::with("Studio", |params| params.subject_alt_names.extend((0..300).map(name)));
    let mut rig = files.serve();
    files.connect_trusting_authority(&mut rig, "server-299.game.test");
    rig.assert_replicates();
}

#[test]
fn a_chain_without_its_intermediate_is_not_trusted() {
    let files = Files::new("Studio");
    let mut rig = files.serve();
    rig.server.set_identity(Identity::from_pem_files(files.path("leaf.pem"), files.path("key.pem")).unwrap());
    files.connect_trusting_authority(&mut rig, "game.test");
    assert_says(rig.last_words(), &["not from a trusted authority", "intermediate"]);
}

#[test]
fn an_expired_certificate_is_not_trusted() {
    let files = Files::with("Studio", |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let mut rig = files.serve();
    files.connect_trusting_authority(&mut rig, "game.test");
    assert_says(rig.last_words(), &["cannot trust", "expired"]);
}

#[test]
fn a_renewed_certificate_is_for_new_clients_and_the_old_ones_stay() {
    let (mut rig, renewed) = (Rig::with_threads(3), Identity::generate().unwrap());
    rig.join(3);
    let stale = rig.client_config(rig.server.local_addr());
    rig.server.set_identity(renewed.clone());
    assert_eq!(rig.server.fingerprint(), renewed.fingerprint());
    rig.connect_with(stale);
    assert_says(rig.last_words(), &[&format!("the server's fingerprint is {}", renewed.fingerprint())]);
    rig.join(6);
    assert_eq!((rig.joined.len(), rig.left.len()), (9, 0));
}

#[test]
fn a_certificate_for_another_name_is_not_trusted() {
    let files = Files::new("Studio");
    let mut rig = files.serve();
    files.connect_trusting_authority(&mut rig, "other.test");
    assert_says(rig.last_words(), &["cannot trust", "other.test"]);
}

#[test]
fn a_certificate_from_another_authority_is_not_trusted() {
    let mut rig = Files::new("Studio").serve();
    Files::new("Another studio").connect_trusting_authority(&mut rig, "game.test");
    assert_says(rig.last_words(), &["not from a trusted authority"]);
}

#[test]
fn a_wrong_fingerprint_is_shown_beside_the_right_one() {
    let (mut rig, wrong) = (Rig::new(), Identity::generate().unwrap().fingerprint());
    let mut config = rig.client_config(rig.server.local_addr());
    config.trust = Trust::fingerprint(wrong);
    rig.connect_with(config);
    let (address, right) = (rig.server.local_addr(), rig.server.fingerprint());
    let expected =
        format!("cannot trust {address}: the server's fingerprint is {right}, but the client expects {wrong}");
    assert_says(rig.last_words(), &[&expected]);
    rig.assert_all_freed();
    assert!(rig.joined.is_empty());
}

#[test]
fn a_file_that_cannot_be_used_is_named_with_the_cause() {
    let (files, others) = (Files::new("Studio"), Files::new("Studio"));
    let error = |certificate, key| Identity::from_pem_files(files.path(certificate), key).unwrap_err();
    std::fs::write(files.path("junk.pem"), "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n").unwrap();
    assert_says(error("cert.pem", files.path("missing.pem")), &["private key", "missing.pem", "os error"]);
    assert_says(error("cert.pem", files.path("cert.pem")), &["cert.pem", "no unencrypted private key"]);
    assert_says(error("key.pem", files.path("key.pem")), &["key.pem", "holds no certificate"]);
    assert_says(error("cert.pem", files.path("junk.pem")), &["junk.pem", "not a usable"]);
    assert_says(error("cert.pem", others.path("key.pem")), &["does not belong to"]);
}
