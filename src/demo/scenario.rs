//! The scenario format, which docs/demos.md describes. It is a contract: add to it, and change no key's meaning.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use chrono::TimeDelta;
use serde::{Deserialize, Deserializer};

use crate::rollout::budget::{Amount, Strategy};
use crate::rollout::quantity::Quantity;
use crate::rollout::{Count, seconds};
use crate::yaml::{self, Kind, Node};

const VERSION: u32 = 1;
const MOST_BYTES: usize = 256 << 10;
/// Every pod carries a copy, and aliases could multiply it.
const MOST_RELEASE_TEXT: usize = 32 << 10;
const MOST_STEPS: usize = 200;
const MOST_NODES: Count = 200;
const MOST_PODS: u32 = 500;
const LONGEST_SPAN: u64 = 366 * 24 * 3600;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// Checked before anything else is read.
    #[serde(rename = "version")]
    _version: serde::de::IgnoredAny,
    pub title: String,
    #[serde(default = "roomy_nodes")]
    pub nodes: Vec<Pool>,
    #[serde(default)]
    pub deployment: Settings,
    /// The first revision.
    pub pod: Release,
    #[serde(default)]
    pub before: Vec<Step>,
    pub story: Vec<Step>,
    /// `file:line` of each step of the story.
    #[serde(skip)]
    pub places: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    pub count: Number,
    pub cpu: Size,
    pub memory: Size,
    pub taint: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    pub name: Option<Label>,
    pub namespace: Option<Label>,
    pub replicas: Option<Number>,
    pub strategy: StrategyKind,
    pub max_surge: Option<Allowance>,
    pub max_unavailable: Option<Allowance>,
    pub min_ready: Span,
    pub progress_deadline: Option<Span>,
    pub self_heal: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum StrategyKind {
    #[default]
    RollingUpdate,
    Recreate,
}

/// What differs from the release before.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Release {
    pub image: Option<String>,
    pub cause: Option<String>,
    pub cpu: Option<Size>,
    pub memory: Option<Size>,
    pub env: BTreeMap<String, Option<String>>,
    pub config_map: Option<Label>,
    pub pre_stop: Option<Span>,
    pub grace: Option<Span>,
    pub startup: Option<Span>,
    pub shutdown: Option<Span>,
    pub fault: Option<Fault>,
    pub log: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    BadImage,
    Crash,
    OutOfMemory,
    NeverReady,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    Say(String),
    Wait(Span),
    Until(Moment),
    Invite(Act),
    Release(Box<Release>),
    Scale(Number),
    EditConfig(Label),
    Undo,
    Restart,
    Pause,
    Resume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Moment {
    RolledOut,
    Drained,
    Deadline,
    Reverted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Undo,
    Restart,
}

/// Whole seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span(pub TimeDelta);
#[derive(Clone, Copy, Debug)]
pub struct Number(pub Count);
#[derive(Clone, Copy, Debug)]
pub struct Allowance(pub Amount);
/// A name that Kubernetes would take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label(pub String);
/// A quantity, with the way that it was written.
#[derive(Clone, Debug)]
pub struct Size(pub Quantity, pub String);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span =
            humantime::parse_duration(text).ok().filter(|d| d.subsec_nanos() == 0 && d.as_secs() <= LONGEST_SPAN);
        span.map(|span| Self(seconds(span.as_secs() as i64)))
            .ok_or_else(|| format!("`{text}` is not a time of whole seconds up to a year, such as 5s, 2m30s or 3d"))
    }
}

impl FromStr for Number {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.parse::<u32>().ok().filter(|n| *n <= MOST_PODS);
        number.map(|n| Self(n.into())).ok_or_else(|| format!("`{text}` is not a whole number from 0 to {MOST_PODS}"))
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            amount @ (Amount::Pods(..=MOST_PODS) | Amount::Percent(..=100)) => Ok(Self(amount)),
            _ => Err(format!("`{text}` is over the limit of {MOST_PODS} pods or 100%")),
        }
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
        if plain && (1..=40).contains(&text.len()) && text.trim_matches('-') == text {
            return Ok(Self(text.into()));
        }
        Err(format!("`{text}` is not a name of up to 40 small letters, digits and inner hyphens"))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = Quantity::parse(text).filter(|size| size.0 >= 0).map(|size| Self(size, text.into()));
        size.ok_or_else(|| format!("`{text}` is not a quantity such as 500m, 2 or 1Gi"))
    }
}

/// Parses inside the visitor, so that an error has the value's own line.
struct Written<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> serde::de::Visitor<'_> for Written<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! written {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Written(PhantomData))
            }
        }
    )*};
}

written!(Span, Number, Allowance, Label, Size);

impl Default for Pool {
    fn default() -> Self {
        let (cpu, memory) = (Size(Quantity(16_000), "16".into()), Size(Quantity(64_000 << 30), "64Gi".into()));
        Self { count: Number(1), cpu, memory, taint: None }
    }
}

fn roomy_nodes() -> Vec<Pool> {
    vec![Pool { count: Number(3), ..Pool::default() }]
}

