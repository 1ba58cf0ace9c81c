//! A schema as the structs of the C API, for C and C# to spell. docs/c.md has the table of types.

use repgraph::__private::{CallDescriptor, Member, Type, calls_of, members_of};
use repgraph::{Class, Schema};

use super::names::{Scope, pascal_case};

#[derive(Clone, PartialEq)]
pub(super) enum Shape {
    Bool,
    Integer { bits: u32, signed: bool },
    Float { bits: u32 },
    Actor,
    Text,
    Slice(Box<Shape>),
    Array(Box<Shape>, usize),
    Enum(String),
    Struct(String),
}

/// By their names in the manifest. A field that holds nothing is left out.
pub(super) type Fields = Vec<(String, Shape)>;

pub(super) enum Definition<'a> {
    Enum {
        name: String,
        variants: Vec<String>,
    },
    Struct {
        name: String,
        fields: Fields,
    },
    /// With each field's bit in a change's mask.
    Class {
        name: String,
        fields: Fields,
        bits: Vec<usize>,
        class: &'a Class,
    },
    Call {
        name: String,
        fields: Fields,
        index: usize,
        call: &'a CallDescriptor,
    },
}

struct Collector<'a> {
    definitions: Vec<Definition<'a>>,
    scope: Scope,
    known: Vec<(Type, Shape)>,
}

/// Each comes after those that it names.
pub(super) fn definitions<'a>(schema: &'a Schema, reserved: &str) -> Vec<Definition<'a>> {
    let mut all = Collector { definitions: Vec::new(), scope: Scope::new(reserved), known: Vec::new() };
    // These are what a game names, so they choose first.
    let classes: Vec<_> = schema.classes().map(|class| (class, all.scope.claim(class.name()))).collect();
    let calls: Vec<_> = calls_of(schema).iter().map(|call| (call, all.scope.claim(&call.name))).collect();
    for (class, name) in classes {
        let (mut fields, mut bits) = (Fields::new(), Vec::new());
        for (bit, member) in members_of(class).into_iter().enumerate() {
            let of = member.property.map_or(&Type::Bool, |(_, of)| of);
            if let Some(shape) = all.shape(of, &(name.clone() + &pascal_case(member.name))) {
                fields.push((member.name.into(), shape));
                bits.push(bit);
            }
        }
        all.definitions.push(Definition::Class { name, fields, bits, class });
    }
    for (index, (call, name)) in calls.into_iter().enumerate() {
        let fields = match &call.payload {
            Type::Struct { fields, .. } => all.fields(fields, &name),
            other => all.fields(&[Member::new("value", &[], other.clone())], &name),
        };
        all.definitions.push(Definition::Call { name, fields, index, call });
    }
    all.definitions
}

impl Collector<'_> {
    /// `None` if it holds nothing. `place` names it, if it needs a name and has none.
    fn shape(&mut self, of: &Type, place: &str) -> Option<Shape> {
        Some(match of {
            Type::Bool => Shape::Bool,
            &Type::Integer { bits, signed, .. } => Shape::Integer { bits, signed },
            &Type::Float { bits, .. } => Shape::Float { bits },
            Type::Angle { .. } => Shape::Float { bits: 32 },
            Type::Rotation { .. } => Shape::Array(Shape::Float { bits: 32 }.into(), 4),
            Type::Reference => Shape::Actor,
            Type::String { .. } => Shape::Text,
            Type::Bytes { .. } => Shape::Slice(Shape::Integer { bits: 8, signed: false }.into()),
            Type::Array { len: 0, .. } => return None,
            Type::Array { of, len } => Shape::Array(self.shape(of, place)?.into(), *len),
            Type::List { of, .. } => Shape::Slice(self.shape(of, place)?.into()),
            Type::Map { key, value, .. } => {
                let entry = [Member::new("key", &[], (**key).clone()), Member::new("value", &[], (**value).clone())];
                Shape::Slice(self.structure(&entry, &format!("{place}Entry"))?.into())
            }
            Type::Option(of) => {
                let parts = [Member::new("has_value", &[], Type::Bool), Member::new("value", &[], (**of).clone())];
                self.structure(&parts, place)?
            }
            Type::Struct { name, .. } | Type::Enum { name, .. } => {
                if let Some((_, shape)) = self.known.iter().find(|(known, _)| known == of) {
                    return Some(shape.clone());
                }
                let shape = self.named(of, if name.is_empty() { place } else { name })?;
                self.known.push((of.clone(), shape.clone()));
                shape
            }
        })
    }

    fn named(&mut self, of: &Type, wanted: &str) -> Option<Shape> {
        let variants = match of {
            Type::Enum { variants, .. } => variants,
            Type::Struct { fields, .. } => return self.structure(fields, wanted),
            _ => return None,
        };
        let is_plain = variants.iter().all(|variant| variant.fields.is_empty());
        let name = self.scope.claim(&if is_plain { wanted.into() } else { format!("{wanted}Variant") });
        let names = variants.iter().map(|variant| variant.name.clone()).collect();
        self.definitions.push(Definition::Enum { name: name.clone(), variants: names });
        if is_plain {
            return Some(Shape::Enum(name));
        }
        let mut fields = vec![("variant".into(), Shape::Enum(name))];
        for variant in variants {
            let held = self.structure(&variant.fields, &(wanted.to_owned() + &pascal_case(&variant.name)));
            fields.extend(held.map(|shape| (variant.name.clone(), shape)));
        }
        Some(self.define(fields, wanted))
    }

    fn fields(&mut self, members: &[Member], owner: &str) -> Fields {
        let field =
            |it: &Member| Some((it.name.clone(), self.shape(&it.of, &(owner.to_owned() + &pascal_case(&it.name)))?));
        members.iter().filter_map(field).collect()
    }

    fn structure(&mut self, members: &[Member], wanted: &str) -> Option<Shape> {
        Some(self.fields(members, wanted)).filter(|fields| !fields.is_empty()).map(|fields| self.define(fields, wanted))
    }

    fn define(&mut self, fields: Fields, wanted: &str) -> Shape {
        let name = self.scope.claim(wanted);
        self.definitions.push(Definition::Struct { name: name.clone(), fields });
        Shape::Struct(name)
    }
}

impl Shape {
    /// Its `RepgraphFieldType`.
    pub(super) fn field_type(&self) -> String {
        match self {
            Self::Bool => "Bool".into(),
            Self::Integer { bits, signed } => format!("{}{bits}", if *signed { 'I' } else { 'U' }),
            Self::Float { bits } => format!("F{bits}"),
            Self::Actor => "Actor".into(),
            Self::Text => "String".into(),
            Self::Slice(_) => "Slice".into(),
            Self::Array(of, _) => of.field_type(),
            Self::Enum(_) => "U32".into(),
            Self::Struct(_) => "Struct".into(),
        }
    }
}
