//! The table and the general rule.

use serde_json::{Value, json};

use super::look;
use crate::rollout::{Time, seconds};

const WRITTEN: &str = "2026-01-01T12:00:00Z";

/// `signs` are `TYPE=STATUS/REASON@GENERATION:MESSAGE`, or `field=value` for a field of the status.
fn object(kind: &str, signs: &[&str]) -> Value {
    let (group, kind) = kind.split_once('/').unwrap();
    let mut status = json!({"conditions": []});
    for sign in signs {
        let (key, value) = sign.split_once('=').unwrap();
        if key.starts_with(char::is_lowercase) {
            status[key] = serde_json::from_str(value).unwrap_or(value.into());
            continue;
        }
        let (value, message) = value.split_once(':').unwrap_or((value, ""));
        let (value, generation) = value.split_once('@').map_or((value, None), |(it, n)| (it, n.parse::<u8>().ok()));
        let (value, reason) = value.split_once('/').unwrap_or((value, ""));
        status["conditions"].as_array_mut().unwrap().push(json!({
            "type": key, "status": value, "reason": reason, "message": message,
            "observedGeneration": generation, "lastTransitionTime": WRITTEN,
        }));
    }
    let metadata = json!({"name": "db", "generation": 2, "creationTimestamp": WRITTEN});
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "status": status})
}

fn after(age: i64) -> Time {
    WRITTEN.parse::<Time>().unwrap() + seconds(age)
}

#[track_caller]
fn stands(kind: &str, cases: &[(&[&str], &str)]) {
    for (signs, expected) in cases {
        assert_eq!(look(&object(kind, signs), after(60)).objects[0].word(), *expected, "{kind} {signs:?}");
    }
}

#[test]
fn the_general_rule_tells_failure_from_work_and_gives_no_tick() {
    stands(
        "example.com/Sync",
        &[
            (&["Ready=True"], "exists"),
            (&[], "exists"),
            (&["Ready=False/NoStore:store typo not found"], "stuck"),
            (&["Ready=False/SyncError"], "stuck"),
            (&["Ready=False/Creating:the database was not found, so it is being made"], "progressing"),
            (&["Ready=False"], "progressing"),
            (&["Ready=Unknown/RevisionMissing"], "progressing"),
            (&["Ready=True", "Synced=False/ReconcileError"], "stuck"),
            (&["Ready=True", "BackupFailed=True"], "exists"),
            (&["BackupFailed=True"], "stuck"),
            (&["Degraded=False/NoErrors", "Valid=True"], "exists"),
            (&["Progressing=True/NewReplicaSetAvailable"], "exists"),
            (&["Ready=True", "observedGeneration=1"], "progressing"),
            (&["Ready=False/Failed@1"], "progressing"),
            (&["Ready=True@1", "observedGeneration=2"], "exists"),
            (&["Ready=True", "observedGeneration=0"], "exists"),
            (&["phase=Failed"], "stuck"),
            (&["phase=FailoverReady"], "exists"),
            (&["state=Provisioning"], "progressing"),
            (&["phase=Scaling"], "exists"),
            (&["managerStatus=MISSING"], "exists"),
            (&["lastBackupStatus=Failed"], "exists"),
            (&["ready=false"], "progressing"),
            (&["Paused=True", "Ready=False/Failed"], "exists"),
            (&["conditions={\"odd\":7}", "phase=7", "observedGeneration=[]"], "exists"),
        ],
    );
}

#[test]
fn the_table_gives_ticks_and_knows_each_kinds_work() {
    stands(
        "cert-manager.io/Certificate",
        &[
            (&["Ready=True@2"], "complete"),
            (&["Ready=True@2", "Issuing=True/Renewing@2"], "complete"),
            (&["Ready=True@1", "Issuing=True/RequestChanged@2"], "progressing"),
            (&["Ready=False/DoesNotExist", "Issuing=True"], "progressing"),
            (&["Ready=False/DoesNotExist", "Issuing=False/Failed"], "stuck"),
            (&[], "progressing"),
        ],
    );
    stands("external-secrets.io/ExternalSecret", &[(&["Ready=True"], "complete"), (&["Ready=False"], "stuck")]);
    stands(
        "keda.sh/ScaledObject",
        &[(&["Ready=True", "Active=False"], "complete"), (&["Ready=True", "Fallback=True"], "stuck")],
    );
    stands(
        "helm.toolkit.fluxcd.io/HelmRelease",
        &[
            (&["Ready=True@2", "Released=True@1"], "complete"),
            (&["Ready=False/DependencyNotReady@2"], "progressing"),
            (&["Ready=False/RollbackSucceeded@2", "observedGeneration=1"], "stuck"),
        ],
    );
    stands("flagger.app/Canary", &[(&["phase=Succeeded"], "complete"), (&["phase=Failed"], "stuck")]);
    stands("serving.knative.dev/Service", &[(&["Ready=Unknown"], "progressing"), (&["Ready=False"], "stuck")]);
    stands(
        "monitoring.coreos.com/Prometheus",
        &[
            (&[], "exists"),
            (&["Available=False/NoPodReady", "Reconciled=True"], "progressing"),
            (&["Available=True", "Reconciled=False"], "stuck"),
        ],
    );
    let parent = |status| format!(r#"parents=[{{"conditions":[{{"type":"Accepted","status":"{status}"}}]}}]"#);
    stands("gateway.networking.k8s.io/HTTPRoute", &[(&[&parent("True")], "complete"), (&[&parent("False")], "stuck")]);
}

#[test]
fn work_is_stuck_after_ten_minutes_and_a_first_status_gets_a_few_seconds() {
    let word = |kind, signs: &[&str], age| look(&object(kind, signs), after(age)).objects[0].word();
    assert_eq!([599, 601].map(|age| word("example.com/Sync", &["phase=Pending"], age)), ["progressing", "stuck"]);
    assert_eq!([2, 6].map(|age| word("example.com/Sync", &[], age)), ["progressing", "exists"]);
    assert_eq!(word("flagger.app/Canary", &["phase=WaitingPromotion"], 3600), "progressing");
}

#[test]
fn a_status_from_before_the_last_write_does_not_count_at_once() {
    let mut secret = object("external-secrets.io/ExternalSecret", &["Ready=True"]);
    let entry = |field: &str, age| json!({"time": after(age), "fieldsV1": {field: {}}});
    secret["metadata"]["managedFields"] = json!([entry("f:status", 0), entry("f:spec", 100)]);
    assert_eq!([102, 106].map(|age| look(&secret, after(age)).objects[0].word()), ["progressing", "complete"]);
}
