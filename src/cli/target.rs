//! Which workloads a command is about.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::exit::Usage;
use super::{manifests, output};
use crate::cluster::{self, Client, Link};
use crate::helm::{ReleaseId, members};
use crate::input;
pub use crate::rollout::Target;
use crate::rollout::model::Kind;
use crate::rollout::model::release::is_hook;
use crate::rollout::report::release::Subject;
use crate::text::clean;
use crate::watch::Owner;
use crate::watch::list::Listing;
use crate::watch::owner::{Argo, Helm, Manifest, Names};

const CRON_JOB: [&str; 3] = ["cj", "cronjob", "cronjobs"];

#[derive(clap::Args, Debug, Default)]
pub struct Targets {
    /// deploy/api, sts/db, ds/agent, job/migrate or cronjob/report, written as for kubectl; helm/RELEASE; or app/NAME for Argo CD. A name alone means a
    /// Deployment
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
    /// The Deployments with these labels. For other kinds, write sts, ds or all before -l
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    pub selector: Option<String>,
    /// The objects in a manifest or a folder of them; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "MANIFEST", conflicts_with_all = ["words", "selector"])]
    pub files: Vec<PathBuf>,
    /// Read the folders given to -f recursively
    #[arg(short = 'R', long, requires = "files")]
    pub recursive: bool,
    /// The workloads in a kustomization, as your kubectl renders it
    #[arg(short = 'k', long, value_name = "DIR", conflicts_with_all = ["words", "selector", "files"], value_hint = clap::ValueHint::DirPath)]
    pub kustomize: Option<PathBuf>,
    /// The text of `-f -`, once it has been read.
    #[arg(skip)]
    pub piped: OnceLock<String>,
    /// The objects of `-f` or `-k`, once they have been read. A pipe can be read only once.
    #[arg(skip)]
    pub read: OnceLock<Vec<Value>>,
}

/// Targets as the user named them, before the cluster is asked.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Nothing,
    Named(Vec<Named>),
    /// The objects of a manifest. There is at least one.
    InFiles(Vec<Value>),
    /// Those of these kinds with these labels.
    Matching(Vec<Kind>, String),
    /// A CronJob and its runs, by its name.
    CronJob(String),
    /// A Helm release, by its name.
    Release(String),
    /// An Argo CD Application, by its name.
    Application(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub kind: Kind,
    /// Where a manifest gives one.
    pub namespace: Option<String>,
    pub name: String,
}

impl Targets {
    pub fn given(&self) -> bool {
        !self.words.is_empty() || !self.paths().is_empty() || self.selector.is_some()
    }

    /// What was given to `-f` or `-k`.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().chain(&self.kustomize).cloned().collect()
    }

    pub fn standard_input(&self) -> Option<String> {
        self.piped.get().cloned()
    }

    pub fn parse(&self) -> Result<Wanted> {
        if !self.paths().is_empty() {
            return self.in_files();
        }
        let Some(selector) = &self.selector else { return Wanted::from_words(&self.words) };
        let kinds = match Wanted::from_words(&self.words)? {
            _ if self.words == ["all"] => Kind::ALL.into(),
            Wanted::Matching(kinds, _) => kinds,
            Wanted::Nothing => vec![Kind::default()],
            _ => bail!(Usage("give either names or -l, not both".into())),
        };
        // An unset shell variable must not select everything.
        if selector.trim().is_empty() {
            bail!(Usage("-l is empty; give a label selector".into()));
        }
        Ok(Wanted::Matching(kinds, selector.clone()))
    }

    fn in_files(&self) -> Result<Wanted> {
        let objects = self.objects()?;
        let nameless = objects.iter().filter(|object| Named::of(object).is_none());
        if let Some(kind) = nameless.filter_map(members::kind_of).find(|kind| kind.rolls_out()) {
            bail!("a {kind} in the manifest has no name");
        }
        if members::Objects::new(&objects, "").once().next().is_none() {
            return Err(self.no_workload());
        }
        Ok(Wanted::InFiles(objects))
    }

    fn objects(&self) -> Result<Vec<Value>> {
        if let Some(objects) = self.read.get() {
            return Ok(objects.clone());
        }
        let mut objects = self.kustomize.as_deref().map(manifests::kustomize).transpose()?.unwrap_or_default();
        for path in input::manifest_files(&self.files, self.recursive)? {
            let text = input::read_text(&path)?;
            objects.extend(manifests::parse(&text, &input::name(&path))?);
            if path.as_os_str() == "-" {
                self.piped.get_or_init(|| text);
            }
        }
        Ok(self.read.get_or_init(|| objects).clone())
    }

    fn no_workload(&self) -> anyhow::Error {
        let names = self.paths().iter().map(|path| input::name(path)).collect::<Vec<_>>().join(", ");
        anyhow::anyhow!("there is no Deployment, StatefulSet or DaemonSet in {names}; check that it is the right file")
    }

    /// The workloads that roll out, in the files given to `-f`. There is at least one.
    pub fn manifests(&self) -> Result<Vec<(Kind, Value)>> {
        let with_kind = |object: Value| Some((members::kind_of(&object).filter(|kind| kind.rolls_out())?, object));
        let workloads: Vec<_> = self.objects()?.into_iter().filter_map(with_kind).collect();
        if workloads.is_empty() { Err(self.no_workload()) } else { Ok(workloads) }
    }

    /// As the user wrote them, for a title.
    pub fn subject(&self, client: &Client) -> Subject {
        let files = self.paths().into_iter().map(|path| input::name(&path));
        let selector = self.selector.iter().map(|selector| format!("-l {selector}"));
        let name = self.words.iter().cloned().chain(selector).chain(files).collect::<Vec<_>>().join(" ");
        Subject { namespace: client.identity().namespace.clone(), name }
    }
}

