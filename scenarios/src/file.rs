//! Writing files so that a failure leaves what was there before.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::Error;

/// Replaces the file with what `fill` writes, all at once. Makes the folder if need be.
pub fn write_whole<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T, Error> {
    let fill_and_flush = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer).and_then(|result| writer.flush().map(|()| result))
    };
    let write = || {
        // A device or a pipe cannot be replaced, only written to.
        if path.exists() && !path.is_file() {
            return fill_and_flush(&File::create(path)?);
        }
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        fs::create_dir_all(&folder)?;
        let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let result = fill_and_flush(draft.as_file())?;
        draft.persist(path)?;
        Ok(result)
    };
    write().map_err(|error| Error::new(path.display(), format!("cannot be written: {error}")))
}
