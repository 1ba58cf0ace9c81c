//! A schema's types, for the bindings to other languages and engines. No promise covers it.

use super::Schema;
use super::call::CallDescriptor;
use super::class::{Class, Field};
use super::types::Type;

/// One of a class's properties, or whether one of its optional components is there.
#[derive(Clone, Copy, Debug)]
pub struct ClassMember<'a> {
    /// A component's name is put before its property's only where two would be alike.
    pub name: &'a str,
    /// With the name of its class or component before it.
    pub full_name: &'a str,
    /// Its place for [`Class::property_at`] and its type, or `None` for a component.
    pub property: Option<(usize, &'a Type)>,
    /// Whether an actor can lack it.
    pub is_optional: bool,
}

/// In the order of the bits of a change.
pub fn members_of<'a>(class: &'a Class) -> Vec<ClassMember<'a>> {
    let short = |field: &'a Field| if field.marks.is_some() { field.name.as_str() } else { class.label_of(field).name };
    let mut places = 0..;
    let member = |field: &'a Field| {
        let is_shared = class.fields.iter().filter(|other| short(other) == short(field)).count() > 1;
        ClassMember {
            name: if is_shared && field.part != 0 { &field.name } else { short(field) },
            full_name: &field.name,
            property: field.marks.is_none().then(|| (places.next().unwrap_or(0), field.kind.declared())),
            is_optional: field.needs != 0,
        }
    };
    class.fields.iter().map(member).collect()
}

/// In the order of their indices.
pub fn calls_of(schema: &Schema) -> &[CallDescriptor] {
    &schema.0.manifest.calls
}
