//! Where each name stands. The class hash leaves names out, so two schemas can share it and mean different things.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use crate::schema::Schema;
use crate::schema::call::{CallDescriptor, CallType};
use crate::schema::class::Class;
use crate::schema::descriptor::ClassDescriptor;
use crate::schema::names::{Label, any_moved};
use crate::schema::types::{Member, Type, Variant};

/// A hash of the version, and of the name of each class, property, call, field and variant, in order.
pub(in crate::schema) fn hash_names(version: &str, classes: &[Arc<Class>], calls: &[Arc<CallType>]) -> u64 {
    let mut hasher = Xxh3Default::new();
    let add = &mut |name: &str| [name.as_bytes(), &[0xff]].iter().for_each(|bytes| hasher.update(bytes));
    add(version);
    for class in classes {
        add(class.name());
        for field in &class.fields {
            add(&field.name);
            add_names(field.kind.declared(), add);
        }
    }
    for call in calls {
        add(call.name);
        add_names(call.payload.declared(), add);
    }
    hasher.digest()
}

fn add_names(of: &Type, add: &mut impl FnMut(&str)) {
    let (labels, types) = parts_of(of);
    labels.iter().flatten().for_each(|label| add(label.name));
    types.into_iter().for_each(|inner| add_names(inner, add));
}

/// The lists of names in a type, and the types just inside it.
fn parts_of(of: &Type) -> (Vec<Vec<Label<'_>>>, Vec<&Type>) {
    fn labels(fields: &[Member]) -> Vec<Label<'_>> {
        fields.iter().map(Member::label).collect()
    }
    match of {
        Type::Option(of) | Type::Array { of, .. } | Type::List { of, .. } => (Vec::new(), vec![of]),
        Type::Map { key, value, .. } => (Vec::new(), vec![key, value]),
        Type::Struct { fields, .. } => (vec![labels(fields)], fields.iter().map(|field| &field.of).collect()),
        Type::Enum { variants, .. } => {
            let mut lists = vec![variants.iter().map(Variant::label).collect()];
            lists.extend(variants.iter().map(|variant| labels(&variant.fields)));
            (lists, variants.iter().flat_map(|variant| &variant.fields).map(|field| &field.of).collect())
        }
        _ => Default::default(),
    }
}

/// Whether they have one encoding and the same names, whatever their versions.
pub(super) fn is_same(a: &Schema, b: &Schema) -> bool {
    let names = |schema: &Schema| hash_names("", schema.class_table(), schema.call_table());
    a.hash() == b.hash() && names(a) == names(b)
}

/// Whether two schemas are one under different names: they have one encoding, and no name has changed its place.
pub(crate) fn is_renaming(a: &Schema, b: &Schema) -> bool {
    a.hash() == b.hash() && keeps_places(a, b)
}

/// Whether each name that both have stands at the same place in both.
pub(crate) fn keeps_places(a: &Schema, b: &Schema) -> bool {
    let [a_classes, b_classes] =
        [a, b].map(|schema| schema.0.manifest.classes.iter().map(ClassDescriptor::label).collect::<Vec<_>>());
    let [a_calls, b_calls] =
        [a, b].map(|schema| schema.0.manifest.calls.iter().map(CallDescriptor::label).collect::<Vec<_>>());
    let mut payloads = a.call_table().iter().zip(b.call_table()).map(|(a, b)| [a, b].map(|it| it.payload.declared()));
    !any_moved(&a_classes, &b_classes)
        && !any_moved(&a_calls, &b_calls)
        && !a.classes().zip(b.classes()).any(|(a, b)| any_moved_in_class(a, b))
        && !payloads.any(|[a, b]| any_moved_in_type(a, b))
}

fn any_moved_in_class(a: &Class, b: &Class) -> bool {
    fn own_names(class: &Class) -> Vec<Label<'_>> {
        class.fields.iter().map(|field| class.label_of(field)).collect()
    }
    fn components(class: &Class) -> Vec<Label<'_>> {
        class.fields.iter().map(|field| class.parts[field.part].label()).collect()
    }
    fn full_names(class: &Class) -> Vec<Label<'_>> {
        class.fields.iter().map(|field| Label { name: &field.name, was: &[] }).collect()
    }
    // A component that was renamed has other full names, and one that was split in two has other places.
    let has_swapped_components = a.parts.len() == b.parts.len() && any_moved(&components(a), &components(b));
    any_moved(&own_names(a), &own_names(b))
        || any_moved(&full_names(a), &full_names(b))
        || has_swapped_components
        || a.fields.iter().zip(&b.fields).any(|(a, b)| any_moved_in_type(a.kind.declared(), b.kind.declared()))
}

fn any_moved_in_type(a: &Type, b: &Type) -> bool {
    let ((a_labels, a_types), (b_labels, b_types)) = (parts_of(a), parts_of(b));
    a_labels.iter().zip(&b_labels).any(|(a, b)| any_moved(a, b))
        || a_types.into_iter().zip(b_types).any(|(a, b)| any_moved_in_type(a, b))
}
