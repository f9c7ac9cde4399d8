//! Text that would command a terminal or break a layout, in every place that a cluster's users can put it, and files
//! that would take all the time or memory there is.

use std::process::Command;

use serde_json::json;

use crate::support::{Namespace, Rolltop, Terminal, deployment, key};

/// Sets the title and the clipboard, clears and resets the screen, colours by C1, reverses, backs up and rings.
const ORDERS: &str = "\x1b]2;own\x07\x1b]52;c;b3du\x07\x1b[3J\x1bc\u{9b}31m\u{202e}\u{2067}\x08\x0e\x7f\r\t";
const SIGNATURES: [&str; 10] =
    ["\x1b]2;own", "\x1b]52;c;b3du", "\x1b[3J", "\x1bc", "\u{9b}", "\u{202e}", "\u{2067}", "\x08", "\x0e", "\x7f"];
const WIDE: &str = "日本語🚀e\u{301}\u{200b}ｗ";

fn nasty(mark: &str, length: usize) -> String {
    format!("{mark}{WIDE}{ORDERS}{}", WIDE.repeat(length))
}

#[track_caller]
fn assert_tame(what: &str, output: &str) {
    for signature in SIGNATURES {
        assert!(!output.contains(signature), "{signature:?} came out of {what}");
    }
}

/// A release that crashes with nasty last words, with more in its annotations, environment, events and context.
struct Scene {
    ns: Namespace,
    kubeconfig: std::path::PathBuf,
}

impl Scene {
    fn new() -> Self {
        let ns = Namespace::new("hostile");
        let mut manifest = deployment("api", 1);
        manifest["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
            json!({"httpGet": {"port": 8080}, "periodSeconds": 1});
        ns.apply(&manifest);
        ns.settle();
        manifest["metadata"]["annotations"] = json!({"kubernetes.io/change-cause": nasty("CAUSE", 300)});
        let template = &mut manifest["spec"]["template"];
        template["metadata"]["annotations"] = json!({"note": nasty("NOTE", 3)});
        let container = &mut template["spec"]["containers"][0];
        container["env"] = json!([{"name": "WORDS", "value": nasty("WORDS", 1000)}]);
        container["command"] = json!(["sh", "-c", r#"printf '\377\376\000\n'; echo "$WORDS"; exit 3"#]);
        ns.apply(&manifest);
        let about = json!({
            "kind": "Deployment", "namespace": ns.name, "name": "api", "uid": ns.get("deploy/api")["metadata"]["uid"],
        });
        ns.apply(json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "api.1"}, "involvedObject": about,
            "type": "Warning", "reason": nasty("WHY", 0), "message": nasty("EVENT", 20), "count": 1,
            "lastTimestamp": chrono::Utc::now().format("%FT%TZ").to_string(),
        }));
        ns.status_when("the crash's last words", |report| report["causes"].to_string().contains("WORDS日本語"));

        let mut config = ns.cluster.try_kubectl(&["config", "view", "--raw", "-o", "json"], "").json();
        config["current-context"] = nasty("PLACE", 0).into();
        config["contexts"][0]["name"] = nasty("PLACE", 0).into();
        Self { kubeconfig: ns.file("kubeconfig", serde_saphyr::to_string(&config).unwrap()), ns }
    }

    fn rolltop(&self, args: &[&str]) -> Rolltop {
        self.ns.rolltop(args).kubeconfig(&self.kubeconfig)
    }

    fn check_commands(&self) {
        let commands: [(&[&str], &str); 6] = [
            (&["status", "api", "--watch=false"], "WORDS"),
            (&["history", "api"], "CAUSE"),
            (&["history", "api", "--revision", "2"], "NOTE"),
            (&["diff", "api"], "NOTE"),
            (&["undo", "api", "--dry-run"], ""),
            (&["status", "no-such\x1bc"], "no-such"),
        ];
        for (args, mark) in commands {
            for format in ["text", "json"] {
                let output = self.rolltop(args).args(["-o", format]).run();
                let printed = format!("{}{}", output.stdout, output.stderr);
                assert!(!printed.is_empty() && printed.contains(mark), "{output}");
                assert_tame(&output.command, &printed);
                assert!(!printed.contains(['\x1b', '\x07', '\r', '\0']), "{output}");
            }
        }
    }

    fn check_exports(&self) {
        let recording = self.kubeconfig.with_file_name("recording");
        let followed =
            self.rolltop(&["status", "api", "--patience", "1s"]).arg("--record").arg(&recording).run().exits(3);
        assert_tame("status", &format!("{}{}", followed.stdout, followed.stderr));
        for flags in [&[][..], &["--full"], &["--format", "json"]] {
            let output = self.rolltop(&["export"]).args(flags).arg(&recording).run().exits(0).prints("日本語");
            assert_tame(&output.command, &output.stdout);
        }
        let cast = self.rolltop(&["export", "--format", "cast"]).arg(&recording).run().exits(0);
        assert_tame("the cast's file", &cast.stdout);
        assert_tame("the cast", &cast.json_lines().iter().filter_map(|frame| frame[2].as_str()).collect::<String>());
    }

