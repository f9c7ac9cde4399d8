//! Runs an exec credential plugin (client-go's `plugin/pkg/client/auth/exec`).
//!
//! Its stdout is a secret and its stderr may hold one, so neither is ever quoted. Its stderr goes straight to the
//! terminal while no dashboard is on it, and otherwise nowhere.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::{sleep, timeout};

use super::login::Secret;
use super::options::given;
use super::settings::Settings;
use super::terminal::Terminal;
use super::tls::KeyPair;
use crate::platform::{self, Job};
use crate::{text, yaml};

const V1: &str = "client.authentication.k8s.io/v1";
const V1_BETA: &str = "client.authentication.k8s.io/v1beta1";
const MAX_OUTPUT: u64 = 1 << 20;
/// For a run that nobody can see or answer.
const PATIENCE: Duration = Duration::from_secs(60);
/// Behind the dashboard, a plugin is taken to be waiting for a person this long after it said something. Silence
/// does not count: on a dead network every plugin is silent, and the dashboard must stay.
const PROMPT_AFTER_OUTPUT: Duration = Duration::from_secs(3);

pub struct Plugin<'a> {
    settings: &'a Settings,
    config: &'a ExecConfig,
    name: &'a str,
    version: &'a str,
    mode: ExecInteractiveMode,
}

/// Whether a plugin may interrupt the dashboard, and whether it did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompt {
    Forbidden,
    Allowed,
    Shown,
}

struct Finished {
    status: ExitStatus,
    output: Vec<u8>,
}

impl<'a> Plugin<'a> {
    pub fn new(settings: &'a Settings, config: &'a ExecConfig) -> Result<Self> {
        let name = given(&config.command).context("the kubeconfig's exec plugin has no command")?;
        let version = given(&config.api_version).filter(|version| [V1, V1_BETA].contains(version));
        let version = version.with_context(|| {
            format!("the login plugin {name} needs apiVersion {V1} or v1beta1; fetch the kubeconfig again")
        })?;
        let mode = match &config.interactive_mode {
            Some(mode) => mode.clone(),
            None if version == V1_BETA => ExecInteractiveMode::IfAvailable,
            None => bail!("the login plugin {name} has no interactiveMode; set it to IfAvailable in the kubeconfig"),
        };
        Ok(Self { settings, config, name, version, mode })
    }

    pub async fn run(&self, terminal: &Terminal, prompt: &mut Prompt) -> Result<Secret> {
        if !terminal.is_held() {
            return self.read(self.run_openly().await?);
        }
        let may_prompt = *prompt == Prompt::Allowed;
        // Most plugins could prompt and never do, so the dashboard is left alone until one shows that it must.
        if self.mode != ExecInteractiveMode::Always {
            match self.run_hidden(may_prompt).await? {
                Some(run) if run.status.success() || !may_prompt || self.mode == ExecInteractiveMode::Never => {
                    return self.read(run);
                }
                _ => {}
            }
        }
        let loan = if may_prompt { terminal.borrow().await } else { None };
        let _loan = loan.with_context(|| format!("the login plugin {} is waiting for you. {RETRY}", self.name))?;
        *prompt = Prompt::Shown;
        let notice = format!("rolltop: logging in again with {}; the dashboard returns when it is done", self.name);
        let _ = writeln!(std::io::stderr(), "{}", text::clean(&notice));
        self.read(self.run_openly().await?)
    }

    pub async fn run_unseen(&self) -> Result<Secret> {
        let run = if self.mode == ExecInteractiveMode::Always { None } else { self.run_hidden(false).await? };
        self.read(run.with_context(|| format!("the login plugin {} must prompt", self.name))?)
    }

    async fn run_openly(&self) -> Result<Finished> {
        let interactive = self.mode != ExecInteractiveMode::Never && std::io::stdin().is_terminal();
        if self.mode == ExecInteractiveMode::Always && !interactive {
            bail!("the login plugin {} must prompt, but standard input is not a terminal", self.name);
        }
        let stdin = if interactive { Stdio::inherit() } else { Stdio::null() };
        // A prompt must be seen, and a redirected stderr is somebody's log.
        let screen = match std::io::stderr().is_terminal() {
            true => Some(Stdio::inherit()),
            false => platform::terminal_output().filter(|_| interactive).map(Stdio::from),
        };
        let seen = screen.is_some();
        let child = self.spawn(self.command(interactive)?.stdin(stdin).stderr(screen.unwrap_or_else(Stdio::null)))?;
        if seen { self.finish(child).await } else { self.finish_in_time(child).await }
    }

    /// `None` if it seems to be waiting for a person.
    async fn run_hidden(&self, may_prompt: bool) -> Result<Option<Finished>> {
        let mut command = self.command(false)?;
        Job::prepare(&mut command);
        let mut child = self.spawn(command.stdin(Stdio::null()).stderr(Stdio::piped()))?;
        let stderr = child.stderr.take();
        let job = Job::of(&child);
        let run = tokio::select! {
            run = self.finish_in_time(child) => run?,
            () = speaks_and_stays(stderr, may_prompt) => return Ok(None),
            () = job.reaches_for_terminal(), if may_prompt => return Ok(None),
        };
        job.leave();
        Ok(Some(run))
    }

