//! No page of the manual is left out of the doctests or of the README, and its names are the API's.

use std::collections::HashSet;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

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
    // The tutorial's snippets are whole files, which examples/meadow builds, compares and runs.
    for (path, text) in pages().iter().filter(|(path, text)| text.contains("```rust") && path != "docs/tutorial.md") {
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

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The lines of every Rust file under a folder that are not comments.
fn code_under(folder: &Path) -> String {
    let of = |path: PathBuf| match path.extension() {
        _ if path.is_dir() && !path.ends_with("target") => code_under(&path),
        Some(extension) if extension == "rs" => {
            let code = read_to_string(path).unwrap();
            code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    };
    read_dir(folder).unwrap().map(|entry| of(entry.unwrap().path()) + "\n").collect()
}

#[test]
fn every_name_in_a_guide_is_one_that_the_code_has() {
    let guides =
        ["calls", "connections", "dormancy", "graph", "priority", "properties", "relevancy", "smoothing", "prediction"];
    let code = ["src", "crates/derive/src", "crates/predict/src", "crates/sim/src"]
        .map(|folder| code_under(Path::new(folder)))
        .concat();
    let (known, mut checked, mut unknown) = (words(&code).collect::<HashSet<_>>(), 0, Vec::new());
    for guide in guides {
        let text = read_to_string(format!("docs/{guide}.md")).unwrap();
        let snippets: HashSet<_> = text.split("```").skip(1).step_by(2).flat_map(words).collect();
        let spans = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        // A span with a space is a phrase or an expression, and arguments are named by the page.
        for name in
            spans.filter_map(|span| span.split(['(', '<']).next().filter(|it| !it.contains(' '))).flat_map(words)
        {
            checked += 1;
            if !(known.contains(name) || snippets.contains(name) || name.parse::<f64>().is_ok()) {
                unknown.push(format!("{guide}: {name}"));
            }
        }
    }
    assert!(checked > 300 && unknown.is_empty(), "of {checked} names, the code lacks {unknown:?}");
}

#[test]
fn no_page_names_a_method_that_is_private() {
    let code = code_under(Path::new("src")) + &code_under(Path::new("crates"));
    let declared = |how: &str| code.split(how).skip(1).filter_map(|rest| words(rest).next()).collect::<HashSet<_>>();
    let (functions, public) = (declared(" fn "), &declared("pub fn ") | &declared("pub const fn "));
    let (mut checked, mut private) = (0, Vec::new());
    for (path, text) in pages().into_iter().filter(|(path, _)| path != "docs/architecture.md") {
        let spans = text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        let paths = spans.filter_map(|span| span.split('(').next()?.rsplit_once("::"));
        for (owner, name) in paths.filter(|(owner, _)| owner.starts_with(char::is_uppercase)) {
            checked += 1;
            let is_field_or_in_trait =
                || [format!("pub {name}:"), format!("pub trait {owner}")].iter().any(|it| code.contains(it));
            if functions.contains(name) && !public.contains(name) && !is_field_or_in_trait() {
                private.push(format!("{path}: {owner}::{name}"));
            }
        }
    }
    assert!(checked > 100 && private.is_empty(), "of {checked} paths, these are private: {private:?}");
}
