//! Declarations for the npm package. docs/browsers.md has the table of types.

use repgraph::__private::{CallKind, Member, Type, calls_of, members_of};
use repgraph::Schema;

use super::names::{Scope, is_identifier, quoted};

const RESERVED: &str = "Array Map Record Uint8Array any await bigint boolean break case catch class const continue \
                        debugger default delete do else enum export extends false finally for function if implements \
                        import in instanceof interface let never new null number object package private protected \
                        public return static string super switch symbol this throw true try typeof undefined unknown \
                        var void while with yield as asserts infer keyof readonly unique";

pub(super) fn write(schema: &Schema, game: &str) -> Vec<String> {
    let (mut lines, mut scope) = (Vec::new(), Scope::new(RESERVED));
    let game = scope.claim(game);
    let [mut classes, mut server_calls, mut client_calls, mut messages] = [const { Vec::new() }; 4];
    let mut input = "never".to_owned();
    for class in schema.classes() {
        let name = scope.claim(class.name());
        lines.push(format!("export interface {name} {{"));
        for member in members_of(class) {
            let mark = if member.is_optional && member.property.is_some() { "?" } else { "" };
            lines.push(format!(
                "  {}{mark}: {};",
                key(member.name),
                spell(member.property.map_or(&Type::Bool, |it| it.1))
            ));
        }
        lines.push("}\n".into());
        classes.push(format!("{}: {name}", key(class.name())));
    }
    for call in calls_of(schema) {
        let name = scope.claim(&call.name);
        lines.push(format!("export type {name} = {};\n", spell(&call.payload)));
        let entry = format!("{}: {name}", key(&call.name));
        match call.kind {
            _ if call.input => input = name,
            CallKind::Server => server_calls.push(entry),
            CallKind::Client | CallKind::Multicast => client_calls.push(entry),
            CallKind::Message => messages.push(entry),
        }
    }
    lines.push(format!("/** For `connect<{game}>`. */\nexport interface {game} {{"));
    let groups =
        [("classes", classes), ("serverCalls", server_calls), ("clientCalls", client_calls), ("messages", messages)];
    lines.extend(groups.map(|(group, entries)| format!("  {group}: {};", object(&entries))));
    lines.push(format!("  input: {input};\n}}"));
    lines
}

fn key(name: &str) -> String {
    if is_identifier(name) { name.into() } else { quoted(name) }
}

fn object(entries: &[String]) -> String {
    if entries.is_empty() { "Record<never, never>".into() } else { format!("{{ {} }}", entries.join("; ")) }
}

fn tuple(parts: impl Iterator<Item = String>) -> String {
    format!("[{}]", parts.collect::<Vec<_>>().join(", "))
}

fn spell(of: &Type) -> String {
    match of {
        Type::Bool => "boolean".into(),
        Type::Integer { bits: 64, .. } => "bigint".into(),
        Type::Integer { .. } | Type::Float { .. } | Type::Angle { .. } => "number".into(),
        Type::Rotation { .. } => "[number, number, number, number]".into(),
        Type::Reference => "bigint | null".into(),
        Type::String { .. } => "string".into(),
        Type::Bytes { .. } => "Uint8Array".into(),
        Type::Option(of) if is_nullable(of) => format!("{{ value: {} }} | null", spell(of)),
        Type::Option(of) => format!("{} | null", spell(of)),
        Type::Array { of, len: len @ ..=4 } => tuple(std::iter::repeat_n(spell(of), *len)),
        Type::Array { of, .. } | Type::List { of, .. } => format!("Array<{}>", spell(of)),
        Type::Map { key, value, .. } => format!("Map<{}, {}>", spell(key), spell(value)),
        Type::Struct { fields, .. } => structure(fields),
        Type::Enum { variants, .. } => {
            let is_plain = variants.iter().all(|variant| variant.fields.is_empty());
            let spelt = variants.iter().map(|variant| match quoted(&variant.name) {
                name if is_plain => name,
                name if variant.fields.is_empty() => format!("{{ variant: {name} }}"),
                name => format!("{{ variant: {name}; value: {} }}", structure(&variant.fields)),
            });
            spelt.collect::<Vec<_>>().join(" | ")
        }
    }
}

fn structure(fields: &[Member]) -> String {
    let is_tuple = !fields.is_empty() && fields.iter().enumerate().all(|(at, field)| field.name == at.to_string());
    match fields {
        [only] if is_tuple => spell(&only.of),
        _ if is_tuple => tuple(fields.iter().map(|field| spell(&field.of))),
        _ => object(&Vec::from_iter(fields.iter().map(|field| format!("{}: {}", key(&field.name), spell(&field.of))))),
    }
}

/// Whether `null` is one of its values, so that an option of it needs a wrapper.
fn is_nullable(of: &Type) -> bool {
    match of {
        Type::Struct { fields, .. } => matches!(&fields[..], [only] if only.name == "0" && is_nullable(&only.of)),
        _ => matches!(of, Type::Option(_) | Type::Reference),
    }
}
