//! Finds the scenario that a name stands for: a file of any kind that we read, or a bundled scenario.

use std::path::Path;

use crate::error::Error;
use crate::spec::{Document, Overrides, Scenario, library, load};

/// Reads a TOML file, a Spark event log or a Flink plan, or else the bundled scenario of that name.
pub(crate) fn open(path: &Path, overrides: &Overrides) -> Result<Scenario, Error> {
    let is_bare_name = path.extension().is_none() && path.components().count() == 1;
    let document = match library::find(&path.to_string_lossy()) {
        Ok(bundled) if !path.is_file() => Document::new(bundled.name, bundled.text),
        Err(error) if is_bare_name && !path.exists() => {
            return Err(Error::new(error.place, format!("no such file, and an {}", error.message)));
        }
        #[cfg(feature = "import")]
        _ if crate::import::recognises(path) => return crate::import::Import::read(path)?.scenario(overrides),
        _ => Document::read(path)?,
    };
    load::from_document(document, path.parent().unwrap_or(Path::new("")), overrides)
}

/// Opens a scenario as it stands, with no overrides.
pub(crate) fn unchanged(path: &Path) -> Result<Scenario, Error> {
    open(path, &Overrides::default())
}

pub(crate) fn bundled(name: &str) -> Result<Scenario, Error> {
    let bundled = library::find(name)?;
    load::from_text(bundled.name, bundled.text)
}
