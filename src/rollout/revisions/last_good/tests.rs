//! Plays generated histories against a model that knows which revisions were good.

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use serde_json::{from_value, json};

use super::{NoChoice, Why};
use crate::rollout::kinds::deployment::objects as workload;
use crate::rollout::model::change::{Change, Fact, Feed, Update};
use crate::rollout::model::pod::{Pod, PodKey};
use crate::rollout::model::template::{RESTARTED_AT, Template};
use crate::rollout::model::{Area, Counts, Event, MANAGER, Revision, Workload, Writer};
use crate::rollout::report::Rollout;
use crate::rollout::{Count, Report, Target, Time, Tracker, Uid, seconds};
use crate::source::objects::{others, pod};

const REPLICAS: Count = 2;
const MOST_STEPS: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quality {
    Good,
    NeverStarts,
    /// It finishes, and then crashes. Its pods may be caught Ready between two crashes.
    CrashesLater {
        caught_ready: bool,
    },
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Release(Quality),
    /// Of one of the revisions so far.
    ReleaseAgain(usize),
    Restart,
    Undo {
        watched: bool,
    },
    Prune,
    EventsExpire,
}

/// Parsed once, since the histories make a great many objects.
struct Parts {
    workload: Workload,
    revision: Revision,
    event: Event,
    ready: Pod,
    pulling: Pod,
    backing_off: Pod,
    restarted: Pod,
    /// By image, and then by restart.
    templates: Vec<Vec<Arc<Template>>>,
}

static PARTS: LazyLock<Parts> = LazyLock::new(|| {
    let pod = |ready: &str, container| {
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [container]});
        let spec = json!({"nodeName": "node", "containers": [{"name": "app", "image": "app"}]});
        from_value::<pod::Pod>(json!({"spec": spec, "status": status})).unwrap().fact()
    };
    let waiting = |reason| json!({"waiting": {"reason": reason}});
    let (running, crash) = (json!({"running": {"startedAt": Time::default()}}), json!({"terminated": {"exitCode": 1}}));
    let template = |image, restart| {
        let containers = json!([{"name": "app", "image": format!("app:{image}")}]);
        Arc::new(Template::new(
            json!({"metadata": {"annotations": {RESTARTED_AT: restart}}, "spec": {"containers": containers}}),
        ))
    };
    let strategy = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    let deployment =
        json!({"metadata": {"uid": "api", "name": "api"}, "spec": {"replicas": REPLICAS, "strategy": strategy}});
    let set = json!({"metadata": {"ownerReferences": [{"uid": "api", "controller": true}]}, "spec": {"replicas": 0}});
    let event = json!({"type": "Warning", "reason": "BackOff", "involvedObject": {"kind": "Pod"}});
    Parts {
        workload: from_value::<workload::Deployment>(deployment).unwrap().fact(),
        revision: from_value::<workload::ReplicaSet>(set).unwrap().fact(),
        event: from_value::<others::Event>(event).unwrap().fact(),
        ready: pod("True", json!({"name": "app", "ready": true, "state": running})),
        pulling: pod("False", json!({"name": "app", "state": waiting("ErrImagePull")})),
        backing_off: pod(
            "False",
            json!({"name": "app", "restartCount": 3, "state": waiting("CrashLoopBackOff"), "lastState": crash}),
        ),
        restarted: pod(
            "True",
            json!({"name": "app", "ready": true, "restartCount": 3, "state": running, "lastState": crash}),
        ),
        templates: (0..=MOST_STEPS)
            .map(|image| (0..=MOST_STEPS).map(|restart| template(image, restart)).collect())
            .collect(),
    }
});

struct Set {
    object: Revision,
    image: usize,
    quality: Quality,
    /// What each of its pods looks like.
    pods: &'static Pod,
}

/// A Deployment and its controller, with a rolltop that has watched it from the start.
struct Cluster {
    now: Time,
    workload: Workload,
    sets: Vec<Set>,
    events: Vec<Event>,
    watcher: Tracker,
}

impl Cluster {
    fn new() -> Self {
        let (now, watcher) = (Time::default(), Tracker::new(Target::deployment("shop", "api")));
        Self { now, workload: PARTS.workload.clone(), sets: Vec::new(), events: Vec::new(), watcher }
    }

