//! What each cell of a chart stands for, and how it looks.

use crate::document::line::Ink;
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::pod::PodKey;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::PodHistory;

/// Declared in the order of the stack, from the bottom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// The available pods of the revision at this place in the [`Palette`].
    Revision(usize),
    /// Available pods, where revisions are not told apart.
    Available,
    Starting,
    Terminating,
    TooFew,
}

impl Layer {
    pub fn symbol(self) -> (Ink, &'static str) {
        match self {
            Self::Revision(place) => (Ink::Series((place % 3) as u8), ["█", "▓", "▞"][place % 3]),
            Self::Available => (Ink::Good, "█"),
            Self::Starting => (Ink::Warn, "▒"),
            Self::Terminating => (Ink::Faint, "░"),
            Self::TooFew => (Ink::Bad, "▼"),
        }
    }
}

/// The revisions in the order in which their pods were first seen. So each keeps its colour, also across an undo.
#[derive(Clone, Debug, Default)]
pub struct Palette(Vec<(PodKey, Option<RevisionNumber>)>);

impl Palette {
    pub fn new(history: &PodHistory, rollout: &Rollout) -> Self {
        let mut active = rollout.active_revisions();
        active.sort_by_key(|revision| (revision.created, revision.number));
        let seen = history.samples.iter().flat_map(|sample| &sample.available).map(|(key, _)| key);
        let mut palette = Self::default();
        for key in seen.chain(active.iter().map(|revision| &revision.pod_key)) {
            if palette.find(key).is_none() {
                let revision = rollout.revisions.iter().find(|revision| revision.pod_key == *key);
                palette.0.push((key.clone(), revision.map(|revision| revision.number)));
            }
        }
        palette
    }

    /// None for a revision that has not been seen with pods.
    pub fn find(&self, key: &PodKey) -> Option<Layer> {
        self.0.iter().position(|(known, _)| known == key).map(Layer::Revision)
    }

    pub fn layer(&self, key: &PodKey) -> Layer {
        self.find(key).unwrap_or(Layer::Available)
    }

    pub fn name(&self, layer: Layer) -> String {
        match layer {
            Layer::Revision(place) => {
                self.0.get(place).and_then(|(_, number)| *number).map_or("pruned".into(), |it| format!("rev {it}"))
            }
            Layer::Available => "available".into(),
            Layer::Starting => "not available".into(),
            Layer::Terminating => "terminating".into(),
            Layer::TooFew => "too few".into(),
        }
    }
}
