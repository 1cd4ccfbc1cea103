//! Ranges of seeds as users write them.

use std::ops::Range;

/// Parses a range of seeds. `A..B` leaves B out, and `N` means `0..N`.
pub fn parse_seeds(text: &str) -> Result<Range<u64>, String> {
    let (start, end) = text.split_once("..").unwrap_or(("0", text));
    match (start.trim().parse(), end.trim().parse()) {
        (Ok(start), Ok(end)) if start < end => Ok(start..end),
        (Ok(_), Ok(_)) => Err(format!("the range `{text}` is reversed or empty; its end is left out")),
        _ => Err(format!("`{text}` is not a range of seeds such as `0..1000`")),
    }
}
