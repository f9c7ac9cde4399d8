//! Everything that differs between operating systems.

/// Puts a child in the background, where opening the terminal to ask for a password stops it instead of taking keys.
pub fn keep_from_terminal(command: &mut tokio::process::Command) {
    #[cfg(unix)]
    command.process_group(0);
    #[cfg(not(unix))]
    let _ = command;
}
