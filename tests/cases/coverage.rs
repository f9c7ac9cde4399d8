//! That the cases cover every cause, and that their checks can fail.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use chrono::{DateTime, TimeDelta};
use libtest_mimic::Failed;
use regex::Regex;
use serde_json::{Value, json};

use crate::case::{self, Case};
use crate::check::{self, KEPT, Recordings};

/// The codes of `enum CauseCode`, from the source in this folder, since a binary exports nothing.
fn declared_causes(folder: &Path) -> BTreeSet<String> {
    let code = Regex::new(r#"= "([a-z-]+)""#).unwrap();
    let mut codes = BTreeSet::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            codes.extend(declared_causes(&path));
        } else if let Some((_, rest)) = std::fs::read_to_string(path).unwrap().split_once("enum CauseCode {") {
            let variants = rest.split('}').next().unwrap();
            codes.extend(code.captures_iter(variants).map(|found| found[1].to_owned()));
        }
    }
    codes
}

/// A release is no case. Each of its recordings is named after a cause, which its replay must give.
fn causes_of_releases(root: &Path) -> Result<Vec<String>, Failed> {
    let mut codes = Vec::new();
    let of_helm = std::fs::read_dir(root.join("tests/recordings/releases"))?.map(|file| file.unwrap().path());
    let of_argo =
        ["sync-failed", "sync-blocked"].map(|code| root.join(format!("tests/recordings/argo/{code}.jsonl.gz")));
    for path in of_helm.chain(of_argo) {
        let code = path.file_prefix().unwrap().to_str().unwrap().to_owned();
        let replay = Command::new(env!("CARGO_BIN_EXE_rolltop"))
            .args(["status", "-o", "json", "--replay"])
            .arg(&path)
            .output()?;
        let last: Value = serde_json::from_str(String::from_utf8(replay.stdout)?.lines().last().unwrap_or_default())?;
        assert!(last["causes"].as_array().unwrap().iter().any(|cause| cause["code"] == *code), "{code}: {last}");
        codes.push(code);
    }
    Ok(codes)
}

/// `recorded::NAME` shows that a case's recordings give its cause, so it is enough that each cause has a case.
pub fn every_cause_code() -> Result<(), Failed> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let declared = declared_causes(&root.join("src"));
    let of_cases = case::all().into_iter().filter_map(|case| case.cause.flatten());
    let covered: BTreeSet<_> = of_cases.chain(causes_of_releases(root)?).collect();
    let without_case: Vec<_> = declared.difference(&covered).collect();
    assert!(without_case.is_empty(), "no case in tests/lab/cases has these causes: {without_case:?}");
    let undeclared: Vec<_> = covered.difference(&declared).collect();
    assert!(undeclared.is_empty(), "enum CauseCode lacks these causes: {undeclared:?}");
    let manual = std::fs::read_to_string(root.join("docs/causes.md"))?;
    let without_row: Vec<_> = declared.iter().filter(|code| !manual.contains(&format!("`{code}`"))).collect();
    assert!(without_row.is_empty(), "docs/causes.md lacks these causes: {without_row:?}");
    Ok(())
}

pub fn every_recording() -> Result<(), Failed> {
    let wanted: Vec<_> = case::all().iter().map(|case| Recordings::kept(&case.name)).collect();
    for file in std::fs::read_dir(KEPT)? {
        let path = file?.path();
        assert!(wanted.iter().any(|kept| kept.both().contains(&&*path)), "{} belongs to no case", path.display());
    }
    Ok(())
}

pub fn wrong_answers() -> Result<(), Failed> {
    let signal = DateTime::UNIX_EPOCH + TimeDelta::days(1);
    // Each moment is the seconds from the signal, the state, and the cause if there is one.
    let verdict = |case: Value, moments: &[(i64, &str, &str)]| {
        let case: Case = serde_json::from_value(case).unwrap();
        let report = |&(seconds, state, code): &(i64, &str, &str)| {
            let cause = json!({"code": code, "summary": "It is full.", "fix": "Wait.", "undoHelps": "no"});
            let causes = if code.is_empty() { json!([]) } else { json!([cause]) };
            json!({"time": signal + TimeDelta::seconds(seconds), "state": state, "causes": causes, "notes": []})
        };
        let reports: Vec<_> = moments.iter().map(report).collect();
        check::timeline(&case, &reports, signal, signal + TimeDelta::seconds(200)).err().unwrap_or("passes".into())
    };
    let stuck = || json!({"state": ["stuck", "degraded"], "cause": "quota"});
    let right = [(-9, "progressing", ""), (5, "stuck", "quota")];
    let wavering = [(0, "stuck", "quota"), (8, "progressing", "quota"), (9, "stuck", "quota")];
    let false_alarm = [(-9, "degraded", "crash-loop"), (-8, "complete", "")];
    for (wanted, verdict) in [
        ("passes", verdict(stuck(), &right)),
        ("did not stay", verdict(stuck(), &wavering)),
        ("passes", verdict(json!({"state": "stuck", "wait": 10}), &wavering)),
        ("never came", verdict(stuck(), &[(0, "stuck", "taint")])),
        ("took over", verdict(stuck(), &[(0, "progressing", ""), (160, "stuck", "quota")])),
        ("too soon", verdict(json!({"state": "stuck", "wait": 180}), &right)),
        ("raised an alarm", verdict(json!({"cause": null}), &false_alarm)),
        ("passes", verdict(json!({"cause": null, "wasTroubled": true}), &false_alarm)),
        ("the note", verdict(json!({"note": "outage"}), &right)),
        ("the text", verdict(json!({"names": ["empty"]}), &right)),
        ("undoHelps", verdict(json!({"undoHelps": ["yes", "maybe"]}), &right)),
        ("never be listed", verdict(json!({"never": ["quota"]}), &right)),
        ("not be said", verdict(json!({"unsaid": ["full"]}), &right)),
    ] {
        assert!(verdict.lines().next().unwrap().contains(wanted), "wanted {wanted:?}, and got: {verdict}");
    }
    let healthy = Recordings::kept("healthy");
    let verdict = check::all(&serde_json::from_value(json!({"gate": 3}))?, &healthy);
    assert!(verdict.is_err_and(|why| why.contains("wanted the gate to exit with 3")));
    Ok(())
}
