//! A field's type in the twin, and the code that converts it each way.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{GenericArgument, PathArguments, Type};

const VECTORS: [&str; 11] =
    ["Vec2", "Vec3", "Vec3A", "Vec4", "Quat", "DVec2", "DVec3", "IVec2", "IVec3", "UVec2", "UVec3"];

/// The two expressions take `it` by reference on the way out, and by value on the way in. Both may use `map`.
pub(crate) struct Conversion {
    pub(crate) wire: TokenStream,
    pub(crate) outward: TokenStream,
    pub(crate) inward: TokenStream,
}

impl Conversion {
    pub(crate) fn of(own: &Type) -> Self {
        Self::special(own).unwrap_or_else(|| Self {
            wire: quote!(#own),
            outward: quote!(::core::clone::Clone::clone(it)),
            inward: quote!(it),
        })
    }

    /// `None` unless it is, or holds, an entity or a vector. Those are known by their names.
    fn special(own: &Type) -> Option<Self> {
        let segment = match own {
            Type::Group(group) => return Self::special(&group.elem),
            Type::Array(array) => {
                let (Self { wire, outward, inward }, len) = (Self::special(&array.elem)?, &array.len);
                let outward = quote!(it.each_ref().map(|it| #outward));
                return Some(Self { wire: quote!([#wire; #len]), outward, inward: quote!(it.map(|it| #inward)) });
            }
            Type::Tuple(tuple) => return Self::tuple(&Vec::from_iter(&tuple.elems)),
            Type::Path(path) => path.path.segments.last()?,
            _ => return None,
        };
        let (name, ident) = (segment.ident.to_string(), &segment.ident);
        let arguments: Vec<_> = match &segment.arguments {
            PathArguments::AngleBracketed(list) => list.args.iter().filter_map(as_type).collect(),
            _ => Vec::new(),
        };
        let (wire, outward, inward) = match (name.as_str(), &arguments[..]) {
            ("Entity", []) => {
                (quote!(::repgraph::ActorRef), quote!(map.reference(*it)), quote!(map.entity_or_placeholder(it)))
            }
            (name, []) if VECTORS.contains(&name) => {
                let wire = quote!(::repgraph::glam::#ident);
                (wire.clone(), quote!(#wire::from_array(it.to_array())), quote!(<#own>::from_array(it.to_array())))
            }
            ("Option", [Type::Path(inner)]) if inner.path.segments.last()?.ident == "Entity" => {
                let outward = quote!(it.map_or(::repgraph::ActorRef::NONE, |it| map.reference(it)));
                (quote!(::repgraph::ActorRef), outward, quote!(map.entity(it)))
            }
            ("Option", [inner]) => {
                let Self { wire, outward, inward } = Self::special(inner)?;
                (
                    quote!(::core::option::Option<#wire>),
                    quote!(it.as_ref().map(|it| #outward)),
                    quote!(it.map(|it| #inward)),
                )
            }
            ("Vec", [inner]) => {
                let Self { wire, outward, inward } = Self::special(inner)?;
                let inward = quote!(it.into_iter().map(|it| #inward).collect());
                (quote!(::std::vec::Vec<#wire>), quote!(it.iter().map(|it| #outward).collect()), inward)
            }
            ("HashMap" | "BTreeMap", [key, value]) => {
                let Self { wire, outward, inward } = Self::special(value)?;
                let outward = quote!(it.iter().map(|(key, it)| (::core::clone::Clone::clone(key), #outward)).collect());
                let inward = quote!(it.into_iter().map(|(key, it)| (key, #inward)).collect());
                (quote!(::std::collections::#ident<#key, #wire>), outward, inward)
            }
            _ => return None,
        };
        Some(Self { wire, outward, inward })
    }

    fn tuple(parts: &[&Type]) -> Option<Self> {
        parts.iter().find_map(|part| Self::special(part))?;
        let names: Vec<_> = (0..parts.len()).map(|at| format_ident!("part{at}")).collect();
        let parts: Vec<_> = parts.iter().map(|part| Self::of(part)).collect();
        let each = |code: fn(&Self) -> &TokenStream| {
            let code = parts.iter().map(code);
            quote!({ let (#(#names,)*) = it; (#({ let it = #names; #code },)*) })
        };
        let wires = parts.iter().map(|part| &part.wire);
        Some(Self { wire: quote!((#(#wires,)*)), outward: each(|it| &it.outward), inward: each(|it| &it.inward) })
    }
}

fn as_type(argument: &GenericArgument) -> Option<&Type> {
    if let GenericArgument::Type(of) = argument { Some(of) } else { None }
}
