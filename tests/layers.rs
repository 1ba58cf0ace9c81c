//! The library's modules import one way, in the order that `lib.rs` declares them.

use std::fs;
use std::path::{Path, PathBuf};

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn modules_in_order() -> Vec<String> {
    let root = fs::read_to_string(source().join("lib.rs")).unwrap();
    let declared = root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    declared.filter_map(|rest| rest.strip_suffix(';')).map(str::to_owned).collect()
}

fn files_of(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// What follows each `crate::` in the code. Docs may link anywhere, and unit tests may use anything.
fn imports(code: &str) -> Vec<String> {
    let product = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = product.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| line.split("crate::").skip(1));
    paths.map(|path| path.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()).collect()
}

#[test]
fn a_module_imports_only_from_those_declared_before_it() {
    let modules = modules_in_order();
    let rank = |name: &str| modules.iter().position(|module| module == name);
    let (mut checked, mut wrong) = (0, Vec::new());
    for module in modules.iter().filter(|module| *module != "internals") {
        let last_allowed = rank(if module == "client" { "link" } else { module });
        for file in files_of(&source().join(module)).into_iter().filter(|file| !file.ends_with("tests.rs")) {
            for import in imports(&fs::read_to_string(&file).unwrap()) {
                checked += 1;
                // A name from the crate's root would hide which module it comes from.
                if import != *module && (rank(&import).is_none() || rank(&import) > last_allowed) {
                    wrong.push(format!("{} imports crate::{import}", file.display()));
                }
            }
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
    assert!(wrong.is_empty(), "{wrong:#?}");
}
