//! Replaces a run of entries with the few that lead to the same objects.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use serde::Deserialize;

use super::buffer::{Chunk, ChunkWriter};
use super::feed_names::{carries_events, feed_named};
use super::format::{Entry, Op, Track};
use crate::rollout::{Name, Uid};
use crate::source::objects::meta::Meta;

/// As many as a Tracker keeps.
const MOST_EVENTS: usize = 4000;
const MOST_WARNINGS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identified {
    metadata: Meta,
}

type Line = Vec<u8>;

/// Objects are known by the numbers of their lines, so that none is held uncompressed.
#[derive(Default)]
struct FeedState {
    objects: HashMap<Uid, usize>,
    unreadable: HashMap<Uid, usize>,
    listed: Option<Line>,
    /// A list that has begun and not ended.
    listing: Option<(usize, Line)>,
    /// The first and the latest since it was last listed.
    failures: Vec<Line>,
}

#[derive(Default)]
struct TrackState {
    /// The latest `follow`, contact, `skew`, `caption`, `own-services` and `release` entries.
    notices: BTreeMap<Op, Line>,
    warnings: Vec<Line>,
    feeds: BTreeMap<Name, FeedState>,
    /// Events outlive their feeds.
    events: HashMap<Uid, usize>,
    /// The latest answer to each lookup.
    answers: HashMap<Uid, usize>,
}

impl TrackState {
    fn apply(&mut self, entry: Entry<Identified>, number: usize, line: &[u8]) {
        if let (Op::Answer, Some(key)) = (entry.op, &entry.uid) {
            self.answers.insert(key.clone(), number);
        }
        let uid = entry.object.map(|object| object.metadata.uid).or(entry.uid).unwrap_or_default();
        match entry.op {
            Op::Follow | Op::Skew | Op::Caption | Op::OwnServices | Op::Release => {
                drop(self.notices.insert(entry.op, line.into()))
            }
            Op::ContactLost | Op::ContactBack => drop(self.notices.insert(Op::ContactLost, line.into())),
            Op::Warning if self.warnings.len() < MOST_WARNINGS => self.warnings.push(line.into()),
            Op::Put if feed_named(&entry.feed).is_some_and(|feed| carries_events(&feed)) => {
                self.events.insert(uid, number);
            }
            Op::Closed => drop(self.feeds.remove(&entry.feed)),
            op if !entry.feed.is_empty() => self.feeds.entry(entry.feed).or_default().apply(op, uid, number, line),
            _ => {}
        }
    }
}

impl FeedState {
    fn apply(&mut self, op: Op, uid: Uid, number: usize, line: &[u8]) {
        match op {
            Op::Put => {
                self.unreadable.remove(&uid);
                self.objects.insert(uid, number);
            }
            Op::Gone => {
                self.unreadable.remove(&uid);
                self.objects.remove(&uid);
            }
            Op::Unreadable => drop(self.unreadable.insert(uid, number)),
            Op::Listing => self.listing = Some((number, line.into())),
            Op::Listed => {
                let began = self.listing.take().map_or(0, |(number, _)| number);
                self.unreadable.retain(|_, number| *number >= began);
                self.objects.retain(|uid, number| *number >= began || self.unreadable.contains_key(uid));
                self.failures.clear();
                self.listed = Some(line.into());
            }
            Op::Denied | Op::Broken => {
                self.failures.truncate(1);
                self.failures.push(line.into());
            }
            _ => {}
        }
    }

    fn lines(&self) -> impl Iterator<Item = usize> {
        self.objects.values().chain(self.unreadable.values()).copied()
    }
}

fn each_line(chunks: &[Chunk], mut visit: impl FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut numbers = 0..;
    chunks.iter().try_for_each(|chunk| chunk.each_line(|line| visit(numbers.next().unwrap_or_default(), line)))
}

/// `out` must be empty.
pub fn compact(chunks: &[Chunk], out: &mut ChunkWriter) -> io::Result<Chunk> {
    let mut tracks = BTreeMap::<Track, TrackState>::new();
    each_line(chunks, |number, line| {
        let entry: Entry<Identified> = serde_json::from_slice(line)?;
        match entry.op {
            Op::Leave => drop(tracks.remove(&entry.track)),
            _ => tracks.entry(entry.track).or_default().apply(entry, number, line),
        }
        Ok(())
    })?;
    let feeds = || tracks.values().flat_map(|track| track.feeds.values());
    let copy = |wanted: HashSet<usize>, out: &mut ChunkWriter| {
        each_line(chunks, |number, line| if wanted.contains(&number) { out.push(line) } else { Ok(()) })
    };

    for line in tracks.values().flat_map(|track| track.notices.values().chain(&track.warnings)) {
        out.push(line)?;
    }
    // Objects come before `listed`, or a replay would take half of them for the whole.
    let answers = tracks.values().flat_map(|track| track.answers.values().copied());
    copy(feeds().flat_map(FeedState::lines).chain(answers).collect(), out)?;
    for feed in feeds() {
        let listing = feed.listing.iter().map(|(_, line)| line);
        feed.listed.iter().chain(&feed.failures).chain(listing).try_for_each(|line| out.push(line))?;
    }
    // An open list confirms its objects again. Events are kept by their revisions' names, so they follow those.
    let mut events: Vec<_> = tracks.values().flat_map(|track| track.events.values().copied()).collect();
    events.sort_unstable();
    let confirmed = feeds()
        .flat_map(|feed| feed.lines().filter(|number| feed.listing.as_ref().is_some_and(|(began, _)| number > began)));
    copy(events.into_iter().rev().take(MOST_EVENTS).chain(confirmed).collect(), out)?;
    out.seal(chunks.last().map(|chunk| chunk.until).unwrap_or_default())
}
