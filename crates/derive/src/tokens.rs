//! Small pieces of generated code, and the number expressions of attributes.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;
use syn::{Error, Expr, ExprLit, ExprUnary, Lit, Result, UnOp};

/// A variable that the user's expressions cannot see. The prefix keeps it clear of their constants too, which hygiene
/// does not do.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(&format!("__net_{name}"), Span::mixed_site())
}

/// The enum variant for a word: `OwnerOnly` for `owner_only`.
pub(crate) fn variant(word: &str) -> Ident {
    let name: String = word.split('_').map(|part| part[..1].to_uppercase() + &part[1..]).collect();
    Ident::new(&name, Span::call_site())
}

/// Looks through parentheses, and the invisible ones that `macro_rules!` adds.
pub(crate) fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(paren) => bare(&paren.expr),
        _ => expression,
    }
}

/// The number, if it is written out.
pub(crate) fn literal(expression: &Expr) -> Option<f64> {
    match bare(expression) {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_digits().parse().ok(),
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => number.base10_digits().parse().ok(),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => literal(expr).map(|number| -number),
        _ => None,
    }
}

/// An integer or float expression as an `f64`.
pub(crate) fn float(expression: &Expr) -> Result<TokenStream> {
    match literal(expression) {
        // A cast would take a large integer for an `i32`.
        Some(number) if number.is_finite() => {
            let number = Literal::f64_suffixed(number);
            Ok(quote!(#number))
        }
        Some(_) => Err(Error::new_spanned(expression, "this number is too large for an `f64`")),
        None if matches!(bare(expression), Expr::Lit(_)) => {
            Err(Error::new_spanned(expression, "expected a number, without quotes"))
        }
        None => Ok(quote!(((#expression) as ::core::primitive::f64))),
    }
}

/// Refuses a number that is written out and is not `valid`. The library checks the others when the schema is built.
pub(crate) fn check_literal(expression: &Expr, valid: impl Fn(f64) -> bool, message: &str) -> Result<()> {
    if literal(expression).is_none_or(valid) { Ok(()) } else { Err(Error::new_spanned(expression, message)) }
}
