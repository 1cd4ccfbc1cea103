//! Lays a table out as short TOML text. Each vertex and edge takes one line, unless it holds a long list.

use toml::{Table, Value};

const WIDTH: usize = 120;
const LONGEST_INLINE_LIST: usize = 12;

pub(super) fn lay_out(table: &Table) -> String {
    let mut text = String::new();
    for (key, value) in table {
        match value {
            Value::Table(section) => write_section(&mut text, &format!("[{key}]"), section),
            Value::Array(entries) => {
                for entry in entries.iter().filter_map(Value::as_table) {
                    write_section(&mut text, &format!("[[{key}]]"), entry);
                }
            }
            _ => text += &format!("{key} = {value}\n"),
        }
    }
    text
}

fn write_section(text: &mut String, header: &str, section: &Table) {
    *text += &format!("\n{header}\n");
    let mut subsections = Vec::new();
    for (key, value) in section {
        match value {
            Value::Array(items)
                if items.iter().filter_map(Value::as_table).flat_map(Table::values).any(is_long_list) =>
            {
                subsections.extend(items.iter().filter_map(Value::as_table).map(|item| (key, item)))
            }
            Value::Array(items) if items.len() > 1 && items.iter().all(Value::is_table) => {
                let lines: String = items.iter().map(|item| format!("  {item},\n")).collect();
                *text += &format!("{key} = [\n{lines}]\n");
            }
            Value::Array(items) if is_long_list(value) => *text += &format!("{key} = [{}\n]\n", fill_lines(items)),
            _ => *text += &format!("{key} = {value}\n"),
        }
    }
    for (key, subsection) in subsections {
        write_section(text, &format!("[[{}.{key}]]", header.trim_matches(['[', ']'])), subsection);
    }
}

fn is_long_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.len() > LONGEST_INLINE_LIST)
}

/// Puts as many items on each line as fit.
fn fill_lines(items: &[Value]) -> String {
    let mut text = String::new();
    let mut column = WIDTH;
    for item in items.iter().map(|item| format!(" {item},")) {
        if column + item.len() > WIDTH {
            text += "\n ";
            column = 1;
        }
        column += item.len();
        text += &item;
    }
    text
}

/// Wraps any text into lines of comment.
pub(crate) fn comment(text: &str) -> String {
    textwrap::wrap(&text.replace(char::is_control, " "), WIDTH - 2).iter().map(|line| format!("# {line}\n")).collect()
}
