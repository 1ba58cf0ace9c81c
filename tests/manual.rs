//! No page of the manual is left out of the doctests or of the README.

use std::fs::{read_dir, read_to_string};

/// Each page's path and text.
fn pages() -> Vec<(String, String)> {
    let names = read_dir("docs").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let paths = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    let pages: Vec<_> = paths.map(|path| (path.clone(), read_to_string(path).unwrap())).collect();
    assert!(!pages.is_empty());
    pages
}

#[test]
fn the_rust_of_every_page_is_compiled() {
    let crates = read_dir("crates").unwrap().map(|entry| entry.unwrap().path()).chain([".".into()]);
    let roots: String = crates.filter_map(|folder| read_to_string(folder.join("src/lib.rs")).ok()).collect();
    for (path, text) in pages().iter().filter(|(_, text)| text.contains("```rust")) {
        assert!(roots.contains(&format!("{path}\")")), "no lib.rs has {path} in an include_str!");
        assert!(!text.contains("```rust,ignore"), "{path} has a snippet that is not compiled");
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read_to_string("README.md").unwrap();
    for (path, _) in pages() {
        assert!(readme.contains(&format!("]({path}) |")), "the README's table lacks {path}");
    }
}
