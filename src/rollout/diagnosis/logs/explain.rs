//! Which line of a log tells why a program failed.

use super::line::{Level, Line};
use super::{has_word, quote};

/// An error that is followed by more ordinary lines than this was survived.
const SURVIVED_AFTER: usize = 3;
const CAUSED_BY: &str = "Caused by";

/// Parts of words, since `NullPointerException` and `ValueError` are one word each.
const ALARMS: &[&str] = &[
    "error",
    "exception",
    "panic",
    "fatal",
    "emerg",
    "cannot",
    "can't",
    "could not",
    "couldn't",
    "unable",
    "fail",
    "denied",
    "not permitted",
    "refused",
    "not found",
    "no such",
    "invalid",
    "missing",
    "unknown",
    "unrecognized",
    "not defined",
    "read-only",
    "already in use",
    "timed out",
];
/// What a program says when all is well.
const GREETINGS: &[&str] = &[
    "info",
    "debug",
    "starting",
    "started",
    "listening",
    "serving",
    "welcome",
    "version",
    "booting",
    "loading",
    "loaded",
    "connected",
];
/// What a program or its supervisor says on the way out, whatever the reason.
const FAREWELLS: &[&str] = &["shutting", "shutdown", "stopping", "stopped", "exiting", "exited", "killing", "bye"];
/// How the lines begin that a runtime or a launcher puts around an error.
const TRAILERS: &[&str] = &[
    "at ",
    "goroutine ",
    "created by ",
    "exit status ",
    "Node.js v",
    "npm ",
    "note: run with",
    "stack backtrace",
    "Usage",
    "usage",
    "Traceback",
    "During handling of the above exception",
    "The above exception was the direct cause",
    "error Command failed",
    "info Visit",
    "[signal ",
    "}",
];

const RETRIES: &[&str] = &["retry", "retrying", "retries", "attempt", "reconnecting", "backoff"];

/// What a line is to the search for an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    /// Of a stack trace, or of what a runtime puts around one.
    Trace,
    Error,
    Warning,
    /// A farewell or a retry, which shows no recovery.
    Aftermath,
    Ordinary,
}

struct Log {
    lines: Vec<Line>,
    parts: Vec<Part>,
}

fn is_indented(text: &str) -> bool {
    text.starts_with([' ', '\t'])
}

fn is_frame(text: &str) -> bool {
    is_indented(text) && text.trim_start().starts_with("at ")
}

fn is_alarm(text: &str) -> bool {
    let text = text.to_lowercase().replace("\"error\":null", "");
    ALARMS.iter().any(|alarm| text.contains(alarm))
}

fn part(line: &Line, next: Option<&Line>) -> Part {
    let text = &line.text;
    let is_call = text.ends_with(')') && text.split_once('(').is_some_and(|(name, _)| !name.contains(' '));
    // Go and Node name a function or a file, and give its place or its code in the next line.
    let names_a_place =
        !text.contains(' ') && next.is_some_and(|next| is_indented(&next.text) && !is_frame(&next.text));
    let is_trailer = TRAILERS.iter().any(|start| text.starts_with(start));
    match line.level {
        _ if is_indented(text) || is_call || names_a_place || is_trailer => Part::Trace,
        Some(Level::Error) => Part::Error,
        Some(Level::Warning) => Part::Warning,
        None if is_alarm(text) || text.starts_with(CAUSED_BY) => Part::Error,
        _ if has_word(text, FAREWELLS) || has_word(text, RETRIES) => Part::Aftermath,
        _ => Part::Ordinary,
    }
}

impl Log {
    fn read(raw: &[&str]) -> Self {
        let lines: Vec<_> = raw.iter().map(|line| Line::read(line)).collect();
        let parts = lines.iter().enumerate().map(|(at, line)| part(line, lines.get(at + 1))).collect();
        Self { lines, parts }
    }

    fn text(&self, at: usize) -> &str {
        self.lines.get(at).map_or("", |line| &line.text)
    }

    /// The places of the lines that are none of these, the last first.
    fn without(&self, parts: &'static [Part]) -> impl Iterator<Item = usize> {
        (0..self.parts.len()).rev().filter(move |at| !parts.contains(&self.parts[*at]))
    }

    /// The errors that the program did not get over, the last first.
    fn last_errors(&self) -> Vec<usize> {
        let telling = || self.without(&[Part::Trace, Part::Aftermath]);
        let is_error = |at: &usize| self.parts[*at] == Part::Error;
        let Some(last) = telling().take(SURVIVED_AFTER + 1).position(|at| is_error(&at)) else { return Vec::new() };
        telling().skip(last).take_while(|at| self.parts[*at] != Part::Ordinary).filter(is_error).collect()
    }

    /// The first of the last errors, since the others follow from it. Where a stack trace comes with it, its cause.
    fn root_error(&self) -> Option<usize> {
        let mut errors = self.last_errors();
        let mut root = errors.pop()?;
        while let Some(next) = errors.pop() {
            let is_its_exception = (next == root + 1 && is_frame(self.text(next + 1)))
                || (self.text(root + 1).starts_with("Traceback") && is_indented(self.text(next - 1)));
            if !is_its_exception && !self.text(next).starts_with(CAUSED_BY) {
                break;
            }
            root = next;
        }
        Some(root)
    }

