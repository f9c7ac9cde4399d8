//! A release with a secret in every place that rolltop reads, and a search for them in all that it writes.

use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::helm::helm_in;
use crate::support::{Namespace, Rolltop, rolltop, until};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/secrets");
const ESC: &str = "\x1b";

#[track_caller]
fn holds_none(text: &str) {
    let encoded = ["PLANTED-o", "LANTED-ou", "ANTED-out"].map(|part| BASE64_STANDARD.encode(part));
    for secret in encoded.iter().map(String::as_str).chain(["PLANTED", "4711471147"]) {
        assert!(!text.contains(secret), "{secret} is in:\n{text}");
    }
}

/// Runs a command until it prints all of `readable`. No run may print a secret.
#[track_caller]
fn prints_none(command: &Rolltop, readable: &[&str]) {
    let run = || {
        let output = command.run();
        holds_none(&output.to_string());
        output
    };
    until("the words round the secrets", run, |output| readable.iter().all(|text| output.stdout.contains(text)));
}

/// Searches the file itself, and each of its exports.
#[track_caller]
fn recording_holds_none(file: &Path) {
    let mut text = String::new();
    flate2::read::MultiGzDecoder::new(std::fs::File::open(file).unwrap()).read_to_string(&mut text).unwrap();
    holds_none(&text);
    for format in ["markdown", "json", "cast"] {
        holds_none(&rolltop(["export", "--show-secrets", "-o", format]).arg(file).run().exits(0).to_string());
    }
    holds_none(&rolltop(["export", "--show-secrets", "--full"]).arg(file).run().exits(0).to_string());
}

fn record(ns: &Namespace, flags: &[&str]) {
    let file = ns.file("release.jsonl.gz", "");
    let look = ns.rolltop(&["status", "helm/shop", "--watch=false", "--show-secrets", "--record-overwrite"]);
    look.args(flags).arg("--record").arg(&file).run();
    recording_holds_none(&file);
}

#[test]
#[ignore = "needs a cluster"]
fn no_output_page_or_file_holds_a_planted_secret() {
    let ns = Namespace::new("secrets-everywhere");
    let outside = ["licence=PLANTED-outside", "user=postgres", "port=5432", "host=settings", "mode=crash-loop"];
    let literals = outside.map(|literal| format!("--from-literal={literal}"));
    ns.kubectl(&[&["create", "secret", "generic", "outside"][..], &literals.each_ref().map(String::as_str)].concat());
    helm_in(&ns, 4, &["install", "shop", CHART]).exits(0);
    helm_in(&ns, 4, &["upgrade", "shop", CHART, "--set", "step=2"]).exits(1);

    let refused = "error: postgres on 5432 refused <masked>";
    for format in ["text", "json"] {
        let command = |args: &[&str]| ns.rolltop(args).args(["-o", format]);
        let status = |target| command(&["status", target, "--watch=false"]);
        prints_none(&status("helm/shop"), &[refused, "false migrate <masked>", "ConfigMap settings"]);
        prints_none(&status("api"), &[refused, "crash-loop", "--zone=z2"]);
        prints_none(&status("web"), &["no login with <masked>"]);
        prints_none(&command(&["diff", "api"]), &["<masked, different>"]);
        prints_none(&command(&["history", "web", "--revision", "2"]), &["DB_PASSWORD"]);
        prints_none(&command(&["undo", "helm/shop", "--dry-run"]), &["redis.conf"]);
        prints_none(&command(&["values", "api", "--manifest"]), &["requirepass <masked>"]);
    }
    let status = ns.rolltop(&["status", "helm/shop", "--watch=false"]);
    prints_none(&status, &["ConfigMap settings redis.conf changed in 2 lines"]);
    prints_none(&ns.rolltop(&[]), &["deploy/api"]);
    // What came before would prove nothing if the secrets had never reached rolltop.
    let shown = status.clone().arg("--show-secrets").run();
    shown.prints("requirepass PLANTED-redis-2").prints("refused PLANTED-outside").prints("migrate PLANTED-own-2");
    record(&ns, &[]);
    record(&ns, &["--record-logs"]);
    search_the_dashboard(&ns);

    for major in [4, 3] {
        helm_in(&ns, major, &["upgrade", "shop", CHART, "--set", "step=3"]).exits(1);
        prints_none(&status, &["Helm says that revision"]);
        prints_none(&ns.rolltop(&["values", "api", "--history"]), &["failed"]);
        record(&ns, &[]);
    }
}

