//! A panic in the engine or in user code is a finding, so it is caught and not printed.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// While this thread is catching: what the last panic said.
    static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// The error is the panic's message, with its place in the source.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map_or(String::new(), |place| format!(" at {}:{}", place.file(), place.line()));
            let describe = |caught: &mut String| {
                *caught = format!("panic{place}: {}", info.payload_as_str().unwrap_or("no message"))
            };
            CAUGHT.with_borrow_mut(|caught| caught.as_mut().map(describe)).unwrap_or_else(|| usual(info));
        }));
    });
    let outer = CAUGHT.replace(Some("panic".into()));
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    let message = CAUGHT.replace(outer);
    result.map_err(|_| message.unwrap_or_default())
}
