//! Where each part of a scenario came from, so that an error can name the file and the line.

use std::path::Path;
use std::sync::Arc;

use toml::Table;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Problem};
use crate::file::read_text;

const LARGEST_SCENARIO: u64 = 64 << 20;
/// The parser takes some hundred bytes for each, so the size of a file alone does not bound its memory.
const MOST_SEPARATORS: usize = 3_000_000;

#[derive(Clone, Debug)]
pub(crate) struct Document {
    name: Arc<str>,
    pub text: Arc<str>,
}

impl Document {
    pub fn new(name: &str, text: &str) -> Document {
        Document { name: name.into(), text: text.into() }
    }

    pub fn read(path: &Path) -> Result<Document, Error> {
        let text = read_text(path, LARGEST_SCENARIO)?;
        if text.bytes().filter(|byte| b",=.[{\n".contains(byte)).count() > MOST_SEPARATORS {
            let what = "commas, equals signs, dots, opening brackets and line ends";
            return Err(Error::new(path.display(), format!("has more than the limit of {MOST_SEPARATORS} {what}")));
        }
        Ok(Document::new(&path.to_string_lossy(), &text))
    }

    pub fn table_as_written(&self) -> Result<Table, Error> {
        self.text.parse::<Table>().map_err(|error| {
            Error::new(&self.name, format!("this is not valid TOML: {}", error.message()))
                .at(&self.text, error.span().map_or(0, |span| span.start))
        })
    }

    /// Points at the key, or at the nearest table around it that the text has.
    pub fn locate(&self, Problem { path, message }: Problem) -> Error {
        let error = Error::new(&self.name, message);
        let Ok(root) = DeTable::parse(&self.text) else { return error };
        let (root, mut offset) = (DeValue::Table(root.into_inner()), None);
        let mut value = &root;
        for part in path.split('.') {
            let found = match value {
                DeValue::Table(table) => table
                    .iter()
                    .find(|(key, _)| key.get_ref().eq_ignore_ascii_case(part))
                    .map(|(key, value)| (key.span(), value)),
                DeValue::Array(items) => {
                    part.parse().ok().and_then(|index: usize| items.get(index)).map(|item| (item.span(), item))
                }
                _ => None,
            };
            let Some((span, next)) = found else { break };
            (offset, value) = (Some(span.start), next.get_ref());
        }
        offset.map_or(error.clone(), |offset| error.at(&self.text, offset))
    }
}

/// What there is to say about an import, or about the options that changed a scenario. Each note is a sentence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notes {
    /// What was missing from the file or left out, and options that may not do what was meant.
    pub warnings: Vec<String>,
    /// What the file could not tell, and what was taken in its place.
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub notes: Arc<Notes>,
    document: Option<Document>,
    /// Files of added faults, each with the index of its first fault.
    pub fault_files: Vec<(usize, Document)>,
    /// Paths that an option has set, each with the option as it was typed.
    pub options: Vec<(String, String)>,
    /// The settings that were stated, as opposed to left at their default.
    pub stated: Arc<Table>,
}

impl Origin {
    pub fn of(document: Document) -> Origin {
        Origin { document: Some(document), ..Origin::default() }
    }

    /// An import has no text to point into.
    #[cfg(feature = "import")]
    pub fn imported(path: &Path, notes: Notes) -> Origin {
        Origin { notes: notes.into(), ..Origin::of(Document::new(&path.to_string_lossy(), "")) }
    }

    pub fn name(&self) -> &str {
        self.document.as_ref().map_or("scenario", |document| &document.name)
    }

    pub fn states(&self, table: &str, key: &str) -> bool {
        self.stated.get(table).is_some_and(|table| table.get(key).is_some())
    }

    pub fn locate(&self, problem: Problem) -> Error {
        let is_inside = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if let Some((_, option)) = self.options.iter().rfind(|(path, _)| is_inside(&problem.path, path)) {
            return Error::new(option, problem.message);
        }
        let mut parts = problem.path.splitn(3, '.');
        if let (Some("fault"), Some(Ok(index))) = (parts.next(), parts.next().map(str::parse::<usize>))
            && let Some((first, file)) = self.fault_files.iter().rfind(|(first, _)| *first <= index)
        {
            return file.locate(Problem::new(
                format!("fault.{}.{}", index - first, parts.next().unwrap_or("")),
                problem.message,
            ));
        }
        let below = self.options.iter().rfind(|(path, _)| is_inside(path, &problem.path));
        match (self.document.as_ref().map(|document| document.locate(problem.clone())), below) {
            (Some(error), None) | (Some(error @ Error { line: Some(_), .. }), _) => error,
            (_, Some((_, option))) => Error::new(option, problem.message),
            (None, None) => Error::new(format!("scenario, at {}", problem.path), problem.message),
        }
    }
}