    fn check_closed_pipes(&self) {
        for command in ["status", "history", "diff"] {
            for format in ["text", "json"] {
                let (reader, writer) = std::io::pipe().unwrap();
                drop(reader);
                let mut program = Command::new(env!("CARGO_BIN_EXE_rolltop"));
                program.args([command, "api", "-o", format, "-n", &self.ns.name]).env_clear();
                let output = program.env("KUBECONFIG", &self.kubeconfig).stdout(writer).output().unwrap();
                assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command}");
                assert!(matches!(output.status.code(), Some(0 | 1)), "{command}: {}", output.status);
            }
        }
    }

    fn check_dashboard(&self) {
        let mut terminal = self.rolltop(&["api"]).terminal(100, 30);
        let pages = [
            ("", "CAUSE"),
            ("i", "WORDS"),
            ("e", "EVENT"),
            ("2l", "WORDS"),
            ("2\r", "crash"),
            ("4gd", "NOTE"),
            ("4g\r", "change-cause  CAUSE"),
            ("1y", "CAUSE"),
            ("u", "context PLACE"),
        ];
        terminal.wait_for_all(&["live", "Revisions"]);
        for (keys, mark) in pages {
            terminal.press(keys);
            terminal.wait_until(&format!("{mark} in a whole frame"), |screen| {
                screen.contains(mark) && is_framed(&terminal)
            });
            for (columns, rows) in [(1, 1), (2, 40), (40, 2), (3, 3), (7, 5), (21, 9), (61, 17), (251, 70), (100, 30)] {
                let drawn = terminal.raw().len();
                terminal.resize(columns, rows);
                terminal.wait_until("a frame at the new size", |_| terminal.raw().len() > drawn);
            }
            terminal.wait_until(&format!("{mark} again"), |screen| screen.contains(mark) && is_framed(&terminal));
            terminal.press(key::ESC);
            // Or the next mark could be found on this page.
            terminal.wait_for("[4] Revisions");
        }
        assert!(terminal.title().contains("api") && terminal.clipboard().is_empty(), "{:?}", terminal.title());
        terminal.press("ic");
        terminal.wait_until("the copied page", |_| terminal.clipboard().contains("WORDS"));
        assert_tame("the clipboard", &terminal.clipboard());
        terminal.press("q");
        terminal.exits(0);
        assert_tame("the dashboard", &String::from_utf8_lossy(&terminal.raw()));
        assert!(terminal.is_restored());
    }
}

/// Every row that starts with a border ends with one, in the last column.
fn is_framed(terminal: &Terminal) -> bool {
    let screen = terminal.screen();
    let (rows, columns) = screen.size();
    let is_border =
        |row, column| screen.cell(row, column).unwrap().contents().starts_with(|c| ('─'..='╿').contains(&c));
    let framed: Vec<_> = (0..rows.get()).filter(|row| is_border(*row, 0)).collect();
    framed.len() > 2 && framed.iter().all(|row| is_border(*row, columns.get() - 1))
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn nasty_text_stays_text_in_commands_and_on_every_page_at_every_size() {
    let scene = Scene::new();
    scene.check_commands();
    scene.check_exports();
    scene.check_closed_pipes();
    scene.check_dashboard();
}

/// Runs rolltop with 1 GiB of memory and a file named `f`.
#[cfg(target_os = "linux")]
fn capped(file: &str, args: &[&str]) -> crate::support::Output {
    let script = r#"ulimit -v 1048576; exec "$0" "$@""#;
    let command = Rolltop::program("sh").args(["-c", script, env!("CARGO_BIN_EXE_rolltop")]).args(args);
    std::fs::write(command.home().join("f"), file).unwrap();
    command.run()
}

#[test]
#[cfg(target_os = "linux")]
fn dense_yaml_is_refused_with_its_limit() {
    let values = format!("a: [{}]", "0,".repeat(15 << 20));
    let args = ["values", "--chart", crate::helm::CHART, "-f", "f"];
    capped(&values, &args).exits(1).complains("f:1: it holds more than the limit of 200000 keys and values");
    let manifest = format!("apiVersion: [{}]", "{},".repeat(10 << 20));
    capped(&manifest, &["deprecations", "-f", "f"]).exits(1).complains("the limit of 3000000 keys and values");
}

#[test]
#[cfg(target_os = "linux")]
fn an_endless_recording_is_refused_by_its_first_line() {
    capped("", &["export", "/dev/zero"]).exits(1).complains("line 1 is over the limit of 4 MiB");
}

#[test]
#[cfg(target_os = "linux")]
fn months_of_crashing_pods_are_skipped_or_refused() {
    let start = "version: 1\ntitle: t\nnodes: [count: 5]\ndeployment: {replicas: 500}\npod: {image: a, fault: crash}";
    let demo = |steps: &str| capped(&format!("{start}\n{steps}"), &["demo", "./f", "-o", "json"]);
    demo("before: [wait: 300d]\nstory: []").exits(0).prints("crash-loop");
    demo("story: [wait: 300d]").exits(1).complains("f:6: the story's waits pass the limit of 30 days");
}
