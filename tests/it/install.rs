//! rolltop among its neighbours: kubectl, shells, k9s, man, and its own manual.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use serde_json::Value;

use crate::helm::helm_in;
use crate::kinds::{daemon_set, stateful_set};
use crate::support::{Namespace, Rolltop, rolltop};

const BINARY: &str = env!("CARGO_BIN_EXE_rolltop");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/shop");

fn path_with(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

fn read(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn it_works_as_a_kubectl_plugin() {
    let ns = Namespace::new("plugin");
    ns.deploy(0);
    let kubectl = Rolltop::program("kubectl").kubeconfig(ns.cluster.kubeconfig());
    std::os::unix::fs::symlink(BINARY, kubectl.home().join("kubectl-rolltop")).unwrap();
    let kubectl = kubectl.clone().env("PATH", path_with(kubectl.home())).arg("rolltop");
    kubectl.clone().args(["status", "--help"]).run().exits(0).prints("Usage: kubectl rolltop status");
    kubectl.args(["deploy/api", "-n", &ns.name]).terminal(80, 24).wait_for("COMPLETE");

    let kubectl = Rolltop::program("kubectl").kubeconfig(ns.cluster.kubeconfig());
    for link in ["kubectl-rolltop", "kubectl_complete-rolltop"] {
        std::os::unix::fs::symlink(BINARY, kubectl.home().join(link)).unwrap();
    }
    let tab = kubectl.clone().env("PATH", path_with(kubectl.home())).args(["__complete", "rolltop"]);
    tab.clone().arg("hist").run().exits(0).prints("history\n:4");
    let workloads = tab.args(["status", "-n", &ns.name, "deploy/a"]);
    crate::support::until("the name", || workloads.run(), |tab| tab.stdout.starts_with("deploy/api\n"));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn bash_completes_contexts_namespaces_and_workloads() {
    let ns = Namespace::new("complete");
    ns.deploy(0);
    let bash = Rolltop::program("bash").args(["--norc", "-i"]).kubeconfig(ns.cluster.kubeconfig());
    let terminal = bash.env("PATH", path_with(Path::new(BINARY).parent().unwrap())).terminal(200, 24);
    terminal.press("source <(rolltop completions bash); PS1=rea\\dy; echo set$((1 + 1))\r");
    terminal.wait_for("set2");
    terminal.press(&format!("rolltop hist\t--context l\t-n {}\tdeploy/a\t", &ns.name[..ns.name.len() - 1]));
    terminal.wait_for(&format!("rolltop history --context lab -n {} deploy/api", ns.name));
    ns.apply(stateful_set("db", 0));
    ns.apply(daemon_set("agent"));
    terminal.press(" sts/\tds/a\t");
    terminal.wait_for("deploy/api  sts/db ds/agent");
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_k9s_plugin_opens_the_selected_workload() {
    let ns = Namespace::new("k9s");
    ns.deploy(0);
    let k9s = Rolltop::program(std::env::var_os("ROLLTOP_TEST_K9S").expect("run tests/run"))
        .kubeconfig(ns.cluster.kubeconfig());
    let config = k9s.home().join(".config/k9s");
    std::fs::create_dir_all(config.join("plugins")).unwrap();
    std::fs::write(config.join("config.yaml"), "k9s: {skipLatestRevCheck: true}\n").unwrap();
    std::fs::write(config.join("plugins/rolltop.yaml"), read("assets/k9s-plugin.yaml")).unwrap();
    let k9s = k9s.env("PATH", path_with(Path::new(BINARY).parent().unwrap())).env("USER", "test");
    let terminal = k9s.args(["--splashless", "-n", &ns.name, "-c", "deployments"]).terminal(180, 40);
    terminal.wait_for_all(&["Watch rollout", "0/0"]);
    terminal.press("W");
    terminal.wait_for_all(&["deploy/api", "COMPLETE"]);
    terminal.press("q");
    for (set, view, target) in [(stateful_set("db", 0), "sts", "sts/db"), (daemon_set("agent"), "ds", "ds/agent")] {
        terminal.wait_for("Watch rollout");
        ns.apply(&set);
        terminal.press(&format!(":{view}\r"));
        terminal.wait_for(&format!(" {} ", set["metadata"]["name"].as_str().unwrap()));
        terminal.press("W");
        terminal.wait_for_all(&[target, "COMPLETE"]);
        terminal.press("q");
    }
    terminal.wait_for("Watch rollout");
}

fn help(command: &[&str]) -> String {
    rolltop(command).arg("--help").run().exits(0).stdout
}

fn subcommands() -> Vec<String> {
    let help = help(&[]);
    let section = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = Regex::new(r"(?m)^  (\w+)").unwrap();
    names.captures_iter(section).map(|found| found[1].to_owned()).filter(|name| name != "help").collect()
}

#[test]
fn the_man_page_and_the_manual_name_every_command() {
    let (man, manual) = (rolltop(["man"]).run().exits(0).stdout, read("docs/commands.md"));
    assert!(subcommands().len() > 10);
    for name in subcommands() {
        assert!(man.contains(&format!(".SS \"rolltop {name}\"")), "{name} is not in the man page");
        assert!(manual.contains(&format!("rolltop {name}")), "{name} is not in docs/commands.md");
    }
}

#[test]
fn every_documented_command_line_uses_flags_that_exist() {
    let docs = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap();
    let pages: Vec<_> =
        docs.map(|page| format!("docs/{}", page.unwrap().file_name().display())).chain(["README.md".into()]).collect();
    let (command, flag) =
        (Regex::new(r"(?m)(?:^|`|\$ |\| )rolltop ([^`#\n]*)").unwrap(), Regex::new(r"--[a-z][a-z-]+").unwrap());
    let (subcommands, mut checked) = (subcommands(), BTreeSet::new());
    for page in &pages {
        for line in command.captures_iter(&read(page)) {
            // What follows a pipe or `--` is another program's.
            let words = line[1].split(" | ").flat_map(|words| words.split(" -- ")).next().unwrap();
            let subcommand = words.split(' ').next().filter(|word| subcommands.iter().any(|name| name == word));
            for flag in flag.find_iter(words).map(|flag| flag.as_str()) {
                if checked.insert(format!("{subcommand:?} {flag}")) {
                    assert!(help(subcommand.as_slice()).contains(flag), "{page}: rolltop {words}");
                }
            }
        }
        assert!(page == "README.md" || read("README.md").contains(page), "the README does not list {page}");
    }
    assert!(checked.len() > 20);
}

/// Types each `rolltop` line of a page's shell blocks. It must exit with 0, or as its comment says.
fn follow_guide(page: &str, ns: &Namespace, kubeconfig: &Path) {
    let (text, subcommands) = (read(page), subcommands());
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let lines: Vec<_> = blocks.flat_map(str::lines).filter(|line| line.starts_with("rolltop ")).collect();
    assert!(!lines.is_empty(), "{page} shows no command");
    for line in lines {
        let exit: u8 = line.split_once("exits ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
        let typed = format!("exec {}", line.replace("-n shop", &format!("-n {}", ns.name)));
        let shell = Rolltop::program("sh").args(["-c", &typed]).kubeconfig(kubeconfig);
        let shell = shell.env("PATH", path_with(Path::new(BINARY).parent().unwrap())).dir(kubeconfig.parent().unwrap());
        let first = line.split(' ').nth(1).unwrap();
        if ["demo", "replay"].contains(&first) || !subcommands.iter().any(|name| name == first) {
            let mut terminal = shell.terminal(100, 30);
            terminal.wait_until(line, |screen| ["● live", "simulated", "replay"].iter().any(|it| screen.contains(it)));
            terminal.press("q");
            terminal.exits(exit.into());
        } else {
            shell.run().exits(exit.into());
        }
    }
}

/// The recipes of pipeline.md have tests of their own.
#[test]
#[ignore = "needs a cluster: run tests/run"]
fn the_commands_that_the_guides_show_work() {
    let follow = |pages: &[&str], values: &str, verdict: i32| {
        let ns = Namespace::new("guides");
        let mut config: Value =
            serde_json::from_str(&ns.kubectl(&["config", "view", "--flatten", "-o", "json"])).unwrap();
        config["contexts"][0]["context"]["namespace"] = ns.name.clone().into();
        let kubeconfig = ns.file("kubeconfig", config.to_string());
        std::os::unix::fs::symlink(CHART, kubeconfig.with_file_name("chart")).unwrap();
        let ship = |values: &str, verdict: i32| {
            helm_in(&ns, 4, &["upgrade", "--install", "shop", CHART, "--no-hooks", "--set", values]).exits(0);
            ns.rolltop(&["status", "helm/shop", "--stable-for", "0", "--patience", "1s"]).run().exits(verdict);
        };
        ship("dbHost=db", 0);
        for (at, page) in pages.iter().enumerate() {
            // A guide to a broken release mends it, so the next one needs it broken again.
            if at == 0 || verdict != 0 {
                ship(values, verdict);
            }
            follow_guide(page, &ns, &kubeconfig);
        }
    };
    let calm = ["namespace", "releases", "kinds", "dashboard", "recording", "what-if", "helm-values", "api-warnings"];
    let calm = calm.map(|name| format!("docs/{name}.md"));
    std::thread::scope(|scope| {
        scope.spawn(|| follow(&["docs/on-call.md", "docs/undo.md", "README.md"], "dbHost=db-new", 3));
        follow(&calm.each_ref().map(String::as_str), "api.tag=v2", 0);
    });
}
