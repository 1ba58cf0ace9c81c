//! The page's files: those in page/, and the game, which is built for wasm32 here.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wasm_bindgen_cli_support::Bindgen;

const TARGET: &str = "wasm32-unknown-unknown";

/// By their path in an address.
pub(crate) type Files = HashMap<String, Vec<u8>>;

pub(crate) fn build() -> Result<Files> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = Files::new();
    for entry in fs::read_dir(package.join("page"))? {
        let entry = entry?;
        files.insert(format!("/{}", entry.file_name().display()), fs::read(entry.path())?);
    }
    let wasm = compile(&package.join("../../.."))?;
    let mut bound = Bindgen::new().input_path(wasm).web(true)?.omit_default_module_path(false).generate_output()?;
    files.insert("/game/arena_page.js".into(), bound.js().into());
    files.extend(
        bound.local_modules().iter().map(|(path, text)| (format!("/game/snippets/{path}"), text.clone().into())),
    );
    files.insert("/game/arena_page_bg.wasm".into(), bound.wasm_mut().emit_wasm());
    Ok(files)
}

fn compile(root: &Path) -> Result<PathBuf> {
    let built = root.join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into())).join("cross");
    let mut cargo = Command::new(if cfg!(windows) { "cargo".into() } else { root.join("scripts/with-target") });
    if cfg!(not(windows)) {
        cargo.args([TARGET, "cargo"]);
    }
    cargo.args(["rustc", "--locked", "--package", "arena-browser", "--lib", "--crate-type", "cdylib"]);
    cargo.args(["--profile", "web", "--target", TARGET, "--target-dir"]).arg(&built).current_dir(root);
    // Those that `cargo run` has set would make build scripts run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            cargo.env_remove(name);
        }
    }
    let status = cargo.status().context("cannot run cargo")?;
    ensure!(status.success(), "the game did not build for a browser (it needs: rustup target add {TARGET})");
    Ok(built.join(TARGET).join("web/arena_page.wasm"))
}