/// The name in `app/NAME`, or in one of kubectl's longer spellings.
fn application_name(word: &str) -> Option<&str> {
    let (kind, name) = word.split_once('/')?;
    ["app", "apps", "application", "applications"]
        .contains(&kind.to_lowercase().trim_end_matches(".argoproj.io"))
        .then_some(name)
}

impl Wanted {
    pub fn from_words(words: &[String]) -> Result<Self> {
        let Some((first, rest)) = words.split_first() else { return Ok(Self::Nothing) };
        if let Some(name) = words.iter().find_map(|word| application_name(word)) {
            ensure!(rest.is_empty(), Usage("give an Application alone, and a commit with its flag".into()));
            let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'));
            ensure!(
                is_name,
                Usage(format!("`{first}` names no Application; write app/NAME, and its namespace as -n NS"))
            );
            return Ok(Self::Application(name.into()));
        }
        if let Some(name) = words.iter().find_map(|word| word.strip_prefix("helm/")) {
            // Helm's own rule for a name, which also keeps it from being read as a flag or a selector.
            let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'));
            return match (rest, is_name) {
                ([], true) => Ok(Self::Release(name.into())),
                ([], false) => bail!(Usage(format!("`{first}` names no Helm release; write helm/NAME"))),
                _ => bail!(Usage("give a Helm release alone, and a revision as --to-revision N".into())),
            };
        }
        let is_cron_job = |(kind, _): &(&str, &str)| CRON_JOB.contains(&kind.to_lowercase().trim_end_matches(".batch"));
        if let Some((_, name)) = words.iter().find_map(|word| word.split_once('/').filter(is_cron_job)) {
            let is_alone = rest.is_empty() && !name.is_empty() && !name.contains('/');
            ensure!(is_alone, Usage("give one CronJob alone, as cronjob/NAME".into()));
            return Ok(Self::CronJob(name.into()));
        }
        let (kind, names) = Kind::named(first).map_or((Kind::default(), words), |kind| (kind, rest));
        // Taken for a second workload, `undo api 7` would undo to another revision than 7.
        match names.iter().skip(1).find(|word| word.parse::<u32>().is_ok() || word.parse::<bool>().is_ok()) {
            Some(word) if word.parse::<bool>().is_ok() => {
                bail!(Usage(format!("join {word} to its flag, as in --watch={word}")))
            }
            Some(word) => bail!(Usage(format!(
                "give a revision with its flag, as in --to-revision {word}; a {kind} of that name is {}/{word}",
                kind.short()
            ))),
            None => {}
        }
        let named: Vec<_> = names.iter().map(|word| Named::parse(word, kind)).collect::<Result<_>>()?;
        Ok(if named.is_empty() { Self::Matching(vec![kind], String::new()) } else { Self::Named(named) })
    }

