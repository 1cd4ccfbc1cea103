//! Carries out one `--set key.path=value` on a scenario's TOML table.

use toml::{Table, Value};

use crate::error::{Error, unknown};
use crate::spec::document::case;
use crate::spec::provenance::Provenance;
use crate::spec::table::spell_out_short_forms;

const DEEPEST_PATH: usize = 16;

/// Carries out `key.path=value`. An entry of a list is picked by its index or its name. Text needs no quotes.
pub(super) fn assign(table: &mut Table, assignment: &str, provenance: &mut Provenance) -> Result<(), Error> {
    let option = format!("--set {assignment}");
    let refuse = |message: String| Error::new(&option, message);
    let (path, text) = assignment.split_once('=').ok_or_else(|| refuse("write it as `key.path=value`".into()))?;
    if path.split('.').count() > DEEPEST_PATH {
        return Err(refuse("no setting lies this deep".into()));
    }
    if let Some(Value::Table(engine)) = table.get_mut("engine") {
        spell_out_short_forms(engine);
    }
    let mut root = Value::Table(std::mem::take(table));
    let mut place = &mut root;
    let mut reached = Vec::<String>::new();
    for part in path.split('.').map(str::trim) {
        let is_free = reached.last().is_some_and(|key| case::is_free_table(key));
        // A part that was written as its name gains a parameter.
        if let Value::String(name) = place {
            *place = Table::from_iter([("name".into(), name.as_str().into())]).into();
        }
        place = match place {
            Value::Table(table) if table.is_empty() && !is_free && part.parse::<usize>().is_ok() => {
                return Err(refuse(format!("`{}` has no entries", reached.join("."))));
            }
            Value::Table(table) => {
                reached.push(if is_free { part.into() } else { part.to_lowercase() });
                table.entry(reached[reached.len() - 1].clone()).or_insert(Table::new().into())
            }
            Value::Array(items) => {
                let index = find_entry(items, part).map_err(refuse)?;
                reached.push(index.to_string());
                &mut items[index]
            }
            _ => return Err(refuse(format!("`{}` has no keys", reached.join(".")))),
        };
    }
    let value = text.trim().parse::<Value>().unwrap_or_else(|_| text.trim().into());
    let path = reached.join(".");
    *place = match &reached[..] {
        [.., parent, _] if case::is_free_table(parent) && !value.is_str() => text.trim().into(),
        _ => case::normalise_value(value, &reached[reached.len() - 1], &path)
            .map_err(|problem| refuse(problem.message))?,
    };
    *table = root.try_into().expect("the root is still a table");
    provenance.options.push((path, option));
    Ok(())
}

/// Finds an entry of a list by its name, or else by its index.
fn find_entry(items: &[Value], wanted: &str) -> Result<usize, String> {
    let names = || items.iter().map(|item| item.get("name").and_then(Value::as_str).unwrap_or(""));
    let by_index = wanted.parse().ok().filter(|&index| index < items.len());
    names().position(|name| name == wanted).or(by_index).ok_or_else(|| {
        let unknown = unknown("entry", wanted, names().filter(|name| !name.is_empty()));
        format!("{unknown}; it has {} entries, counted from 0", items.len())
    })
}