impl Release {
    fn text_size(&self) -> usize {
        let env = self.env.iter().flat_map(|(name, value)| [name].into_iter().chain(value));
        self.image.iter().chain(&self.cause).chain(&self.log).chain(env).map(|text| text.len() + 1).sum()
    }
}

impl Settings {
    pub fn name(&self) -> &str {
        self.name.as_ref().map_or("api", |name| &name.0)
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_ref().map_or("shop", |namespace| &namespace.0)
    }

    pub fn strategy(&self) -> Strategy {
        let amount = |written: Option<Allowance>| written.map_or(Amount::DEFAULT, |written| written.0);
        match self.strategy {
            StrategyKind::Recreate => Strategy::Recreate,
            StrategyKind::RollingUpdate => {
                Strategy::Rolling { surge: amount(self.max_surge), unavailable: amount(self.max_unavailable) }
            }
        }
    }

    pub fn deadline(&self) -> TimeDelta {
        self.progress_deadline.map_or(seconds(600), |span| span.0)
    }
}

fn field<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let Kind::Map(entries) = node.kind() else { return None };
    entries.iter().rfind(|entry| entry.key.text() == key).map(|entry| &entry.value)
}

fn item_lines(node: Option<&Node>) -> Vec<usize> {
    match node.map(Node::kind) {
        Some(Kind::List(items)) => items.iter().map(|item| item.line).collect(),
        _ => Vec::new(),
    }
}

impl Scenario {
    /// `name` is how errors name the text.
    pub fn parse(text: &str, name: &str) -> Result<Self> {
        if text.len() > MOST_BYTES {
            bail!("{name} is over a scenario's limit of {} KiB; check that it is the right file", MOST_BYTES >> 10);
        }
        let documents = yaml::parse(text, name)?;
        let Some(root) = documents.first() else { bail!("{name} is empty") };
        // A newer version's keys would otherwise be reported as mistakes.
        match field(root, "version").map(|node| (node.text().parse(), node.line)) {
            Some((Ok(VERSION), _)) => {}
            Some((Ok(newer @ 2..), line)) => {
                bail!(
                    "{name}:{line}: this scenario is of version {newer}, and this rolltop reads {VERSION}; upgrade it"
                )
            }
            Some((_, line)) => bail!("{name}:{line}: there is no such version; write `version: {VERSION}`"),
            None => bail!("{name}:{}: this is not a scenario, which starts with `version: {VERSION}`", root.line),
        }
        let mut scenario: Self = yaml::document(text, name)?;
        scenario.check(root).map_err(|(line, mistake)| anyhow!("{name}:{line}: {mistake}"))?;
        scenario.places = item_lines(field(root, "story")).iter().map(|line| format!("{name}:{line}")).collect();
        Ok(scenario)
    }

    /// The mistakes that no single value shows.
    fn check(&self, root: &Node) -> Result<(), (usize, String)> {
        let line = |path: &[&str]| path.iter().fold(root, |node, key| field(node, key).unwrap_or(node)).line;
        let settings = &self.deployment;
        if self.nodes.iter().map(|pool| pool.count.0).sum::<Count>() > MOST_NODES {
            return Err((line(&["nodes"]), format!("there are over {MOST_NODES} nodes")));
        }
        if let Err(mistake) = settings.strategy().validate() {
            return Err((line(&["deployment", "maxUnavailable"]), mistake.to_string()));
        }
        if settings.strategy == StrategyKind::Recreate && settings.max_surge.or(settings.max_unavailable).is_some() {
            return Err((line(&["deployment", "strategy"]), "Recreate takes no maxSurge or maxUnavailable".into()));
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
        self.check_steps(root)
    }

    fn check_steps(&self, root: &Node) -> Result<(), (usize, String)> {
        let lines = |key| item_lines(field(root, key));
        let steps = self.before.iter().zip(lines("before")).chain(self.story.iter().zip(lines("story")));
        let (mut configs, mut released) = (Vec::from_iter(&self.pod.config_map), false);
        for (at, (step, line)) in steps.enumerate() {
            let mistake = match step {
                _ if at == MOST_STEPS => format!("there are over {MOST_STEPS} steps"),
                Step::Say(_) | Step::Until(_) | Step::Invite(_) if at < self.before.len() => {
                    "`say`, `until` and `invite` belong in `story`: nobody watches what comes `before`".into()
                }
                Step::Undo | Step::Invite(Act::Undo) if !released => "there is no release yet to undo".into(),
                Step::Until(Moment::Reverted) if self.deployment.self_heal.is_none() => {
                    "nothing is reverted unless the deployment has `selfHeal`".into()
                }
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
            ("story: []\ndeployment:\n  maxSurge: 1\n  strategy: Recreate", "f:7: Recreate takes no"),
            ("story:\n- pause\n- sya: hello", "f:6: unknown variant `sya`"),
            ("story:\n- release:\n    image: b\n    cpu: lots", "f:7: `lots` is not a quantity"),
            ("story:\n- pause\n- undo", "f:6: there is no release yet"),
            ("story:\n- pause\n- editConfig: x", "f:6: no release so far"),
            ("story:\n- pause\n- until: reverted", "f:6: nothing is reverted"),
            ("story: []\nbefore:\n- pause\n- say: hello", "f:7: `say`, `until` and `invite` belong"),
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
