//! Findings that follow from a change's effects, whatever kind of write causes them.

use super::{Effect, Finding, FindingCode};
use crate::rollout::model::{ObjectId, Workload};
use crate::rollout::report::release::ReleaseReport;
use crate::text::{count, some_of};

/// How many overwritten fields are named one by one. The table of effects marks them all.
const MOST_FIELDS: usize = 3;

pub fn findings(effects: &[Effect]) -> Vec<Finding> {
    let of_all = [deletes_data, overwrites_live_change, reruns_job, deletes_custom_resource];
    let scaled = effects.iter().filter_map(Effect::workload_change);
    let of_each = scaled.flat_map(|(before, after)| [deletes_claims(before, after), outage(before, after)]);
    of_all.into_iter().map(|rule| rule(effects)).chain(of_each).flatten().collect()
}

/// The names of the objects that pass the test, or None if none does.
fn named(effects: &[Effect], test: impl Fn(&Effect) -> bool) -> Option<String> {
    Some(some_of(effects.iter().filter(|effect| test(effect)).map(|effect| &effect.object))).filter(|it| !it.is_empty())
}

fn deletes_data(effects: &[Effect]) -> Option<Finding> {
    const HOLDING_DATA: [&str; 5] =
        ["PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition", "VolumeSnapshot"];
    let takes_its_claims = |effect: &Effect| {
        let policy = effect.before.as_ref().map(|live| &live["spec"]["persistentVolumeClaimRetentionPolicy"]);
        policy.is_some_and(|policy| policy["whenDeleted"] == "Delete")
    };
    let holds_data = |effect: &Effect| HOLDING_DATA.contains(&effect.object.kind.as_str()) || takes_its_claims(effect);
    let names = named(effects, |effect| effect.deletes() && holds_data(effect))?;
    Some(Finding::new(
        FindingCode::DeletesData,
        format!("This deletes {names}, and the data in it may be lost forever."),
    ))
}

fn deletes_claims(before: &Workload, after: &Workload) -> Option<Finding> {
    if !after.ordinals.deletes_claims_when_scaled || after.ordinals.claim_templates.is_empty() {
        return None;
    }
    let [had, keeps] = [before, after].map(|it| it.ordinals.start..it.ordinals.start + it.replicas);
    let parts = [had.start..had.end.min(keeps.start), had.start.max(keeps.end)..had.end];
    let pods = parts.into_iter().filter(|part| !part.is_empty()).map(|part| match part.end - part.start {
        1 => format!("{}-{}", after.target.name, part.start),
        _ => format!("{}-{} to {}", after.target.name, part.start, part.end - 1),
    });
    let pods = Some(some_of(pods)).filter(|pods| !pods.is_empty())?;
    let summary = format!("This deletes the claims of {pods}, and their data: whenScaled is Delete.");
    Some(Finding::new(FindingCode::DeletesData, summary))
}

fn outage(before: &Workload, after: &Workload) -> Option<Finding> {
    let stops_all = after.target.kind.controller().has_replicas() && before.replicas > 0 && after.replicas == 0;
    let summary = format!("With 0 replicas, no pod is left to serve {}.", after.target.reference());
    stops_all.then(|| Finding::new(FindingCode::Outage, summary))
}

/// In mid-rollout, a Deployment shrinks its ReplicaSets by their sizes, whether their pods serve or not.
pub fn scales_away_serving_pods(effects: &[Effect], report: &ReleaseReport) -> Vec<Finding> {
    let shrunk = effects
        .iter()
        .filter_map(Effect::workload_change)
        .filter(|(before, after)| (1..before.replicas).contains(&after.replicas));
    let finding = |(before, after): (&Workload, &Workload)| {
        let (_, rollout) = report.rollouts().find(|(_, rollout)| rollout.workload.target == before.target)?;
        let left = after.target.kind.controller().available_after_scaling(rollout, after)?;
        let summary = format!(
            "{} goes from {} to {} in mid-rollout, so Kubernetes would stop every pod that serves before it starts another.",
            after.target.reference(),
            count(before.replicas, "replica"),
            after.replicas
        );
        (left == 0 && rollout.available() > 0).then(|| Finding::new(FindingCode::Outage, summary))
    };
    shrunk.filter_map(finding).collect()
}

fn overwrites_live_change(effects: &[Effect]) -> Option<Finding> {
    let mut all = Vec::new();
    for effect in effects {
        let name = effect.object.reference();
        let fields = effect.fields.iter().filter_map(|field| Some((field, field.set_by.as_ref()?)));
        all.extend(fields.map(|(field, author)| format!("{name} {} ({author})", field.shown.key)));
        all.extend(effect.edited_by.iter().map(|author| format!("{name}, which it {} ({author})", effect.verb)));
    }
    let more = all.split_off(all.len().min(MOST_FIELDS)).len();
    all.extend((more > 0).then(|| format!("and {}", count(more, "more field"))));
    let summary = format!("This overwrites what was changed outside the release: {}.", all.join("; "));
    (!all.is_empty()).then(|| Finding::new(FindingCode::OverwritesLiveChange, summary))
}

fn reruns_job(effects: &[Effect]) -> Option<Finding> {
    let names = named(effects, Effect::runs_again)?;
    let summary = format!("This creates {names} again, so it runs again, after whatever has run since.");
    Some(Finding::new(FindingCode::RerunsJob, summary))
}

fn deletes_custom_resource(effects: &[Effect]) -> Option<Finding> {
    let names = named(effects, |effect| effect.deletes() && ObjectId::is_custom(&effect.object.group))?;
    let summary = format!("This deletes {names}, and rolltop cannot tell what would be lost with it.");
    Some(Finding::new(FindingCode::DeletesCustomResource, summary))
}