    fn pods_of(&self, set: &Set) -> impl Iterator<Item = Pod> {
        (0..set.object.size).map(move |at| {
            let name = format!("{}-{at:05}", set.object.name);
            let mut pod = Pod {
                uid: Uid(name.as_str().into()),
                name: name.into(),
                owner: Some(set.object.uid.clone()),
                ..set.pods.clone()
            };
            for container in pod.containers.iter_mut().filter(|container| container.ready) {
                container.state = crate::rollout::model::pod::ContainerState::Running { since: self.now };
            }
            pod
        })
    }

    fn tell(&self, tracker: &mut Tracker) {
        let feeds: [(Feed, Vec<Fact>); 4] = [
            (Feed::Workload, vec![Fact::Workload(Arc::new(self.workload.clone()))]),
            (Feed::Revisions, self.sets.iter().map(|set| Fact::Revision(set.object.clone())).collect()),
            (Feed::Pods, self.sets.iter().flat_map(|set| self.pods_of(set)).map(Fact::Pod).collect()),
            (Feed::Events, self.events.iter().cloned().map(Fact::Event).collect()),
        ];
        for (feed, facts) in feeds {
            for update in
                [Update::Listing].into_iter().chain(facts.into_iter().map(Update::Put)).chain([Update::Listed])
            {
                tracker.apply(Change::Feed(feed.clone(), update), self.now);
            }
        }
    }

    fn pass(&mut self, span: i64) {
        self.now += seconds(span);
        let mut watcher = std::mem::replace(&mut self.watcher, Tracker::new(self.workload.target.clone()));
        self.tell(&mut watcher);
        self.watcher = watcher;
    }

    fn seen(&self, watched: bool) -> Rollout {
        let mut newcomer = Tracker::new(self.watcher.target.clone());
        if !watched {
            self.tell(&mut newcomer);
        }
        Report::new(if watched { &self.watcher } else { &newcomer }, self.now).rollout.unwrap()
    }

    fn current(&self) -> usize {
        self.sets.iter().position(|set| set.object.template.same_as(&self.workload.template)).unwrap()
    }

    fn quality(&self, uid: &Uid) -> Quality {
        self.sets.iter().find(|set| set.object.uid == *uid).unwrap().quality
    }

    fn write(&mut self, template: Arc<Template>, manager: &str) {
        self.workload.template = template;
        self.workload.generation += 1;
        self.workload.writers.retain(|writer| writer.manager != manager);
        let areas = vec![Area::Template];
        self.workload.writers.push(Writer {
            manager: manager.into(),
            at: self.now,
            areas,
            template_fields: 1,
            scaled: false,
        });
        self.pass(0);
    }

    fn release(&mut self, image: usize, restart: usize, quality: Quality) {
        let template = PARTS.templates[image][restart].clone();
        self.write(template.clone(), "ci");
        let name = format!("api-{image}x{restart}");
        let uid = Uid(name.as_str().into());
        let pod_key = PodKey { owner: uid.clone(), revision_hash: None };
        let object =
            Revision { uid, name: name.into(), created: self.now, template, pod_key, ..PARTS.revision.clone() };
        self.sets.push(Set { object, image, quality, pods: &PARTS.ready });
        self.roll_out();
    }

    fn resize(&mut self, at: usize, size: Count, pods: &'static Pod) {
        let set = &mut self.sets[at];
        if set.object.size != size {
            set.object.resized = Some(self.now);
        }
        let available = if pods.ready { size } else { 0 };
        set.pods = pods;
        set.object.size = size;
        set.object.status = Counts { replicas: size, updated: size, ready: available, available };
        if size > 0 && pods.containers.iter().any(|container| !container.ready || container.restarts > 0) {
            let (name, id) =
                (format!("{}-00000", set.object.name), Uid(format!("{}-{}", set.object.name, self.now).into()));
            self.events.push(Event {
                uid: id.clone(),
                object: id,
                name: name.into(),
                last: self.now,
                ..PARTS.event.clone()
            });
        }
    }

