//! `#[derive(Replicate)]`.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, Fields, Result, Type};

use crate::attributes::{Argument, Attributes, Entry, Place};
use crate::tokens::{local, variant};
use crate::{class, encoding, types};

/// The library has one word of mask for an actor.
const MAX_PROPERTIES: usize = 64;

/// One field's part in each of the three functions.
struct Code {
    describe: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

/// A class's fields, checked and sorted.
#[derive(Default)]
struct Members<'a> {
    properties: Vec<Code>,
    components: Vec<Code>,
    /// The fields that are not replicated.
    skipped: Vec<&'a Ident>,
    /// Each property's constant, after the name of it and of its field.
    constants: Vec<(Ident, &'a Ident, TokenStream)>,
    position: Option<&'a Ident>,
    optional_components: usize,
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (ident, name) = (&input.ident, input.ident.unraw().to_string());
    let [descriptor, out, reader] = ["class", "out", "input"].map(local);
    let fields = fields(input)?;
    let attributes = Attributes::parse(&input.attrs, Place::Class)?;
    let (settings, was) = (class::assignments(&descriptor, &name, &attributes)?, attributes.former_names()?);
    let mut members = Members::default();
    for (field, ident) in fields.iter().filter_map(|field| Some((field, field.ident.as_ref()?))) {
        members.add(field, ident)?;
    }
    let in_order = || members.properties.iter().chain(&members.components);
    let describe = in_order().map(|code| &code.describe);
    let write = in_order().map(|code| &code.write);
    let read = in_order().map(|code| &code.read);
    let skipped = &members.skipped;
    let constants = members.constants.iter().map(|(.., constant)| constant);
    Ok(quote! {
        impl #ident {
            #(#constants)*
        }

        #[automatically_derived]
        impl ::repgraph::Replicate for #ident {
            fn describe_class() -> ::core::result::Result<::repgraph::__private::ClassDescriptor, ::repgraph::Error> {
                let mut #descriptor = ::repgraph::__private::ClassDescriptor::new::<Self>(#name, #was);
                #settings
                #(#describe)*
                ::core::result::Result::Ok(#descriptor)
            }

            fn write_fields(
                &self,
                #out: &mut ::repgraph::__private::StateWriter<'_>,
            ) -> ::core::result::Result<(), ::repgraph::Error> {
                #(#write)*
                ::core::result::Result::Ok(())
            }

            // A struct expression evaluates its fields in the order written.
            fn read_fields(#reader: &mut ::repgraph::__private::StateReader<'_>) -> Self {
                Self { #(#read,)* #(#skipped: ::core::default::Default::default(),)* }
            }
        }
    })
}

fn fields(input: &DeriveInput) -> Result<&Fields> {
    let Data::Struct(data) = &input.data else {
        let message = "a class is a struct: for an enum, derive `Value` and make it a field of a class";
        return Err(Error::new(input.ident.span(), message));
    };
    if !input.generics.params.is_empty() {
        let message = "a class cannot be generic: write a struct for each type";
        return Err(Error::new_spanned(&input.generics, message));
    }
    if matches!(data.fields, Fields::Unnamed(_)) {
        let message = "a class's fields need names, which its properties take: write `{ name: Type }`";
        return Err(Error::new_spanned(&data.fields, message));
    }
    Ok(&data.fields)
}

impl<'a> Members<'a> {
    fn add(&mut self, field: &Field, ident: &'a Ident) -> Result<()> {
        let attributes = Attributes::parse(&field.attrs, Place::ClassField)?;
        if attributes.has("skip") {
            if let Some(other) = attributes.iter().find(|entry| entry.name != "skip") {
                return Err(other.error(format!("a skipped field is not sent: remove `{}`", other.name)));
            }
            self.skipped.push(ident);
        } else if attributes.has("component") {
            self.add_component(ident, &field.ty, &attributes)?;
        } else {
            if let Some(position) = attributes.get("position") {
                self.set_position(ident, &field.ty, position)?;
            }
            self.add_constant(field, ident)?;
            self.properties.push(property(ident, &field.ty, &attributes)?);
        }
        if self.properties.len() + self.optional_components > MAX_PROPERTIES {
            let message = format!(
                "a class has at most {MAX_PROPERTIES} properties, and an optional component counts as one more: group \
                 some in a struct that derives `Value`"
            );
            return Err(Error::new(ident.span(), message));
        }
        Ok(())
    }

