//! The imports follow docs/architecture.md.

use std::path::{Path, PathBuf};

use regex::Regex;

const SHARED: [&str; 6] = ["command", "text", "yaml", "input", "secret", "platform"];
/// Crates that only some parts may know.
const CONFINED: [(&str, &[&str]); 4] = [
    ("hyper", &["cluster"]),
    ("kube", &["cluster"]),
    ("ratatui", &["tui", "cli"]),
    ("tokio", &["source", "cluster", "demo", "recording", "watch", "tui", "cli", "platform"]),
];

fn files(path: PathBuf) -> Vec<PathBuf> {
    path.read_dir().map_or(vec![path], |entries| entries.flat_map(|entry| files(entry.unwrap().path())).collect())
}

fn is_test(file: &Path) -> bool {
    file.ends_with("tests.rs") || file.parent().is_some_and(|folder| folder.ends_with("tests"))
}

#[test]
fn each_part_uses_only_what_the_manual_allows() {
    let table = include_str!("../../docs/architecture.md").lines().filter_map(|row| row.strip_prefix("| `"));
    let mut parts: Vec<(&str, Vec<&str>)> = SHARED.map(|part| (part, Vec::new())).into();
    for row in table {
        let allowed = match row.rsplit('|').nth(1).unwrap() {
            " all above " => parts.iter().map(|(part, _)| *part).collect(),
            cell => cell.split('`').skip(1).step_by(2).collect(),
        };
        parts.push((row.split(['/', '.']).next().unwrap(), allowed));
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (import, word) = (Regex::new(r"crate::(\{[^;]*|\w+)").unwrap(), Regex::new(r"\w+").unwrap());
    for file in files(source.clone()).iter().filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["main", "testing"].contains(&top) || is_test(file) {
            continue;
        }
        let (_, allowed) = parts.iter().find(|(part, _)| *part == top).unwrap_or_else(|| panic!("{top} has no row"));
        let text = std::fs::read_to_string(file).unwrap();
        let code = text.split(" tests {").next().unwrap();
        for used in import.find_iter(code).flat_map(|path| word.find_iter(path.as_str())).map(|word| word.as_str()) {
            let is_part = parts.iter().any(|(part, _)| *part == used);
            assert!(
                !is_part || used == top || SHARED.contains(&used) || allowed.contains(&used),
                "{file:?} uses {used}"
            );
        }
        for (name, users) in CONFINED {
            assert!(users.contains(&top) || !code.contains(&format!("{name}::")), "{file:?} uses {name}");
        }
        assert!(top == "platform" || !code.contains("os::unix") && !code.contains("cfg(unix)"), "{file:?} is for Unix");
    }
}

#[test]
fn no_commands_file_uses_anothers() {
    let cli = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli");
    let dispatch = std::fs::read_to_string(cli.join("mod.rs")).unwrap();
    let run = Regex::new(r"(\w+)::run\(").unwrap();
    let commands: Vec<_> = run.captures_iter(&dispatch).map(|found| found.get(1).unwrap().as_str()).collect();
    assert!(commands.contains(&"status") && commands.contains(&"dashboard"), "{commands:?}");
    let (import, word) = (Regex::new(r"(super|cli)::(\{[^;]*|\w+)").unwrap(), Regex::new(r"\w+").unwrap());
    for file in files(cli.clone()).iter().filter(|file| **file != cli.join("mod.rs")) {
        let top = file.strip_prefix(&cli).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let code = std::fs::read_to_string(file).unwrap();
        for used in import.find_iter(&code).flat_map(|path| word.find_iter(path.as_str())).map(|word| word.as_str()) {
            assert!(used == top || !commands.contains(&used), "{file:?} uses the command {used}");
        }
    }
}

#[test]
fn the_state_and_the_view_of_the_dashboard_do_no_io() {
    let tui = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tui");
    for (folder, also) in [("state", ["ratatui::", "tui::view"]), ("view", ["crate::source", "crate::helm"])] {
        for file in files(tui.join(folder)).iter().filter(|file| !is_test(file)) {
            let code = std::fs::read_to_string(file).unwrap();
            for used in ["tokio::", "crate::cluster", "crate::demo"].into_iter().chain(also) {
                assert!(!code.contains(used), "{file:?} uses {used}");
            }
        }
    }
}

#[test]
fn each_layer_of_the_core_uses_only_those_above_it() {
    let table = include_str!("../../docs/architecture.md").lines().filter_map(|row| row.strip_prefix("| **`"));
    let layers: Vec<_> = table.map(|row| row.split('`').next().unwrap()).collect();
    let core = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rollout");
    let (import, word) = (Regex::new(r"(rollout|super)::(\{[^;]*|\w+)").unwrap(), Regex::new(r"\w+").unwrap());
    for file in files(core.clone()).iter().filter(|file| !is_test(file) && **file != core.join("mod.rs")) {
        let top = file.strip_prefix(&core).unwrap().iter().next().unwrap();
        let place = layers.iter().position(|layer| *layer == top).unwrap_or_else(|| panic!("{top:?} has no row"));
        let text = std::fs::read_to_string(file).unwrap();
        let code = text.split(" tests {").next().unwrap();
        for used in import.find_iter(code).flat_map(|path| word.find_iter(path.as_str())) {
            // The core's root exports these two under their own names.
            let used = match used.as_str() {
                "Tracker" => "tracker",
                "Report" => "report",
                other => other,
            };
            let is_module_of_its_own = file.with_file_name(format!("{used}.rs")).exists();
            assert!(!layers[place + 1..].contains(&used) || is_module_of_its_own, "{file:?} uses {used}");
        }
    }
}

#[test]
fn only_the_folders_of_the_kinds_name_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let table = std::fs::read_to_string(source.join("rollout/model/kind.rs")).unwrap();
    let rows = Regex::new(r#"Self::(\w+) => \(""#).unwrap();
    let kinds: Vec<_> = rows.captures_iter(&table).map(|row| row[1].to_owned()).collect();
    let is_a_kinds = |folder: &PathBuf| folder.join("objects.rs").exists();
    let folders =
        source.join("rollout/kinds").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(is_a_kinds);
    let folders: Vec<_> = folders.map(|folder| folder.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    assert_eq!(kinds.len(), folders.len());
    let (kinds, folders) = (kinds.join("|"), folders.join("|"));
    let one_kind =
        Regex::new(&format!(r"\b(Kind|WorkloadObject)::({kinds})\b|kinds::(\{{[^;]*)?\b({folders})\b")).unwrap();
    let is_free =
        |file: &PathBuf| is_test(file) || file.strip_prefix(&source).unwrap().iter().any(|part| part == "kinds");
    for file in
        files(source.clone()).iter().filter(|file| !is_free(file) && file.extension().is_some_and(|end| end == "rs"))
    {
        let text = std::fs::read_to_string(file).unwrap();
        let named = one_kind.find(text.split(" tests {").next().unwrap());
        assert!(named.is_none(), "{file:?} has {named:?}; ask what the workload can do, through Kind or Controller");
    }
}
