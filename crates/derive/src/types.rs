//! What can be told from the way that a field's type is written. An alias hides it, and then the library checks.

use syn::{Error, GenericArgument, PathArguments, Result, Type};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Primitive {
    Bool,
    Integer { min: f64, max: f64 },
    Float,
    String,
}

/// Looks through parentheses, and the invisible ones that `macro_rules!` adds.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// The name and type arguments of what may be a standard type: a lone name, or a path into the standard library.
fn standard(ty: &Type) -> Option<(String, Vec<&Type>)> {
    let Type::Path(path) = bare(ty) else { return None };
    let segments = &path.path.segments;
    let in_library = ["std", "core", "alloc"].iter().any(|name| segments[0].ident == name);
    let last = segments.last().filter(|_| path.qself.is_none() && (segments.len() == 1 || in_library))?;
    let mut types = Vec::new();
    if let PathArguments::AngleBracketed(arguments) = &last.arguments {
        types.extend(arguments.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        }));
    }
    Some((last.ident.to_string(), types))
}

/// The `T` of `Option<T>`.
pub(crate) fn inside_option(ty: &Type) -> Option<&Type> {
    standard(ty).filter(|(name, _)| name == "Option")?.1.first().copied()
}

pub(crate) fn primitive(ty: &Type) -> Option<(Primitive, String)> {
    let (name, _) = standard(ty)?;
    let primitive = match name.as_str() {
        "bool" => Primitive::Bool,
        "f32" | "f64" => Primitive::Float,
        "String" => Primitive::String,
        "u8" | "u16" | "u32" | "u64" => Primitive::Integer { min: 0.0, max: 2_f64.powi(name[1..].parse().ok()?) - 1.0 },
        "i8" | "i16" | "i32" | "i64" => {
            let half = 2_f64.powi(name[1..].parse().ok()?) / 2.0;
            Primitive::Integer { min: -half, max: half - 1.0 }
        }
        _ => return None,
    };
    Some((primitive, name))
}

/// The type that a field's encoding keys reach: options and arrays pass them all on.
pub(crate) fn encoded(ty: &Type) -> &Type {
    match bare(ty) {
        Type::Array(array) => encoded(&array.elem),
        _ => inside_option(ty).map_or(ty, encoded),
    }
}

/// Refuses the types for which there is better advice than "derive `Value`".
pub(crate) fn check(ty: &Type) -> Result<()> {
    let problem = match (bare(ty), standard(ty)) {
        (Type::Reference(_) | Type::Ptr(_), _) => {
            "a reference or pointer cannot be replicated: own the value (`String`, `Vec<T>`), or use `ActorRef` for \
             another actor"
        }
        (Type::Array(array), _) => return check(&array.elem),
        (Type::Tuple(tuple), _) => return tuple.elems.iter().try_for_each(check),
        (_, Some((name, arguments))) => match name.as_str() {
            "usize" => "the size of `usize` differs between platforms: write `u32` or `u64`",
            "isize" => "the size of `isize` differs between platforms: write `i32` or `i64`",
            "u128" | "i128" => "an integer has at most 64 bits: write `[u64; 2]`",
            "char" => "a `char` cannot be replicated: write `u32` or `String`",
            "Option" | "Vec" | "BTreeMap" | "HashMap" => return arguments.into_iter().take(2).try_for_each(check),
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    Err(Error::new_spanned(ty, problem))
}