    fn explaining(&self) -> Option<usize> {
        let said = || self.without(&[Part::Trace]);
        let alarm = || said().take(SURVIVED_AFTER + 1).find(|at| is_alarm(self.text(*at)));
        let is_telling = |at: &usize| {
            let is_info = self.lines[*at].level == Some(Level::Info);
            !is_info && !has_word(self.text(*at), GREETINGS) && !has_word(self.text(*at), FAREWELLS)
        };
        // Some programs indent all that they say.
        let indented = || self.without(&[]).find(|at| is_alarm(self.text(*at)) && !is_frame(self.text(*at)));
        match said().next() {
            Some(last) => self.root_error().or_else(alarm).or(Some(last).filter(is_telling)),
            None => indented(),
        }
    }
}

/// The place of the line that explains a crash, if one does.
pub fn explaining(lines: &[&str]) -> Option<usize> {
    Log::read(lines).explaining()
}

/// The message that explains a crash. One that ends in a colon goes on in the next line.
pub fn explanation(lines: &[&str]) -> Option<String> {
    let log = Log::read(lines);
    let at = log.explaining()?;
    let text = log.text(at);
    // Rust lists an error's causes under it, the root last.
    let causes = (at + 1..).map(|at| log.text(at)).take_while(|text| is_indented(text));
    if let Some(root) = causes.last().filter(|_| text.strip_prefix(CAUSED_BY) == Some(":") && at > 0) {
        let root = root.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches(": ");
        return Some(format!("{}: {}", quote(log.text(at - 1)), quote(root)));
    }
    Some(match log.text(at + 1) {
        next if text.ends_with(':') && !next.is_empty() => format!("{} {}", quote(text), quote(next)),
        _ => quote(text),
    })
}

pub fn latest_warning(lines: &[&str]) -> Option<String> {
    let log = Log::read(lines);
    log.without(&[Part::Trace, Part::Aftermath, Part::Ordinary]).next().map(|at| quote(log.text(at)))
}

/// The last message, stack traces aside.
pub fn latest_message(lines: &[&str]) -> Option<String> {
    let log = Log::read(lines);
    log.without(&[Part::Trace]).chain(log.without(&[])).next().map(|at| quote(log.text(at)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_error_among_what_each_runtime_puts_around_it() {
        for (log, wanted) in [
            (
                "listening\npanic: nil map\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:9\nexit status 2",
                "panic: nil map",
            ),
            (
                "Exception: no bean\n\tat A.b(A.java:3)\nCaused by: IOException: no disk\n\t... 12 more",
                "Caused by: IOException: no disk",
            ),
            ("Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'URL'", "KeyError: 'URL'"),
            ("Error: no module\n    at load (a.js:1)\n}\nNode.js v22.1.0\nnpm error code 1", "Error: no module"),
            (
                "thread 'main' panicked at a.rs:3:5:\nno port\nnote: run with `RUST_BACKTRACE=1`",
                "thread 'main' panicked at a.rs:3:5: no port",
            ),
            ("flag provided but not defined: -x\nUsage of app:\n  -fail-fast", "flag provided but not defined: -x"),
            ("cannot open /data\nINFO shutting down", "cannot open /data"),
            (
                "ERROR Exception in worker\nTraceback (most recent call last):\n  File \"a.py\"\nKeyError: 'A'",
                "KeyError: 'A'",
            ),
            ("ERROR run failed\njava.lang.NullPointerException\n\tat A.b(A.java:3)", "java.lang.NullPointerException"),
            ("node:internal/errors:496\n  throw err;\n  ^\nError: no module\n    at load (a.js:1)", "Error: no module"),
            ("Error: cannot start\nCaused by:\n    0: no config\n    1: not a file", "Error: cannot start: not a file"),
            ("error: retrying\nconnected\nstep 1\nstep 2\nno licence", "no licence"),
        ] {
            assert_eq!(explanation(&log.lines().collect::<Vec<_>>()).as_deref(), Some(wanted));
        }
    }

    #[test]
    fn the_first_error_of_the_last_run_of_errors_tells_most() {
        for (log, wanted) in [
            (
                "ERROR no kind\nmain.run\n\t/a.go:1\nINFO Stopping\nERROR manager failed\nmain.main\n\t/a.go:9",
                "ERROR no kind",
            ),
            ("ERROR no database\nretrying in 5s\nERROR no database\nFATAL giving up", "ERROR no database"),
            ("ERROR no cache\nINFO going on without it\nFATAL no licence", "FATAL no licence"),
            ("WARN settings.yml not found\nFATAL no licence", "FATAL no licence"),
            ("INFO 0 jobs failed\nFATAL no licence\nINFO closing, with 0 errors", "FATAL no licence"),
        ] {
            assert_eq!(explanation(&log.lines().collect::<Vec<_>>()).as_deref(), Some(wanted));
        }
    }

    #[test]
    fn a_program_that_runs_is_quoted_by_its_latest_warning() {
        let said = |log: &str| latest_warning(&log.lines().collect::<Vec<_>>());
        assert_eq!(said("ERROR no cache\nWARN no database\nINFO GET /ready 503").as_deref(), Some("WARN no database"));
        assert_eq!(said("INFO 0 jobs failed\nloading the index"), None);
    }

    #[test]
    fn a_greeting_explains_nothing() {
        assert_eq!(explanation(&["shop version 2.4", "Listening on :8080"]), None);
    }
}
