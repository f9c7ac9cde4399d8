use serde_json::{Value, json};

use super::sizes::by_pod_count;
use super::{HASH_LABEL, analysis_run, template};
use crate::rollout::model::template::Template;

#[test]
fn pods_come_as_near_to_the_weight_as_they_can() {
    assert_eq!(by_pod_count(3, 10, 100, true), (1, 3));
    assert_eq!(by_pod_count(1, 1, 100, true), (1, 1));
    assert_eq!(by_pod_count(10, 15, 100, false), (2, 8));
    assert_eq!(by_pod_count(10, 99, 100, false), (9, 1));
    assert_eq!(by_pod_count(4, 250, 1000, true), (1, 3));
    assert_eq!([0, 100].map(|weight| by_pod_count(5, weight, 100, true)), [(0, 5), (5, 0)]);
    assert_eq!(by_pod_count(0, 50, 100, true), (0, 0));
}

#[test]
fn what_the_controller_adds_is_taken_out_and_the_rest_stays() {
    let term = |key: &str| json!({"labelSelector": {"matchExpressions": [{"key": key}]}});
    let with = |labels: Value, affinity: Value| {
        Template::new(json!({"metadata": {"labels": labels}, "spec": {"affinity": affinity}}))
    };
    let required = |terms| json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    let preferred = json!({"podAntiAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term(HASH_LABEL)}]}});
    for (stored, written) in [
        (required(json!([term(HASH_LABEL)])), Value::Null),
        (preferred, Value::Null),
        (required(json!([term("app"), term(HASH_LABEL)])), required(json!([term("app")]))),
    ] {
        let stored = with(json!({"app": "api", "role": "canary", HASH_LABEL: "x"}), stored);
        let found = template::as_written(&stored, Some(r#"{"labels":{"role":"canary"}}"#));
        assert_eq!(found.plain(), with(json!({"app": "api"}), written).plain());
    }
}

#[test]
fn a_metric_says_how_near_it_is_to_its_limit() {
    let outlook = |limit: Value, result: Value, phases: &[&str]| {
        let mut result = result;
        result["name"] = "m".into();
        result["measurements"] = Value::from_iter(phases.iter().map(|phase| json!({"phase": phase})));
        let run =
            json!({"spec": {"metrics": [{"name": "m", "failureLimit": limit}]}, "status": {"metricResults": [result]}});
        let run: analysis_run::AnalysisRun = serde_json::from_value(run).unwrap();
        run.fact().metrics[0].outlook().unwrap_or_default()
    };
    assert_eq!(outlook(Value::Null, json!({}), &[]), "aborts at 1 failure");
    assert_eq!(outlook(json!("3"), json!({"failed": 2}), &["Failed"]), "2 more failures abort");
    assert_eq!(outlook(json!(1), json!({"consecutiveError": 4}), &["Error"]), "cannot be read; 1 more error aborts");
    assert_eq!(outlook(json!(0), json!({"dryRun": true, "phase": "Failed"}), &[]), "a dry run, which decides nothing");
    for unknown in [json!(-1), json!("{{args.limit}}")] {
        assert_eq!(outlook(unknown, json!({"failed": 2}), &["Failed"]), "");
    }
}
