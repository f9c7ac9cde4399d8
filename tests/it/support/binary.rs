//! Running rolltop, and the other programs that tests need.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::{Terminal, wait::poll};

/// The built binary, with an empty home, no kubeconfig, and nothing from the caller's environment but `PATH`.
pub fn rolltop<S: AsRef<OsStr>>(args: impl IntoIterator<Item = S>) -> Rolltop {
    Rolltop::program(env!("CARGO_BIN_EXE_rolltop")).args(args)
}

#[derive(Clone)]
pub struct Rolltop {
    pub(super) argv: Vec<OsString>,
    pub(super) env: Vec<(OsString, OsString)>,
    pub(super) dir: PathBuf,
    pub(super) home: Arc<TempDir>,
    stdin: Vec<u8>,
}

impl Rolltop {
    /// Another program in the same scrubbed environment: a shell that runs rolltop, Helm, k9s.
    pub fn program(program: impl AsRef<OsStr>) -> Self {
        let home = Arc::new(TempDir::new().unwrap());
        let dir = home.path().to_owned();
        Self { argv: vec![program.as_ref().into()], env: Vec::new(), dir: dir.clone(), home, stdin: Vec::new() }
            .env("HOME", dir)
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("TERM", "xterm-256color")
            .env("LANG", "C.UTF-8")
            .env("TZ", "UTC")
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    /// The working directory, which is otherwise the temporary home.
    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = dir.as_ref().into();
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Runs it to its end, without a terminal.
    #[track_caller]
    pub fn run(&self) -> Output {
        self.spawn().finish()
    }

    /// Starts it without a terminal.
    #[track_caller]
    pub fn spawn(&self) -> Running {
        let mut command = Command::new(&self.argv[0]);
        command.args(self.arguments()).env_clear().envs(self.env.iter().cloned()).current_dir(&self.dir);
        let mut running = Running::start(&mut command, self.stdin.clone());
        running.home = Some(self.home.clone());
        running
    }

    /// Few of the tests' workloads have a probe, and `status` would wait 15 seconds for each. The tests of that wait, in
    /// `pipeline`, start rolltop from the PATH.
    fn arguments(&self) -> Vec<OsString> {
        let mut arguments = self.argv[1..].to_vec();
        let has = |start: &str| arguments.iter().any(|word| word.to_string_lossy().starts_with(start));
        let is_status =
            self.argv[0] == env!("CARGO_BIN_EXE_rolltop") && arguments.first().is_some_and(|it| it == "status");
        // With no target there is no gate.
        let has_target = !matches!(&arguments[..], [_, flag, _] if flag == "-n");
        if is_status && has_target && !["--stable-for", "-A", "--all-namespaces"].into_iter().any(has) {
            arguments.insert(1, "--stable-for=0".into());
        }
        arguments
    }

    /// Starts it in a pseudo-terminal.
    pub fn terminal(&self, columns: u16, rows: u16) -> Terminal {
        Terminal::start(self, columns, rows)
    }
}

/// What a program printed, and how it ended.
#[derive(Clone, Debug)]
pub struct Output {
    pub command: String,
    /// `None` while it runs, or when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}: {self}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}: {self}");
        self
    }

    /// Stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is not JSON ({error}): {self}"))
    }

    /// Stdout as one JSON document a line.
    pub fn json_lines(&self) -> Vec<Value> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON lines ({error}): {self}"));
        self.stdout.lines().map(parse).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\nexit: {:?}\n--- stdout\n{}--- stderr\n{}", self.command, self.code, self.stdout, self.stderr)
    }
}

/// The codes in a list of causes, notes, blockers or warnings.
pub fn codes(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(|item| item["code"].as_str()).collect()
}

/// A program that is still running. It is killed when dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: Capture,
    stderr: Capture,
    lines_seen: usize,
    home: Option<Arc<TempDir>>,
}

const PAUSE: Duration = Duration::from_millis(40);

impl Running {
    #[track_caller]
    pub(super) fn start(command: &mut Command, stdin: Vec<u8>) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let name = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let mut input = child.stdin.take().unwrap();
        std::thread::spawn(move || input.write_all(&stdin));
        let (stdout, stderr) = (Capture::of(child.stdout.take().unwrap()), Capture::of(child.stderr.take().unwrap()));
        Self { command: name, child, stdout, stderr, lines_seen: 0, home: None }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed so far.
    pub fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().and_then(|status| status.code());
        Output { command: self.command.clone(), code, stdout: self.stdout.text(), stderr: self.stderr.text() }
    }

    /// Waits for a line of stdout that passes `test`, after the last one waited for.
    #[track_caller]
    pub fn line(&mut self, what: &str, test: impl Fn(&str) -> bool) -> String {
        let found = poll(what, PAUSE, || {
            let ended = self.stdout.ended();
            let output = self.output();
            for line in output.stdout.split_inclusive('\n').skip(self.lines_seen).filter_map(|l| l.strip_suffix('\n')) {
                self.lines_seen += 1;
                if test(line) {
                    return Ok(Some(line.to_owned()));
                }
            }
            if ended { Ok(None) } else { Err(output) }
        });
        match found {
            Some(line) => line,
            None => panic!("it ended before {what}: {}", self.finish()),
        }
    }

    /// Waits for a JSON line that passes `test`, after the last one waited for.
    #[track_caller]
    pub fn json(&mut self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        let parse = |line: &str| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        parse(&self.line(what, |line| test(&parse(line))))
    }

    /// Waits for a report of `status -o json` in this state.
    #[track_caller]
    pub fn state(&mut self, state: &str) -> Value {
        self.json(&format!("the state {state}"), |report| report["state"] == state)
    }

    /// Waits until stderr contains `text`.
    #[track_caller]
    pub fn complaint(&mut self, text: &str) {
        poll(text, PAUSE, || if self.stderr.text().contains(text) { Ok(()) } else { Err(self.output()) });
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        poll("the program to end", PAUSE, || {
            let ended = !self.is_running() && self.stdout.ended() && self.stderr.ended();
            if ended { Ok(self.output()) } else { Err(self.output()) }
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) fn signal(pid: u32, name: &str) {
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &pid.to_string()]).status().unwrap();
    assert!(sent.success(), "cannot send {name} to {pid}");
}

/// Runs one of the lab's scripts, which bound their own waits.
#[track_caller]
pub(super) fn script(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 16384];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into()
    }

    fn ended(&self) -> bool {
        self.reader.is_finished()
    }
}