    fn roll_out(&mut self) {
        let (current, next) = (self.current(), self.sets.iter().map(|set| set.object.number).max().unwrap() + 1);
        let Set { object, quality, .. } = &mut self.sets[current];
        object.formerly.extend((object.number > 0).then_some(object.number));
        object.number = next;
        let (name, quality, had_pods) = (object.name.clone(), *quality, object.size == REPLICAS);
        self.workload.observed_generation = self.workload.generation;
        self.workload.completed_revision = None;
        self.pass(1);
        let starts = quality != Quality::NeverStarts;
        for at in 0..self.sets.len() {
            if at != current && (starts || self.sets[at].quality == Quality::NeverStarts) {
                self.resize(at, 0, &PARTS.ready);
            }
        }
        match starts {
            true if had_pods => {}
            true => self.resize(current, REPLICAS, &PARTS.ready),
            false => self.resize(current, 1, &PARTS.pulling),
        }
        self.workload.completed_revision = starts.then_some(name);
        self.pass(10);
        if let Quality::CrashesLater { caught_ready } = quality {
            self.resize(current, REPLICAS, if caught_ready { &PARTS.restarted } else { &PARTS.backing_off });
        }
        self.pass(120);
    }
}

fn any_step() -> impl Strategy<Value = Step> {
    let crashes = any::<bool>().prop_map(|caught_ready| Quality::CrashesLater { caught_ready });
    let quality = prop_oneof![3 => Just(Quality::Good), 2 => Just(Quality::NeverStarts), 2 => crashes];
    prop_oneof![
        6 => quality.prop_map(Step::Release),
        2 => (0..MOST_STEPS).prop_map(Step::ReleaseAgain),
        1 => Just(Step::Restart),
        3 => any::<bool>().prop_map(|watched| Step::Undo { watched }),
        1 => Just(Step::Prune),
        1 => Just(Step::EventsExpire),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

    #[test]
    fn the_choice_is_good_and_a_second_undo_changes_nothing(steps in prop::collection::vec(any_step(), 1..MOST_STEPS)) {
        let mut cluster = Cluster::new();
        cluster.release(0, 0, Quality::Good);
        let mut expired = false;
        for (number, step) in (1..).zip(steps) {
            let current = cluster.current();
            match step {
                Step::Release(quality) => cluster.release(number, 0, quality),
                Step::Restart => cluster.release(cluster.sets[current].image, number, cluster.sets[current].quality),
                Step::ReleaseAgain(at) => {
                    let Some(set) = cluster.sets.get(at).filter(|_| at != current) else { continue };
                    cluster.write(set.object.template.clone(), "ci");
                    cluster.roll_out();
                }
                Step::Undo { watched } => {
                    let rollout = cluster.seen(watched);
                    let Some(good) = rollout.last_good() else { continue };
                    let made = cluster.now;
                    cluster.write(rollout.revision_of(&good.uid).unwrap().template.clone(), MANAGER);
                    let at_once = [true, false].map(|watched| cluster.seen(watched).history.last_good);
                    cluster.roll_out();
                    let later = [true, false].map(|watched| cluster.seen(watched).history.last_good);
                    for again in at_once.into_iter().chain(later).filter(|_| cluster.quality(&good.uid) == Quality::Good) {
                        prop_assert_eq!(again, Err(NoChoice::AlreadyUndone(Some(made))));
                    }
                }
                Step::Prune => {
                    let empty = cluster.sets.iter().enumerate().filter(|(_, set)| set.object.size == 0);
                    if let Some((oldest, _)) = empty.min_by_key(|(_, set)| set.object.number) {
                        cluster.sets.remove(oldest);
                    }
                    cluster.pass(5);
                }
                Step::EventsExpire => {
                    cluster.events.clear();
                    expired = true;
                }
            }
            let is_stuck = cluster.sets[cluster.current()].quality == Quality::NeverStarts;
            let serving = cluster.sets.iter().find(|set| is_stuck && set.object.size > 0 && set.quality == Quality::Good);
            for watched in [true, false] {
                let rollout = cluster.seen(watched);
                let choice = rollout.last_good();
                // Only a guess may be wrong, and only once the signs of failure are gone.
                if let Some(good) = choice.filter(|good| good.why != Why::Guess || watched || !expired) {
                    prop_assert_eq!(cluster.quality(&good.uid), Quality::Good, "{:?}, watched: {}", good, watched);
                }
                let by_rolltop = cluster.workload.writers.last().is_some_and(|writer| writer.manager == MANAGER);
                if let Some(serving) = serving.filter(|_| !by_rolltop) {
                    prop_assert_eq!(choice.map(|good| &good.uid), Some(&serving.object.uid), "watched: {}", watched);
                }
            }
        }
    }
}
