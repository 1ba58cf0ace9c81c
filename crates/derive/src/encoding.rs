//! A field's encoding keys: their checks, and the code that puts them in the library's `Hints`.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{Error, Expr, ExprRange, RangeLimits, Result, Type};

use crate::attributes::{Attributes, Entry};
use crate::tokens::{check_literal, float, literal};
use crate::types::{self, Primitive};

/// Statements that fill in `hints` for a field of type `ty`.
pub(crate) fn assignments(hints: &Ident, attributes: &Attributes, ty: &Type) -> Result<TokenStream> {
    types::check(ty)?;
    let primitive = types::primitive(types::encoded(ty));
    let mut statements = TokenStream::new();
    for entry in attributes.iter().filter(|entry| entry.is_encoding()) {
        let (setting, value) = (entry.setting(), value(entry)?);
        if let Some((primitive, name)) = &primitive {
            check_applies(entry, attributes, *primitive, name)?;
        }
        statements.extend(quote!(#hints.#setting = #value;));
    }
    Ok(statements)
}

fn value(entry: &Entry) -> Result<TokenStream> {
    let Some(expression) = entry.expression() else { return Ok(quote!(true)) };
    let value = match entry.name {
        "precision" => {
            check_literal(expression, |step| step > 0.0, "`precision` must be positive, such as 0.01")?;
            float(expression)?
        }
        "range" => {
            let (min, max) = bounds(expression)?;
            let (min, max) = (float(min)?, float(max)?);
            quote!((#min, #max))
        }
        name => {
            let message = format!("`{name}` must be a whole number, and not negative");
            check_literal(expression, |count| count >= 0.0 && count.fract() == 0.0, &message)?;
            quote!(#expression)
        }
    };
    Ok(quote!(::core::option::Option::Some(#value)))
}

fn bounds(range: &Expr) -> Result<(&Expr, &Expr)> {
    let Expr::Range(ExprRange { start: Some(min), limits: RangeLimits::Closed(_), end: Some(max), .. }) = range else {
        return Err(Error::new_spanned(range, "a range includes both of its ends: write `range = min..=max`"));
    };
    if literal(min).zip(literal(max)).is_some_and(|(min, max)| min > max) {
        return Err(Error::new_spanned(range, "a range must rise: write the lower end first"));
    }
    Ok((min, max))
}

fn check_applies(entry: &Entry, attributes: &Attributes, primitive: Primitive, type_name: &str) -> Result<()> {
    let advice = match (primitive, entry.name, entry.expression()) {
        (Primitive::Integer { min, max }, "range", Some(range)) => {
            let message = format!("each end of the range must be a whole number that fits in `{type_name}`");
            let fits = |end: f64| end.fract() == 0.0 && (min..=max).contains(&end);
            return <[_; 2]>::from(bounds(range)?).into_iter().try_for_each(|end| check_literal(end, fits, &message));
        }
        (Primitive::Float, "precision" | "range", _) if attributes.has("angle") => {
            return Err(entry.error(format!("`{}` does not apply to an `angle`: write `bits = n`", entry.name)));
        }
        (Primitive::Float, "range", _) if !attributes.has("precision") => {
            return Err(entry.error("a float with a range needs a precision too, such as `precision = 0.01`"));
        }
        (Primitive::Float, "bits", Some(bits)) if attributes.has("angle") => {
            return check_literal(bits, |bits| (1.0..=24.0).contains(&bits), "an angle takes from 1 to 24 bits");
        }
        (Primitive::Float, "precision" | "range" | "angle", _) | (Primitive::String, "max_len", _) => return Ok(()),
        (Primitive::Float, ..) => "a float takes `precision` and `range`, or `angle` and `bits`",
        (Primitive::Integer { .. }, ..) => "an integer takes only `range = min..=max`",
        (Primitive::String, ..) => "a string takes only `max_len = n`",
        (Primitive::Bool, ..) => "it is always one bit, so remove the key",
    };
    Err(entry.error(format!("`{}` does not apply to `{type_name}`: {advice}", entry.name)))
}
