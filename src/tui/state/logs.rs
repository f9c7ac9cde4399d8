//! The log viewer: one container of one or more pods, merged by time, in a bounded buffer.

use std::collections::VecDeque;
use std::sync::Arc;

use super::board::Subject;
use super::pager::Pager;
use super::pages::{pods_of, suffix};
use super::{Effect, Ticket};
use crate::document::line::{Ink, Line, line, matches};
use crate::rollout::diagnosis::logs::line::{JsonLine, Level, Line as Parsed};
use crate::rollout::model::pod::Pod;
use crate::rollout::model::spec::Role;
use crate::rollout::report::Rollout;
use crate::rollout::{Name, Time};
use crate::secret;
use crate::source::{LogLine, LogRequest};
use crate::text::count;

const MOST_LINES: usize = 10_000;
/// Each is a connection to the API server and on to a kubelet.
const MOST_PODS: usize = 16;

pub struct Logs {
    pub subject: Subject,
    pub container: Name,
    pub previous: bool,
    pub pager: Pager,
    pub ticket: Ticket,
    followed: Vec<Name>,
    /// How many of the subject's pods are on a node, and so may have a log.
    candidates: usize,
    /// Every line, whatever the filter, by its time.
    all: VecDeque<(Time, Line)>,
    /// In the order in which their first lines came, which gives each its colour.
    pods: Vec<Name>,
}

impl Logs {
    /// Without a container named, the one at fault or else the first. The error says why there is nothing to show.
    pub fn new(
        subject: Subject,
        container: Option<Name>,
        previous: bool,
        rollout: &Rollout,
        ticket: Ticket,
    ) -> Result<Self, &'static str> {
        rollout.learn_secrets();
        let pods = candidates(&subject, previous, rollout);
        let pod = pods.first().ok_or(if previous {
            "No container here has crashed."
        } else {
            "No pod here is on a node, so there is no log."
        })?;
        let crashed = pod.containers.iter().find(|c| !c.ready && c.last_exit().is_some_and(|exit| exit.code != 0));
        let restarted = || pod.containers.iter().find(|c| previous && c.previous.is_some());
        let held = || pod.containers.iter().find(|c| !c.lets_pod_proceed());
        let first = || pod.admitted.containers.iter().find(|c| c.role == Role::Main).map(|c| c.name.clone());
        let container = container
            .or(crashed.or_else(restarted).or_else(held).map(|c| c.name.clone()))
            .or_else(first)
            .unwrap_or_default();
        let (followed, all, pods) = Default::default();
        Ok(Self { subject, container, previous, pager: Pager::tailing(), ticket, followed, candidates: 0, all, pods })
    }

    pub fn title(&self) -> String {
        let pods = match self.followed.as_slice() {
            [only] => only.to_string(),
            some if some.len() < self.candidates => format!("{} of {} pods", some.len(), self.candidates),
            all => count(all.len(), "pod"),
        };
        format!("{}: {pods} › {}", if self.previous { "Crashed run" } else { "Logs" }, self.container)
    }

    pub fn next_container(&self, rollout: &Rollout) -> Option<Name> {
        let pods = candidates(&self.subject, self.previous, rollout);
        let names = pods.first()?.admitted.containers.iter().map(|container| &container.name);
        names.clone().skip_while(|name| **name != self.container).nth(1).or(names.clone().next()).cloned()
    }

    /// Starts on any pod that has come since, in the place of any that has gone.
    pub fn follow(&mut self, rollout: &Rollout) -> Vec<Effect> {
        let pods = candidates(&self.subject, self.previous, rollout);
        self.candidates = pods.len();
        if !pods.is_empty() {
            self.followed.retain(|name| rollout.pods().any(|(_, pod)| pod.name == name));
        }
        let mut effects = Vec::new();
        for pod in pods {
            if self.followed.len() < MOST_PODS && !self.followed.contains(&pod.name) {
                self.followed.push(pod.name.clone());
                // Until the kubelet starts to wait for a restart, the crashed run is the current one.
                let just_exited = pod.containers.iter().any(|c| c.name == self.container && c.exited().is_some());
                let request = LogRequest {
                    pod: pod.name.clone(),
                    container: self.container.clone(),
                    previous: self.previous && !just_exited,
                };
                effects.push(Effect::FollowLog(self.ticket, request));
            }
        }
        effects
    }

    pub fn add(&mut self, entry: LogLine) {
        let at = entry.at.or(self.all.back().map(|(at, _)| *at)).unwrap_or_default();
        let colour = self.pods.iter().position(|pod| *pod == entry.pod).unwrap_or_else(|| {
            self.pods.push(entry.pod.clone());
            self.pods.len() - 1
        });
        let name =
            if matches!(self.subject, Subject::Pod(_)) { String::new() } else { format!("{} ", suffix(&entry.pod)) };
        let start = line(Ink::Faint, entry.at.map_or("-------- ".into(), |at| format!("{} ", at.format("%T"))));
        let start = start.and(Ink::Series(colour as u8), name).hang();
        let text = if entry.at.is_some() { start.then(styled(&entry.text)) } else { start.and(Ink::Faint, entry.text) };

        let place = self.all.partition_point(|(other, _)| *other <= at);
        if self.is_shown(&text) {
            let later = self.all.iter().skip(place).filter(|(_, line)| self.is_shown(line)).count();
            self.pager.lines.insert(self.pager.lines.len().saturating_sub(later), text.clone());
        }
        self.all.insert(place, (at, text));
        if self.all.len() > MOST_LINES && self.all.pop_front().is_some_and(|(_, line)| self.is_shown(&line)) {
            self.pager.drop_first();
        }
    }

    /// Shows only the lines that hold this text.
    pub fn filter(&mut self, query: &str) {
        self.pager.search(query);
        self.pager.following = true;
        self.pager.lines = self.all.iter().map(|(_, line)| line).filter(|line| self.is_shown(line)).cloned().collect();
    }

    fn is_shown(&self, line: &Line) -> bool {
        self.pager.query.is_empty() || matches(&line.text(), &self.pager.query)
    }
}

