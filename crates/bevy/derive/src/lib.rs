//! The derives of `repgraph-bevy`. Each gives a type a twin that derives repgraph's own trait, with the same attributes.
//!
//! The twin has an `ActorRef` for each `Entity`, and the library's vectors for Bevy's.

mod fields;
mod twin;

use proc_macro::TokenStream;
use syn::{DeriveInput, Error, parse_macro_input};

use crate::twin::Role;

/// Lets a component be replicated. It takes the `#[net]` attributes of repgraph's own `Replicate`, but for `position` and `skip`.
#[proc_macro_derive(Replicate, attributes(net))]
pub fn replicate(input: TokenStream) -> TokenStream {
    twin::expand(&parse_macro_input!(input as DeriveInput), Role::Component)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Lets an event or an input be sent. It takes the `#[net]` attributes of repgraph's own `Call`.
#[proc_macro_derive(Call, attributes(net))]
pub fn call(input: TokenStream) -> TokenStream {
    twin::expand(&parse_macro_input!(input as DeriveInput), Role::Call).unwrap_or_else(Error::into_compile_error).into()
}
