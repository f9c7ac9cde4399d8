//! Runs the deploy command, with no shell, and passes on what it prints line by line.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::line::CommandLine;
use crate::platform::{self, Job};
use crate::{secret, text};

/// A longer line is passed on in parts.
const LINE_BYTES: u64 = 1 << 20;
/// How many of the last lines are kept, and how much of each.
const LINES: usize = 12;
const LINE_WIDTH: usize = 480;
/// How long the output is still read after the command's end. What it has left running may keep writing to the pipes.
const LAST_OUTPUT: Duration = Duration::from_secs(5);
/// After this much silence, a command that has ended has said everything, and an unfinished line at a terminal is a
/// question.
const SILENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Succeeded,
    /// How, such as `exited with 1`.
    Failed(String),
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// Masked.
    pub last_lines: VecDeque<String>,
    pub ending: Option<Ending>,
}

/// Where the command's input comes from, and where its output goes.
pub struct Streams {
    /// What rolltop has read from its own standard input, which the command gets in its place.
    pub input: Option<String>,
    /// The dashboard holds the terminal.
    pub beside_dashboard: bool,
    pub print: Box<dyn Fn(&str) + Send + Sync>,
}

#[derive(Clone)]
pub struct Process {
    pub progress: watch::Receiver<Progress>,
    signals: mpsc::UnboundedSender<i32>,
}

impl Process {
    pub fn start(line: &CommandLine, streams: Streams) -> Result<Self> {
        let Streams { input, beside_dashboard, print } = streams;
        let at_terminal = !beside_dashboard && (std::io::stdin().is_terminal() || std::io::stderr().is_terminal());
        let mut command = Command::new(&line.program);
        command.args(&line.arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.stdin(match &input {
            Some(_) => Stdio::piped(),
            None if beside_dashboard => Stdio::null(),
            None => Stdio::inherit(),
        });
        // At a terminal it shares rolltop's process group, so that it can ask for a password.
        if !at_terminal {
            Job::prepare(&mut command);
        }
        let program = line.program.to_string_lossy();
        let mut child = command.spawn().with_context(|| format!("cannot run {program}, so nothing was deployed"))?;
        if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
            tokio::spawn(async move { pipe.write_all(input.as_bytes()).await });
        }
        let ((sender, progress), (signals, asked)) = (watch::channel(Progress::default()), mpsc::unbounded_channel());
        tokio::spawn(async move {
            let pass_on = |line: &str| {
                print(line);
                keep(&sender, line);
            };
            let has_ended = AtomicBool::new(false);
            let output = futures::future::join(
                read_lines(child.stdout.take(), at_terminal, &has_ended, &pass_on),
                read_lines(child.stderr.take(), at_terminal, &has_ended, &pass_on),
            );
            let ending = wait(&mut child, asked, at_terminal);
            tokio::pin!(output, ending);
            let ending = tokio::select! {
                _ = &mut output => ending.await,
                ending = &mut ending => {
                    has_ended.store(true, Relaxed);
                    let _ = timeout(LAST_OUTPUT, output).await;
                    ending
                }
            };
            sender.send_modify(|progress| progress.ending = Some(ending));
        });
        Ok(Self { progress, signals })
    }

    /// Does nothing once it has ended.
    pub fn signal(&self, number: i32) {
        let _ = self.signals.send(number);
    }

    pub async fn ended(&self) {
        let _ = self.progress.clone().wait_for(|progress| progress.ending.is_some()).await;
    }
}

fn keep(progress: &watch::Sender<Progress>, line: &str) {
    if line.trim().is_empty() {
        return;
    }
    // Masked before it is cut, since the cut may part a secret from the name that gives it away.
    let line = text::clip(&secret::mask(line.trim()), LINE_WIDTH).into();
    progress.send_modify(|Progress { last_lines, .. }| {
        last_lines.push_back(line);
        if last_lines.len() > LINES {
            last_lines.pop_front();
        }
    });
}

async fn wait(child: &mut Child, mut signals: mpsc::UnboundedReceiver<i32>, at_terminal: bool) -> Ending {
    let (job, id) = (Job::of(child), child.id());
    let ending = loop {
        tokio::select! {
            status = child.wait() => break status.map_or_else(|error| Ending::Failed(format!("was lost: {error}")), ending),
            Some(number) = signals.recv() => platform::pass_on(number, id, at_terminal),
            () = job.reaches_for_terminal(), if !at_terminal => {
                drop(job);
                let _ = child.wait().await;
                return Ending::Failed("asked for the terminal, which it cannot have here. Log in first".into());
            }
        }
    };
    job.leave();
    ending
}

fn ending(status: ExitStatus) -> Ending {
    match status.code() {
        Some(0) => Ending::Succeeded,
        Some(code) => Ending::Failed(format!("exited with {code}")),
        None => Ending::Failed(format!("was ended by {status}")),
    }
}

async fn read_lines(
    stream: Option<impl AsyncRead + Unpin>,
    at_terminal: bool,
    has_ended: &AtomicBool,
    pass_on: &impl Fn(&str),
) {
    let Some(mut stream) = stream.map(BufReader::new) else { return };
    let (mut line, mut objects) = (Vec::new(), secret::PrintedObjects::default());
    loop {
        let mut limited = (&mut stream).take(LINE_BYTES.saturating_sub(line.len() as u64).max(1));
        let is_over = match timeout(SILENCE, limited.read_until(b'\n', &mut line)).await {
            Ok(read) => !matches!(read, Ok(1..)),
            Err(_) if has_ended.load(Relaxed) => true,
            Err(_) if at_terminal => false,
            Err(_) => continue,
        };
        if !line.is_empty() {
            pass_on(&objects.mask(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n'])));
            line.clear();
        }
        if is_over {
            return;
        }
        // The watches are read on this thread too.
        tokio::task::coop::consume_budget().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(script: &str, input: Option<&str>) -> Process {
        let line = CommandLine::new(&["sh", "-c", script].map(Into::into)).unwrap();
        let streams = Streams { input: input.map(Into::into), beside_dashboard: true, print: Box::new(|_| ()) };
        Process::start(&line, streams).unwrap()
    }

    async fn end(process: Process) -> Progress {
        process.ended().await;
        process.progress.borrow().clone()
    }

    #[tokio::test]
    async fn the_last_lines_are_kept_masked_and_what_is_left_running_is_not_waited_for() {
        let ended = end(start("seq 1000; sleep 5 & cat; exit 7", Some("password=hunter2222"))).await;
        assert_eq!(ended.ending, Some(Ending::Failed("exited with 7".into())));
        assert_eq!(Vec::from_iter(ended.last_lines.iter().skip(LINES - 2)), ["1000", "password=<masked>"]);
    }

    #[tokio::test]
    async fn a_signal_reaches_it() {
        let mut process = start("trap 'echo tidied; exit 0' TERM; echo ready; while :; do sleep 1; done", None);
        process.progress.wait_for(|progress| !progress.last_lines.is_empty()).await.unwrap();
        process.signal(platform::TERMINATE);
        let ended = end(process).await;
        // The shell also tells on stderr that its `sleep` was ended, before or after.
        assert_eq!(ended.ending, Some(Ending::Succeeded));
        assert!(ended.last_lines.iter().any(|line| line == "tidied"), "{:?}", ended.last_lines);
    }
}
