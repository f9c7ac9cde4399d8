//! The Deployment controller's rule, written once (pkg/controller/deployment: sync.go, rolling.go, recreate.go).

use crate::rollout::Count;
use crate::rollout::kinds::Waiting;
use crate::rollout::kinds::replica_set::ReplicaSetState;
use crate::rollout::model::budget::{Limits, Strategy};

#[derive(Clone, Debug)]
pub struct DeploymentState {
    pub replicas: Count,
    pub strategy: Strategy,
    pub paused: bool,
    /// Oldest first.
    pub sets: Vec<ReplicaSetState>,
    /// Which of `sets` has the Deployment's template.
    pub new: Option<usize>,
    /// Pods of old sets that have not finished, terminating ones included.
    pub old_pods: Count,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resize {
    pub set: usize,
    pub to: Count,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncStep {
    Create {
        size: Count,
    },
    /// In order. A set may come twice.
    Roll(Vec<Resize>),
    /// `replicas` changed. A set may keep its size and only have its annotations rewritten.
    Scale(Vec<Resize>),
    Wait(Waiting),
}

impl DeploymentState {
    pub fn limits(&self) -> Limits {
        self.strategy.resolve(self.replicas)
    }

    pub fn desired(&self) -> Count {
        self.sets.iter().map(|set| set.size).sum()
    }

    /// What one sync would do.
    pub fn next_step(&self) -> SyncStep {
        let rescaled = self.active().any(|(_, set)| set.sized_for.is_some_and(|replicas| replicas != self.replicas));
        if self.paused || rescaled {
            return match self.scale() {
                resizes if !resizes.is_empty() => SyncStep::Scale(resizes),
                _ if self.paused => SyncStep::Wait(Waiting::Resume),
                _ => SyncStep::Wait(Waiting::Nothing),
            };
        }
        match self.strategy {
            Strategy::Recreate => self.recreate(),
            _ => self.roll(),
        }
    }

    /// Carries out a step, for simulations.
    pub fn take(&mut self, step: &SyncStep) {
        let (sized_for, sized_within) = (Some(self.replicas), Some(self.limits().ceiling()));
        match step {
            SyncStep::Create { size } => {
                self.new = Some(self.sets.len());
                self.sets.push(ReplicaSetState { size: *size, available: 0, sized_for, sized_within });
            }
            SyncStep::Roll(resizes) | SyncStep::Scale(resizes) => {
                for resize in resizes {
                    if let Some(set) = self.sets.get_mut(resize.set) {
                        *set = ReplicaSetState {
                            size: resize.to,
                            available: set.available.min(resize.to),
                            sized_for,
                            sized_within,
                        };
                    }
                }
            }
            SyncStep::Wait(_) => {}
        }
    }

    fn active(&self) -> impl Iterator<Item = (usize, ReplicaSetState)> {
        self.sets.iter().copied().enumerate().filter(|(_, set)| set.size > 0)
    }

    fn old(&self) -> impl Iterator<Item = (usize, ReplicaSetState)> {
        self.active().filter(|(at, _)| Some(*at) != self.new)
    }

    fn new_set(&self) -> Option<(usize, ReplicaSetState)> {
        self.new.and_then(|at| Some((at, *self.sets.get(at)?)))
    }

    fn stop_old(&self) -> Vec<Resize> {
        self.old().map(|(set, _)| Resize { set, to: 0 }).collect()
    }

    fn last_pods(&self, new: ReplicaSetState) -> SyncStep {
        let missing = self.replicas - new.available;
        SyncStep::Wait(if missing > 0 { Waiting::LastPods(missing) } else { Waiting::Nothing })
    }

    fn recreate(&self) -> SyncStep {
        match self.new_set() {
            _ if self.old().next().is_some() => SyncStep::Roll(self.stop_old()),
            _ if self.old_pods > 0 => SyncStep::Wait(Waiting::OldPods(self.old_pods)),
            None => SyncStep::Create { size: self.replicas },
            Some((set, new)) if new.size != self.replicas => SyncStep::Roll(vec![Resize { set, to: self.replicas }]),
            Some((_, new)) => self.last_pods(new),
        }
    }

    fn roll(&self) -> SyncStep {
        let limits = self.limits();
        let room = (limits.ceiling() - self.desired()).max(0);
        let Some((set, new)) = self.new_set() else {
            return SyncStep::Create { size: room.min(self.replicas) };
        };
        let to = (new.size + room).min(self.replicas);
        if to != new.size {
            return SyncStep::Roll(vec![Resize { set, to }]);
        }
        let mut old: Vec<_> = self.old().collect();
        if old.is_empty() {
            return self.last_pods(new);
        }
        let allowance = self.desired() - limits.floor() - (new.size - new.available);
        if allowance <= 0 {
            return SyncStep::Wait(Waiting::NewPods(1 - allowance));
        }
        let mut resizes = Vec::new();
        let mut shrink = |mut left: Count, spare: fn(&ReplicaSetState) -> Count| {
            for (at, set) in &mut old {
                let by = left.min(spare(set));
                if by > 0 {
                    set.size -= by;
                    left -= by;
                    resizes.push(Resize { set: *at, to: set.size });
                }
            }
        };
        // Unavailable old pods go first, since they cost nothing.
        shrink(allowance, |set| set.size - set.available);
        shrink(self.sets.iter().map(|set| set.available).sum::<Count>() - limits.floor(), |set| set.size);
        if resizes.is_empty() { SyncStep::Wait(Waiting::NewPods(1)) } else { SyncStep::Roll(resizes) }
    }

    /// Spreads a change of `replicas` over the sets in proportion to their sizes.
    fn scale(&self) -> Vec<Resize> {
        let mut active: Vec<_> = self.active().collect();
        let resize = |set: usize, to: Count| {
            let stale = |old: &&ReplicaSetState| old.size != to || (to > 0 && old.sized_for != Some(self.replicas));
            self.sets.get(set).filter(stale).map(|_| Resize { set, to })
        };
        if active.len() <= 1 {
            let only = active.first().map(|(at, _)| *at).or(self.new).or(self.sets.len().checked_sub(1));
            return only.and_then(|set| resize(set, self.replicas)).into_iter().collect();
        }
        let saturated =
            |new: ReplicaSetState| [Some(new.size), Some(new.available), new.sized_for] == [Some(self.replicas); 3];
        if self.new_set().is_some_and(|(_, new)| saturated(new)) {
            return self.stop_old();
        }
        if self.strategy == Strategy::Recreate {
            return Vec::new();
        }
        let allowed = if self.replicas > 0 { self.limits().ceiling() } else { 0 };
        let to_add = allowed - self.desired();
        active.sort_by_key(|&(at, set)| (-set.size, if to_add > 0 { -(at as i64) } else { at as i64 }));
        let mut left = to_add;
        for (_, set) in &mut active {
            let before = set.sized_within.filter(|n| *n > 0).unwrap_or(self.desired());
            let share = (set.size as f64 * allowed as f64 / before as f64).round() as Count - set.size;
            let by = match left {
                0 => 0,
                _ if to_add > 0 => share.min(left),
                _ => share.max(left),
            };
            set.size += by;
            left -= by;
        }
        if let Some((_, largest)) = active.first_mut() {
            largest.size = (largest.size + left).max(0);
        }
        active.into_iter().filter_map(|(at, set)| resize(at, set.size)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert, prop_assert_eq, proptest};

    use super::*;
    use crate::rollout::model::budget::Amount;
    use crate::rollout::model::budget::tests::amount;

    fn releasing(replicas: Count, surge: Amount, unavailable: Amount) -> DeploymentState {
        let strategy = Strategy::Rolling { surge, unavailable };
        let sized_within = Some(strategy.resolve(replicas).ceiling());
        let old = ReplicaSetState { size: replicas, available: replicas, sized_for: Some(replicas), sized_within };
        DeploymentState { replicas, strategy, paused: false, sets: vec![old], new: None, old_pods: replicas }
    }

    /// The sizes after each step until the controller waits.
    fn settle(state: &mut DeploymentState) -> (Vec<Vec<Count>>, Waiting) {
        let mut sizes = Vec::new();
        loop {
            match state.next_step() {
                SyncStep::Wait(waiting) => return (sizes, waiting),
                step => state.take(&step),
            }
            sizes.push(state.sets.iter().map(|set| set.size).collect());
        }
    }

    #[test]
    fn four_replicas_go_new_1_old_3_new_2() {
        let moves = settle(&mut releasing(4, Amount::DEFAULT, Amount::DEFAULT));
        assert_eq!(moves, (vec![vec![4, 1], vec![3, 1], vec![3, 2]], Waiting::NewPods(1)));
    }

    #[test]
    fn scaling_in_mid_rollout_is_proportional() {
        let mut state = releasing(10, Amount::Pods(3), Amount::Pods(2));
        assert_eq!(settle(&mut state).0.last().unwrap(), &[8, 5]);
        state.replicas = 15;
        assert_eq!(settle(&mut state).0, [[11, 7]]);
    }

    #[test]
    fn a_second_release_gives_up_the_broken_pods_first() {
        let mut state = releasing(4, Amount::DEFAULT, Amount::DEFAULT);
        settle(&mut state);
        state.new = None;
        assert_eq!(settle(&mut state).0.last().unwrap(), &[3, 0, 2]);
    }

    #[test]
    fn recreate_waits_for_every_old_pod() {
        let mut state =
            DeploymentState { strategy: Strategy::Recreate, ..releasing(2, Amount::DEFAULT, Amount::DEFAULT) };
        assert_eq!(settle(&mut state), (vec![vec![0]], Waiting::OldPods(2)));
        state.old_pods = 0;
        assert_eq!(settle(&mut state), (vec![vec![0, 2]], Waiting::LastPods(2)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_rollout_ends_and_keeps_within_its_budgets(replicas in 0..60_i64, surge in amount(), unavailable in amount()) {
            let mut state = releasing(replicas, surge, unavailable);
            let limits = state.limits();
            for _ in 0..1000 {
                match state.next_step() {
                    SyncStep::Wait(Waiting::Nothing) => break,
                    SyncStep::Wait(_) => state.sets[1].available += 1,
                    step => state.take(&step),
                }
                prop_assert!(state.desired() <= limits.ceiling());
                prop_assert!(state.sets.iter().all(|set| set.available <= set.size));
                prop_assert!(state.sets.iter().map(|set| set.available).sum::<Count>() >= limits.floor());
            }
            prop_assert_eq!((state.sets[0].size, state.sets[1].available), (0, replicas));
        }
    }
}
