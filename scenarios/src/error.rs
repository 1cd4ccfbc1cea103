//! Errors in what a user gave us.

use std::fmt;
use std::path::Path;

/// Bad input, with the file, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Error {
    /// A file, a bundled scenario or a command-line option.
    pub place: String,
    /// The number of the line, from 1, and its text if that may be shown.
    pub line: Option<(usize, String)>,
    pub message: String,
}

impl Error {
    pub fn new(place: impl fmt::Display, message: impl fmt::Display) -> Error {
        Error { place: place.to_string(), line: None, message: message.to_string() }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl fmt::Display) -> Error {
        Error::new(path.display(), format!("cannot be read: {cause}"))
    }

    /// Says that a file or a folder could not be made or written.
    #[doc(hidden)]
    pub fn unwritable(path: &Path, cause: impl fmt::Display) -> Error {
        Error::new(path.display(), format!("cannot be written: {cause}"))
    }

    /// Names a line without showing it.
    pub(crate) fn on_line(self, number: usize) -> Error {
        Error { line: Some((number, String::new())), ..self }
    }

    /// Points at the line that holds this byte of `text`.
    pub(crate) fn at(self, text: &str, offset: usize) -> Error {
        let number = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let line = text.lines().nth(number).unwrap_or("").chars().filter(|letter| !letter.is_control());
        Error { line: Some((number + 1, line.take(160).collect())), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.line {
            Some((number, text)) if text.is_empty() => write!(f, "{}:{number}: {}", self.place, self.message),
            Some((number, text)) => write!(f, "{}:{number}: {}\n  line {number} | {text}", self.place, self.message),
            None => write!(f, "{}: {}", self.place, self.message),
        }
    }
}

/// Bad input that is named by its key. The scenario's provenance turns the key into a file and a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    /// The path of the key, such as `job.0.vertex.1.parallelism`.
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl fmt::Display, message: impl fmt::Display) -> Problem {
        Problem { path: path.to_string(), message: message.to_string() }
    }
}

/// Refuses a value outside its limits. The last part of `path` names it.
pub(crate) fn within<T: PartialOrd + fmt::Display>(
    path: impl fmt::Display,
    value: T,
    low: T,
    high: T,
) -> Result<T, Problem> {
    if low <= value && value <= high {
        return Ok(value);
    }
    let path = path.to_string();
    let key = path.rsplit('.').find(|part| part.parse::<usize>().is_err()).unwrap_or_default();
    Err(Problem::new(&path, format!("`{key}` must be from {low} to {high}, but is {value}")))
}

/// Says that there is no such name, and which one may have been meant.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 24;
    let known: Vec<&str> = known.into_iter().collect();
    let name: String = name.chars().take(80).collect();
    let likeness = |other: &&str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    let nearest = known.iter().copied().rev().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    match nearest {
        None => format!("unknown {what} `{name}`"),
        Some(nearest) if likeness(&nearest) > 0.75 || known.len() > MOST_LISTED => {
            format!("unknown {what} `{name}`; did you mean `{nearest}`?")
        }
        Some(_) => format!("unknown {what} `{name}`; the choices are `{}`", known.join("`, `")),
    }
}
