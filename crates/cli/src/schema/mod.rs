//! `repgraph schema`: works on manifests.

mod c;
mod csharp;
mod names;
mod structs;
mod typescript;

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytes;
use repgraph::__private::members_of;
use repgraph::Schema;

/// More than a manifest may have in any encoding, so that a wrong file is not read to its end.
const MAX_BYTES: u64 = 16 << 20;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Says what changed between two manifests. Exits with 0 if old clients can stay, 1 if not, and 2 on an error
    Diff {
        /// The manifest of the build that players have
        old: PathBuf,
        /// That of the patch
        new: PathBuf,
    },
    /// Prints a manifest's classes and calls as another language's types
    Types {
        /// What `Schema::manifest` wrote, or one that was written by hand
        manifest: PathBuf,
        /// TypeScript declarations for the npm package, a C header, or C# structs
        #[arg(long, default_value = "ts", ignore_case = true)]
        lang: Language,
        /// The name of the TypeScript interface, the prefix in C, or the C# namespace
        #[arg(long, default_value = "Game", value_parser = names::parse)]
        name: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Language {
    #[value(alias = "typescript")]
    Ts,
    C,
    #[value(aliases = ["cs", "c#"])]
    Csharp,
}

pub(crate) fn run(command: &Command) -> ExitCode {
    let outcome = match command {
        Command::Diff { old, new } => diff(old, new),
        Command::Types { manifest, lang, name } => types(manifest, *lang, name).map(|()| true),
    };
    match outcome {
        Ok(is_good) => ExitCode::from(u8::from(!is_good)),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn read(path: &Path) -> Result<Schema> {
    let read = || {
        let mut text = String::new();
        DecodeReaderBytes::new(File::open(path)?.take(MAX_BYTES))
            .read_to_string(&mut text)
            .context("cannot read it as a manifest, which is JSON text")?;
        anyhow::Ok(Schema::from_manifest(&text)?)
    };
    read().with_context(|| path.display().to_string())
}

fn types(manifest: &Path, language: Language, name: &str) -> Result<()> {
    let write = match language {
        Language::Ts => typescript::write,
        Language::C => c::write,
        Language::Csharp => csharp::write,
    };
    let schema = read(manifest)?;
    for class in schema.classes() {
        let mut names = HashSet::new();
        if let Some(twice) = members_of(class).iter().find(|member| !names.insert(member.name)) {
            bail!(
                "{:?} has both a property and an optional component named {:?}: rename one",
                class.name(),
                twice.name
            );
        }
    }
    let lines = write(&schema, name).join("\n");
    Ok(writeln!(
        std::io::stdout(),
        "// Written by `repgraph schema types`. Run that again when the schema changes.\n\n{lines}"
    )?)
}

/// Returns whether old clients can stay.
fn diff(old: &Path, new: &Path) -> Result<bool> {
    let (old, new, mut out) = (read(old)?, read(new)?, std::io::stdout().lock());
    let changes = new.changes_since(&old);
    for change in &changes {
        writeln!(out, "{}{}", if change.is_breaking() { "BREAKING: " } else { "" }, printable(&change.to_string()))?;
    }
    let can_stay = !changes.iter().any(|change| change.is_breaking());
    let verdict = match (can_stay, changes.is_empty() && old.hash() == new.hash()) {
        (true, true) => "Nothing changed that clients see. Old clients can stay.",
        (true, false) => "\nOld clients can stay, if the server has the old manifest in ServerConfig::earlier.",
        (false, _) if changes.iter().any(|change| change.breaks_saves()) => {
            "\nOld clients cannot stay, and old saves and replays do not open."
        }
        (false, _) => "\nOld clients cannot stay, and old replays do not open. Old saves do.",
    };
    writeln!(out, "{verdict}")?;
    Ok(can_stay)
}

/// A name from a file must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
