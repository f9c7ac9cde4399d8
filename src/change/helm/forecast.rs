//! What a `helm rollback` does to the live objects. Each is read, and Helm's own write is sent as a dry run.
//!
//! Helm creates or patches every object of the target. It then deletes those that only the highest revision has,
//! whatever became of that revision (`Update` in its `pkg/kube/client.go`).

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::history::Choosing;
use super::patch;
use super::revision::Rendered;
use crate::change::managers::{Author, Managers};
use crate::change::{Effect, Finding, FindingCode, Verb, checks};
use crate::cluster::helm_program::Version;
use crate::cluster::write::{Mode, Patch};
use crate::cluster::{ApiError, Client, Failure, Served};
use crate::helm::{Hook, ReleaseId, Status, manifest};
use crate::rollout::model::spec::Labels;
use crate::rollout::model::{ObjectId, Workload};
use crate::rollout::revisions::finding::Gap;
use crate::text::{clip, some_of};

const AT_ONCE: usize = 16;
const DRY_RUN: Mode = Mode { manager: "helm", dry_run: true };
const LONGEST_REFUSAL: usize = 300;
const MOST_REFUSALS: usize = 3;

/// All that a forecast rests on, besides the cluster.
pub struct Basis {
    name: String,
    pub latest: Arc<Rendered>,
    pub target: Arc<Rendered>,
    recent: Vec<Arc<Rendered>>,
    applied: Vec<ObjectId>,
    server_side_apply: bool,
    /// From 4.2 on, Helm takes over a live object that the highest revision lacks. Before, it fails there.
    adopts: bool,
    /// Helm 4.0.0 to 4.1.0 takes an object under another API version for another object.
    mistakes_versions: bool,
}

impl Basis {
    /// `version` is that of the user's Helm.
    pub fn new(id: &ReleaseId, choosing: &Choosing, version: Option<Version>) -> Self {
        Self {
            name: id.name.clone(),
            latest: choosing.latest.clone(),
            target: choosing.target.clone(),
            recent: choosing.recent.clone(),
            applied: choosing.applied.clone(),
            server_side_apply: choosing.target.server_side_apply && version.is_none_or(|(major, ..)| major >= 4),
            adopts: version.is_none_or(|version| version >= (4, 2, 0)),
            mistakes_versions: version.is_some_and(|version| ((4, 0, 0)..(4, 1, 1)).contains(&version)),
        }
    }

    /// Whether Helm has made this object and has had no reason to delete it since. A Job has a rule of its own.
    fn should_exist(&self, id: &ObjectId) -> bool {
        self.latest.status != Status::Uninstalled
            && self.recent.last().is_some_and(|revision| revision.has_succeeded())
            && self.recent.iter().all(|revision| revision.objects.contains_key(id))
            && id.target().is_none_or(|target| target.kind.rolls_out())
    }

    fn other_release(&self, managers: &Managers) -> Option<Author> {
        managers.release_other_than(&self.latest.namespace, &self.name)
    }
}

#[derive(Default)]
pub struct Forecast {
    /// Deletions first.
    pub effects: Vec<Effect>,
    pub findings: Vec<Finding>,
    /// Server-side apply would stop at a field that another manager owns. The effects name each such field.
    pub has_conflicts: bool,
    pub workloads: Vec<Arc<Workload>>,
    pub flux: Option<(String, String)>,
}

/// What was learnt of one object.
#[derive(Default)]
struct Seen {
    effect: Option<Effect>,
    workload: Option<Arc<Workload>>,
    flux: Option<(String, String)>,
    has_conflict: bool,
    /// Why Helm would fail at it, as a sentence.
    refusal: Option<String>,
    unread: Option<(Gap, String)>,
    /// Why its effect is only an estimate.
    estimated: Option<(Gap, String)>,
}

/// An object of a manifest, and where the server keeps it.
struct Placed<'a> {
    /// As the revisions know it, which is with a namespace even where the kind has none.
    rendered_as: &'a ObjectId,
    object: &'a Value,
    served: Served,
}

struct Forecaster<'a> {
    client: &'a Client,
    basis: &'a Basis,
    dry_runs: bool,
}

