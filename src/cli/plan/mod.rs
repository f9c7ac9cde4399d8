//! `rolltop plan`: how a rollout would go, for a live workload, a manifest or bare numbers.

mod manifest;
mod print;

use anyhow::{Context, Result, bail};
use chrono::TimeDelta;

use super::exit::{Exit, Usage};
use super::output::{self, Format, Output};
use super::target::{Named, Target, Targets, Wanted};
use crate::cluster::{self, ConnectOptions, Link};
use crate::rollout::kinds::plan::{Basis, Cluster, Fit, MOST_REPLICAS, Plan, PlanInput, Play};
use crate::rollout::model::Kind;
use crate::rollout::model::budget::{Amount, Invalid, Strategy};
use crate::rollout::model::quantity::Quantity;
use crate::rollout::report::Rollout;
use crate::rollout::{Count, seconds};
use crate::watch;
use manifest::Manifest;
use print::{Json, Subject};

/// Show how a rollout would go: its waves, fewest available pods, most pods and duration
///
/// It changes nothing. Give it a live workload, a manifest with -f, or only --replicas. Flags replace what the
/// workload or the manifest says.
#[derive(clap::Parser)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// The number of replicas, or of a DaemonSet's nodes
    #[arg(long, value_name = "N", value_parser = 0..=MOST_REPLICAS, allow_negative_numbers = true)]
    replicas: Option<Count>,
    /// How many extra pods may run: a number, or a percentage of the replicas
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_surge: Option<Amount>,
    /// How many pods may be unavailable: a number, or a percentage of the replicas
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    max_unavailable: Option<Amount>,
    /// Use the Recreate strategy
    #[arg(long, conflicts_with_all = ["max_surge", "max_unavailable"])]
    recreate: bool,
    /// The CPU that each new pod requests
    #[arg(long, value_name = "QUANTITY", value_parser = quantity)]
    cpu: Option<Quantity>,
    /// The memory that each new pod requests
    #[arg(long, value_name = "QUANTITY", value_parser = quantity)]
    memory: Option<Quantity>,
    /// How long a new pod takes to be Ready [default: as long as the live pods took, or a guess]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    startup: Option<TimeDelta>,
    /// How long an old pod takes to stop [default: its whole grace period]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    shutdown: Option<TimeDelta>,
    /// With -f, compare with the live workload, and check the nodes and quotas
    #[arg(long, requires = "files")]
    live: bool,
    /// Which rollout of a live workload to plan
    #[arg(long, value_enum, default_value_t)]
    play: Play,
    #[command(flatten)]
    output: Output,
}

impl clap::ValueEnum for Play {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Release, Self::Rest, Self::Rollover]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(clap::builder::PossibleValue::new(format!("{self:?}").to_lowercase()).help(self.describe()))
    }
}

fn quantity(text: &str) -> Result<Quantity, &'static str> {
    Quantity::parse(text).filter(|quantity| quantity.0 >= 0).ok_or("write a quantity such as 500m, 2 or 1Gi")
}

fn duration(text: &str) -> Result<TimeDelta, &'static str> {
    let duration = humantime::parse_duration(text).map_err(|_| "write a number with its unit, such as 45s or 2m")?;
    Ok(seconds(duration.as_secs_f64().ceil() as i64))
}

pub async fn run(args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let plans = if args.targets.files.is_empty() {
        match args.targets.parse()? {
            Wanted::Nothing => vec![args.of_numbers()?],
            wanted => args.of_workloads(&wanted, connection).await?,
        }
    } else {
        let mut objects = args.targets.manifests()?;
        let refusal = |kind: &Kind| kind.controller().forecaster().err();
        let skipped: Vec<_> = objects.extract_if(.., |(kind, _)| refusal(kind).is_some()).collect();
        if let Some(why) = skipped.first().and_then(|(kind, _)| refusal(kind)).filter(|_| objects.is_empty()) {
            bail!(Usage(why.into()));
        }
        let manifests =
            objects.iter().map(|(kind, object)| Manifest::read(*kind, object)).collect::<Result<Vec<_>>>()?;
        if args.live { args.of_releases(manifests, connection).await? } else { args.of_manifests(manifests)? }
    };
    match args.output.format {
        Format::Json => plans.iter().try_for_each(|(subject, plan)| output::json(&Json::new(subject, plan)))?,
        Format::Text => {
            let texts: Vec<_> = plans.iter().map(|(subject, plan)| print::text(subject, plan)).collect();
            output::print(&texts.join("\n\n"))?;
        }
    }
    Ok(Exit::Done)
}

type Answer = (Subject, Plan);

