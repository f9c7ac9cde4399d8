//! Scores the rules against labelled objects. docs/health.md has the method and the command.

use serde_json::Value;

use super::look;
use crate::rollout::health::table;
use crate::rollout::model::ObjectId;
use crate::rollout::{Time, seconds};

/// Scored when `ROLLTOP_HEALTH_CASES` names no file. They show the format.
const OWN_CASES: &str = r#"
{"health":"Healthy","object":{"apiVersion":"keda.sh/v1alpha1","kind":"ScaledJob","status":{"conditions":[{"type":"Ready","status":"True"}]}}}
{"health":"Degraded","object":{"apiVersion":"keda.sh/v1alpha1","kind":"ScaledJob","status":{"conditions":[{"type":"Ready","status":"False"}]}}}
{"health":"Healthy","object":{"apiVersion":"example.com/v1","kind":"Sync","status":{"phase":"Running"}}}
{"health":"Progressing","object":{"apiVersion":"example.com/v1","kind":"Sync","status":{"phase":"Pending"}}}
"#;

/// Each part, the least share of troubles to catch, and the most of false alarms, in percent.
const TARGETS: [(&str, usize, usize); 3] =
    [("in the table", 90, 3), ("others, first half", 40, 5), ("others, second half", 40, 5)];

/// By the group's domain, so that the groups of one vendor stay together.
fn part(id: &ObjectId) -> usize {
    let labels: Vec<_> = id.group.split('.').collect();
    let domain = labels[labels.len().saturating_sub(2)..].join(".");
    let hash = ring::digest::digest(&ring::digest::SHA256, domain.as_bytes());
    if table::entry(id).is_some() { 0 } else { 1 + usize::from(hash.as_ref()[0] % 2) }
}

fn latest_time(value: &Value) -> Option<Time> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Array(items) => items.iter().filter_map(latest_time).max(),
        Value::Object(fields) => fields.values().filter_map(latest_time).max(),
        _ => None,
    }
}

#[test]
fn the_rules_reach_their_scores() {
    let path = std::env::var_os("ROLLTOP_HEALTH_CASES");
    let text = path.map_or(OWN_CASES.into(), |path| std::fs::read_to_string(path).unwrap());
    // For each part: the troubles and those caught, the healthy objects and those not passed.
    let mut counts = [[[0_usize; 2]; 2]; 3];
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let case: Value = serde_json::from_str(line).unwrap();
        let (object, id) = (&case["object"], ObjectId::of(&case["object"], ""));
        let is_healthy = match case["health"].as_str().unwrap() {
            // A workload is judged by its pods, which the cases lack.
            _ if id.target().is_some() => continue,
            "Healthy" => true,
            "Degraded" | "Progressing" => false,
            _ => continue,
        };
        // A minute later, so that the wait for a first status catches nothing.
        let judged = &look(object, latest_time(object).unwrap_or_default() + seconds(60)).objects[0];
        let [all, held_up] = &mut counts[part(&id)][usize::from(is_healthy)];
        *all += 1;
        *held_up += usize::from(judged.needs_attention());
        if judged.needs_attention() == is_healthy {
            println!("{} {}/{}: {} {}", case["health"], id.group, id.kind, judged.word(), judged.headline);
        }
    }
    for ((name, ..), [[troubles, caught], [healthy, alarms]]) in TARGETS.iter().zip(counts) {
        println!("{name}: {caught} of {troubles} troubles caught, {alarms} false alarms in {healthy}");
    }
    for ((name, least, most), [[troubles, caught], [healthy, alarms]]) in TARGETS.iter().zip(counts) {
        assert!(caught * 100 >= troubles * least && alarms * 100 <= healthy * most, "{name}");
    }
}
