//! The connection as a kubeconfig, for a program that has to reach the same server as the same user.
//!
//! The user's own kubeconfig will not do. It may have been replaced since, and its login plugin may prompt.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::login::Secret;
use super::settings::Settings;

/// The server and the impersonation, as they were when rolltop connected.
pub struct Pinned {
    cluster: Value,
    user: Value,
}

pub struct Handover {
    /// It may hold a client key or a password.
    pub kubeconfig: SecretString,
    /// A token is passed apart, so that it is never written to a file.
    pub token: Option<SecretString>,
}

impl Pinned {
    /// `authority` is the PEM text that vouches for the server.
    pub fn new(settings: &Settings, authority: Option<&str>) -> Self {
        let (cluster, user) = (&settings.cluster.value, &settings.user.value);
        Self {
            cluster: json!({
                "server": settings.server.to_string(),
                "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "tls-server-name": cluster.tls_server_name,
                "proxy-url": cluster.proxy_url,
                "disable-compression": cluster.disable_compression,
            }),
            user: json!({
                "as": user.impersonate,
                "as-uid": user.impersonate_uid,
                "as-groups": user.impersonate_groups,
                "as-user-extra": user.impersonate_user_extra,
            }),
        }
    }

    pub fn with(&self, secret: &Secret) -> Result<Handover> {
        let mut user = self.user.clone();
        if let Some(pair) = &secret.pair {
            user["client-certificate-data"] = BASE64_STANDARD.encode(&pair.certificate).into();
            user["client-key-data"] = BASE64_STANDARD.encode(&pair.key).into();
        }
        let authorization = secret.authorization.as_deref().unwrap_or_default();
        if let Some(login) = authorization.strip_prefix("Basic ") {
            let login = String::from_utf8(BASE64_STANDARD.decode(login)?)?;
            let (name, password) = login.split_once(':').unwrap_or((&login, ""));
            user["username"] = name.into();
            user["password"] = password.into();
        }
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "rolltop",
            "clusters": [{"name": "rolltop", "cluster": self.cluster}],
            "users": [{"name": "rolltop", "user": user}],
            "contexts": [{"name": "rolltop", "context": {"cluster": "rolltop", "user": "rolltop"}}],
        });
        let token = authorization.strip_prefix("Bearer ").map(SecretString::from);
        Ok(Handover { kubeconfig: kubeconfig.to_string().into(), token })
    }
}
