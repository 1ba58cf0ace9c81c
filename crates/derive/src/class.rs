//! The keys above a class, as the code that puts them in its settings.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Error, Expr, Result};

use crate::attributes::{Argument, Attributes, Entry};
use crate::tokens::{bare, check_literal, float, local, variant};

/// Statements that tune `descriptor`, which describes the class of that name.
pub(crate) fn assignments(descriptor: &Ident, class: &str, attributes: &Attributes) -> Result<TokenStream> {
    attributes.one_of(&["always_relevant", "owner_only"])?;
    let assign = |entry: &Entry| {
        let (setting, value) = (entry.setting(), value(class, entry)?);
        Ok(quote!(#descriptor.settings.#setting = #value;))
    };
    attributes.iter().filter(|entry| entry.name != "was").map(assign).collect()
}

fn value(class: &str, entry: &Entry) -> Result<TokenStream> {
    match (&entry.argument, entry.name) {
        (Argument::Flag, _) => Ok(quote!(true)),
        (Argument::Choice(word), name) => {
            let (choices, choice) = (variant(name), variant(&word.to_string()));
            Ok(quote!(::repgraph::#choices::#choice))
        }
        (Argument::Expression(seconds), "linger" | "grace" | "hold") => duration(class, entry.name, bare(seconds)),
        (Argument::Expression(number), name) => {
            if name == "cull_distance" {
                check_literal(number, |distance| distance >= 0.0, "`cull_distance` must be 0 or more")?;
            } else {
                check_literal(number, |number| number > 0.0, &format!("`{name}` must be positive"))?;
            }
            let number = float(number)?;
            let number = quote!(#number as ::core::primitive::f32);
            Ok(if name == "frequency" { quote!(::core::option::Option::Some(#number)) } else { number })
        }
    }
}

fn duration(class: &str, key: &str, expression: &Expr) -> Result<TokenStream> {
    if matches!(expression, Expr::Path(path) if path.path.is_ident("never")) {
        return match key {
            "linger" => Ok(quote!(::core::time::Duration::MAX)),
            _ => Err(Error::new_spanned(expression, "only `linger` can be `never`: write a number of seconds")),
        };
    }
    check_literal(expression, |seconds| seconds >= 0.0, &format!("`{key}` must be 0 or more seconds"))?;
    let (seconds, number) = (local("seconds"), float(expression)?);
    let message = format!("{class}: {key} is {{}}; it must be a finite number of seconds, 0 or more");
    Ok(quote!({
        let #seconds = #number;
        ::core::time::Duration::try_from_secs_f64(#seconds)
            .map_err(|_| ::repgraph::Error::Invalid(::std::format!(#message, #seconds)))?
    }))
}
