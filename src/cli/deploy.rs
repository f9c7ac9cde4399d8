//! `-- COMMAND`, which `status` and the dashboard take.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail, ensure};

use super::exit::Usage;
use super::output;
use super::target::{Targets, Wanted};
use crate::cluster::{ConnectOptions, Destination, Link};
use crate::input;
use crate::rollout::model::ObjectId;
use crate::text::{clean, some_of};
use crate::watch::Owner;
use crate::watch::deploy::{Aim, CommandLine, Deploy, DeployCommand, Files, Streams};
use crate::watch::owner::Selector;

#[derive(clap::Args, Default)]
#[group(id = "deploying")]
pub struct Args {
    /// Look first, then run this deploy command with no shell, and follow what it ships
    #[arg(last = true, value_name = "COMMAND", conflicts_with = "all_namespaces", value_hint = clap::ValueHint::CommandName)]
    deploy: Vec<OsString>,
}

impl Args {
    pub fn given(&self) -> bool {
        !self.deploy.is_empty()
    }

    /// Refuses a command that has nothing to be followed by, or that read-only mode forbids.
    pub fn validate(&self, targets: &Targets, readonly: bool) -> Result<()> {
        if self.given() {
            ensure!(
                targets.given(),
                Usage("name what the command ships, as in: helm/shop -- helm upgrade shop ./chart".into())
            );
            ensure!(!readonly, super::READ_ONLY);
        }
        let followed = targets.paths();
        let Some(line) = CommandLine::new(&self.deploy).filter(|_| !followed.is_empty()) else { return Ok(()) };
        let (shared, others): (Vec<_>, Vec<_>) = line.manifests().into_iter().partition(|it| followed.contains(it));
        ensure!(
            targets.recursive || !line.is_recursive() || !shared.iter().any(|path| path.is_dir()),
            Usage("kubectl has -R and rolltop does not, so it would miss the folders within; give it -R too".into())
        );
        if !shared.is_empty() && !others.is_empty() {
            let names = some_of(others.iter().map(|path| input::name(path)));
            output::note(&clean(&format!("Not checked, since only kubectl is given it: {names}.")));
        }
        Ok(())
    }

    /// Refuses to go on if Helm or kubectl is aimed elsewhere than rolltop.
    pub fn check_aim(&self, wanted: &Wanted, connection: &ConnectOptions) -> Result<()> {
        let (line, follows_helm) = (CommandLine::new(&self.deploy), matches!(wanted, Wanted::Release(_)));
        if line.is_none() && !follows_helm {
            return Ok(());
        }
        let aim = Aim::new(line.as_ref(), follows_helm, |name| std::env::var(name).ok());
        let theirs = Destination::of(&aim.options()).ok();
        let namespace_matters = match wanted {
            Wanted::InFiles(objects) => {
                // Beside objects that name their namespace, one that does not is taken to have none, unless it is a workload.
                let ids = || objects.iter().map(|it| ObjectId::of(it, ""));
                ids().all(|id| id.namespace.is_empty())
                    || ids().any(|id| id.namespace.is_empty() && (id.target().is_some() || aim.names_a_namespace()))
            }
            // The command's own files may name the namespace.
            _ => aim.names_a_namespace() || line.is_none_or(|line| line.manifests().is_empty()),
        };
        match aim.miss(&Destination::of(connection)?, theirs.as_ref(), namespace_matters) {
            Some(miss) => bail!(Usage(miss)),
            None => Ok(()),
        }
    }

    /// With a command, a selector stands for what it matches afterwards too.
    pub async fn owner(&self, wanted: &Wanted, targets: &Targets, link: &Link) -> Result<Arc<dyn Owner>> {
        match wanted {
            Wanted::Matching(kinds, labels) if self.given() => {
                // A refusal is an error here, and would be silence in the watch.
                wanted.find(&link.client).await?;
                let subject = targets.subject(&link.client);
                Ok(Arc::new(Selector { subject, kinds: kinds.clone(), labels: labels.clone(), found: Vec::new() }))
            }
            _ => wanted.owner(targets, link).await,
        }
    }

    /// `has_just_deployed` says that a rollback in the release's place is a failure, unless there is a command.
    pub fn deploy(
        &self,
        wanted: &Wanted,
        targets: &Targets,
        link: &Link,
        owner: Arc<dyn Owner>,
        has_just_deployed: bool,
    ) -> Deploy {
        let follows_helm = matches!(wanted, Wanted::Release(_));
        let command = CommandLine::new(&self.deploy).map(|line| DeployCommand {
            applies_the_file: line.applies(&targets.paths(), targets.recursive),
            makes_a_revision: follows_helm && line.makes_a_revision(),
            line,
        });
        let files = match wanted {
            Wanted::InFiles(objects) => Files::new(objects, &link.client.identity().namespace),
            _ => Files::default(),
        };
        let is_expected = has_just_deployed && follows_helm && command.is_none();
        Deploy::new(link, owner, files, command, is_expected)
    }
}

/// What the command prints while the dashboard holds the terminal. None once it has been given back.
#[derive(Clone)]
pub struct HeldOutput(Arc<Mutex<Option<VecDeque<String>>>>);

impl Default for HeldOutput {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(VecDeque::new()))))
    }
}

impl HeldOutput {
    const MOST_LINES: usize = 2000;

    pub fn streams(&self, input: Option<String>) -> Streams {
        let held = self.0.clone();
        let print = move |line: &str| match &mut *held.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(lines) => {
                lines.drain(..(lines.len() + 1).saturating_sub(Self::MOST_LINES));
                lines.push_back(line.into());
            }
            None => output::note(line),
        };
        Streams { input, beside_dashboard: true, print: Box::new(print) }
    }

    /// Runs the dashboard beside the command. Then it prints the command's output, and waits for its end.
    pub async fn beside<T>(&self, deploy: &Deploy, dashboard: impl Future<Output = T>) -> T {
        let shown = async {
            let ending = tokio::select! {
                biased;
                never = deploy.follow() => match never {},
                ending = dashboard => ending,
            };
            let held = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
            held.iter().flatten().for_each(|line| output::note(line));
            if let Some(name) = deploy.running() {
                output::note(&format!("rolltop: Waiting for {name} to end. Ctrl-C is passed on to it."));
            }
            ending
        };
        tokio::join!(deploy.pass_on(None), shown).1
    }
}
