//! The hash by which a client knows one certificate.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// The SHA-256 hash of a certificate. It is public knowledge, so it may be printed and shipped with the client.
///
/// It prints as 64 hexadecimal digits, and also parses with colons between the bytes, as OpenSSL prints it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(crate) fn of(certificate: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, certificate).as_ref());
        Self(bytes)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Fingerprint({self})")
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let digits: Option<Vec<u32>> = text.trim().chars().filter(|&c| c != ':').map(|c| c.to_digit(16)).collect();
        match digits {
            Some(digits) if digits.len() == 64 => {
                Ok(Self(std::array::from_fn(|at| (digits[2 * at] * 16 + digits[2 * at + 1]) as u8)))
            }
            _ => Err(Error::Fingerprint(text.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    #[test]
    fn a_fingerprint_is_sha_256_in_hexadecimal() {
        assert_eq!(Fingerprint::of(b"abc").to_string(), OF_ABC);
        assert_eq!(OF_ABC.parse::<Fingerprint>().unwrap(), Fingerprint::of(b"abc"));
    }

    #[test]
    fn the_form_that_openssl_prints_parses() {
        let pairs: Vec<_> = (0..32).map(|at| OF_ABC[2 * at..2 * at + 2].to_uppercase()).collect();
        assert_eq!(pairs.join(":").parse::<Fingerprint>().unwrap(), Fingerprint::of(b"abc"));
    }

    #[test]
    fn other_text_is_refused_with_the_expected_form() {
        for text in ["", &OF_ABC[1..], &format!("{OF_ABC}0"), &OF_ABC.replace('b', "é")] {
            assert!(text.parse::<Fingerprint>().unwrap_err().to_string().contains("64 hexadecimal digits"));
        }
    }
}
