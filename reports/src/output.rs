//! A run's records as files: `key<TAB>value` lines in `<job>/part-*`.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use wavetank_engine::Datum;
use wavetank_scenarios::{Error, Model, Run, write_whole};

/// Writes each job's records. Parts that an earlier run left in a job's folder are removed once the new ones are
/// written.
pub fn write(run: &Run, model: &Model, folder: &Path) -> Result<(), Error> {
    for job in &run.jobs {
        let folder = folder.join(file_name(&job.name));
        let mut written = BTreeSet::new();
        let has_several_results = job.outputs.iter().any(|output| output.vertex != job.outputs[0].vertex);
        for output in &job.outputs {
            let vertex = if has_several_results {
                format!("{}-", model.setup.graph.vertices[output.vertex].name)
            } else {
                String::new()
            };
            let path = folder.join(file_name(&format!(
                "part-{vertex}{}",
                output.name().strip_prefix("part-").unwrap_or(&output.name())
            )));
            write_whole(&path, |file| {
                output.records.iter().try_for_each(|record| {
                    writeln!(file, "{}\t{}", field(&record.key).replace('\t', "\\t"), field(&record.value))
                })
            })?;
            written.insert(path);
        }
        let remove_stale = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            for entry in folder.read_dir()? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().starts_with("part-") && !written.contains(&entry.path()) {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        };
        remove_stale().map_err(|error| Error::unwritable(&folder, error))?;
    }
    Ok(())
}

fn field(datum: &Datum) -> String {
    datum.to_string().replace('\n', "\\n")
}

/// Escapes a name of the user's, so that it cannot lead out of its folder.
fn file_name(name: &str) -> String {
    let is_unfit = |letter: char| letter.is_control() || "/\\%".contains(letter) || matches!(name, "." | "..");
    name.chars()
        .map(|letter| if is_unfit(letter) { format!("%{:02X}", u32::from(letter)) } else { letter.into() })
        .collect()
}
