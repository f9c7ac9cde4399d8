//! Reads a scenario, and reports a mistake with its line.

use anyhow::{Result, anyhow, bail};
use chrono::TimeDelta;

use super::{Act, Moment, Release, Scenario, Step};
use crate::demo::kinds::simulated;
use crate::rollout::Count;
use crate::yaml::{self, Node};

const VERSION: u32 = 1;
const MOST_BYTES: usize = 256 << 10;
/// Every pod carries a copy, and aliases could multiply it.
const MOST_RELEASE_TEXT: usize = 32 << 10;
const MOST_STEPS: usize = 200;
const MOST_OTHERS: usize = 9;
const MOST_NODES: Count = 200;
/// Even at the highest speed, this much of a story takes 43 minutes.
const MOST_PRINTED_DAYS: i64 = 30;

fn item_lines(node: Option<&Node>) -> Vec<usize> {
    match node.map(Node::kind) {
        Some(yaml::Kind::List(items)) => items.iter().map(|item| item.line).collect(),
        _ => Vec::new(),
    }
}

impl Release {
    fn text_size(&self) -> usize {
        let env = self.env.iter().flat_map(|(name, value)| [name].into_iter().chain(value));
        let labels = self.labels.iter().flat_map(|(key, value)| [key].into_iter().chain(value)).map(|label| &label.0);
        self.image.iter().chain(&self.cause).chain(&self.log).chain(env).chain(labels).map(|text| text.len() + 1).sum()
    }
}

