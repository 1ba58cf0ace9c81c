//! Putting a schema together, from Rust types and from manifests.

use std::any::TypeId;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::call::{Call, CallDescriptor, CallKind, CallType, StreamSettings};
use super::class::Class;
use super::descriptor::{ClassDescriptor, ClassSettings, Replicate};
use super::manifest::{Manifest, Stream};
use super::mapping::hash_names;
use super::names::{check_labels, keep};
use super::{CALL_STREAM, MAX_NAMED_STREAMS, MAX_TYPES, Schema, Tables, hash_numbers};
use crate::error::{Error, Result};
use crate::ids::ClassId;

/// Collects the classes and calls of a [`Schema`].
#[derive(Debug, Default)]
#[must_use]
pub struct SchemaBuilder {
    manifest: Manifest,
    /// The first that came up.
    error: Option<Error>,
}

impl SchemaBuilder {
    fn add<T>(mut self, item: Result<T>, add: impl FnOnce(&mut Manifest, T)) -> Self {
        match item {
            Ok(item) => add(&mut self.manifest, item),
            Err(error) => self.error = self.error.or(Some(error)),
        }
        self
    }

    /// Adds a class.
    pub fn class<C: Replicate>(self) -> Self {
        self.class_with::<C>(|_| ())
    }

    /// Adds a class, with changes to the settings that its attributes give.
    pub fn class_with<C: Replicate>(self, tune: impl FnOnce(&mut ClassSettings)) -> Self {
        self.add(C::describe_class(), |manifest, mut class| {
            tune(&mut class.settings);
            manifest.classes.push(class);
        })
    }

    /// Adds a class that was put together at run time. No promise covers it.
    #[doc(hidden)]
    pub fn described_class(self, class: Result<ClassDescriptor>) -> Self {
        self.add(class, |manifest, class| manifest.classes.push(class))
    }

    /// Adds a call or a message.
    pub fn call<C: Call>(self) -> Self {
        self.add(C::describe_call(), |manifest, call| manifest.calls.push(call))
    }

    /// Adds a message, as [`call`](Self::call) does, and makes it the players' [`Input`](crate::Input). It must be
    /// `#[net(message, unreliable)]`, and a schema has at most one.
    pub fn input<I: Call>(self) -> Self {
        self.add(I::describe_call(), |manifest, call| manifest.calls.push(CallDescriptor { input: true, ..call }))
    }

    /// Tunes a stream that messages name. A stream that is not tuned has the default settings.
    pub fn stream(mut self, name: &'static str, settings: StreamSettings) -> Self {
        self.manifest.streams.push(Stream { name: name.into(), settings });
        self
    }

    /// Adds every class, call and stream of a manifest, such as a mod's, and takes its version if it has one.
    pub fn manifest(self, json: &str) -> Self {
        self.add(Manifest::from_json(json), |manifest, more| {
            manifest.classes.extend(more.classes);
            manifest.calls.extend(more.calls);
            manifest.streams.extend(more.streams);
            if !more.version.is_empty() {
                manifest.version = more.version;
            }
        })
    }

    /// Gives it a name such as `"1.4"`, by which a server's game can tell which build a client has.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.manifest.version = version.into();
        self
    }

    /// Checks everything that was added. The error names the first class, property or call that is wrong.
    pub fn build(self) -> Result<Schema> {
        let Self { manifest, error } = self;
        if manifest.classes.len().max(manifest.calls.len()) > MAX_TYPES {
            return Err(Error::Limit { name: "the number of classes, and of calls,", limit: MAX_TYPES });
        }
        error.map_or(Ok(()), Err)?;
        check_labels(manifest.classes.iter().map(ClassDescriptor::label)).map_err(Error::Invalid)?;
        check_labels(manifest.calls.iter().map(CallDescriptor::label)).map_err(Error::Invalid)?;
        let (mut classes, mut class_of) = (Vec::new(), FxHashMap::default());
        for (class, id) in manifest.classes.iter().zip((0..).map(ClassId)) {
            note_type(&mut class_of, class.type_id, &class.name, id)?;
            classes.push(Class::new(id, class)?);
        }
        let (mut calls, mut call_of, mut streams) = (Vec::new(), FxHashMap::default(), vec![Default::default(); 2]);
        for (index, call) in manifest.calls.iter().enumerate() {
            note_type(&mut call_of, call.type_id, &call.name, index)?;
            let stream = call.stream.as_ref().map_or(Ok(CALL_STREAM), |name| open_stream(&mut streams, name))?;
            calls.push(Arc::new(CallType::new(index, stream, call)?));
        }
        let input = find_input(&manifest.calls)?;
        for Stream { name, settings } in &manifest.streams {
            settings.check(name)?;
            let named = streams[2..].iter_mut().find(|(known, _)| known == name);
            named.ok_or_else(|| Error::invalid(format!("no message names the stream \"{name}\"")))?.1 = *settings;
        }
        let mut numbers = vec![classes.len() as u64, calls.len() as u64];
        classes.iter().for_each(|class| class.fingerprint(&mut numbers));
        calls.iter().for_each(|call| call.fingerprint(&mut numbers));
        let (hash, names_hash) = (hash_numbers(&numbers), hash_names(&manifest.version, &classes, &calls));
        Ok(Schema(Arc::new(Tables { classes, calls, streams, class_of, call_of, input, hash, names_hash, manifest })))
    }
}

fn note_type<T>(table: &mut FxHashMap<TypeId, T>, type_id: Option<TypeId>, name: &str, place: T) -> Result<()> {
    match type_id.and_then(|type_id| table.insert(type_id, place)) {
        Some(_) => Err(Error::invalid(format!("{name} was added to the schema twice"))),
        None => Ok(()),
    }
}

fn open_stream(streams: &mut Vec<(&'static str, StreamSettings)>, name: &str) -> Result<usize> {
    if let Some(index) = streams[2..].iter().position(|(known, _)| *known == name) {
        return Ok(index + 2);
    }
    if streams.len() == MAX_NAMED_STREAMS + 2 {
        return Err(Error::Limit { name: "the number of named streams", limit: MAX_NAMED_STREAMS });
    }
    streams.push((keep(name)?, StreamSettings::default()));
    Ok(streams.len() - 1)
}

fn find_input(calls: &[CallDescriptor]) -> Result<Option<usize>> {
    let mut input = None;
    for (index, CallDescriptor { name, kind, unreliable, .. }) in calls.iter().enumerate().filter(|it| it.1.input) {
        if input.replace(index).is_some() {
            return Err(Error::invalid(format!("{name} is a second input: make one type of the two")));
        } else if *kind != CallKind::Message || !unreliable {
            return Err(Error::invalid(format!(
                "{name} is an input, so it must be an unreliable message: #[net(message, unreliable)]"
            )));
        }
    }
    Ok(input)
}
