//! A manifest's names may be any text. These make them identifiers and literals, so that none becomes code.

use std::collections::HashSet;

pub(super) fn parse(name: &str) -> Result<String, &'static str> {
    if is_identifier(name) { Ok(name.into()) } else { Err("give letters, digits and underscores, with a letter first") }
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// The names that are taken in one scope.
pub(super) struct Scope(HashSet<String>);

impl Scope {
    /// `reserved` has words with spaces between them.
    pub(super) fn new(reserved: &str) -> Self {
        Self(reserved.split(' ').map(String::from).collect())
    }

    /// An identifier that is as near to `wanted` as can be, and is not taken.
    pub(super) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        if !is_identifier(&name) {
            name.insert_str(0, "Item");
        }
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// `max_health` and `Shield.charge` as `MaxHealth` and `ShieldCharge`.
pub(super) fn pascal_case(name: &str) -> String {
    let capitalized =
        |word: &str| word.get(..1).unwrap_or_default().to_ascii_uppercase() + word.get(1..).unwrap_or_default();
    name.split(|letter: char| !letter.is_ascii_alphanumeric()).map(capitalized).collect()
}

/// A string literal of TypeScript or C#, all in ASCII.
pub(super) fn quoted(text: &str) -> String {
    let unit = |unit: u16| match char::from_u32(unit.into()) {
        Some(mark @ ('"' | '\\')) => format!("\\{mark}"),
        Some(plain @ ' '..='~') => plain.into(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(unit).collect::<String>())
}
