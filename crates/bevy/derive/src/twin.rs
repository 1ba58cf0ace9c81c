//! The twin of a struct or an enum, and the impl that joins the two.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Error, Fields, Result};

use crate::fields::Conversion;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Component,
    Call,
}

/// One struct's fields, or one variant's: their declaration in the twin, and a match arm for each way.
struct Shape {
    declaration: TokenStream,
    outward: TokenStream,
    inward: TokenStream,
}

pub(crate) fn expand(input: &DeriveInput, role: Role) -> Result<TokenStream> {
    let DeriveInput { ident, vis, generics, data, .. } = input;
    if !generics.params.is_empty() {
        return Err(Error::new_spanned(generics, "a replicated type cannot be generic"));
    }
    if role == Role::Component {
        refuse_skip(data)?;
    }
    let attributes = net(&input.attrs);
    let derive = if role == Role::Component { quote!(::repgraph::Replicate) } else { quote!(::repgraph::Call) };
    let (items, outward, inward) = match data {
        Data::Struct(data) => {
            // A class's properties need names.
            let is_named = role == Role::Component || matches!(data.fields, Fields::Named(_));
            let Shape { declaration, outward, inward } = shape(&data.fields, &quote!(Own), &quote!(#ident), is_named);
            let end = (!is_named).then(|| quote!(;));
            let items = quote!(#[derive(#derive)] #attributes #vis struct #ident #declaration #end);
            (items, quote!(match self { #outward }), quote!(match wire { #inward }))
        }
        Data::Enum(data) => {
            let twin = if role == Role::Component { format_ident!("{ident}Value") } else { ident.clone() };
            let (mut variants, mut outward, mut inward) = (quote!(), quote!(), quote!());
            for variant in &data.variants {
                let (name, attributes) = (&variant.ident, net(&variant.attrs));
                let is_named = matches!(variant.fields, Fields::Named(_));
                let shape = shape(&variant.fields, &quote!(Own::#name), &quote!(#twin::#name), is_named);
                let declaration = shape.declaration;
                variants.extend(quote!(#attributes #name #declaration,));
                outward.extend(shape.outward);
                inward.extend(shape.inward);
            }
            match role {
                Role::Call => (
                    quote!(#[derive(#derive)] #attributes #vis enum #ident { #variants }),
                    quote!(match self { #outward }),
                    quote!(match wire { #inward }),
                ),
                Role::Component => (
                    quote! {
                        #[derive(::repgraph::Value)] enum #twin { #variants }
                        #[derive(#derive)] #attributes #vis struct #ident { value: #twin }
                    },
                    quote!(#ident { value: match self { #outward } }),
                    quote!(match wire.value { #inward }),
                ),
            }
        }
        Data::Union(_) => return Err(Error::new_spanned(ident, "a union cannot be replicated")),
    };
    // The twin has the type's own name, which is the one that the schema shows.
    Ok(quote! {
        const _: () = {
            type Own = #ident;
            const _: () = {
                #items

                #[automatically_derived]
                #[allow(unused_variables)]
                impl ::repgraph_bevy::Networked for Own {
                    type Wire = #ident;

                    fn to_wire(&self, map: &mut dyn ::repgraph_bevy::__private::Mapper) -> #ident {
                        #outward
                    }

                    fn from_wire(wire: #ident, map: &mut dyn ::repgraph_bevy::__private::Mapper) -> Self {
                        #inward
                    }
                }
            };
        };
    })
}

/// A component is replaced whole, which would wipe such a field.
fn refuse_skip(data: &Data) -> Result<()> {
    let fields = match data {
        Data::Struct(data) => Vec::from_iter(&data.fields),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let attributes = fields.iter().flat_map(|field| &field.attrs).filter(|attribute| attribute.path().is_ident("net"));
    let mut words = attributes.filter_map(|it| it.meta.require_list().ok()).flat_map(|list| list.tokens.clone());
    words.find(|word| word.to_string() == "skip").map_or(Ok(()), |skip| {
        Err(Error::new(skip.span(), "a component is replaced whole, so put this field in one that is not replicated"))
    })
}

fn net(attributes: &[Attribute]) -> TokenStream {
    attributes.iter().filter(|attribute| attribute.path().is_ident("net")).map(ToTokens::to_token_stream).collect()
}

fn shape(fields: &Fields, own: &TokenStream, twin: &TokenStream, is_named: bool) -> Shape {
    let [mut declared, mut own_pattern, mut twin_pattern, mut outward, mut inward] = std::array::from_fn(|_| quote!());
    for (at, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
        let (binding, attributes) = (format_ident!("field{at}"), net(&field.attrs));
        let Conversion { wire, outward: out, inward: back } = Conversion::of(&field.ty);
        let twin_member = match &field.ident {
            None if is_named && fields.len() == 1 => quote!(value),
            None if is_named => format_ident!("item{at}").into_token_stream(),
            _ => quote!(#member),
        };
        declared.extend(if is_named { quote!(#attributes #twin_member: #wire,) } else { quote!(#attributes #wire,) });
        own_pattern.extend(quote!(#member: #binding,));
        twin_pattern.extend(quote!(#twin_member: #binding,));
        outward.extend(quote!(#twin_member: { let it = #binding; #out },));
        inward.extend(quote!(#member: { let it = #binding; #back },));
    }
    Shape {
        declaration: match fields {
            _ if is_named => quote!({ #declared }),
            Fields::Unit => quote!(),
            _ => quote!((#declared)),
        },
        outward: quote!(#own { #own_pattern } => #twin { #outward },),
        inward: quote!(#twin { #twin_pattern } => #own { #inward },),
    }
}
