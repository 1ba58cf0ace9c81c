//! The page's files, which are in the binary.

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $content_type:expr,)*) => {
        &[$(($name, $content_type, include_str!(concat!("../../page/", $name))),)*]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "index.html": "text/html; charset=utf-8",
    "style.css": "text/css; charset=utf-8",
    "icon.svg": "image/svg+xml",
    "access.js": SCRIPT,
    "actor.js": SCRIPT,
    "address.js": SCRIPT,
    "api.js": SCRIPT,
    "camera.js": SCRIPT,
    "connection.js": SCRIPT,
    "dom.js": SCRIPT,
    "draw.js": SCRIPT,
    "format.js": SCRIPT,
    "gestures.js": SCRIPT,
    "legend.js": SCRIPT,
    "main.js": SCRIPT,
    "map.js": SCRIPT,
    "palette.js": SCRIPT,
    "status.js": SCRIPT,
    "table.js": SCRIPT,
    "timeline.js": SCRIPT,
    "totals.js": SCRIPT,
    "trees.js": SCRIPT,
};

/// A file's content type and text.
pub(super) fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let wanted = if path == "/" { "index.html" } else { path.strip_prefix('/')? };
    FILES.iter().find(|(name, ..)| *name == wanted).map(|&(_, content_type, text)| (content_type, text))
}