impl Args {
    fn of_numbers(&self) -> Result<Answer> {
        let advice = "name a workload, give a manifest with -f, or give numbers such as --replicas 10 --max-surge 25%";
        let replicas = self.replicas.ok_or(Usage(advice.into()))?;
        self.answer(Subject::default(), PlanInput::new(replicas, Strategy::DEFAULT, Default::default()), None)
    }

    fn of_manifests(&self, manifests: Vec<Manifest>) -> Result<Vec<Answer>> {
        let answer = |Manifest { namespace, name, replicas, input }| {
            if replicas.or(self.replicas).is_none() {
                let name = name.as_ref().map_or("The workload", String::as_str);
                output::note(&format!(
                    "{name} sets no replicas, so the plan assumes 1. To change that, add --replicas or --live."
                ));
            }
            self.answer(Subject { namespace, name }, input, None)
        };
        manifests.into_iter().map(answer).collect()
    }

    async fn of_workloads(&self, wanted: &Wanted, connection: &ConnectOptions) -> Result<Vec<Answer>> {
        let link = Link::new(cluster::connect(connection).await?);
        let mut answers = Vec::new();
        for target in wanted.resolve(&link.client).await? {
            answers.push(self.in_cluster(&link, target, |rollout| PlanInput::about(rollout)).await?);
        }
        Ok(answers)
    }

    async fn of_releases(&self, manifests: Vec<Manifest>, connection: &ConnectOptions) -> Result<Vec<Answer>> {
        let link = Link::new(cluster::connect(connection).await?);
        let mut answers = Vec::new();
        for Manifest { namespace, name, replicas, mut input } in manifests {
            let name = name.context("a workload in the manifest has no name")?;
            let named = Named { kind: input.kind, namespace, name };
            let target = Wanted::Named(vec![named]).resolve_one(&link.client).await?;
            let ask = |rollout: &Rollout| {
                input.replicas = replicas.unwrap_or(rollout.workload.replicas);
                input.replacing(rollout)
            };
            answers.push(self.in_cluster(&link, target, ask).await?);
        }
        Ok(answers)
    }

    async fn in_cluster(&self, link: &Link, target: Target, ask: impl FnOnce(&Rollout) -> PlanInput) -> Result<Answer> {
        let mut driver = watch::follow(link, &target);
        Fit::FEEDS.into_iter().for_each(|feed| driver.pin(feed));
        let report = driver.settled().await;
        let Some(rollout) = report.sure() else { return Err(watch::no_verdict(&link.client, &report).await) };
        let subject = Subject { namespace: Some(target.namespace), name: Some(target.name) };
        self.answer(subject, ask(rollout), Some(rollout.cluster(driver.tracker())))
    }

    /// With the flags in place of what the input says.
    fn answer(&self, subject: Subject, mut input: PlanInput, cluster: Option<Cluster>) -> Result<Answer> {
        input.kind.controller().forecaster().map_err(|why| Usage(why.into()))?;
        if self.play != Play::Release && cluster.is_none() {
            bail!(Usage("--play needs a live workload; name one, or add --live to -f".into()));
        }
        let tuned = self.max_surge.or(self.max_unavailable).is_some();
        let controller = input.kind.controller();
        if self.recreate && controller.strategies().is_none_or(|strategies| strategies.named("Recreate").is_none()) {
            bail!(Usage(Invalid::NoRecreate.to_string()));
        } else if self.recreate {
            input.strategy = Strategy::Recreate;
        } else if tuned {
            let (surge, unavailable) = input.strategy.amounts();
            let (surge, unavailable) = (self.max_surge.unwrap_or(surge), self.max_unavailable.unwrap_or(unavailable));
            input.strategy =
                controller.rolling(input.strategy, surge, unavailable).map_err(|mistake| Usage(mistake.to_string()))?;
            input.strategy.validate().map_err(|mistake| Usage(mistake.to_string()))?;
        }
        input.play = self.play;
        input.replicas = self.replicas.unwrap_or(input.replicas);
        input.startup = self.startup.map_or(input.startup, |startup| (startup, Basis::Given));
        input.shutdown = self.shutdown.map_or(input.shutdown, |shutdown| (shutdown, Basis::Given));
        let requests = [("cpu", self.cpu), ("memory", self.memory)];
        input.pod.requests.0.extend(requests.into_iter().filter_map(|(name, amount)| Some((name.into(), amount?))));
        let name = format!("{} {}", input.kind, subject.name.as_deref().unwrap_or("with no name"));
        Ok((subject, input.answer(cluster).context(name)?))
    }
}