    fn command(&self, interactive: bool) -> Result<Command> {
        let is_path = self.name.contains(std::path::is_separator);
        let program = if is_path { self.settings.user.path(self.name) } else { self.name.into() };
        super::kuberc::allows(&program)?;
        let mut command = Command::new(program);
        let env = self.config.env.iter().flatten().filter_map(|pair| Some((pair.get("name")?, pair.get("value")?)));
        let mut info =
            json!({"apiVersion": self.version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
        if self.config.provide_cluster_info {
            info["spec"]["cluster"] = self.cluster_info()?;
        }
        command.args(self.config.args.iter().flatten()).envs(env).env("KUBERNETES_EXEC_INFO", info.to_string());
        command.stdout(Stdio::piped()).kill_on_drop(true);
        Ok(command)
    }

    fn cluster_info(&self) -> Result<serde_json::Value> {
        let cluster = &self.settings.cluster.value;
        let extension = cluster.extensions.iter().flatten().find(|e| e.name == "client.authentication.k8s.io/exec");
        let mut info = json!({
            "server": cluster.server,
            "tls-server-name": given(&cluster.tls_server_name),
            "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify.filter(|&set| set),
            "certificate-authority-data": self.settings.authority()?.map(|pem| BASE64_STANDARD.encode(pem)),
            "proxy-url": given(&cluster.proxy_url),
            "disable-compression": cluster.disable_compression.filter(|&set| set),
            "config": extension.map(|extension| &extension.extension),
        });
        if let Some(fields) = info.as_object_mut() {
            fields.retain(|key, value| key == "config" || !value.is_null());
        }
        Ok(info)
    }

    fn spawn(&self, command: &mut Command) -> Result<Child> {
        command.spawn().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                let hint = given(&self.config.install_hint).unwrap_or("Install it, or put it on PATH");
                anyhow!("the login plugin {} is not installed. {}", self.name, hint.trim())
            }
            _ => anyhow!("cannot run the login plugin {}: {error}", self.name),
        })
    }

    async fn finish(&self, mut child: Child) -> Result<Finished> {
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_OUTPUT + 1).read_to_end(&mut output).await?;
        }
        if output.len() as u64 > MAX_OUTPUT {
            bail!("the login plugin {} printed over {} MiB, which is no credential", self.name, MAX_OUTPUT >> 20);
        }
        Ok(Finished { status: child.wait().await?, output })
    }

    async fn finish_in_time(&self, child: Child) -> Result<Finished> {
        let late = || format!("the login plugin {} did not finish in {}s. {RETRY}", self.name, PATIENCE.as_secs());
        timeout(PATIENCE, self.finish(child)).await.ok().with_context(late)?
    }

    fn read(&self, run: Finished) -> Result<Secret> {
        if !run.status.success() {
            bail!("the login plugin {} failed ({}). {RETRY}", self.name, run.status);
        }
        credential(&run.output, self.version).map_err(|fault| anyhow!("the login plugin {} {fault}", self.name))
    }
}

const RETRY: &str = "Run `kubectl version` in a terminal to see what it says, and log in again";

/// Keeps reading, so that a talkative plugin never blocks on a full pipe.
async fn speaks_and_stays(stderr: Option<ChildStderr>, may_prompt: bool) {
    let (spoke, heard) = tokio::sync::oneshot::channel();
    let drain = async {
        if let Some(mut stderr) = stderr
            && stderr.read_u8().await.is_ok()
        {
            let _ = spoke.send(());
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        }
        std::future::pending().await
    };
    let spoke_and_stayed = async {
        heard.await.ok()?;
        sleep(PROMPT_AFTER_OUTPUT).await;
        Some(())
    };
    tokio::select! {
        () = drain => {}
        Some(()) = spoke_and_stayed, if may_prompt => {}
    }
}

fn credential(output: &[u8], version: &str) -> Result<Secret, &'static str> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ExecCredential {
        api_version: Option<String>,
        status: Status,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        token: Option<String>,
        client_certificate_data: Option<String>,
        client_key_data: Option<String>,
        expiration_timestamp: Option<DateTime<Utc>>,
    }
    let parsed = yaml::document(&String::from_utf8_lossy(output), "").ok();
    let ExecCredential { api_version, status } = parsed.ok_or("did not print an ExecCredential")?;
    if api_version.is_some_and(|printed| printed != version) {
        return Err("answered in another apiVersion than the kubeconfig asks for; update it or the kubeconfig");
    }
    let pair = match (given(&status.client_certificate_data), given(&status.client_key_data)) {
        (Some(certificate), Some(key)) => Some(KeyPair { certificate: certificate.into(), key: key.into() }),
        (None, None) if given(&status.token).is_some() => None,
        _ => return Err("printed neither a token nor a certificate with its key"),
    };
    let authorization = given(&status.token).map(|token| format!("Bearer {token}"));
    Ok(Secret { authorization, pair, expires: status.expiration_timestamp })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_credential_needs_a_token_or_a_whole_pair() {
        let read = |status: &str| credential(format!(r#"{{"apiVersion": "{V1}", "status": {status}}}"#).as_bytes(), V1);
        let secret = read(r#"{"token": "t", "expirationTimestamp": "2030-01-01T01:00:00+01:00"}"#).unwrap();
        assert_eq!(secret.authorization.as_deref(), Some("Bearer t"));
        assert_eq!(secret.expires.unwrap().to_rfc3339(), "2030-01-01T00:00:00+00:00");
        assert!(read("{}").is_err());
        assert!(read(r#"{"token": "t", "clientKeyData": "k"}"#).is_err());
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn arbitrary_output_is_no_credential(output in any::<Vec<u8>>()) {
            prop_assert!(credential(&output, V1).is_err());
        }
    }
}
