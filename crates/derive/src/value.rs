//! `#[derive(Value)]`, which is also most of `#[derive(Call)]`.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Generics, Member, Result, parse_quote};

use crate::attributes::{Attributes, Place};
use crate::encoding;
use crate::tokens::local;

/// The bodies of the three functions, or one variant's part in them.
struct Code {
    kind: TokenStream,
    /// Match arms.
    write: TokenStream,
    read: TokenStream,
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    Attributes::parse(&input.attrs, Place::Value)?;
    implement(input)
}

/// Implements `Value`, whatever keys stand above the type.
pub(crate) fn implement(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, name) = (&input.ident, input.ident.unraw().to_string());
    let generics = bounded_generics(input)?;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let Code { kind: describe, write, read } = match &input.data {
        Data::Struct(data) => {
            let code = structure(&name, &quote!(Self), &data.fields, None)?;
            let fields = &code.kind;
            Code {
                kind: quote!(::repgraph::__private::Type::Struct { name: ::core::convert::From::from(#name), fields: #fields }),
                ..code
            }
        }
        Data::Enum(data) if !data.variants.is_empty() => enumeration(&name, data)?,
        Data::Enum(_) => {
            return Err(Error::new(ident.span(), "an enum with no variants has no value to send: add one"));
        }
        Data::Union(_) => return Err(Error::new(ident.span(), "a union cannot be replicated: write an enum")),
    };
    let [outer, kind, out, words] = ["outer", "kind", "out", "words"].map(local);
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::repgraph::Value for #ident #arguments #bounds {
            fn wire_type(
                #outer: &::repgraph::__private::Hints,
            ) -> ::core::result::Result<::repgraph::__private::Type, ::std::string::String> {
                // Even a type with no fields must refuse keys that were put on it.
                #outer.for_field()?;
                ::core::result::Result::Ok(#describe)
            }

            fn write_words(
                &self,
                #kind: &::repgraph::__private::Kind,
                #out: &mut ::std::vec::Vec<::core::primitive::u32>,
            ) -> ::core::result::Result<(), ::repgraph::ValueError> {
                match self { #write }
                ::core::result::Result::Ok(())
            }

            fn read_words(#kind: &::repgraph::__private::Kind, #words: &mut &[::core::primitive::u32]) -> Self {
                #read
            }
        }
    })
}

/// The type's generics, with each type parameter required to be a `Value`.
pub(crate) fn bounded_generics(input: &DeriveInput) -> Result<Generics> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        let message = "a replicated type cannot borrow: remove the lifetime, and own the values (`String`, `Vec<T>`)";
        return Err(Error::new_spanned(lifetime, message));
    }
    let mut generics = input.generics.clone();
    for parameter in input.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: ::repgraph::Value));
    }
    Ok(generics)
}

/// A struct, or the variant at `position`. Braces match and build named, tuple and unit forms alike.
fn structure(name: &str, path: &TokenStream, fields: &Fields, position: Option<&Literal>) -> Result<Code> {
    let [outer, hints, problem, kind, out, words] = ["outer", "hints", "problem", "kind", "out", "words"].map(local);
    let own_kind = position.map_or_else(|| quote!(#kind), |position| quote!(#kind.part(#position)));
    let (mut kinds, mut bindings, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let (ty, binding) = (&field.ty, local(&format!("field_{index}")));
        let attributes = Attributes::parse(&field.attrs, Place::ValueField)?;
        let (encoding, was) = (encoding::assignments(&hints, &attributes, ty)?, attributes.former_names()?);
        let own_name = match &member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(_) => index.to_string(),
        };
        let message = format!("{name}.{own_name}: {{}}");
        // Each use names the type, so that the compiler points there when it is not a `Value`.
        let value = quote!(<#ty as ::repgraph::Value>);
        kinds.push(quote!({
            let mut #hints = #outer.for_field()?;
            #encoding
            ::repgraph::__private::Member::new(
                #own_name,
                #was,
                #value::wire_type(&#hints).map_err(|#problem| ::std::format!(#message, #problem))?,
            )
        }));
        bindings.push(quote!(#member: #binding));
        writes.push(quote!(#value::write_words(#binding, #own_kind.part(#index), #out)?;));
        reads.push(quote!(#member: #value::read_words(#own_kind.part(#index), #words)));
    }
    let tag = position.map(|position| quote!(#out.push(#position);));
    Ok(Code {
        kind: quote!(::std::vec![#(#kinds),*]),
        write: quote!(#path { #(#bindings),* } => { #tag #(#writes)* }),
        read: quote!(#path { #(#reads),* }),
    })
}

fn enumeration(name: &str, data: &DataEnum) -> Result<Code> {
    let (mut kinds, mut write, mut reads) = (Vec::new(), TokenStream::new(), Vec::new());
    for (index, variant) in data.variants.iter().enumerate() {
        let was = Attributes::parse(&variant.attrs, Place::Variant)?.former_names()?;
        let (ident, position) = (&variant.ident, Literal::usize_unsuffixed(index));
        let own_name = ident.unraw().to_string();
        let name = format!("{name}::{own_name}");
        let Code { kind, write: arm, read } =
            structure(&name, &quote!(Self::#ident), &variant.fields, Some(&position))?;
        // The decoder has refused every other number, so the last variant takes the rest and nothing can panic.
        let pattern = if index + 1 == data.variants.len() { quote!(_) } else { quote!(#position) };
        kinds.push(quote!(::repgraph::__private::Variant::new(#own_name, #was, #kind)));
        write.extend(arm);
        reads.push(quote!(#pattern => #read));
    }
    let [tag, words] = ["tag", "words"].map(local);
    let read = quote! {
        let #tag = #words[0];
        *#words = &#words[1..];
        match #tag { #(#reads,)* }
    };
    let kind = quote!(::repgraph::__private::Type::Enum {
        name: ::core::convert::From::from(#name),
        variants: ::std::vec![#(#kinds),*],
    });
    Ok(Code { kind, write, read })
}
