//! Everything that differs between operating systems.

/// Puts a child in the background, where opening the terminal to ask for a password stops it instead of taking keys.
pub fn keep_from_terminal(command: &mut tokio::process::Command) {
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(not(unix))]
    let _ = command;
}

pub enum Signal {
    End,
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

/// Waits for Ctrl-C or a request to terminate, and gives the exit status that a shell would report for it.
pub async fn interrupted() -> i32 {
    let terminated = async {
        #[cfg(unix)]
        if let Ok(mut signal) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
            signal.recv().await;
            return;
        }
        std::future::pending().await
    };
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => 130,
        () = terminated => 143,
    }
}
