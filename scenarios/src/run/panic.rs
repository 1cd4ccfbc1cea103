//! A panic in the engine or in user code is a finding, so it is caught and not printed.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// This is `Some` while the thread is catching panics, and then holds the message of the last one.
    static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`. If it panics, the error is the panic's message, with its place in the source.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if CAUGHT.with_borrow(Option::is_none) {
                return previous_hook(info);
            }
            let place = info.location().map_or(String::new(), |place| format!(" at {}:{}", place.file(), place.line()));
            CAUGHT.set(Some(format!("panic{place}: {}", info.payload_as_str().unwrap_or("no message"))));
        }));
    });
    let outer = CAUGHT.replace(Some("panic".into()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let message = CAUGHT.replace(outer);
    result.map_err(|_| message.unwrap_or_default())
}