pub async fn of(client: &Client, basis: &Basis, dry_runs: bool) -> Forecast {
    let forecaster = Forecaster { client, basis, dry_runs };
    let mut seen = Vec::new();
    let latest = forecaster.place(&basis.latest, &mut seen).await;
    let target = forecaster.place(&basis.target, &mut seen).await;

    let applied: Vec<_> = target.iter().map(|(id, placed)| forecaster.applied(id, placed, latest.get(id))).collect();
    seen.extend(stream::iter(applied).buffered(AT_ONCE).collect::<Vec<_>>().await);
    let is_dropped = |(id, placed): &(&ObjectId, &Placed)| {
        !target.contains_key(id) && !basis.target.objects.contains_key(placed.rendered_as)
    };
    let dropped: Vec<_> = latest.iter().filter(is_dropped).map(|(id, placed)| forecaster.dropped(id, placed)).collect();
    seen.extend(stream::iter(dropped).buffered(AT_ONCE).collect::<Vec<_>>().await);
    for hook in basis.target.hooks.iter().filter(|hook| hook.runs_on_rollback()) {
        seen.push(forecaster.hook(hook).await);
    }
    sum_up(seen)
}

fn sum_up(seen: Vec<Seen>) -> Forecast {
    let mut forecast = Forecast::default();
    let (mut refusals, mut unread, mut estimated) = (BTreeSet::new(), BTreeMap::new(), BTreeMap::new());
    for one in seen {
        forecast.effects.extend(one.effect);
        forecast.workloads.extend(one.workload);
        forecast.flux = forecast.flux.or(one.flux);
        forecast.has_conflicts |= one.has_conflict;
        refusals.extend(one.refusal);
        for (all, gap) in [(&mut unread, one.unread), (&mut estimated, one.estimated)] {
            if let Some((gap, name)) = gap {
                all.entry(gap).or_insert_with(BTreeSet::new).insert(name);
            }
        }
    }
    forecast.effects.sort_by_key(|effect| effect.verb);
    let refused = refusals.into_iter().take(MOST_REFUSALS).map(|why| Finding::new(FindingCode::CannotBeApplied, why));
    forecast.findings.extend(refused);
    forecast.findings.extend(unread.into_iter().map(|(gap, names)| {
        let summary = format!("Not read ({gap}), so what the rollback does to them is not known: {}.", some_of(names));
        Finding::new(FindingCode::NotRead, summary)
    }));
    let guessed = |(gap, names): (Gap, _)| gap.finding(&[&format!("the dry run of {}", some_of(names))], true);
    forecast.findings.extend(estimated.into_iter().map(guessed));
    forecast
}

fn unread(id: &ObjectId, error: &ApiError) -> Seen {
    Seen { unread: Some((checks::gap(error), id.to_string())), ..Seen::default() }
}

fn refused(why: String) -> Seen {
    Seen { refusal: Some(why), ..Seen::default() }
}

