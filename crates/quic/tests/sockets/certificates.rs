use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use repgraph::ServerConfig;
use repgraph_quic::{Identity, Trust};
use tempfile::TempDir;

use crate::rig::{Rig, assert_says, server_config};

/// An authority, and a certificate from it for `game.test`, in PEM files.
struct Files(TempDir);

impl Files {
    fn new(authority_name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, authority_name);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["game.test".into()]).unwrap().signed_by(&key, &authority).unwrap();
        let files = Self(TempDir::new().unwrap());
        for (name, pem) in
            [("ca.pem", authority.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())]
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
