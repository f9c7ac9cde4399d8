//! Finding, merging and overriding kubeconfigs.

use std::fs;

use serde_json::json;

use super::{Site, base64_of, text};

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_list_of_files_is_merged_and_the_first_wins() {
    let site = Site::new("list");
    let good = site.config(json!({"certificate-authority": "certs/ca.crt"}), site.reader());
    let clusters = site.write(json!({"current-context": "", "clusters": good["clusters"], "users": null}));
    fs::create_dir(clusters.with_file_name("certs")).unwrap();
    fs::copy(site.ns.cluster.authority(), clusters.with_file_name("certs/ca.crt")).unwrap();
    let rest = site.write(site.config(json!({"server": "https://127.0.0.1:1"}), site.reader()));
    let late = site.write(site.config(json!({}), json!({"token": "wrong"})));
    let (missing, empty) = (rest.with_file_name("missing"), site.write(""));
    let list = [&missing, &empty, &clusters, &rest, &late].map(|path| text(path)).join("::");
    site.attempt().kubeconfig(list).both_connect();

    site.attempt().kubeconfig(format!("{}:{}", text(&late), text(&rest))).both_fail("did not accept the credentials");
    site.with_user(site.reader()).args(&["--kubeconfig", text(&missing)]).both_fail("cannot open");
    site.with_user(site.reader()).args(&["--kubeconfig", ""]).both_connect();
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_kubeconfig_is_read_however_it_was_saved() {
    let site = Site::new("forms");
    let authority =
        json!({"certificate-authority": "", "certificate-authority-data": base64_of(site.ns.cluster.authority())});
    let config = site.config(authority, site.reader());
    let yaml = serde_saphyr::to_string(&config).unwrap();
    let utf16 = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 5] = [
        format!("{config:#}").replace("  ", "\t").into(),
        yaml.replace('\n', "\r\n").into(),
        format!("\u{feff}{yaml}").into(),
        format!("# mine\n---\n{yaml}").into(),
        utf16,
    ];
    for form in forms {
        site.attempt().args(&["--kubeconfig", text(&site.ns.file("form", form))]).both_connect();
    }

    let at_home = site.attempt().env("KUBECONFIG", "");
    for program in [&at_home.rolltop, &at_home.kubectl] {
        fs::create_dir(program.home().join(".kube")).unwrap();
        fs::write(program.home().join(".kube/config"), &yaml).unwrap();
    }
    at_home.both_connect();
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn flags_override_the_kubeconfig() {
    let site = Site::new("flags");
    let mut config = site.config(json!({}), site.reader());
    let mut add = |list: &str, entry| config[list].as_array_mut().unwrap().push(entry);
    add("clusters", json!({"name": "gone", "cluster": {"server": "https://127.0.0.1:1", "tls-server-name": "x"}}));
    add("users", json!({"name": "nobody", "user": {"token": "wrong"}}));
    add("contexts", json!({"name": "bad", "context": {"cluster": "gone", "user": "nobody"}}));
    config["current-context"] = "bad".into();
    let attempt = || site.attempt().kubeconfig(site.write(&config));
    let (namespace, authority) = (["-n", &site.ns.name], site.ns.cluster.authority());
    let direct = ["--server", &site.server, "--certificate-authority", text(&authority), "--token", &site.token];

    attempt().both_fail("connection refused");
    attempt().args(&["--context", "bad", "--context", "lab"]).both_connect();
    attempt().args(&["--context", "lba"]).both_fail("did you mean lab?");
    attempt().args(&["--cluster", "lab", "--user", "me"]).args(&namespace).both_connect();
    attempt().args(&["--cluster", "lab"]).args(&namespace).both_fail("did not accept the credentials");
    attempt().args(&["--context", "lab", "--user", "you"]).both_fail("no user \"you\"");
    attempt().args(&["--context", "lab", "--cluster", "other"]).both_fail("no cluster \"other\"");
    attempt().args(&direct).args(&namespace).both_connect();
    site.attempt().args(&direct).args(&namespace).both_connect();
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn another_user_or_group_can_be_impersonated() {
    let site = Site::new("as");
    let admin = || site.attempt().kubeconfig(site.ns.cluster.kubeconfig()).args(&["-n", &site.ns.name]);
    admin().args(&["--as", "jo", "--as-uid", "7"]).both_connect();
    admin().args(&["--as", "sam"]).both_fail("\"sam\"");
    admin().args(&["--as", "sam", "--as-group", "on-call", "--as-group", "other"]).both_connect();
    admin().args(&["--as-group", "on-call"]).both_fail("add --as");

    let token = site.ns.kubectl(&["config", "view", "--raw", "-o", "jsonpath={.users[0].user.token}"]);
    let user = json!({"token": token, "as": "sam", "as-groups": ["on-call"], "as-user-extra": {"a.invalid/b": ["c"]}});
    site.with_user(user.clone()).both_connect();
    site.with_user(user).args(&["--as-group", "other"]).both_fail("\"sam\"");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_pod_uses_its_service_account_but_never_in_place_of_a_broken_kubeconfig() {
    let site = Site::new("pod");
    let (token, namespace) = (site.write(&site.token), site.write(&site.ns.name));
    // The lab's files may be anywhere, so only /var/run is covered.
    let mount = format!(
        "mount -t tmpfs tmpfs /var/run; d=/var/run/secrets/kubernetes.io/serviceaccount; mkdir -p $d; \
         cp {token:?} $d/token; cp {namespace:?} $d/namespace; cp {:?} $d/ca.crt",
        site.ns.cluster.authority(),
    );
    let port = site.server.rsplit(':').next().unwrap();
    let in_pod =
        || site.attempt_after(&mount).env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", port);

    in_pod().both_connect();
    in_pod().env("POD_NAMESPACE", "kube-system").both_fail("kube-system");
    in_pod().kubeconfig(site.write("clusters: [")).both_fail("the kubeconfig is broken");
    let mut config = site.config(json!({}), json!({"token": "wrong"}));
    in_pod().kubeconfig(site.write(&config)).both_fail("did not accept the credentials");
    // Here kubectl does fall back.
    config["current-context"] = "".into();
    in_pod().kubeconfig(site.write(&config)).rolltop_fails("no current context");
}