impl Forecaster<'_> {
    /// Helm reads both manifests before it changes anything, and fails at an API version that is gone from either.
    async fn place<'r>(&self, revision: &'r Rendered, seen: &mut Vec<Seen>) -> BTreeMap<ObjectId, Placed<'r>> {
        let not_parsed = |name: &String| Seen { unread: Some((Gap::NotUnderstood, name.clone())), ..Seen::default() };
        seen.extend(revision.unread.iter().map(not_parsed));
        let finds: Vec<_> =
            revision.objects.iter().map(|(id, object)| self.find(id, object, revision.number)).collect();
        let found = stream::iter(finds).buffered(AT_ONCE).collect::<Vec<_>>().await;
        let mut placed = BTreeMap::new();
        for ((rendered_as, object), found) in revision.objects.iter().zip(found) {
            match found {
                Ok((id, served)) => drop(placed.insert(id, Placed { rendered_as, object, served })),
                Err(problem) => seen.push(*problem),
            }
        }
        placed
    }

    async fn find(&self, id: &ObjectId, object: &Value, revision: u32) -> Result<(ObjectId, Served), Box<Seen>> {
        let api_version = object["apiVersion"].as_str().unwrap_or_default();
        let served = self.client.discover(api_version, &id.kind).await.map_err(|error| unread(id, &error))?;
        let served = served.ok_or_else(|| {
            refused(format!(
                "Revision {revision} has {id} in {api_version}, which the cluster does not serve. Helm would fail, and \
                 leave the release pending. Upgrade with a working chart and the old values instead."
            ))
        })?;
        let namespace = if served.is_namespaced { id.namespace.clone() } else { Default::default() };
        Ok((ObjectId { namespace, ..id.clone() }, served))
    }

    /// The object as Helm sends it.
    fn as_sent(&self, id: &ObjectId, object: &Value) -> Value {
        let mut object = object.clone();
        let own = json!({"metadata": {
            "namespace": (!id.namespace.is_empty()).then_some(&id.namespace),
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {
                "meta.helm.sh/release-name": self.basis.name,
                "meta.helm.sh/release-namespace": self.basis.latest.namespace,
            },
        }});
        patch::apply_merge(&mut object, &own);
        object
    }

    async fn applied(&self, id: &ObjectId, placed: &Placed<'_>, original: Option<&Placed<'_>>) -> Seen {
        let object = self.as_sent(id, placed.object);
        let live = match self.client.read(&placed.served, id).await {
            Ok(Some(live)) => live,
            Ok(None) => return self.created(id, placed, object).await,
            Err(error) => return unread(id, &error),
        };
        let managers = Managers::of(&live);
        let mut seen = Seen::default();
        let labels = Labels::deserialize(&live["metadata"]["labels"]).unwrap_or_default();
        seen.flux = checks::helm_release_of(&labels).map(|(namespace, name)| (namespace.into(), name.into()));
        // An object that is in the latest revision under an API version that is gone has its own finding.
        if original.is_none() && !self.basis.adopts && !self.basis.latest.objects.contains_key(placed.rendered_as) {
            seen.refusal = Some(format!(
                "{id} is in the cluster and not in revision {}, and Helm before 4.2 fails part-way at such an object. \
                 Use a newer Helm, or upgrade with the old chart and values instead.",
                self.basis.latest.number
            ));
        }
        if self.basis.mistakes_versions && original.is_some_and(|it| it.object["apiVersion"] != object["apiVersion"]) {
            seen.refusal = Some(format!(
                "{id} has another API version in revision {}, and Helm 4.0.0 to 4.1.0 then fails or deletes it. \
                 Use a newer Helm.",
                self.basis.latest.number
            ));
        }
        let original = original.map_or_else(|| crate::change::effect::written(&live), |placed| placed.object.clone());
        let after = match self.patched(id, &placed.served, [&original, &object, &live], &managers, &mut seen).await {
            Ok(after) => after,
            Err(error) => {
                self.not_tried(id, &error, &mut seen);
                patch::estimate(&live, &patch::strategic(&original, &object, &live), true)
            }
        };
        let mut effect = Effect::new(id.clone(), Some(&live), Some(&after));
        effect.edited_by = self.basis.other_release(&managers);
        // A write that only removes fields leaves no time on the object, so another object has to show that Helm began.
        let shows_latest = self.basis.applied.contains(placed.rendered_as) && self.basis.applied.len() > 1;
        let is_applied = |revision: &Rendered| shows_latest && revision.number == self.basis.latest.number;
        let applied = self.basis.recent.iter().filter(|it| is_applied(it) || has_reached(it, &managers));
        let manifests: Vec<_> = applied.filter_map(|revision| revision.objects.get(placed.rendered_as)).collect();
        for field in &mut effect.fields {
            field.set_by = managers.other_than_helm(&field.change, &manifests);
        }
        seen.workload = effect.workload_before().cloned();
        seen.effect = (!effect.fields.is_empty() || effect.edited_by.is_some()).then_some(effect);
        seen
    }

    /// The live object as Helm's patch leaves it.
    async fn patched(
        &self,
        id: &ObjectId,
        served: &Served,
        [original, object, live]: [&Value; 3],
        managers: &Managers<'_>,
        seen: &mut Seen,
    ) -> Result<Value, ApiError> {
        let send = async |patch: Patch| {
            self.client.patch::<Value>(served.within(&id.namespace), &id.name, patch, DRY_RUN).await
        };
        if self.basis.server_side_apply && self.dry_runs {
            let mut applied = send(Patch::Apply { object: object.clone(), force: false }).await;
            if applied.as_ref().is_err_and(|error| error.failure == Failure::Refused(409)) {
                seen.has_conflict = true;
                applied = send(Patch::Apply { object: object.clone(), force: true }).await;
            }
            // Helm first takes over what it once wrote client-side. No dry run shows that, and the patch below is close.
            if !managers.helm_wrote_client_side() {
                return applied;
            }
        }
        let is_strategic = served.is_built_in || self.basis.server_side_apply;
        let patch =
            if is_strategic { patch::strategic(original, object, live) } else { patch::merge(original, object) };
        let estimate = patch::estimate(live, &patch, is_strategic);
        if !self.dry_runs || patch == json!({}) || (is_strategic && !served.is_built_in) {
            return Ok(estimate);
        }
        send(if is_strategic { Patch::Strategic(patch) } else { Patch::Merge(patch) }).await
    }

    async fn created(&self, id: &ObjectId, placed: &Placed<'_>, object: Value) -> Seen {
        let mut seen = Seen::default();
        let tried = match self.dry_runs {
            true => self.client.create_dry_run::<Value>(placed.served.within(&id.namespace), &object).await,
            false => Ok(object.clone()),
        };
        let after = tried.unwrap_or_else(|error| {
            // A dry run cannot see the namespace, Role or ServiceAccount that the rollback would create first.
            let is_missed = |own: &ObjectId| error.message.contains(&format!("\"{}\" not found", own.name));
            if !self.basis.target.objects.keys().any(is_missed) {
                self.not_tried(id, &error, &mut seen);
            }
            object
        });
        let edited_by = self.basis.should_exist(placed.rendered_as).then_some(Author::Remover);
        Seen { effect: Some(Effect { edited_by, ..Effect::new(id.clone(), None, Some(&after)) }), ..seen }
    }

    fn not_tried(&self, id: &ObjectId, error: &ApiError, seen: &mut Seen) {
        if error.refuses_the_write() {
            let why = clip(&error.message, LONGEST_REFUSAL);
            seen.refusal = Some(format!("Helm would fail part-way, since the server refuses {id}: {why}"));
        } else {
            seen.estimated = Some((checks::gap(error), id.to_string()));
        }
    }

    async fn dropped(&self, id: &ObjectId, placed: &Placed<'_>) -> Seen {
        match self.client.read(&placed.served, id).await {
            Ok(Some(live)) if live["metadata"]["annotations"]["helm.sh/resource-policy"] != "keep" => {
                let managers = Managers::of(&live);
                let edited_by = self.basis.other_release(&managers).or_else(|| managers.editor());
                Seen {
                    effect: Some(Effect { edited_by, ..Effect::new(id.clone(), Some(&live), None) }),
                    ..Seen::default()
                }
            }
            Ok(_) => Seen::default(),
            Err(error) => unread(id, &error),
        }
    }

    /// Helm deletes the object of a hook's name before or after it runs the hook, unless it is a CRD.
    async fn hook(&self, hook: &Hook) -> Seen {
        let documents = manifest::documents(hook.manifest.as_deref().unwrap_or_default());
        let Some(object) = documents.filter_map(|document| document.objects().ok()).flatten().next() else {
            return Seen { unread: Some((Gap::NotUnderstood, format!("hook {}", hook.name))), ..Seen::default() };
        };
        let rendered_as = ObjectId::of(&object, &self.basis.latest.namespace);
        let (id, served) = match self.find(&rendered_as, &object, self.basis.target.number).await {
            Ok(found) => found,
            Err(problem) => return *problem,
        };
        let live = match self.client.read(&served, &id).await {
            Ok(live) => live,
            Err(error) => return unread(&id, &error),
        };
        let policies = hook.delete_policies.as_deref().unwrap_or_default();
        let is_replaced = policies.is_empty() || policies.iter().any(|policy| policy == "before-hook-creation");
        let refusal = (live.is_some() && !is_replaced && !self.basis.server_side_apply)
            .then(|| format!("Helm would fail, since the hook {id} is in the cluster already. Delete that first."));
        let deleted = live.filter(|_| id.kind != "CustomResourceDefinition");
        let edited_by = deleted.as_ref().and_then(|live| Managers::of(live).editor_of_a_hook());
        let effect = Effect { verb: Verb::Runs, edited_by, ..Effect::new(id, deleted.as_ref(), None) };
        Seen { effect: Some(effect), refusal, ..Seen::default() }
    }
}

/// Whether Helm came as far as this object in that revision. A record that is left pending does not say, so the time
/// of Helm's last write to the object decides.
fn has_reached(revision: &Rendered, managers: &Managers) -> bool {
    match revision.status.is_pending() {
        true => revision.began.zip(managers.helm_wrote_at()).is_some_and(|(began, written)| written >= began),
        false => !revision.stopped_before_applying(),
    }
}
