//! Links between the pages of an exploration. They are relative, so that the pages can be moved together.

use std::path::{self, Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const UNSAFE_IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(super) fn link(page: &Path, target: &Path) -> String {
    let relative = || pathdiff::diff_paths(resolve(target)?, resolve(page)?.parent()?);
    let relative = relative().unwrap_or_default();
    let parts = relative.iter().map(|part| utf8_percent_encode(&part.to_string_lossy(), UNSAFE_IN_A_LINK).to_string());
    parts.collect::<Vec<_>>().join("/")
}

/// The absolute path without `..`, as a browser would resolve it.
fn resolve(path: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for part in path::absolute(path).ok()?.components() {
        if part == path::Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    Some(resolved)
}