    /// Who says what is in the release. A selector stands for the workloads that it matches now.
    pub async fn owner(&self, targets: &Targets, link: &Link) -> Result<Arc<dyn Owner>> {
        let subject = targets.subject(&link.client);
        Ok(match self {
            Self::Application(name) => Arc::new(Argo::open(link, name).await?),
            Self::Release(name) => Arc::new(Helm(release_id(link, name))),
            Self::CronJob(name) => {
                let cron_job =
                    serde_json::json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name}});
                Arc::new(Manifest { subject, objects: vec![cron_job] })
            }
            Self::InFiles(objects) => {
                place(&link.client, &objects.iter().filter_map(Named::of).collect::<Vec<_>>())?;
                check_names(objects)?;
                Arc::new(Manifest { subject, objects: objects.clone() })
            }
            _ => Arc::new(Names { subject, targets: self.resolve(&link.client).await? }),
        })
    }

    /// What the list shows. `namespace` is None for all of them.
    pub fn listing(self, namespace: Option<String>) -> Listing {
        let (kinds, labels) = match self {
            Self::Matching(kinds, labels) if namespace.is_some() => (kinds, labels),
            Self::Matching(_, labels) => (Kind::ALL.into(), labels),
            _ => (Kind::ALL.into(), String::new()),
        };
        Listing { kinds, namespace, labels, since: None, samples_logs: false }
    }

    /// At least one.
    pub async fn resolve(&self, client: &Client) -> Result<Vec<Target>> {
        let here = &client.identity().namespace;
        match self {
            Self::Nothing => bail!(Usage("name a workload, such as deploy/api, or select some with -l or -f".into())),
            Self::Named(named) => place(client, named),
            Self::Application(name) => bail!(Usage(format!(
                "app/{name} is an Application, which this command does not take; name one of its workloads"
            ))),
            Self::Release(name) => bail!(Usage(format!(
                "helm/{name} is a release, which this command does not take; name one of its workloads"
            ))),
            Self::CronJob(name) => {
                bail!(Usage(format!("cronjob/{name} has no revisions, so only the dashboard and status take it")))
            }
            Self::InFiles(objects) if objects.iter().all(|object| Named::of(object).is_none()) => {
                bail!(
                    "there is no Deployment, StatefulSet or DaemonSet in the manifest; check that it is the right file"
                )
            }
            Self::InFiles(objects) => {
                // A Job has no revisions to list or to change.
                let named = objects.iter().filter_map(Named::of);
                let (jobs, workloads): (Vec<_>, Vec<_>) = named.partition(|named| !named.kind.rolls_out());
                place(client, if workloads.is_empty() { &jobs } else { &workloads })
            }
            Self::Matching(kinds, selector) => {
                let found = self.find(client).await?;
                let what = if let [kind] = kinds.as_slice() { kind.name() } else { "workload" };
                match (found.is_empty(), selector.is_empty()) {
                    (true, true) => bail!("there is no {what} in namespace {here}; choose another with -n"),
                    (true, false) => bail!("no {what} in namespace {here} matches {selector}; check the labels and -n"),
                    _ => Ok(found),
                }
            }
        }
    }

    /// What a selector matches, which may be nothing.
    pub async fn find(&self, client: &Client) -> Result<Vec<Target>> {
        let Self::Matching(kinds, selector) = self else { return Ok(Vec::new()) };
        let here = &client.identity().namespace;
        let lists = kinds.iter().map(|kind| cluster::find::workloads(client, *kind, Some(here), selector));
        Ok(futures::future::try_join_all(lists).await?.concat())
    }

    /// The one workload named, or an error.
    pub async fn resolve_one(self, client: &Client) -> Result<Target> {
        match <[Target; 1]>::try_from(self.resolve(client).await?) {
            Ok([target]) => Ok(target),
            Err(targets) => {
                let names: Vec<_> = targets.iter().take(5).map(Target::short_name).collect();
                bail!(Usage(format!(
                    "this takes one workload, and {} match ({}); name one",
                    targets.len(),
                    names.join(", ")
                )))
            }
        }
    }
}

impl Named {
    /// None unless the object is a workload or a Job, and has a name.
    fn of(object: &Value) -> Option<Self> {
        let text = |field| object["metadata"][field].as_str().filter(|text| !text.is_empty()).map(String::from);
        Some(Self { kind: members::kind_of(object)?, namespace: text("namespace"), name: text("name")? })
    }

