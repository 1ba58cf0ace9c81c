//! `#[derive(Call)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{DeriveInput, Error, Expr, ExprLit, Lit, Result, parse_quote};

use crate::attributes::{Attributes, Place};
use crate::tokens::{local, variant};
use crate::value;

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, name) = (&input.ident, input.ident.unraw().to_string());
    let attributes = Attributes::parse(&input.attrs, Place::Call)?;
    let kind = attributes.one_of(&["server", "client", "multicast", "message"])?.ok_or_else(|| {
        let message = "a call must say where it goes: add `#[net(server)]`, `#[net(client)]`, `#[net(multicast)]` or \
                       `#[net(message)]`";
        Error::new(ident.span(), message)
    })?;
    let unreliable = attributes.one_of(&["reliable", "unreliable"])?.is_some_and(|entry| entry.name == "unreliable");
    let after_state = attributes.has("after_state");
    if let Some(entry) = attributes.get("after_state").filter(|_| !matches!(kind.name, "client" | "multicast")) {
        return Err(entry.error("only a `client` call or a `multicast` can be `after_state`: remove it"));
    }
    let allow_infinite = attributes.has("allow_infinite");
    if let Some(entry) = attributes.get("allow_infinite").filter(|_| !matches!(kind.name, "server" | "message")) {
        return Err(entry.error("only what a client sends is searched for infinities: remove it"));
    }
    let stream = stream(&attributes, kind.name == "message" && !unreliable)?;

    let value = value::implement(input)?;
    let mut generics = value::bounded_generics(input)?;
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: 'static));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (settings, kind, was) = (local("settings"), variant(kind.name), attributes.former_names()?);
    Ok(quote! {
        #value

        #[automatically_derived]
        impl #parameters ::repgraph::Call for #ident #arguments #bounds {
            fn describe_call() -> ::core::result::Result<::repgraph::__private::CallDescriptor, ::repgraph::Error> {
                let mut #settings = ::repgraph::__private::CallDescriptor::new::<Self>(#name, #was)?;
                #settings.kind = ::repgraph::__private::CallKind::#kind;
                #settings.unreliable = #unreliable;
                #settings.after_state = #after_state;
                #settings.allow_infinite = #allow_infinite;
                #settings.stream = #stream;
                ::core::result::Result::Ok(#settings)
            }
        }
    })
}

fn stream(attributes: &Attributes, reliable_message: bool) -> Result<TokenStream> {
    let Some(entry) = attributes.get("stream") else { return Ok(quote!(::core::option::Option::None)) };
    if !reliable_message {
        return Err(entry.error("only a reliable `message` can name a stream: remove it"));
    }
    match entry.expression() {
        Some(Expr::Lit(ExprLit { lit: Lit::Str(name), .. })) if !name.value().is_empty() => {
            Ok(quote!(::core::option::Option::Some(::core::convert::From::from(#name))))
        }
        other => Err(Error::new_spanned(other, "a stream needs a name in quotes, such as `stream = \"chat\"`")),
    }
}
