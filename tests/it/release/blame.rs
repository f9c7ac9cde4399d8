//! Whether a Helm release is to blame, which takes Helm's record as well as the pods.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::Value;

use super::Shop;
use crate::support::{Namespace, until};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/probed");

fn installed(major: u8) -> Shop {
    let shop = Shop { ns: Namespace::new("blame"), major };
    shop.helm(&["install", "shop", CHART]).exits(0);
    // Or a busy controller never sees the first template, and there is no revision to go back to.
    shop.ns.settle();
    shop
}

fn first_cause(shop: &Shop) -> Value {
    shop.rolltop(&["status", "helm/shop", "--watch=false", "-o", "json"]).run().json_lines().pop().unwrap()["causes"][0]
        .clone()
}

/// The pods of an upgrade serve for over a minute, and then all stop being Ready.
fn outage_after(values: &str) -> (Shop, Value) {
    let shop = installed(4);
    shop.helm(&["upgrade", "shop", CHART, "--set", values]).exits(0);
    shop.rolltop(&["status", "helm/shop", "--until", "drained"]).run().exits(0);
    let finished = Utc::now();
    until("the pods to have served for long", Utc::now, |now: &DateTime<Utc>| *now - finished > TimeDelta::seconds(65));
    for pod in shop.ns.kubectl(&["get", "pods", "-l", "app=api", "-o", "name"]).lines() {
        shop.ns.kubectl(&["exec", pod, "--", "rm", "/www/ok"]);
    }
    let cause =
        until("both pods to fail", || first_cause(&shop), |cause| cause.to_string().contains("failed together"));
    (shop, cause)
}

#[test]
fn an_outage_after_a_plain_upgrade_is_not_the_release_and_no_rollback_is_chosen() {
    let (shop, cause) = outage_after("tag=v2");
    assert!(cause["undoHelps"] == "no" && cause.to_string().contains("This is not the release."), "{cause}");
    shop.rolltop(&["undo", "helm/shop", "--yes"]).run().exits(1).complains("This is not the release");
    assert_eq!(shop.revision(), 2);
}

#[test]
fn an_outage_after_a_hook_may_be_the_release() {
    let (_shop, cause) = outage_after("tag=v2,hook=true");
    let text = cause.to_string();
    assert!(
        cause["undoHelps"] == "maybe" && text.contains("may not be the release") && text.contains("hook migrate"),
        "{text}"
    );
}

#[test]
fn the_immutable_field_is_named_without_the_dump_of_its_value() {
    for major in [3, 4] {
        let shop = installed(major);
        shop.helm(&["upgrade", "shop", CHART, "--set", "selects=a-name-that-is-long-enough-for-a-long-dump-of-it"])
            .exits(1);
        let cause = shop.look("release-failed")["causes"].to_string();
        assert!(cause.contains("is invalid: spec.selector: field is immutable"), "{cause}");
    }
}
