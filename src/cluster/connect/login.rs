//! Keeps a credential fresh: one login at a time, shared by every request that is waiting for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, TimeDelta, Utc};
use http::HeaderValue;
use rustls::ClientConfig;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::address::{self, Scheme};
use super::kubeconfig;
use super::oidc::Oidc;
use super::options::{ConnectOptions, given};
use super::plugin::{Plugin, Prompt};
use super::settings::{self, Settings};
use super::terminal::Terminal;
use super::tls::{KeyPair, Trust};
use crate::cluster::{ApiError, Failure};
use crate::input;

/// The kubelet rotates a service account's token in place.
const TOKEN_FILE_LIFE: TimeDelta = TimeDelta::minutes(1);
/// How long Helm waits for a hook by default.
const HANDED_OVER_LIFE: TimeDelta = TimeDelta::minutes(5);
/// The longest wait between logins that do not help, and the least between their prompts.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What a login yields.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret {
    pub authorization: Option<String>,
    pub pair: Option<KeyPair>,
    pub expires: Option<DateTime<Utc>>,
}

/// A secret that is ready for use.
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    pub tls: Arc<ClientConfig>,
    secret: Secret,
    renew_at: Option<DateTime<Utc>>,
    accepted: AtomicBool,
}

pub struct Login {
    options: ConnectOptions,
    trust: Trust,
    pub terminal: Terminal,
    state: Arc<Mutex<State>>,
}

struct State {
    settings: Settings,
    credential: Arc<Credential>,
    /// Why the last renewal failed, if it did.
    failure: Option<ApiError>,
    /// Renewals since the server last accepted a credential.
    unaccepted_renewals: u32,
    renewed_at: Instant,
    prompted_at: Option<Instant>,
}

impl Credential {
    fn new(secret: Secret, trust: &Trust, previous: Option<&Self>) -> Result<Arc<Self>> {
        let header = secret.authorization.as_deref().map(HeaderValue::from_str).transpose().ok();
        let mut authorization = header.context("the token has a line break or a control character in it")?;
        if let Some(header) = &mut authorization {
            header.set_sensitive(true);
        }
        let tls = match previous {
            Some(previous) if previous.secret.pair == secret.pair => previous.tls.clone(),
            _ => trust.config(secret.pair.as_ref())?,
        };
        // One that is born expired shows that this machine's clock is ahead. The server will say when it is over.
        let renew_at = secret.expires.filter(|&at| at > Utc::now());
        Ok(Arc::new(Self { authorization, tls, secret, renew_at, accepted: AtomicBool::new(false) }))
    }

    pub fn mark_accepted(&self) {
        self.accepted.store(true, Ordering::Relaxed);
    }
}

impl Login {
    pub async fn start(options: &ConnectOptions, settings: Settings, trust: Trust) -> Result<Arc<Self>> {
        let terminal = Terminal::default();
        let secret = obtain(options, &settings, &terminal, &mut Prompt::Allowed, None).await;
        let credential = secret
            .and_then(|secret| Credential::new(secret, &trust, None))
            .with_context(|| format!("cannot log in to {}", settings.server))?;
        // `kubectl config use-context` in another window must not move a running rolltop.
        let options = ConnectOptions { context: settings.context.clone(), ..options.clone() };
        let state = State {
            settings,
            credential,
            failure: None,
            unaccepted_renewals: 0,
            renewed_at: Instant::now(),
            prompted_at: None,
        };
        Ok(Arc::new(Self { options, trust, terminal, state: Arc::new(Mutex::new(state)) }))
    }

    pub fn is_busy(&self) -> bool {
        self.state.try_lock().is_err()
    }

    pub async fn current(self: &Arc<Self>) -> Arc<Credential> {
        let credential = self.state.lock().await.credential.clone();
        if credential.renew_at.is_none_or(|at| at > Utc::now()) {
            return credential;
        }
        // If renewing fails, the old one may still be good by the server's clock.
        self.renew(credential.clone(), false).await.unwrap_or(credential)
    }

    /// A secret for another program, which cannot renew it. So one that is about to expire is renewed first.
    pub async fn lasting(self: &Arc<Self>) -> Secret {
        let mut credential = self.current().await;
        if credential.renew_at.is_some_and(|at| at < Utc::now() + HANDED_OVER_LIFE) {
            credential = self.renew(credential.clone(), false).await.unwrap_or(credential);
        }
        credential.secret.clone()
    }