fn search_the_dashboard(ns: &Namespace) {
    let release = ns.rolltop(&["helm/shop"]).terminal(160, 70);
    release.wait_for_all(&["deploy/web", "crash-loop  Container app"]);
    release.press("d");
    release.wait_for_all(&["- port 6371", "+ port 6372", "+ requirepass <masked>", "hook Job migrate", "s shows"]);
    holds_none(&String::from_utf8_lossy(&release.raw()));
    release.press("s");
    release.wait_for_all(&["+ requirepass PLANTED-redis-2", "secrets are shown"]);
    release.press(ESC);
    release.wait_for("Members (3)");
    release.press("d");
    holds_none(&release.wait_for("+ requirepass <masked>"));

    let pages = [
        ("api", "l", "refused <masked>"),
        ("api", "d", "<masked, different>"),
        ("api", "y", "--zone=z2"),
        ("api", "i", "Budgets"),
        ("api", "u", "--zone=z1"),
        ("web", "e", "no login with <masked>"),
        ("web", "2\r", "no login with <masked>"),
        ("web", "4\r", "DB_PASSWORD"),
    ];
    for (name, keys, readable) in pages {
        let dashboard = ns.rolltop(&[name]).terminal(160, 200);
        dashboard.wait_for("<masked>");
        dashboard.press(keys);
        dashboard.wait_for_all(&["esc back", readable]);
        holds_none(&String::from_utf8_lossy(&dashboard.raw()));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn advice_names_the_cluster_and_never_a_token() {
    let ns = Namespace::new("secrets-advice");
    ns.deploy(1);
    ns.release("no-such-tag");
    ns.account("reader", crate::support::READ_CORE);
    let token = ns.kubectl(&["create", "token", "reader"]);
    let context = ns.kubectl(&["config", "current-context"]);
    let status = ns.rolltop(&["status", "api", "--watch=false", "--token", token.trim()]);
    let undo = format!("rolltop undo deploy/api -n {} --to-revision 1 --context {}", ns.name, context.trim());
    let output = until("the advice", || status.run(), |output| output.stdout.contains(&undo));
    assert!(!output.stdout.contains(token.trim()) && !output.stderr.contains(token.trim()));
}

#[test]
#[ignore = "needs a cluster"]
fn config_with_a_hash_in_its_name_is_compared_by_its_values() {
    let ns = Namespace::new("secrets-hashed");
    ns.deploy(0);
    for (hash, host) in [("6ct58987ht", "db"), ("g9df72cd5b", "db-new")] {
        let name = format!("settings-{hash}");
        let password = format!("--from-literal=DB_PASSWORD=PLANTED-{host}");
        ns.kubectl(&["create", "configmap", &name, &format!("--from-literal=DB_HOST={host}"), &password]);
        ns.patch_container(serde_json::json!({"envFrom": [{"configMapRef": {"name": name}}]}));
        ns.settle();
    }
    for command in [&["status", "api", "--watch=false"][..], &["diff", "api"], &["history", "api"]] {
        prints_none(&ns.rolltop(command), &["ConfigMap settings DB_HOST: db → db-new"]);
    }
    let file = ns.file("hashed.jsonl.gz", "");
    ns.rolltop(&["status", "api", "--watch=false", "--record-overwrite"]).arg("--record").arg(&file).run().exits(0);
    recording_holds_none(&file);
}
