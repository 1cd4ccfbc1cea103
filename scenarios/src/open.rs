//! Where a scenario can come from: a file of any kind that we read, the library, or text.

use std::path::Path;

use crate::error::Error;
use crate::spec::library;
use crate::spec::load::{Overrides, from_document};
use crate::spec::provenance::Document;
use crate::spec::scenario::Scenario;

impl Scenario {
    /// Reads a TOML file, a Spark event log or a Flink plan, or else the bundled scenario of that name.
    pub fn load(name: impl AsRef<Path>) -> Result<Scenario, Error> {
        Scenario::load_with(name, &Overrides::default())
    }

    pub fn load_with(name: impl AsRef<Path>, overrides: &Overrides) -> Result<Scenario, Error> {
        let path = name.as_ref();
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
        from_document(document, path.parent().unwrap_or(Path::new("")), overrides)
    }

    pub fn bundled(name: &str) -> Result<Scenario, Error> {
        let bundled = library::find(name)?;
        from_document(Document::new(bundled.name, bundled.text), Path::new(""), &Overrides::default())
    }

    /// Reads TOML text. Paths in it are relative to the working directory.
    pub fn parse(text: &str) -> Result<Scenario, Error> {
        from_document(Document::new("scenario", text), Path::new(""), &Overrides::default())
    }
}
