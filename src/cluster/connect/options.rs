//! kubectl's connection flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use secrecy::SecretString;

use super::address::{Address, Scheme};
use super::kubeconfig;
use crate::command::Flag;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Connection", args_override_self = true, about = None, long_about = None)]
pub struct ConnectOptions {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NS")]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_parser = any_path(), value_hint = clap::ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig cluster, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub cluster: Option<String>,
    /// The kubeconfig user, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    pub server: Option<String>,
    /// A bearer token to log in with
    #[arg(long, global = true, hide_short_help = true)]
    pub token: Option<SecretString>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    pub as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    pub as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    pub as_uid: Option<String>,
    /// The certificates that vouch for the server
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub certificate_authority: Option<String>,
    /// A client certificate to log in with
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub client_key: Option<String>,
    /// Do not check the server's certificate, which lets anyone on the way read and change the traffic
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate [default: the host in its address]
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub tls_server_name: Option<String>,
    /// How long to wait for one reply, such as 5s or 2m; 0 waits for ever. Never ends a watch [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout, hide_short_help = true)]
    pub request_timeout: Option<Duration>,
    /// Do not ask for compressed replies
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub disable_compression: Option<bool>,
    /// For app/NAME: the context of the cluster that it deploys to [default: the one with that server's address]
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub destination_context: Option<String>,
    /// Told of each API warning once, unless a dashboard holds the terminal.
    #[arg(skip)]
    pub on_warning: Option<fn(&str)>,
    /// Nobody can answer a prompt, and the process may end at any moment, so no login may start that needs either.
    #[arg(skip)]
    pub unattended: bool,
}

/// clap's own parser refuses an empty path, which to kubectl means that the flag is not set.
fn any_path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(PathBuf::from)
}

/// A flag or a kubeconfig field, unless it is empty.
pub(super) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

/// Whole seconds, or a number with a unit.
fn timeout(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 86400);
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    parsed.map(|timeout| timeout.min(YEAR)).map_err(|_| "write whole seconds, or a time such as 500ms, 5s or 2m".into())
}

impl ConnectOptions {
    /// The contexts whose server has this address, in order of name.
    pub fn contexts_at(&self, server: &str) -> Vec<String> {
        let place =
            |url: &str| Address::parse(url, Scheme::Https).map(|it| (it.host.to_lowercase(), it.port, it.prefix));
        let (Ok(config), Some(wanted)) = (kubeconfig::load(self), place(server)) else { return Vec::new() };
        let is_there = |cluster: &str| {
            let url = config.clusters.get(cluster).and_then(|entry| given(&entry.value.server));
            url.and_then(place).as_ref() == Some(&wanted)
        };
        config
            .contexts
            .iter()
            .filter(|(_, entry)| is_there(&entry.value.cluster))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// For a second cluster. Flags that name a server or a login are meant for the first, so they are left out.
    pub fn for_context(&self, context: &str) -> Self {
        let Self { kubeconfig, as_user, as_group, as_uid, request_timeout, on_warning, unattended, .. } = self.clone();
        let context = Some(context.into());
        Self {
            context,
            kubeconfig,
            as_user,
            as_group,
            as_uid,
            request_timeout,
            on_warning,
            unattended,
            ..Self::default()
        }
    }

    pub(super) fn kubeconfig(&self) -> Option<&PathBuf> {
        self.kubeconfig.as_ref().filter(|path| !path.as_os_str().is_empty())
    }

    /// The context is always named, since the current one may have changed by the time the command is run.
    pub fn kubectl_flags(&self, context: Option<&str>, server: &str) -> Vec<Flag> {
        let kubeconfig = self.kubeconfig().map(|path| path.to_string_lossy());
        let flags = [
            ("kubeconfig", kubeconfig.as_deref()),
            ("context", context),
            ("cluster", given(&self.cluster)),
            ("user", given(&self.user)),
            ("server", given(&self.server).and(Some(server))),
            ("certificate-authority", given(&self.certificate_authority)),
            ("client-certificate", given(&self.client_certificate)),
            ("client-key", given(&self.client_key)),
            ("tls-server-name", given(&self.tls_server_name)),
            ("as", given(&self.as_user)),
            ("as-uid", given(&self.as_uid)),
        ];
        let groups = self.as_group.iter().map(|group| ("as-group", Some(group.as_str())));
        let valued = flags.into_iter().chain(groups);
        let valued = valued.filter_map(|(flag, value)| Some((flag, Some(value?.to_owned()))));
        let insecure = (self.insecure_skip_tls_verify == Some(true)).then_some(("insecure-skip-tls-verify", None));
        valued.chain(insecure).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn timeouts_are_read_as_kubectl_reads_them() {
        let read = ["0", "5", "500ms", "1.5s", "1m30s"].map(|text| timeout(text).unwrap().as_millis());
        assert_eq!(read, [0, 5000, 500, 1500, 90_000]);
        assert!(timeout("soon").is_err());
    }

    #[test]
    fn copied_commands_name_the_cluster_and_never_the_token() {
        let options = ConnectOptions {
            token: Some("hunter2".into()),
            as_user: Some("jo; id".into()),
            as_group: vec!["a".into(), "b".into()],
            ..Default::default()
        };
        let flags = options.kubectl_flags(Some("prod"), "https://example.invalid");
        let wanted = [("context", "prod"), ("as", "jo; id"), ("as-group", "a"), ("as-group", "b")];
        assert_eq!(flags, wanted.map(|(flag, value)| (flag, Some(value.to_owned()))));
        assert!(!format!("{options:?}").contains("hunter2"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_timeout_can_be_added_to_the_clock(text in "[0-9]{0,22}[.a-z0-9 ]{0,6}|.*") {
            if let Ok(timeout) = timeout(&text) {
                prop_assert!(std::time::Instant::now().checked_add(timeout).is_some());
            }
        }
    }
}