impl Scenario {
    /// `name` is how errors name the text.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        if text.len() > MOST_BYTES {
            bail!("{name} is over a scenario's limit of {} KiB; check that it is the right file", MOST_BYTES >> 10);
        }
        let documents = yaml::parse_strictly(text, name)?;
        let root = yaml::only(&documents, name)?;
        // A newer version's keys would otherwise be reported as mistakes.
        match root.field("version").map(|node| (node.text().parse(), node.line)) {
            Some((Ok(VERSION), _)) => {}
            Some((Ok(newer @ 2..), line)) => {
                bail!(
                    "{name}:{line}: this scenario is of version {newer}, and this rolltop reads {VERSION}; upgrade it"
                )
            }
            Some((_, line)) => bail!("{name}:{line}: there is no such version; write `version: {VERSION}`"),
            None => bail!("{name}:{}: this is not a scenario, which starts with `version: {VERSION}`", root.line),
        }
        let mut scenario: Self = yaml::typed(root, name)?;
        scenario.check(root).map_err(|(line, mistake)| anyhow!("{name}:{line}: {mistake}"))?;
        scenario.places = item_lines(root.field("story")).iter().map(|line| format!("{name}:{line}")).collect();
        Ok(scenario)
    }

    /// Refuses a story that is too long to print to its end. The dashboard has no such limit, since a viewer can quit.
    pub fn check_printable(&self) -> Result<()> {
        let mut waited = TimeDelta::zero();
        for (step, place) in self.story.iter().zip(&self.places) {
            waited += step.lasts();
            if waited > TimeDelta::days(MOST_PRINTED_DAYS) {
                bail!(
                    "{place}: the story's waits pass the limit of {MOST_PRINTED_DAYS} days for a demo that prints \
                     lines; move long waits to `before`, which takes no time"
                );
            }
        }
        Ok(())
    }

    /// The mistakes that no single value shows.
    fn check(&self, root: &Node) -> Result<(), (usize, String)> {
        let line = |key| root.field(key).unwrap_or(root).line;
        if self.nodes.iter().map(|pool| pool.count.0).sum::<Count>() > MOST_NODES {
            return Err((line("nodes"), format!("there are over {MOST_NODES} nodes")));
        }
        if self.others.len() > MOST_OTHERS {
            return Err((line("others"), format!("there are over {MOST_OTHERS} other workloads")));
        }
        let others = match root.field("others").map(Node::kind) {
            Some(yaml::Kind::List(items)) => Vec::from_iter(items),
            _ => Vec::new(),
        };
        let mut names = std::collections::BTreeSet::new();
        for (one, node) in self.of_each().zip([root].into_iter().chain(others)) {
            one.check_workload(node)?;
            if !names.insert(one.deployment.name().to_owned()) {
                return Err((node.line, format!("two workloads are named {}", one.deployment.name())));
            }
        }
        self.check_steps(root)
    }

    /// `root` holds its `deployment` and its `pod`.
    fn check_workload(&self, root: &Node) -> Result<(), (usize, String)> {
        let line = |path: &[&str]| path.iter().fold(root, |node, key| node.field(key).unwrap_or(node)).line;
        let settings = &self.deployment;
        if let Some((key, mistake)) = settings.strategy_mistake() {
            return Err((line(&["deployment", key]), mistake));
        }
        let Some(lacking) = simulated(settings.kind).map(|kind| kind.unused_keys()) else {
            let mistake = format!("a {} does not roll out; choose another kind", settings.kind);
            return Err((line(&["deployment", "kind"]), mistake));
        };
        if let Some(key) =
            lacking.iter().find(|key| root.field("deployment").is_some_and(|node| node.field(key).is_some()))
        {
            return Err((line(&["deployment", key]), format!("a simulated {} takes no {key}", settings.kind)));
        }
        if settings.deadline() <= settings.min_ready.0 {
            let mistake = "progressDeadline must be longer than minReady".into();
            return Err((line(&["deployment", "progressDeadline"]), mistake));
        }
        if self.pod.image.is_none() {
            return Err((line(&["pod"]), "the pod needs an `image`".into()));
        }
        let steps = self.before.iter().chain(&self.story);
        let releases = steps.filter_map(|step| if let Step::Release(release) = step { Some(&**release) } else { None });
        if releases.chain([&self.pod]).map(Release::text_size).sum::<usize>() > MOST_RELEASE_TEXT {
            let mistake = format!("the pod and its releases hold over {} KiB of text", MOST_RELEASE_TEXT >> 10);
            return Err((line(&["pod"]), mistake));
        }
        Ok(())
    }

    fn check_steps(&self, root: &Node) -> Result<(), (usize, String)> {
        let lines = |key| item_lines(root.field(key));
        let steps = self.before.iter().zip(lines("before")).chain(self.story.iter().zip(lines("story")));
        let (mut configs, mut released) = (Vec::from_iter(&self.pod.config_map), false);
        for (at, (step, line)) in steps.enumerate() {
            let mistake = match step {
                _ if at == MOST_STEPS => format!("there are over {MOST_STEPS} steps"),
                Step::Release(release)
                    if let Some(name) = &release.of
                        && self.of_each().all(|one| one.deployment.name() != name.0) =>
                {
                    format!("no workload is named {}", name.0)
                }
                Step::Pause | Step::Resume | Step::Until(Moment::Deadline)
                    if !self.deployment.kind.controller().can_pause() =>
                {
                    format!("a {} has no pause and no deadline", self.deployment.kind)
                }
                Step::Until(Moment::Deadline) if !self.deployment.has_deadline() => {
                    format!("a simulated {} has no deadline", self.deployment.kind)
                }
                Step::Promote | Step::Invite(Act::Promote) | Step::Until(Moment::Held | Moment::Aborted)
                    if self.deployment.steps.is_empty() =>
                {
                    "only a Rollout with `steps` is held, promoted or aborted".into()
                }
                Step::Scale(_) if self.deployment.kind.controller().is_per_node() => {
                    format!("a {} has a pod for each node, and no replicas", self.deployment.kind)
                }
                Step::Say(_) | Step::Until(_) | Step::Invite(_) if at < self.before.len() => {
                    "`say`, `until` and `invite` belong in `story`: nobody watches what comes `before`".into()
                }
                Step::Undo | Step::Invite(Act::Undo) if !released => "there is no release yet to undo".into(),
                Step::Until(Moment::Reverted) if self.deployment.self_heal.is_none() => {
                    "nothing is reverted unless the deployment has `selfHeal`".into()
                }
                Step::Strategy(_) if self.deployment.simulated().unused_keys().contains(&"strategy") => {
                    format!("a simulated {} takes no strategy", self.deployment.kind)
                }
                Step::Strategy(change) => match self.deployment.with_strategy(change).strategy_mistake() {
                    Some((_, mistake)) => mistake,
                    None => continue,
                },
                Step::EditConfig(name) if !configs.contains(&name) => {
                    format!("no release so far has `configMap: {}`", name.0)
                }
                _ => {
                    if let Step::Release(release) = step {
                        configs.extend(&release.config_map);
                    }
                    released |= matches!(step, Step::Release(_) | Step::Restart | Step::Invite(Act::Restart));
                    continue;
                }
            };
            return Err((line, mistake));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const START: &str = "version: 1\ntitle: t\npod: {image: api}\n";

    fn mistake(rest: &str) -> String {
        Scenario::parse(&format!("{START}{rest}"), "f").unwrap_err().to_string()
    }

    #[test]
    fn mistakes_are_reported_with_their_line() {
        let cases = [
            ("story: []\ndeployment:\n  replicas: 2\n  replcas: 3", "f:7: unknown field `replcas`"),
            ("story: []\ndeployment:\n  replicas: 2\n  minReady: 5", "f:7: `5` is not a time"),
            ("story: []\ndeployment:\n  name: a\n  replicas: 501", "f:7: `501` is not a whole number"),
            ("story: []\ndeployment:\n  maxSurge: 0\n  maxUnavailable: 0%", "f:7: maxSurge and maxUnavailable may not"),
            ("story:\n- strategy: {type: Recreate, maxSurge: 1}", "f:5: Recreate takes no"),
            ("story:\n- strategy: {maxSurge: 1}\ndeployment: {kind: DaemonSet}", "f:5: a simulated DaemonSet takes"),
            ("story: []\ndeployment:\n  maxSurge: 1\n  strategy: Recreate", "f:7: Recreate takes no"),
            ("story:\n- pause\n- sya: hello", "f:6: unknown variant `sya`"),
            ("story:\n- release:\n    image: b\n    cpu: lots", "f:7: `lots` is not a quantity"),
            ("story:\n- pause\n- undo", "f:6: there is no release yet"),
            ("story:\n- pause\n- editConfig: x", "f:6: no release so far"),
            ("story:\n- pause\n- until: reverted", "f:6: nothing is reverted"),
            ("story: []\nbefore:\n- pause\n- say: hello", "f:7: `say`, `until` and `invite` belong"),
            ("story: [pause]\nstory: []", "f:5: `story` is given twice"),
            ("story: []\nnodes: [count: 150, count: 150]", "f:5: there are over 200 nodes"),
        ];
        for (rest, want) in cases {
            assert!(mistake(rest).starts_with(want), "{}", mistake(rest));
        }
        assert!(
            mistake(&format!("story:\n{}", "- pause\n".repeat(201))).starts_with("f:205: there are over 200 steps")
        );
    }

    #[test]
    fn aliases_cannot_swell_the_pods() {
        let story = format!("story: [release: {{log: [&a {}{}]}}]", "x".repeat(1000), ", *a".repeat(40));
        assert_eq!(mistake(&story), "f:3: the pod and its releases hold over 32 KiB of text");
    }

    #[test]
    fn a_newer_version_is_refused_before_its_keys_are_read() {
        let error = Scenario::parse("future: 1\nversion: 2", "f").unwrap_err().to_string();
        assert!(error.starts_with("f:2: this scenario is of version 2"), "{error}");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_value_is_read_or_refused_with_a_line(
            key in "name|replicas|maxSurge|minReady|selfHeal|strategy",
            value in "[-0-9.]{0,24}(%|s|d|y|ms)?|\\PC{0,12}",
        ) {
            if let Err(error) = Scenario::parse(&format!("{START}story: []\ndeployment:\n  {key}: {value}"), "f") {
                prop_assert!(error.to_string().starts_with("f:"));
            }
        }
    }
}
