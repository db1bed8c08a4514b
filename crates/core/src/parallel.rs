//! Two checks of one long text, on two cores.

/// Below this, starting a thread costs more than it saves.
const LONG_TEXT: usize = 64 << 10;

/// Does both. If `text` is long and a thread can be had, it does them at the same time.
pub(crate) fn both<A, B: Send>(
    text: &str,
    first: impl FnOnce() -> A,
    second: impl Fn() -> B + Sync,
) -> (A, B) {
    if text.len() < LONG_TEXT {
        return (first(), second());
    }
    std::thread::scope(|scope| {
        let beside = std::thread::Builder::new().spawn_scoped(scope, &second);
        let first = first();
        match beside.map(std::thread::ScopedJoinHandle::join) {
            Ok(Ok(second)) => (first, second),
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            Err(_) => (first, second()),
        }
    })
}
