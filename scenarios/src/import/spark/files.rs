//! Reads the lines of one log, one at a time, from a file, a rolling directory or a History Server's zip.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::codec::unpack;
use super::events::Event;
use super::log::Log;
use crate::describe::count;
use crate::error::Error;
use crate::import::json::{json_problem, without_byte_order_mark};

pub(super) const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The plan of an SQL query can take a hundred megabytes.
const LONGEST_LINE: u64 = 256 << 20;
const LARGEST_LOG: u64 = 256 << 30;
const MOST_BLANK_LINES_IN_A_ROW: usize = 100_000;

#[derive(Default)]
pub(super) struct Reader {
    pub log: Log,
    pub warnings: Vec<String>,
    bytes: u64,
}

impl Reader {
    pub fn read_folder(&mut self, folder: &Path) -> Result<(), Error> {
        let names = fs::read_dir(folder)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect());
        let names: Vec<String> = names.map_err(|error| Error::unreadable(folder, error))?;
        let parts = self.in_rolling_order(&names);
        if parts.is_empty() {
            return Err(Error::new(
                folder.display(),
                "this folder is no rolling event log: it has no `events_1_...` file",
            ));
        }
        for name in parts {
            let path = folder.join(name);
            let file = File::open(&path).map_err(|error| Error::unreadable(&path, error))?;
            self.read_part(&path, BufReader::new(file))?;
        }
        Ok(())
    }

    /// Reads the last attempt of the application. The archive holds a file or a rolling directory for each attempt.
    pub fn read_zip(&mut self, path: &Path, file: BufReader<File>) -> Result<(), Error> {
        let mut zip = zip::ZipArchive::new(file).map_err(|error| Error::unreadable(path, error))?;
        let mut attempts = BTreeMap::<(usize, String), Vec<String>>::new();
        for name in zip.file_names() {
            let name = name.map_err(|error| Error::unreadable(path, error))?;
            let (folder, file) = name.rsplit_once('/').unwrap_or(("", &name));
            if !(file.is_empty()
                || file.starts_with('.')
                || file.starts_with("appstatus_")
                || file.ends_with(".txt")
                || file.ends_with(".md"))
            {
                let attempt = if part_number(&name).is_some() { folder } else { name.trim_end_matches(".inprogress") };
                attempts.entry((attempt.len(), attempt.into())).or_default().push(name.to_string());
            }
        }
        let (_, names) = attempts.pop_last().ok_or_else(|| Error::new(path.display(), "the archive holds no log"))?;
        if !attempts.is_empty() {
            self.warnings.push(format!("The archive holds {} logs, and only the last is read.", attempts.len() + 1));
        }
        let parts = if part_number(&names[0]).is_some() { self.in_rolling_order(&names) } else { vec![&names[0]] };
        for name in parts {
            let path = PathBuf::from(format!("{}/{}", path.display(), name.escape_debug()));
            let file = zip.by_name(name).map_err(|error| Error::unreadable(&path, error))?;
            self.read_part(&path, BufReader::new(file))?;
        }
        Ok(())
    }

    /// A compacted part stands for all parts up to its number.
    fn in_rolling_order<'a>(&mut self, names: &'a [String]) -> Vec<&'a String> {
        let mut parts: Vec<_> =
            names.iter().filter_map(|name| Some((part_number(name)?, name.ends_with(".compact"), name))).collect();
        parts.sort();
        if let Some(last) = parts.iter().rposition(|&(_, is_compacted, _)| is_compacted) {
            parts.drain(..last);
            self.warnings.push("The log was compacted, so jobs that had ended by then are not in it.".into());
        }
        parts.dedup_by_key(|part| part.0);
        if let (Some(&(first, is_compacted, _)), Some(&(last, ..))) = (parts.first(), parts.last()) {
            let expected_first = if is_compacted { first } else { first.min(1) };
            let missing = (last - expected_first).saturating_sub(parts.len() as u64 - 1);
            if missing > 0 {
                self.warnings.push(format!("The rolling log lacks {}.", count(missing, "part")));
            }
        }
        parts.into_iter().map(|(.., name)| name).collect()
    }

    pub fn read_part(&mut self, path: &Path, packed: impl BufRead) -> Result<(), Error> {
        let mut text = unpack(packed).map_err(|error| Error::unreadable(path, error))?;
        // The line itself is never shown, since it may hold the environment.
        let refuse = |number, message: String| Err(Error::new(path.display(), message).on_line(number));
        let mut line = Vec::new();
        let mut blank_lines = 0;
        // This is the number of a line that ends in the middle of its event.
        let mut torn = None;
        for number in 1.. {
            line.clear();
            let is_cut_off = match text.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut line) {
                Ok(0) => break,
                Ok(_) => false,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => true,
                Err(error) => return refuse(number, format!("the file is damaged: {error}")),
            };
            self.bytes += line.len() as u64;
            if line.len() as u64 > LONGEST_LINE {
                return refuse(number, format!("the line is longer than the limit of {} MiB", LONGEST_LINE >> 20));
            } else if self.bytes > LARGEST_LOG {
                return refuse(number, format!("the log unpacks to more than the limit of {} GiB", LARGEST_LOG >> 30));
            }
            let json = without_byte_order_mark(&line).trim_ascii();
            // A file system may pad what a dying driver left with zeros.
            let json = &json[..json.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
            blank_lines = if json.is_empty() { blank_lines + 1 } else { 0 };
            match torn {
                _ if blank_lines > MOST_BLANK_LINES_IN_A_ROW => {
                    return refuse(number, format!("more than {MOST_BLANK_LINES_IN_A_ROW} lines in a row are blank"));
                }
                _ if json.is_empty() => {}
                Some(1) => {
                    return refuse(
                        1,
                        "this is no Flink plan, and no Spark event log, which has a whole event on each line".into(),
                    );
                }
                Some(torn) => return refuse(torn, "the event stops before its end, and yet the log goes on".into()),
                None => match Event::parse(json) {
                    Ok(event) => self.log.add(event).or_else(|message| refuse(number, message))?,
                    Err(error) if error.is_eof() => torn = Some(number),
                    Err(error) => {
                        let (column, problem) = (error.column(), json_problem(&error));
                        return refuse(number, format!("this is not a Spark event: at column {column}, {problem}"));
                    }
                },
            }
            if is_cut_off {
                torn.get_or_insert(number);
                break;
            }
        }
        if let Some(line) = torn {
            self.warnings.push(format!("The log is cut off at line {line}, and is read up to there."));
        }
        Ok(())
    }
}

/// Returns the 2 of `events_2_app.zstd`.
fn part_number(name: &str) -> Option<u64> {
    name.rsplit('/').next()?.strip_prefix("events_")?.split('_').next()?.parse().ok()
}
