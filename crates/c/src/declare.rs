//! Declaring a schema with no JSON. It writes a manifest, so that there is one set of rules.

use std::ffi::c_char;

use repgraph::Schema;
use serde_json::{Value, json};

use crate::handles::{Handle, Kind, Object};
use crate::layout::FieldType;
use crate::pointers::{Growing, Out, optional_text, text};
use crate::status::{Result, Status, guard};

/// A class. Zero is each setting's default.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ClassDeclaration {
    /// `sizeof(RepgraphClassDeclaration)`
    pub struct_size: u32,
    /// Its name.
    pub name: *const c_char,
    /// How far away it is relevant. 150 by default.
    pub cull_distance: f32,
    /// Its share of a tight budget. 1 by default.
    pub priority: f32,
    /// The most updates a second. Every tick by default.
    pub frequency: f32,
    /// It is relevant to everyone.
    pub is_always_relevant: bool,
    /// It is relevant only to its owner.
    pub is_owner_only: bool,
    /// It sleeps from the start.
    pub is_dormant: bool,
    /// It is left out of saves.
    pub is_transient: bool,
}

/// A call, a message or the input.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CallDeclaration {
    /// `sizeof(RepgraphCallDeclaration)`
    pub struct_size: u32,
    /// Its name.
    pub name: *const c_char,
    /// "server", "client", "multicast", "message" or "input".
    pub kind: *const c_char,
    /// It may be lost. An input always may.
    pub is_unreliable: bool,
}

/// A property of a class, or a field of a call. Zero or null is each setting's default.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PropertyDeclaration {
    /// `sizeof(RepgraphPropertyDeclaration)`
    pub struct_size: u32,
    /// Its name.
    pub name: *const c_char,
    /// A `RepgraphFieldType`. `SLICE` is bytes here, and a `STRUCT` can be declared only in a manifest.
    pub field_type: u32,
    /// Makes it an array of so many.
    pub count: u32,
    /// The most bytes in a string or in bytes. 4,096 by default.
    pub max_len: u32,
    /// Makes a float an angle of so many bits, or four floats a rotation.
    pub bits: u32,
    /// The step that a float is rounded to.
    pub precision: f64,
    /// With `max`, the range of a number.
    pub min: f64,
    /// With `min`, the range of a number.
    pub max: f64,
    /// Who sees a property, such as "owner_only". Everyone by default.
    pub condition: *const c_char,
    /// It is where the actor is: two or three floats.
    pub is_position: bool,
}

// SAFETY: each begins with its size, and has only numbers, flags and pointers.
unsafe impl Growing for ClassDeclaration {
    const NAME: &str = "class declaration";
}

// SAFETY: as above.
unsafe impl Growing for CallDeclaration {
    const NAME: &str = "call declaration";
}

// SAFETY: as above.
unsafe impl Growing for PropertyDeclaration {
    const NAME: &str = "property declaration";
}

#[derive(Default)]
struct Builder {
    classes: Vec<Value>,
    calls: Vec<Value>,
    is_in_call: bool,
}

impl Object for Builder {
    const KIND: Kind = Kind::Builder;
}

impl Builder {
    unsafe fn add_property(&mut self, given: &PropertyDeclaration) -> Result {
        let (name, condition) = (text(given.name, "name")?, optional_text(given.condition, "condition")?);
        let mut property = json!({"name": name, "type": given.wire_type(name)?});
        let list = match (self.classes.last_mut(), self.calls.last_mut().filter(|_| self.is_in_call)) {
            (_, Some(_)) if condition.is_some() || given.is_position => {
                return Err(Status::Invalid.because(format!("{name} is in a call, so it has no condition or position")));
            }
            (_, Some(call)) => &mut call["type"]["struct"]["fields"],
            (Some(class), None) => {
                property["condition"] = condition.unwrap_or("always").into();
                property["position"] = given.is_position.into();
                &mut class["properties"]
            }
            (None, None) => return Err(Status::Invalid.because(format!("declare a class or a call before {name}"))),
        };
        list.as_array_mut().expect("it was made as a list").push(property);
        Ok(())
    }
}

