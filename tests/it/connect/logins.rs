//! Tokens, exec plugins and OIDC, and renewing each.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{Site, text};
use crate::support::{Answer, Gateway, Harm, eventually, rolltop, until};

const V1: &str = "client.authentication.k8s.io/v1";

pub(super) fn credential(status: Value) -> String {
    json!({"apiVersion": V1, "kind": "ExecCredential", "status": status}).to_string()
}

impl Site {
    /// A user whose plugin notes each run in `runs`, then does as `body` says. `good` holds a credential.
    pub(super) fn plugin(&self, mode: &str, body: &str) -> Value {
        self.ns.file("good", credential(self.reader()));
        self.ns.file("runs", "");
        self.script("plugin", &format!("printf '%s\\n' \"$KUBERNETES_EXEC_INFO\" >>runs\n{body}"));
        json!({"exec": {"apiVersion": V1, "command": "./plugin", "interactiveMode": mode}})
    }

    /// What the plugin was told on each run since the last call.
    pub(super) fn runs(&self) -> Vec<Value> {
        let runs = fs::read_to_string(self.write("").with_file_name("runs")).unwrap();
        self.ns.file("runs", "");
        serde_json::Deserializer::from_str(&runs).into_iter().map(Result::unwrap).collect()
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let site = Site::new("plugin");
    let mut user = site.plugin("IfAvailable", r#"echo chatter >&2; [ "$1 $COLOUR" = "a b blue" ] && cat good"#);
    user["exec"]["args"] = json!(["a b"]);
    user["exec"]["env"] = json!([{"name": "COLOUR", "value": "blue"}]);
    user["exec"]["provideClusterInfo"] = true.into();
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}});
    let attempt = site.with(json!({"extensions": [extension], "tls-server-name": "localhost"}), user);
    assert_eq!(attempt.both_connect().stderr, "");
    let runs = site.runs();
    assert_eq!(runs, [runs[0].clone(), runs[0].clone()]);

    attempt.args(&["--token", &site.token]).both_connect();
    assert_eq!(site.runs().len(), 0);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_failing_plugin_is_named_and_never_quoted() {
    let site = Site::new("plugin-fails");
    for (body, complaint) in [
        ("cat good; cat good >&2; exit 3", "the login plugin ./plugin failed (exit status: 3)"),
        ("head -c -3 good", "did not print an ExecCredential"),
        ("sed s,io/v1,io/v1beta1, good", "another apiVersion"),
        ("head -c 2000000 /dev/zero", "printed over 1 MiB"),
    ] {
        site.with_user(site.plugin("Never", body)).both_fail(complaint).complains(&site.server);
    }
    site.with_user(site.plugin("Always", "cat good")).both_fail("standard input is not a terminal");
    let exec = json!({"apiVersion": V1, "interactiveMode": "Never", "command": "no-such", "installHint": "Ask Ops."});
    site.with_user(json!({"exec": exec})).both_fail("no-such is not installed. Ask Ops.");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_plugin_can_prompt() {
    let site = Site::new("prompt");
    let attempt =
        site.with_user(site.plugin("IfAvailable", r#"printf Code: >&2; read -r c; [ "$c" = 42 ] && cat good"#));
    for program in [attempt.kubectl, attempt.rolltop] {
        let mut terminal = program.terminal(200, 200);
        terminal.wait_for("Code:");
        terminal.press("42\r");
        terminal.exits(0);
        assert_eq!(site.runs().iter().map(|run| &run["spec"]["interactive"]).collect::<Vec<_>>(), [true]);
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_prompt_goes_to_the_terminal_and_not_into_a_redirected_stderr() {
    let site = Site::new("prompt-log");
    let user = site.plugin("IfAvailable", r#"printf Code: >&2; read -r c; cat good"#);
    let attempt = site.attempt_under(&["sh", "-c", r#""$@" 2>log"#, "sh"]);
    let program = attempt.kubeconfig(site.write(site.config(json!({}), user))).rolltop;
    let mut terminal = program.terminal(200, 200);
    terminal.wait_for("Code:");
    terminal.press("\r");
    terminal.exits(0);
    assert_eq!(fs::read_to_string(program.home().join("log")).unwrap(), "");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn completion_logs_in_only_where_that_needs_no_prompt() {
    let site = Site::new("tab");
    for (mode, offered, interactive) in [("IfAvailable", true, &[false][..]), ("Always", false, &[])] {
        let kubeconfig = site.write(site.config(json!({}), site.plugin(mode, "cat good")));
        let tab = rolltop(["--", "rolltop", "status", "a"]).kubeconfig(kubeconfig);
        let tab = tab.env("ROLLTOP_COMPLETE", "bash").env("_CLAP_COMPLETE_INDEX", "2");
        // Completion gives up after two seconds, which a busy machine may need.
        let try_once = || {
            let mut terminal = tab.terminal(80, 24);
            terminal.exits(0);
            (terminal.text(), site.runs())
        };
        let answered =
            |(screen, runs): (String, _)| if screen.contains("api") == offered { Ok(runs) } else { Err(screen) };
        let runs: Vec<Value> = eventually("an answer", || answered(try_once()));
        assert_eq!(runs.iter().map(|run| run["spec"]["interactive"] == true).collect::<Vec<_>>(), interactive);
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_refused_token_or_certificate_is_renewed_once() {
    let site = Site::new("renew");
    let folder = site.openssl(
        "new='openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=jo'
         $new -keyout bad.key -out bad.crt; $new -CA $CA -CAkey $CA_KEY -keyout jo.key -out jo.crt",
    );
    let pem = |name: String| fs::read_to_string(folder.join(name)).unwrap();
    let pair =
        |of| json!({"clientCertificateData": pem(format!("{of}.crt")), "clientKeyData": pem(format!("{of}.key"))});
    for (first, second) in [(json!({"token": "revoked"}), site.reader()), (pair("bad"), pair("jo"))] {
        site.ns.file("second", credential(second));
        site.ns.file("first", credential(first));
        let attempt =
            site.with_user(site.plugin("Never", "if [ -e first ]; then cat first; rm first; else cat second; fi"));
        attempt.rolltop_connects();
        assert_eq!(site.runs().len(), 2);
        attempt.both_connect();
    }

    site.ns.file("wrong", credential(json!({"token": "wrong-PID"})));
    site.with_user(site.plugin("Never", "sed s/PID/$$/ wrong")).rolltop_fails("did not accept the credentials");
    assert_eq!(site.runs().len(), 2);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_token_is_renewed_when_it_expires_unless_it_was_born_expired() {
    let site = Site::new("expiry");
    site.ns.file("timed", credential(json!({"token": site.token, "expirationTimestamp": "WHEN"})));
    let expiring = |when| site.plugin("Never", &format!(r#"sed "s/WHEN/$(date -u -d '{when}' +%FT%TZ)/" timed"#));
    site.with_user(expiring("10 minutes ago")).rolltop_connects();
    assert_eq!(site.runs().len(), 1);

    site.ns.kubectl(&["rollout", "pause", "deploy/api"]);
    let attempt = site.with_user(expiring("5 seconds"));
    let _status = attempt.rolltop.args(["--watch=true", "--patience", "1h"]).spawn();
    let runs = site.write("").with_file_name("runs");
    until("a second login", || fs::read_to_string(&runs).unwrap(), |runs| runs.lines().count() > 1);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_login_from_another_window_is_picked_up() {
    let site = Site::new("relogin");
    site.ns.kubectl(&["rollout", "pause", "deploy/api"]);
    let gateway = Gateway::start(&site.ns.cluster);
    let config = |user| site.config(json!({"server": gateway.url()}), user);
    let token_file = site.ns.file("token", format!("{}\n", site.token));
    let kubeconfig = site.write(config(json!({"tokenFile": "token"})));
    let attempt = site.attempt().kubeconfig(&kubeconfig);
    attempt.kubectl.run().exits(0);
    let mut status = attempt.rolltop.args(["--watch=true", "--patience", "1h"]).spawn();
    status.state("paused");

    let mut rotate = |replicas: u32, file: &Path, contents: &dyn Fn(&str) -> String| {
        let token = site.ns.kubectl(&["create", "token", "reader"]);
        fs::write(file, contents(token.trim())).unwrap();
        let good = format!("Bearer {}", token.trim());
        gateway.rule(
            move |asked| if asked.header("authorization") == Some(&good) { Answer::Pass } else { Answer::status(401) },
        );
        gateway.harm("", Harm::End);
        site.ns.kubectl(&["scale", "deploy/api", "--replicas", &replicas.to_string()]);
        status.json(text(file), |report| report["freshness"] == "live" && report["budget"]["replicas"] == replicas);
    };
    rotate(1, &token_file, &|token| token.into());
    // A change of the current context meanwhile is not followed.
    rotate(0, &kubeconfig, &|token| {
        let mut config = config(json!({"token": token}));
        config["current-context"] = "elsewhere".into();
        config.to_string()
    });
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn an_oidc_login_is_refreshed_and_saved_for_kubectl() {
    let site = Site::new("oidc");
    // A service account's token is a JWT with an expiry, so it can stand in for an issuer's.
    let issuer = Gateway::start(&site.ns.cluster);
    let discovery = json!({"token_endpoint": issuer.url() + "/token"});
    let tokens = json!({"access_token": "-", "id_token": site.token, "refresh_token": "second"});
    issuer.rule(move |asked| {
        let form = String::from_utf8_lossy(&asked.body);
        let body = match asked.target.as_str() {
            "/.well-known/openid-configuration" => &discovery,
            "/token" if form.contains("refresh_token=first") && form.contains("client_id=cli") => &tokens,
            _ => return Answer::status(400),
        };
        Answer::Reply(200, "Content-Type: application/json\r\n".into(), body.to_string().into())
    });
    let expired = format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let user = |refresh_token| {
        json!({"auth-provider": {"name": "oidc", "config": {
            "idp-issuer-url": issuer.url(), "idp-certificate-authority": site.ns.cluster.authority(),
            "client-id": "cli", "id-token": expired, "refresh-token": refresh_token,
        }}})
    };
    site.with_user(user("first")).both_connect();
    site.with_user(user("spent")).both_fail("cannot renew the OIDC login");

    let kubeconfig = site.write(site.config(json!({}), user("first")));
    let attempt = site.attempt().kubeconfig(&kubeconfig);
    let (lock, asked) = (kubeconfig.with_extension("lock"), issuer.asked().len());
    fs::write(&lock, "").unwrap();
    attempt.rolltop_fails("cannot save a renewed login");
    assert_eq!(issuer.asked().len(), asked, "the refresh token was spent");
    fs::remove_file(lock).unwrap();
    attempt.rolltop_connects();
    assert!(fs::read_to_string(&kubeconfig).unwrap().contains(r#""refresh-token":"second""#));
    issuer.rule(|_| Answer::status(500));
    attempt.both_connect();
}

#[test]
fn a_plugin_that_kuberc_forbids_does_not_run() {
    let folder = tempfile::TempDir::new().unwrap();
    let (ran, kubeconfig, kuberc) =
        (folder.path().join("ran"), folder.path().join("config"), folder.path().join("kuberc"));
    // The plugin gives no login, so nothing is ever sent to this address.
    let exec = json!({"apiVersion": V1, "command": "touch", "args": [ran], "interactiveMode": "Never"});
    let config = json!({
        "current-context": "it", "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": true}}],
        "users": [{"name": "it", "user": {"exec": exec}}],
    });
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let listing = |entry: &str| format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{{entry}}}]");
    for (policy, refusal) in [
        ("credentialPluginPolicy: DenyAll".into(), Some("sets credentialPluginPolicy to DenyAll")),
        ("credentialPluginPolicy: denyall".into(), Some("unknown credentialPluginPolicy")),
        ("credentialPluginPolicy: [".into(), Some("cannot tell whether")),
        ("credentialPluginAllowlist: [{command: other}]".into(), Some("has an allowlist")),
        (listing("command: other"), Some("does not list it")),
        (listing("command: /elsewhere/touch"), Some("does not list it")),
        (listing("command: touch"), None),
        (listing("name: /usr/bin/touch"), None),
        ("aliases: []".into(), None),
    ] {
        fs::write(&kuberc, format!("apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{policy}")).unwrap();
        let status = rolltop(["status", "api"]).kubeconfig(&kubeconfig).env("KUBERC", &kuberc).env("PATH", "/usr/bin");
        status.run().exits(1).complains(refusal.unwrap_or("did not print an ExecCredential"));
        assert_eq!(fs::remove_file(&ran).is_ok(), refusal.is_none(), "{policy}");
    }
}