    /// Another credential than the one that the server refused, if there is one to be had.
    pub async fn replace(self: &Arc<Self>, refused: &Arc<Credential>) -> Result<Option<Arc<Credential>>, ApiError> {
        let new = self.renew(refused.clone(), true).await?;
        let is_same = new.authorization == refused.authorization && new.secret.pair == refused.secret.pair;
        Ok((!is_same).then_some(new))
    }

    /// Runs as a task of its own, so that a request that gives up does not end a login that the user is typing into.
    async fn renew(self: &Arc<Self>, old: Arc<Credential>, refused: bool) -> Result<Arc<Credential>, ApiError> {
        let mut state = self.state.clone().lock_owned().await;
        if !Arc::ptr_eq(&state.credential, &old) {
            return Ok(state.credential.clone());
        }
        if state.failure.is_none() && old.accepted.load(Ordering::Relaxed) {
            state.unaccepted_renewals = 0;
            state.prompted_at = None;
        }
        if state.unaccepted_renewals > 0
            && state.renewed_at.elapsed() < Duration::from_secs(1 << state.unaccepted_renewals.min(6)).min(LONGEST_WAIT)
        {
            return state.failure.clone().map_or(Ok(old), Err);
        }
        let login = self.clone();
        let task = tokio::spawn(async move {
            login.log_in_again(&mut state, refused).await;
            state.failure.clone().map_or(Ok(state.credential.clone()), Err)
        });
        task.await.unwrap_or_else(|_| Err(ApiError::new(Failure::Unauthorized, "the login was interrupted")))
    }

    async fn log_in_again(&self, state: &mut State, refused: bool) {
        if let Some(settings) = self.reread(&state.settings) {
            state.settings = settings;
        }
        let too_soon = state.prompted_at.is_some_and(|at| at.elapsed() < LONGEST_WAIT);
        let mut prompt = if too_soon { Prompt::Forbidden } else { Prompt::Allowed };
        let old = state.credential.clone();
        let secret =
            obtain(&self.options, &state.settings, &self.terminal, &mut prompt, refused.then_some(&old.secret)).await;
        state.unaccepted_renewals = state.unaccepted_renewals.saturating_add(1);
        state.renewed_at = Instant::now();
        if prompt == Prompt::Shown {
            state.prompted_at = Some(Instant::now());
        }
        match secret.and_then(|secret| Credential::new(secret, &self.trust, Some(&old))) {
            Ok(credential) => {
                state.credential = credential;
                state.failure = None;
            }
            Err(error) => {
                let message = format!("cannot log in to {}: {error:#}", state.settings.server);
                state.failure = Some(ApiError::new(Failure::Unauthorized, message));
            }
        }
    }

    /// Logging in from another window often rewrites the kubeconfig. Its credentials count only for the same server.
    fn reread(&self, old: &Settings) -> Option<Settings> {
        // A pipe has already been read to its end.
        if kubeconfig::paths(&self.options).iter().any(|path| path.exists() && !path.is_file()) {
            return None;
        }
        let new = Settings::resolve(&self.options, &kubeconfig::load(&self.options).ok()?).ok()?;
        (new.server == old.server && new.context == old.context && new.label == old.label).then_some(new)
    }
}

fn exposed(secret: &Option<SecretString>) -> Option<&str> {
    secret.as_ref().map(|secret| secret.expose_secret()).filter(|secret| !secret.is_empty())
}

async fn obtain(
    options: &ConnectOptions,
    settings: &Settings,
    terminal: &Terminal,
    prompt: &mut Prompt,
    refused: Option<&Secret>,
) -> Result<Secret> {
    // Like kubectl, never send the user's credentials in the clear.
    if settings.server.scheme != Scheme::Https {
        return Ok(Secret { authorization: settings.server.basic_login(), ..Default::default() });
    }
    let user = &settings.user.value;
    let written = stored_secret(settings)?;
    match (&user.exec, &user.auth_provider) {
        (Some(_), Some(_)) => bail!("the kubeconfig's user has both exec and auth-provider; remove one"),
        _ if written.authorization.is_some() => Ok(written),
        (Some(exec), None) if written.pair.is_none() => {
            let plugin = Plugin::new(settings, exec)?;
            if options.unattended { plugin.run_unseen().await } else { plugin.run(terminal, prompt).await }
        }
        (None, Some(provider)) => match provider.name.as_str() {
            "oidc" => {
                let secret = Oidc { settings, config: &provider.config }.secret(refused, options.unattended).await?;
                Ok(Secret { pair: written.pair, ..secret })
            }
            "gcp" => bail!("the gcp auth-provider is gone from Kubernetes; switch to gke-gcloud-auth-plugin"),
            "azure" => bail!("the azure auth-provider is gone from Kubernetes; switch to kubelogin"),
            name => bail!("there is no auth-provider \"{name}\"; switch to an exec plugin"),
        },
        _ => Ok(Secret { authorization: settings.server.basic_login(), ..written }),
    }
}

