//! Every case in `tests/lab/cases` gives its stated state, cause, note and names.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Namespace, codes, eventually};

#[derive(Deserialize)]
struct Case {
    state: Option<String>,
    /// `null` is an expectation, and absence is none.
    #[serde(default = "any")]
    cause: Value,
    note: Option<String>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    never: Vec<String>,
}

fn any() -> Value {
    true.into()
}

/// The cases of the files whose names pass `wanted`.
fn read(wanted: impl Fn(&Path) -> bool) -> BTreeMap<String, Case> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/cases")).unwrap();
    let texts = files.map(|file| file.unwrap().path()).filter(|path| wanted(path)).map(std::fs::read_to_string);
    texts.flat_map(|text| serde_saphyr::from_str::<BTreeMap<String, Case>>(&text.unwrap()).unwrap()).collect()
}

/// The cases that need simulated nodes.
pub fn with_nodes() -> Vec<String> {
    read(|path| path.ends_with("nodes.yaml")).into_keys().collect()
}

impl Case {
    fn mismatch(&self, report: &Value) -> Option<String> {
        let (causes, notes) = (codes(&report["causes"]), codes(&report["notes"]));
        let text = format!("{} {}", report["causes"], report["notes"]);
        let state =
            self.state.as_ref().filter(|state| report["state"] != **state).map(|state| format!("state {state}"));
        let cause =
            (self.cause != any() && self.cause != report["causes"][0]["code"]).then(|| format!("cause {}", self.cause));
        let note = self.note.as_ref().filter(|note| !notes.contains(&note.as_str())).map(|note| format!("note {note}"));
        let name = self.names.iter().find(|name| !text.contains(*name)).map(|name| format!("the text {name:?}"));
        let never = self.never.iter().find(|code| causes.iter().chain(&notes).any(|seen| seen == code));
        state.or(cause).or(note).or(name).or(never.map(|code| format!("no {code}")))
    }
}

/// Waits until the report on a staged case is as the case says, and returns it.
pub fn check(ns: &Namespace, name: &str) -> Value {
    let case = &read(|_| true)[name];
    let report = eventually(&format!("the diagnosis of {name}"), || {
        let report = ns.status();
        case.mismatch(&report).map_or(Ok(report.clone()), |wanted| Err(format!("wanted {wanted} in {report:#}")))
    });
    for cause in report["causes"].as_array().unwrap() {
        assert!(cause["summary"].as_str().unwrap().ends_with('.') && cause["fix"] != "", "{cause:#}");
    }
    println!("{name}: {} {} {}", report["state"], report["causes"], report["notes"]);
    report
}

macro_rules! cases {
    ($($name:ident)*) => {
        const TESTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            #[ignore = "needs a cluster: run tests/run"]
            fn $name() {
                let name = stringify!($name).replace('_', "-");
                check(&Namespace::staged(&name), &name);
            }
        )*
    };
}

cases! {
    quota_cpu quota_unspecified quota_replicasets limit_range policy webhook_down no_service_account
    no_priority_class available_but_down below_floor mixed_versions old_eviction fix_on_its_way floating_tag
    autoscaled no_history healthy no_room anti_affinity node_selector gated unbound_claim quota pod_security
    bad_image missing_secret crash oom never_ready crashes_later paused draining recreate_held finalizer deadline
    config_edit shared_selector bad_then_restart pruned_config never_pull invalid_image missing_key
    missing_volume_config bad_mount no_runtime forbidden_sysctl init_fails bad_command bad_shell_command
    runs_as_root post_start limit_lowered slow_starter short_startup_probe exits_cleanly sidecar_crash
    readiness_gate limit_as_request greedy_init no_gpu host_port host_port_taken affinity node_affinity
    spread_unlabelled missing_claim volume_elsewhere single_pod_volume node_coming
}

#[test]
fn every_case_has_a_test() {
    let mut tested: Vec<_> = TESTED.iter().map(|name| name.replace('_', "-")).chain(with_nodes()).collect();
    tested.sort();
    assert_eq!(tested, read(|_| true).into_keys().collect::<Vec<_>>());
}
