//! What release 0.1.0 offered and stored still works. `README.md` says what is promised.

mod api;
mod command_line;
mod history;
mod json_fields;
mod plug_ins;
mod results;
mod scenarios;
mod stored;
#[allow(dead_code, reason = "the suite uses the rest")]
#[path = "../suite/support.rs"]
mod support;
