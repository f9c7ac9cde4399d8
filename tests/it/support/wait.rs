//! Waiting for conditions.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// How long any wait may take. It is only ever reached by a failing test, so it allows for a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Tries until `attempt` gives `Ok`. Its `Err` says what it saw instead, and the last one is printed on failure.
#[track_caller]
pub fn eventually<T, E: Display>(what: &str, attempt: impl FnMut() -> Result<T, E>) -> T {
    poll(what, Duration::from_secs(1), attempt)
}

/// Looks until what it sees passes `test`, and returns that.
#[track_caller]
pub fn until<T: Display>(what: &str, mut look: impl FnMut() -> T, test: impl Fn(&T) -> bool) -> T {
    eventually(what, || {
        let seen = look();
        if test(&seen) { Ok(seen) } else { Err(seen) }
    })
}

#[track_caller]
pub(super) fn poll<T, E: Display>(what: &str, longest_pause: Duration, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    let mut pause = longest_pause / 8;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > PATIENCE => panic!("gave up waiting for {what}; last saw:\n{seen}"),
            Err(_) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(longest_pause);
    }
}

/// Kubernetes keeps times in whole seconds, so what comes next must fall in a later one to be known as later.
pub fn await_seconds(seconds: i64) {
    let now = || chrono::Utc::now().timestamp();
    let then = now() + seconds;
    until("a later second", now, |now| *now >= then);
}