impl PropertyDeclaration {
    fn wire_type(&self, name: &str) -> Result<Value> {
        use FieldType::*;
        let wrong = |complaint: &str| Status::Invalid.because(format!("{name}: {complaint}"));
        let known = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, Actor, String, Slice];
        let field_type = known.into_iter().find(|&known| known as u32 == self.field_type);
        let field_type = field_type.ok_or_else(|| wrong("its field_type is none that can be declared here"))?;
        let range = Some([self.min, self.max]).filter(|range| *range != [0.0; 2]);
        let precision = Some(self.precision).filter(|&precision| precision != 0.0);
        let max_len = if self.max_len == 0 { 4096 } else { self.max_len };
        let integer = |bits: u32, signed| json!({"integer": {"bits": bits, "signed": signed, "range": range.map(|it| it.map(|end| end as i64))}});
        let float = |bits: u32| json!({"float": {"bits": bits, "precision": precision, "range": range}});
        let one = match field_type {
            _ if ![self.min, self.max, self.precision].iter().all(|it| it.is_finite()) => {
                return Err(wrong("its precision and range must be finite"));
            }
            F32 if self.bits != 0 && (precision.is_some() || range.is_some()) => {
                return Err(wrong("an angle or a rotation has bits, and no precision or range"));
            }
            F32 if self.bits != 0 && self.count == 4 => return Ok(json!({"rotation": {"bits": self.bits}})),
            F32 if self.bits != 0 => json!({"angle": {"bits": self.bits}}),
            _ if self.bits != 0 => return Err(wrong("only an F32 has bits")),
            F32 => float(32),
            F64 => float(64),
            _ if precision.is_some() => return Err(wrong("only a float has a precision")),
            U8 | I8 => integer(8, field_type == I8),
            U16 | I16 => integer(16, field_type == I16),
            U32 | I32 => integer(32, field_type == I32),
            U64 | I64 => integer(64, field_type == I64),
            _ if range.is_some() => return Err(wrong("only a number has a range")),
            Bool => json!("bool"),
            Actor => json!("reference"),
            String => json!({"string": {"max_len": max_len}}),
            Slice | Struct => json!({"bytes": {"max_len": max_len}}),
        };
        Ok(if self.count == 0 { one } else { json!({"array": {"of": one, "len": self.count}}) })
    }
}

/// Starts to declare a schema. Nested types and components need a manifest instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_builder_new(builder: *mut Handle) -> Status {
    guard(|| {
        let out = Out::new(builder, "builder")?;
        Builder::default().into_handle().map(|handle| out.set(handle))
    })
}

/// Adds a class. The properties that follow are its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_builder_add_class(builder: Handle, declaration: *const ClassDeclaration) -> Status {
    guard(|| {
        let given = ClassDeclaration::read(declaration)?;
        let mut settings = json!({
            "always_relevant": given.is_always_relevant,
            "owner_only": given.is_owner_only,
            "dormancy": if given.is_dormant { "all" } else { "awake" },
            "transient": given.is_transient,
        });
        let numbers =
            [("cull_distance", given.cull_distance), ("priority", given.priority), ("frequency", given.frequency)];
        for (name, number) in numbers.into_iter().filter(|(_, number)| *number != 0.0) {
            if number.is_nan() {
                return Err(Status::Invalid.because(format!("{name} is NaN")));
            }
            settings[name] = number.clamp(f32::MIN, f32::MAX).into();
        }
        let class = json!({"name": text(given.name, "name")?, "settings": settings, "properties": []});
        Builder::with(builder, |builder| {
            builder.classes.push(class);
            builder.is_in_call = false;
            Ok(())
        })
    })
}

/// Adds a call. The properties that follow are the fields of its struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_builder_add_call(builder: Handle, declaration: *const CallDeclaration) -> Status {
    guard(|| {
        let given = CallDeclaration::read(declaration)?;
        let (name, kind) = (text(given.name, "name")?, text(given.kind, "kind")?);
        let call = json!({
            "name": name,
            "kind": if kind == "input" { "message" } else { kind },
            "input": kind == "input",
            "unreliable": kind == "input" || given.is_unreliable,
            "type": {"struct": {"name": name, "fields": []}},
        });
        Builder::with(builder, |builder| {
            builder.calls.push(call);
            builder.is_in_call = true;
            Ok(())
        })
    })
}

/// Adds a property to the class or the call that was added last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_builder_add_property(
    builder: Handle,
    declaration: *const PropertyDeclaration,
) -> Status {
    guard(|| Builder::with(builder, |builder| builder.add_property(&PropertyDeclaration::read(declaration)?)))
}

/// Checks all that was declared, and makes the schema. The builder is still the caller's to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_builder_build(builder: Handle, schema: *mut Handle) -> Status {
    guard(|| {
        let out = Out::new(schema, "schema")?;
        let manifest = Builder::with(builder, |it| Ok(json!({"format": 1, "classes": it.classes, "calls": it.calls})))?;
        Schema::from_manifest(&manifest.to_string())?.into_handle().map(|handle| out.set(handle))
    })
}
