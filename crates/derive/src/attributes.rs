//! The keys of `#[net(..)]`: which there are, where each may stand, and what follows it.

use std::fmt::Display;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, ExprLit, Lit, Meta, Result, Token};

use crate::tokens::bare;

/// What follows a key.
#[derive(Clone, Copy)]
enum Form {
    Flag,
    /// An expression, such as this one.
    Expression(&'static str),
    /// One of these words.
    Choice(&'static [&'static str]),
}

type Key = (&'static str, Form);

const CLASS_KEYS: &[Key] = &[
    ("cull_distance", Form::Expression("150")),
    ("priority", Form::Expression("2")),
    ("frequency", Form::Expression("10")),
    ("linger", Form::Expression("0.5")),
    ("grace", Form::Expression("0.5")),
    ("hold", Form::Expression("2")),
    ("routing", Form::Choice(&["static", "moving", "dormancy_driven"])),
    ("dormancy", Form::Choice(&["never", "awake", "all", "partial", "initial"])),
    ("always_relevant", Form::Flag),
    ("owner_only", Form::Flag),
    ("use_owner_relevancy", Form::Flag),
    ("ignore_ownership", Form::Flag),
    ("manual_flush", Form::Flag),
    ("keep", Form::Flag),
    ("final_state", Form::Flag),
    ("transient", Form::Flag),
];

const CONDITIONS: &[&str] = &[
    "always",
    "initial_only",
    "owner_only",
    "skip_owner",
    "simulated_only",
    "autonomous_only",
    "initial_or_owner",
    "switch",
    "group",
];

const PROPERTY_KEYS: &[Key] = &[
    ("position", Form::Flag),
    ("condition", Form::Choice(CONDITIONS)),
    ("notify_always", Form::Flag),
    ("component", Form::Flag),
    ("skip", Form::Flag),
];

const ENCODING_KEYS: &[Key] = &[
    ("precision", Form::Expression("0.01")),
    ("range", Form::Expression("0..=100")),
    ("angle", Form::Flag),
    ("bits", Form::Expression("12")),
    ("max_len", Form::Expression("32")),
];

const CALL_KEYS: &[Key] = &[
    ("server", Form::Flag),
    ("client", Form::Flag),
    ("multicast", Form::Flag),
    ("message", Form::Flag),
    ("reliable", Form::Flag),
    ("unreliable", Form::Flag),
    ("after_state", Form::Flag),
    ("allow_infinite", Form::Flag),
    ("stream", Form::Expression("\"chat\"")),
];

const NAME_KEYS: &[Key] = &[("was", Form::Expression("\"old_name\""))];

/// Where each group of keys belongs.
const HOMES: [(&[Key], &str); 5] = [
    (NAME_KEYS, "on a class, a component, a call, a field or a variant, since a value type's own name is not compared"),
    (CLASS_KEYS, "above a struct that derives Replicate"),
    (PROPERTY_KEYS, "on a field of a struct that derives Replicate"),
    (ENCODING_KEYS, "on a field"),
    (CALL_KEYS, "above a type that derives Call"),
];

/// What an attribute is written on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Class,
    ClassField,
    Value,
    Variant,
    ValueField,
    Call,
}

impl Place {
    fn keys(self) -> impl Iterator<Item = Key> {
        let groups: &[&[Key]] = match self {
            Self::Class => &[CLASS_KEYS, NAME_KEYS],
            Self::ClassField => &[PROPERTY_KEYS, ENCODING_KEYS, NAME_KEYS],
            Self::ValueField => &[ENCODING_KEYS, NAME_KEYS],
            Self::Call => &[CALL_KEYS, NAME_KEYS],
            Self::Variant => &[NAME_KEYS],
            Self::Value => &[],
        };
        groups.iter().copied().flatten().copied()
    }

    fn valid_keys(self) -> String {
        let what = match self {
            Self::Class => "a class",
            Self::ClassField => "a field of a class",
            Self::ValueField => "a field of a value or a call",
            Self::Call => "a call",
            Self::Value => return "a value takes keys only on its fields".into(),
            Self::Variant => return "but for `was`, a variant takes keys only on its fields".into(),
        };
        format!("{what} takes {}", list(self.keys().map(|(name, _)| name)))
    }

    fn refuse(self, key: &Ident) -> Error {
        let home = HOMES.iter().find(|(keys, _)| keys.iter().any(|(name, _)| key == name));
        let message = if self == Self::ClassField && CONDITIONS.iter().any(|name| key == name) {
            format!("`{key}` on a field is a condition: write `condition = {key}`")
        } else if let Some((_, home)) = home {
            format!("`{key}` belongs {home}; {}", self.valid_keys())
        } else {
            format!("unknown key `{key}`; {}", self.valid_keys())
        };
        Error::new(key.span(), message)
    }
}

