//! Everything that differs between operating systems.

use std::fs::File;

use tokio::process::{Child, Command};

/// A child in the background, with all that it starts. Dropping it interrupts them, as Ctrl-C would.
pub struct Job(#[cfg(unix)] Option<rustix::process::Pid>);

#[cfg(unix)]
impl Job {
    /// In a process group of its own, a child that opens the terminal to ask for a password stops, and takes no keys.
    pub fn prepare(command: &mut Command) {
        command.process_group(0);
    }

    pub fn of(child: &Child) -> Self {
        Self(child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)))
    }

    /// Resolves once it has been stopped for that.
    pub async fn reaches_for_terminal(&self) {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let look = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        while !self.0.is_some_and(|id| matches!(waitid(WaitId::Pid(id), look), Ok(Some(_)))) {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    /// Lets what it has started, such as a browser, run on.
    pub fn leave(mut self) {
        self.0 = None;
    }
}

#[cfg(unix)]
impl Drop for Job {
    fn drop(&mut self) {
        use rustix::process::{Signal, kill_process_group};
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::INT).and_then(|()| kill_process_group(group, Signal::CONT));
        }
    }
}

#[cfg(not(unix))]
impl Job {
    pub fn prepare(_: &mut Command) {}

    pub fn of(_: &Child) -> Self {
        Self()
    }

    pub async fn reaches_for_terminal(&self) {
        std::future::pending().await
    }

    pub fn leave(self) {}
}

/// The number of SIGTERM.
pub const TERMINATE: i32 = 15;

/// Sends a signal to a child that has not been waited for, and to its process group if it has one of its own. One that
/// shares the terminal has had Ctrl-C already, and many programs take a second as an order to stop without tidying up.
pub fn pass_on(number: i32, child: Option<u32>, shares_terminal: bool) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};
        let child = child.and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let _ = match child.zip(Signal::from_named_raw(number)) {
            Some((group, signal)) if !shares_terminal => kill_process_group(group, signal),
            Some((child, signal)) if signal != Signal::INT => kill_process(child, signal),
            _ => Ok(()),
        };
    }
    #[cfg(not(unix))]
    let _ = (number, child, shares_terminal);
}

/// Processes that are killed when this is dropped, or when rolltop ends in any way.
pub struct ProcessGroup {
    /// The group's leader. It waits for its input to close, which even `kill -9` of rolltop brings about.
    #[cfg(unix)]
    guard: Child,
}

#[cfg(unix)]
impl ProcessGroup {
    pub fn new() -> std::io::Result<Self> {
        use std::process::Stdio;
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", "trap '' HUP INT TERM TTIN TTOU; read _; kill -s KILL 0"]).process_group(0);
        Ok(Self { guard: guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()? })
    }

    fn id(&self) -> Option<i32> {
        self.guard.id()?.try_into().ok()
    }

    /// The shell, about to run this script in the group.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script]).process_group(self.id().unwrap_or(0)).kill_on_drop(true);
        shell
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = self.id().and_then(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

/// Only the shell itself is killed.
#[cfg(not(unix))]
impl ProcessGroup {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {})
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("cmd");
        shell.args(["/C", script]).kill_on_drop(true);
        shell
    }
}

/// The terminal, wherever the standard streams lead.
pub fn terminal_output() -> Option<File> {
    File::options().write(true).open(if cfg!(windows) { "CONOUT$" } else { "/dev/tty" }).ok()
}

pub enum Signal {
    End,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no job control"))]
    Suspend,
}

/// The signals on which the terminal has to be put right first.
#[cfg(unix)]
pub struct Signals([tokio::signal::unix::Signal; 5]);

#[cfg(unix)]
impl Signals {
    pub fn new() -> std::io::Result<Self> {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
        let listen = |number| tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(number));
        Ok(Self([listen(SIGTSTP)?, listen(SIGTERM)?, listen(SIGINT)?, listen(SIGHUP)?, listen(SIGQUIT)?]))
    }

    pub async fn next(&mut self) -> Signal {
        let (_, first, _) = futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
        if first == 0 { Signal::Suspend } else { Signal::End }
    }
}

#[cfg(not(unix))]
pub struct Signals;

#[cfg(not(unix))]
impl Signals {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self)
    }

    pub async fn next(&mut self) -> Signal {
        let _ = tokio::signal::ctrl_c().await;
        Signal::End
    }
}

/// Stops until the shell resumes it. The whole process group stops, as on Ctrl-Z, so that a wrapper such as
/// `cargo run` or kubectl does not keep the shell waiting.
pub fn suspend() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::STOP);
}

/// Makes a new file readable by its owner alone. On Windows it takes its folder's permissions.
pub fn private(options: &mut std::fs::OpenOptions) -> &mut std::fs::OpenOptions {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options
}

/// Waits for Ctrl-C, a hang-up or a request to terminate, and gives the exit status that a shell would report for it.
pub async fn interrupted() -> i32 {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        use tokio::signal::unix::{SignalKind, signal};
        let wait = async |number: i32| {
            signal(SignalKind::from_raw(number)).ok()?.recv().await?;
            Some(128 + number)
        };
        tokio::select! {
            Some(status) = wait(SIGINT) => status,
            Some(status) = wait(SIGTERM) => status,
            Some(status) = wait(SIGHUP), if !ignores_hang_ups() => status,
            else => std::future::pending().await,
        }
    }
    #[cfg(not(unix))]
    match tokio::signal::ctrl_c().await {
        Ok(()) => 130,
        Err(_) => std::future::pending().await,
    }
}

/// As under `nohup`, which listening for SIGHUP would undo. Where `/proc` does not tell, the sign is that `nohup` takes
/// standard error off the terminal.
#[cfg(unix)]
fn ignores_hang_ups() -> bool {
    use std::io::IsTerminal;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or(!std::io::stderr().is_terminal(), |signals| signals & 1 == 1)
}