    /// `kind` is that of a bare name.
    fn parse(word: &str, kind: Kind) -> Result<Self> {
        let (kind, name) = match word.split_once('/').map(|(kind, name)| (Kind::spelled(kind), name)) {
            None => (kind, word),
            Some((Some(kind), name)) => (kind, name),
            Some(_) => bail!(Usage(format!(
                "{word} is not a workload; write deploy/NAME, sts/NAME, ds/NAME, ro/NAME or helm/RELEASE, and the namespace as -n NS"
            ))),
        };
        if name.is_empty() || name.contains('/') {
            bail!(Usage(format!("`{word}` names no {kind}; write {}/NAME", kind.short())));
        }
        Ok(Self { kind, namespace: None, name: name.into() })
    }
}

/// Each once, in its namespace.
fn place(client: &Client, named: &[Named]) -> Result<Vec<Target>> {
    let here = &client.identity().namespace;
    let elsewhere = named.iter().find_map(|it| Some((it.namespace.as_ref().filter(|n| *n != here)?, &it.name)));
    if let Some((namespace, name)) = elsewhere.filter(|_| client.identity().namespace_given) {
        bail!(Usage(format!("the manifest puts {name} in namespace {namespace}, not {here}; drop -n, or correct it")));
    }
    let target = |Named { kind, namespace, name, .. }: &Named| Target {
        namespace: namespace.as_ref().unwrap_or(here).clone(),
        name: name.clone(),
        kind: *kind,
    };
    // A base and its overlay name the same workload, and a second undo would cancel the first.
    let mut seen = BTreeSet::new();
    Ok(named.iter().map(target).filter(|target| seen.insert(target.clone())).collect())
}

/// A Job that cannot be followed must not pass, unless it is a hook, which its own tool waits for.
fn check_names(objects: &[Value]) -> Result<()> {
    let nameless = objects.iter().filter(|object| object["metadata"]["name"].as_str().is_none_or(str::is_empty));
    if let Some(kind) = nameless.clone().filter(|it| !is_hook(it)).find_map(members::kind_of) {
        bail!("a {kind} in the manifest has no name, so it cannot be followed; give it one, in place of generateName");
    }
    let names: Vec<_> = nameless.filter_map(|it| Some(format!("a {} with no name", it["kind"].as_str()?))).collect();
    if !names.is_empty() {
        output::note(&clean(&format!("Not checked, since rolltop cannot follow them: {}.", names.join(", "))));
    }
    Ok(())
}

pub fn release_id(link: &Link, name: &str) -> ReleaseId {
    ReleaseId::new(&link.client.identity().namespace, name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(line: &str) -> Result<Wanted> {
        Wanted::from_words(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    fn named(kind: Kind, names: &[&str]) -> Wanted {
        Wanted::Named(names.iter().map(|name| Named { kind, namespace: None, name: (*name).into() }).collect())
    }

    #[test]
    fn every_spelling_names_the_same_deployment() {
        for line in ["api", "deploy/api", "deployment api", "deployments.apps/api", "Deployment.v1.apps/api"] {
            assert_eq!(wanted(line).unwrap(), named(Kind::Deployment, &["api"]), "{line}");
        }
    }

    #[test]
    fn a_stray_number_or_truth_is_not_taken_for_a_deployment() {
        assert!(wanted("api 7").unwrap_err().to_string().contains("--to-revision 7"));
        assert!(wanted("api false").unwrap_err().to_string().contains("--watch=false"));
        assert_eq!(wanted("7 deploy/8").unwrap(), named(Kind::Deployment, &["7", "8"]));
    }

    #[test]
    fn each_kind_is_known_by_its_spellings_and_others_are_refused() {
        for line in ["sts/db", "statefulset db", "StatefulSets.apps/db"] {
            assert_eq!(wanted(line).unwrap(), named(Kind::StatefulSet, &["db"]), "{line}");
        }
        assert_eq!(wanted("ds a daemonsets.v1.apps/b").unwrap(), named(Kind::DaemonSet, &["a", "b"]));
        assert_eq!(wanted("rollout/a ro/b rollouts.argoproj.io/c").unwrap(), named(Kind::Rollout, &["a", "b", "c"]));
        assert!(wanted("shop/api").unwrap_err().is::<Usage>());
    }
}
