//! Places that take only one pod: a node for a host port, and a node or a zone for required anti-affinity.

use std::collections::{HashMap, HashSet};

use super::{Play, Question};
use crate::rollout::census::Crew;
use crate::rollout::facts::Node;
use crate::rollout::fit::{self, applies};
use crate::rollout::report::Rollout;
use crate::rollout::spec::PodTerm;
use crate::rollout::{Count, Name, Tracker};

/// Whether the term keeps the new pods apart from one another.
pub fn parts_them(question: &Question, term: &PodTerm) -> bool {
    term.label_selector.as_ref().is_some_and(|selector| fit::selects(selector, &question.labels))
}

/// How many new pods these nodes take, each being given with how many its resources would hold. With `emptied`, the
/// Deployment's own pods have gone.
pub fn places(
    question: &Question,
    tracker: &Tracker,
    rollout: &Rollout,
    mut nodes: Vec<(&Node, Count)>,
    emptied: bool,
) -> Count {
    let ports = fit::host_ports(&question.spec);
    if !ports.is_empty() {
        let gone: HashSet<_> = rollout.pods().filter(|_| emptied).map(|(_, pod)| &pod.uid).collect();
        let holders = tracker.neighbours.values().filter(|pod| pod.host_ports.iter().any(|port| ports.contains(port)));
        let taken: HashSet<_> = holders.filter(|pod| !gone.contains(&pod.uid)).map(|pod| &pod.node).collect();
        nodes.iter_mut().for_each(|(node, room)| *room = (*room).min((!taken.contains(&node.name)).into()));
    }
    let by_name: HashMap<_, _> = tracker.nodes.values().map(|node| (&node.name, node)).collect();
    let under = |term: &PodTerm| {
        let crews = rollout.crews.iter().filter(|crew| !emptied && is_in_the_way(question, term, crew));
        let pods = crews.flat_map(|crew| crew.pods.iter()).filter(|pod| !pod.finished());
        let mut taken: HashSet<&Name> =
            pods.filter_map(|pod| by_name.get(pod.node.as_ref()?)?.labels.get(&term.topology_key)).collect();
        let each = |&(node, room): &(_, Count)| {
            let node: &Node = node;
            node.labels.get(&term.topology_key).map_or(room, |domain| (room > 0 && taken.insert(domain)).into())
        };
        nodes.iter().map(each).sum()
    };
    let terms = question.spec.affinity.pod_anti_affinity.required.iter().filter(|term| parts_them(question, term));
    terms.map(under).fold(nodes.iter().map(|(_, room)| room).sum(), Count::min)
}

fn is_in_the_way(question: &Question, term: &PodTerm, crew: &Crew) -> bool {
    let (new, old) = (&question.labels, &crew.set.template);
    let repels =
        |term: &PodTerm, holder, other| applies(term.label_selector.as_ref(), &term.match_label_keys, holder, other);
    let mut theirs = old.spec.affinity.pod_anti_affinity.required.iter();
    (crew.current && question.play == Play::Rest)
        || repels(term, new, &old.labels)
        || theirs.any(|theirs| theirs.topology_key == term.topology_key && repels(theirs, &old.labels, new))
}
