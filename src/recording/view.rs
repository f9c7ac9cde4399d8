//! What the user was looking at, so that a cast can show it too.

use serde::{Deserialize, Serialize};

use super::Recorder;
use super::format::{Entry, Op, Track, UntaggedObject};
use crate::rollout::model::ObjectId;
use crate::rollout::model::shape::api_shape;
use crate::rollout::{Name, Time, Uid};

api_shape! {
    /// Most pages are made again from the recording, so only their names are kept.
    struct View {
        /// None for the screen of the release.
        workload: Option<ObjectId>,
        #[serde(rename = "type")] page: Option<ViewedPage>,
        /// The pods or the revisions that the page is about.
        uid: Vec<Uid>,
        /// A preview's, which rest on live objects. The first is its title.
        lines: Vec<Vec<ViewedSpan>>,
    }

    struct ViewedSpan { #[serde(rename = "type")] ink: Name, is_marked: bool, message: String }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ViewedPage {
    Help,
    Why,
    Diff,
    Lives,
    Events,
    Revision,
    Pods,
    Preview,
    /// Added by a later rolltop.
    #[serde(other)]
    Unknown,
}

pub struct ViewRecorder {
    recorder: Recorder,
    /// None until there is something to record.
    last: Option<(Track, View)>,
}

impl ViewRecorder {
    pub fn new(recorder: &Recorder) -> Self {
        Self { recorder: recorder.clone(), last: None }
    }

    pub fn record(&mut self, at: Time, view: View) {
        if self.last.as_ref().is_some_and(|(_, last)| *last == view) || self.recorder.is_empty() {
            return;
        }
        let track = self.last.take().map_or_else(|| self.recorder.new_track(), |(track, _)| track);
        let object = Some(UntaggedObject::View(view.clone().into()));
        self.recorder.send(Entry { object, ..Entry::new(at, track, Op::View) });
        self.last = Some((track, view));
    }
}