/// A line of JSON as its level, its message and its other fields. Any other line as it is, in its level's colour.
pub fn styled(raw: &str) -> Line {
    let ink = |level| match level {
        Some(Level::Error) => Ink::Bad,
        Some(Level::Warning) => Ink::Warn,
        Some(Level::Info) | None => Ink::Plain,
    };
    // Some secrets are known only by the JSON around them.
    let Some((masked, whole)) = JsonLine::read(&secret::mask(raw)).zip(JsonLine::read(raw)) else {
        return line(ink(Parsed::read(raw).level), raw);
    };
    let word = masked.line.level.map(|_| format!("{:5} ", masked.level_word)).unwrap_or_default();
    let level = line(if masked.line.level == Some(Level::Info) { Ink::Accent } else { ink(masked.line.level) }, word);
    let gap = if masked.others.is_empty() { "" } else { "  " };
    let message = level
        .and_hiding(ink(masked.line.level), &secret::mask(&masked.line.text), &whole.line.text)
        .and(Ink::Plain, gap);
    message.and_hiding(Ink::Faint, &secret::mask(&masked.others), &whole.others)
}

/// Those that are not Ready first.
fn candidates<'a>(subject: &Subject, previous: bool, rollout: &'a Rollout) -> Vec<&'a Arc<Pod>> {
    let crashed = |pod: &Pod| {
        pod.containers.iter().any(|c| c.previous.is_some() || c.exited().is_some_and(|exit| exit.code != 0))
    };
    let mut pods = pods_of(subject, rollout);
    pods.retain(|pod| pod.node.is_some() && (!previous || crashed(pod)));
    pods.sort_by_key(|pod| pod.ready);
    pods
}