/// The credentials in the kubeconfig itself, and in the files that it names.
fn stored_secret(settings: &Settings) -> Result<Secret> {
    let entry = &settings.user;
    let user = &settings.user.value;
    let path = given(&user.client_certificate);
    let data = given(&user.client_certificate_data);
    let pair = match settings::pem(entry, "client-certificate", path, data)? {
        Some(certificate) => {
            let key = settings::pem(entry, "client-key", given(&user.client_key), exposed(&user.client_key_data))?;
            Some(KeyPair { certificate, key: key.context("the client-certificate has no client-key; add it")? })
        }
        None => None,
    };
    let from_file = given(&user.token_file).map(|path| {
        let path = entry.path(path);
        let token = input::read_text(&path).context("tokenFile")?.trim().to_owned();
        if token.is_empty() { bail!("the tokenFile {} is empty", path.display()) } else { Ok(token) }
    });
    let expires = from_file.is_some().then(|| Utc::now() + TOKEN_FILE_LIFE);
    let token = match (from_file, exposed(&user.token)) {
        (Some(Err(_)) | None, Some(token)) => Some(token.to_owned()),
        (from_file, _) => from_file.transpose()?,
    };
    let authorization = match (token, given(&user.username)) {
        (Some(_), Some(_)) => bail!("the kubeconfig's user has both a token and a username; remove one"),
        (Some(token), None) => Some(format!("Bearer {}", token.trim())),
        (None, Some(name)) => Some(address::basic(name, exposed(&user.password).unwrap_or_default())),
        (None, None) => None,
    };
    Ok(Secret { authorization, pair, expires })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::NamedTempFile;
    use tokio::time::sleep;

    use super::*;

    fn save(kubeconfig: &NamedTempFile, server: &str, token: &str) {
        let config = json!({
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": server}}],
            "users": [{"name": "me", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
        });
        std::fs::write(kubeconfig, config.to_string()).unwrap();
    }

    async fn logged_in() -> (NamedTempFile, Arc<Login>) {
        let file = NamedTempFile::new().unwrap();
        save(&file, "https://a.invalid", "first");
        let options = ConnectOptions { kubeconfig: Some(file.path().into()), ..ConnectOptions::default() };
        let settings = Settings::resolve(&options, &kubeconfig::load(&options).unwrap()).unwrap();
        (file, Login::start(&options, settings, Trust::anyone()).await.unwrap())
    }

    /// The token that is tried after the server has refused the current one.
    async fn after_refusal(login: &Arc<Login>) -> Option<String> {
        login.replace(&login.current().await).await.unwrap()?.secret.authorization.clone()
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_were_refused_together_share_one_login() {
        let (file, login) = logged_in().await;
        let refused = login.current().await;
        save(&file, "https://a.invalid", "second");
        let renewed = login.replace(&refused).await.unwrap().unwrap();
        save(&file, "https://a.invalid", "third");
        assert!(Arc::ptr_eq(&renewed, &login.replace(&refused).await.unwrap().unwrap()));
        assert_eq!(renewed.authorization.as_ref().unwrap(), "Bearer second");
    }

    #[tokio::test(start_paused = true)]
    async fn logins_that_do_not_help_slow_down_to_one_a_minute_until_one_does() {
        let (file, login) = logged_in().await;
        for (number, wait) in [0, 2, 4, 8, 16, 32, 60, 60].into_iter().enumerate() {
            save(&file, "https://a.invalid", &format!("try-{number}"));
            let began = Instant::now();
            while after_refusal(&login).await.is_none() {
                sleep(Duration::from_secs(1)).await;
            }
            assert_eq!(began.elapsed().as_secs(), wait);
        }
        login.current().await.mark_accepted();
        save(&file, "https://a.invalid", "last");
        assert_eq!(after_refusal(&login).await.as_deref(), Some("Bearer last"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_for_another_server_is_not_taken() {
        let (file, login) = logged_in().await;
        save(&file, "https://b.invalid", "second");
        assert_eq!(after_refusal(&login).await, None);
    }
}