/// "`a`, `b` or `c`".
fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

pub(crate) enum Argument {
    Flag,
    Expression(Box<Expr>),
    Choice(Ident),
}

/// One key, with what follows it.
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    key: Ident,
    pub(crate) argument: Argument,
}

impl Entry {
    fn parse(input: ParseStream, place: Place) -> Result<Self> {
        let key = Ident::parse_any(input)
            .map_err(|error| Error::new(error.span(), format!("expected a key; {}", place.valid_keys())))?;
        let (name, form) = place.keys().find(|(name, _)| key == name).ok_or_else(|| place.refuse(&key))?;
        let ended = || input.is_empty() || input.peek(Token![,]);
        let has_value = || input.parse::<Token![=]>().is_ok() && !ended();
        let argument = match form {
            Form::Flag if ended() => Argument::Flag,
            Form::Flag => {
                return Err(Error::new(key.span(), format!("`{name}` takes no value: write `{name}`, then a comma")));
            }
            Form::Expression(_) if has_value() => Argument::Expression(input.parse()?),
            Form::Expression(example) => {
                return Err(Error::new(key.span(), format!("`{name}` needs a value, such as `{name} = {example}`")));
            }
            Form::Choice(words) => {
                let wrong =
                    |span| Error::new(span, format!("write `{name} =` and one of {}", list(words.iter().copied())));
                if !has_value() {
                    return Err(wrong(key.span()));
                }
                let span = input.span();
                let word = Ident::parse_any(input).ok().filter(|word| words.iter().any(|known| word == known));
                Argument::Choice(word.ok_or_else(|| wrong(span))?)
            }
        };
        Ok(Self { name, key, argument })
    }

    pub(crate) fn is_encoding(&self) -> bool {
        ENCODING_KEYS.iter().any(|(name, _)| *name == self.name)
    }

    pub(crate) fn expression(&self) -> Option<&Expr> {
        match &self.argument {
            Argument::Expression(expression) => Some(bare(expression)),
            _ => None,
        }
    }

    /// An error that points at the key.
    pub(crate) fn error(&self, message: impl Display) -> Error {
        Error::new(self.key.span(), message)
    }

    /// The field of the library's settings that has the key's name.
    pub(crate) fn setting(&self) -> TokenStream {
        Ident::new(self.name, proc_macro2::Span::call_site()).into_token_stream()
    }
}

/// Every key on one item, from all of its `#[net(..)]` attributes, in the order written.
pub(crate) struct Attributes(Vec<Entry>);

impl Attributes {
    pub(crate) fn parse(attributes: &[Attribute], place: Place) -> Result<Self> {
        let mut all = Self(Vec::new());
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("net")) {
            let Meta::List(keys) = &attribute.meta else {
                return Err(Error::new_spanned(attribute, format!("write `#[net(..)]`; {}", place.valid_keys())));
            };
            keys.parse_args_with(|input: ParseStream| all.parse_keys(input, place))?;
        }
        Ok(all)
    }

    fn parse_keys(&mut self, input: ParseStream, place: Place) -> Result<()> {
        while !input.is_empty() {
            let entry = Entry::parse(input, place)?;
            if self.has(entry.name) {
                return Err(entry.error(format!("`{}` is given twice: keep one; {}", entry.name, place.valid_keys())));
            }
            self.0.push(entry);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Entry> {
        self.iter().find(|entry| entry.name == name)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// What `was` says, as a slice of names.
    pub(crate) fn former_names(&self) -> Result<TokenStream> {
        let names = match self.get("was").and_then(Entry::expression) {
            Some(Expr::Array(names)) => names.elems.iter().collect(),
            only => Vec::from_iter(only),
        };
        let is_text = |name: &Expr| matches!(name, Expr::Lit(ExprLit { lit: Lit::Str(_), .. }));
        match names.iter().find(|name| !is_text(name)) {
            Some(wrong) => Err(Error::new_spanned(wrong, "write `was = \"old\"`, or `was = [\"old\", \"older\"]`")),
            None => Ok(quote!(&[#(#names),*])),
        }
    }

    /// The one of `names` that is given. Two are an error.
    pub(crate) fn one_of(&self, names: &[&str]) -> Result<Option<&Entry>> {
        let mut given = self.iter().filter(|entry| names.contains(&entry.name));
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => {
                Err(second.error(format!("`{}` and `{}` contradict each other: keep one", first.name, second.name)))
            }
            (only, _) => Ok(only),
        }
    }
}