    fn set_position(&mut self, ident: &'a Ident, ty: &Type, key: &Entry) -> Result<()> {
        if let Some(first) = self.position.replace(ident) {
            return Err(key.error(format!("a class has one position, and `{first}` is it already: keep one")));
        }
        if types::primitive(ty).is_some() || types::inside_option(ty).is_some() {
            return Err(Error::new_spanned(
                ty,
                "a position is two or three floats: write `Vec3`, `Vec2` or `[f32; 3]`",
            ));
        }
        Ok(())
    }

    fn add_constant(&mut self, Field { vis, ty, .. }: &Field, ident: &'a Ident) -> Result<()> {
        let name = ident.unraw().to_string();
        // The compiler does not report what a macro made as unused. An `allow` would break a crate that forbids the lint.
        let constant = Ident::new(&name.to_uppercase(), Span::call_site());
        if let Some((_, other, _)) = self.constants.iter().find(|(known, ..)| *known == constant) {
            let message = format!("`{other}` and `{ident}` would both have the constant `{constant}`: rename one");
            return Err(Error::new(ident.span(), message));
        }
        let (doc, index) = (format!("Names the property `{name}`."), Literal::usize_unsuffixed(self.constants.len()));
        let item = quote! {
            #[doc = #doc]
            #vis const #constant: ::repgraph::Property<Self, #ty> = ::repgraph::Property::at(#index);
        };
        self.constants.push((constant, ident, item));
        Ok(())
    }

    fn add_component(&mut self, ident: &Ident, ty: &Type, attributes: &Attributes) -> Result<()> {
        if let Some(other) = attributes.iter().find(|entry| entry.name != "component") {
            let message = format!("a component takes no other key: put `{}` on the component's own fields", other.name);
            return Err(other.error(message));
        }
        let inner = types::inside_option(ty);
        let (optional, ty) = (inner.is_some(), inner.unwrap_or(ty));
        types::check(ty)?;
        if types::primitive(types::encoded(ty)).is_some() {
            let message =
                "a component is a struct that derives `Replicate`: remove `component` to make this a property";
            return Err(Error::new_spanned(ty, message));
        }
        let [descriptor, out, reader] = ["class", "out", "input"].map(local);
        let (write, read) = if optional {
            (quote!(#out.optional::<#ty>(self.#ident.as_ref())), quote!(#reader.optional::<#ty>()))
        } else {
            let component = quote!(<#ty as ::repgraph::Replicate>);
            (quote!(#component::write_fields(&self.#ident, #out)), quote!(#component::read_fields(#reader)))
        };
        let describe = quote!(#descriptor.component::<#ty>(#optional)?;);
        self.components.push(Code { describe, write: quote!(#write?;), read: quote!(#ident: #read) });
        self.optional_components += usize::from(optional);
        Ok(())
    }
}

/// Each use names the type, so that the compiler points there when it is not a `Value`.
fn property(ident: &Ident, ty: &Type, attributes: &Attributes) -> Result<Code> {
    let [descriptor, out, reader, hints, settings] = ["class", "out", "input", "hints", "settings"].map(local);
    let (name, encoding) = (ident.unraw().to_string(), encoding::assignments(&hints, attributes, ty)?);
    let assignments = attributes.iter().filter(|entry| !entry.is_encoding() && entry.name != "was").map(|entry| {
        let setting = entry.setting();
        if let Argument::Choice(word) = &entry.argument {
            let condition = variant(&word.to_string());
            quote!(#settings.#setting = ::repgraph::__private::Condition::#condition;)
        } else {
            quote!(#settings.#setting = true;)
        }
    });
    let was = attributes.former_names()?;
    Ok(Code {
        describe: quote!({
            let mut #hints = <::repgraph::__private::Hints as ::core::default::Default>::default();
            #encoding
            let #settings = #descriptor.property::<#ty>(#name, #was, &#hints)?;
            #(#assignments)*
        }),
        write: quote!(#out.property::<#ty>(&self.#ident)?;),
        read: quote!(#ident: #reader.property::<#ty>()),
    })
}
