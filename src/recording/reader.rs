//! Opens a recording, which may be cut short, damaged, or made to do harm.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use flate2::bufread::MultiGzDecoder;
use serde::Deserialize;

use serde_json::value::RawValue;

use super::AnswerLog;
use super::format::{APPLICATION, Entry, FORMAT, Header, MAX_BYTES, MAX_ENTRIES, MAX_LINE, Op, Track, VERSION};
use super::release::ReleaseEntry;
use super::timeline::{LONGEST, StepKind, Timeline};
use super::view::View;
use crate::rollout::model::Revision;
use crate::rollout::model::change::{Change, Fact, Outage, Update};
use crate::rollout::model::pod::AdmittedSpec;
use crate::rollout::model::template::Template;
use crate::rollout::report::release::{Membership, Subject};
use crate::rollout::{Target, Time, Uid};
use crate::source::Object;
use crate::text;

/// Real recordings shrink some twenty times. The ratio is judged only past `FREE_BYTES`.
const MAX_RATIO: u64 = 250;
const FREE_BYTES: u64 = 16 << 20;
/// Reports take time by the square of this.
const MAX_REVISIONS: usize = 10_000;

pub struct Recording {
    pub header: Header,
    /// One for each workload, the one that was opened last at the end.
    pub timelines: Vec<Timeline>,
    /// Empty unless its workloads were followed as one release.
    pub releases: Vec<ReleaseEntry>,
    pub answers: AnswerLog,
    /// What was on screen from each time on.
    pub views: Vec<(Time, View)>,
    /// Why it ends early, if it does.
    pub cut: Option<String>,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let recording = if path == Path::new("-") {
            Self::from_stream(io::stdin())
        } else {
            let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
            if file.metadata().is_ok_and(|file| file.is_file()) { Self::read(file) } else { Self::from_stream(file) }
        };
        recording.with_context(|| format!("cannot read {}", crate::input::name(path)))
    }

    /// A stream may never end, so its first line is judged before the rest is kept.
    fn from_stream(mut stream: impl Read) -> Result<Self> {
        const CHUNK: usize = 2 * MAX_LINE;
        let mut bytes = Vec::new();
        while bytes.len() as u64 <= MAX_BYTES {
            // Doubling would ask for twice the limit.
            bytes.reserve_exact(CHUNK);
            if stream.by_ref().take(CHUNK as u64).read_to_end(&mut bytes)? < CHUNK {
                break;
            }
            if bytes.len() == CHUNK {
                header(Lines::new(&mut io::Cursor::new(&bytes), CHUNK as u64)?.next()?)?;
            }
        }
        Self::read(io::Cursor::new(bytes))
    }

    pub(super) fn read(mut file: impl Read + Seek) -> Result<Self> {
        let size = file.seek(io::SeekFrom::End(0))?;
        if size > MAX_BYTES {
            bail!(too_large());
        }
        // Measuring first refuses a file before any memory is spent on it.
        let mut lines = Lines::new(&mut file, size)?;
        let header = header(lines.next()?)?;
        while lines.next()?.is_some() {}
        drop(lines);

        let (mut lines, mut builder, mut damage) = (Lines::new(&mut file, size)?, Builder::default(), None);
        lines.next()?;
        while let Some(line) = lines.next()? {
            if let Err(error) = builder.add(line) {
                damage = Some((lines.number, error));
                break;
            }
            if builder.templates.len() > MAX_REVISIONS {
                bail!("it is over the limit of {MAX_REVISIONS} revisions; check where it came from");
            }
        }
        let cut = match damage {
            Some((number, error)) if !error.is_eof() || lines.next()?.is_some() => {
                Some(format!("line {number} is damaged ({})", text::clip(&error.to_string(), 100)))
            }
            _ if lines.corrupt => Some("its compressed data is damaged".into()),
            _ => (!builder.ended).then(|| "it was cut short".into()),
        };
        let (releases, views) = (std::mem::take(&mut builder.releases), std::mem::take(&mut builder.views));
        let mut answers = std::mem::take(&mut builder.answers);
        answers.end = builder.latest;
        let timelines = builder.finish(cut.is_none())?;
        match (timelines.is_empty() && releases.is_empty(), &cut) {
            (true, Some(cut)) => bail!("{cut} before its first entry, so there is nothing to show"),
            (true, None) => bail!("no workload was opened while it was recorded, so there is nothing to show"),
            _ => Ok(Self { header, timelines, releases, answers, views, cut }),
        }
    }

    /// What the user should know before trusting it.
    pub fn caveats(&self) -> Vec<String> {
        let cut = self.cut.iter().map(|why| format!("The recording ends at its last whole entry: {why}."));
        let dropped = "The start of the recording was dropped to bound its size; it opens on the state at that time.";
        self.header.start_dropped.then(|| dropped.into()).into_iter().chain(cut).collect()
    }
}

fn too_large() -> String {
    format!("it is over the limit of {} MiB for a recording; check that it is the right file", MAX_BYTES >> 20)
}

fn header(line: Option<&[u8]>) -> Result<Header> {
    /// All that every version's header is sure to have.
    #[derive(Deserialize)]
    struct Label {
        format: String,
        version: u64,
    }
    let whole =
        |line: &&[u8]| line.ends_with(b"\n") || !serde_json::from_slice::<Label>(line).is_err_and(|e| e.is_eof());
    let line = line.filter(whole).context("it is empty, or was cut short in its first line")?;
    match serde_json::from_slice::<Label>(line).ok().filter(|label| label.format == FORMAT).map(|label| label.version) {
        Some(1..=VERSION) => serde_json::from_slice(line).context("its first line is damaged"),
        Some(version @ 1..) => {
            bail!("its format is version {version}, and this rolltop reads up to {VERSION}; install a newer rolltop")
        }
        _ => bail!("it does not begin as a rolltop recording does; make one with --record, or Ctrl-S in the dashboard"),
    }
}

/// The lines that are not blank, within the limits.
struct Lines<'a> {
    text: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: usize,
    bytes: u64,
    most_bytes: u64,
    corrupt: bool,
}

impl<'a> Lines<'a> {
    fn new(file: &'a mut (impl Read + Seek), size: u64) -> Result<Self> {
        file.rewind()?;
        let mut file = BufReader::new(file);
        let gzipped = file.fill_buf()?.starts_with(&[0x1f, 0x8b]);
        let bytes: Box<dyn Read> = if gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
        let most_bytes = size.saturating_mul(MAX_RATIO).max(FREE_BYTES);
        Ok(Self {
            text: BufReader::new(Box::new(text)),
            line: Vec::new(),
            number: 0,
            bytes: 0,
            most_bytes,
            corrupt: false,
        })
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        loop {
            self.line.clear();
            match self.text.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut self.line) {
                Ok(0) => return Ok(None),
                Ok(length) => self.bytes += length as u64,
                Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
                Err(error) => {
                    self.corrupt |= error.kind() != io::ErrorKind::UnexpectedEof;
                    return Ok(None);
                }
            }
            self.number += 1;
            self.check()?;
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(&self.line));
            }
        }
    }

    fn check(&self) -> Result<()> {
        let (number, length) = (self.number, self.line.len());
        // `[{},{},…]` takes a hundred times its length in memory.
        let most = 1000 + length / 4;
        let dense = || memchr::memchr2_iter(b'{', b',', &self.line).count() > most && values(&self.line) > most;
        if self.bytes > MAX_BYTES {
            bail!(too_large());
        } else if self.bytes > self.most_bytes {
            bail!("it unpacks to over the limit of {MAX_RATIO} times its size; if you trust it, gunzip it first");
        } else if number > MAX_ENTRIES {
            bail!("it is over the limit of {MAX_ENTRIES} lines for a recording; check that it is the right file");
        } else if length > MAX_LINE {
            bail!("line {number} is over the limit of {} MiB; check that it is the right file", MAX_LINE >> 20);
        } else if length > 1000 && dense() {
            bail!("line {number} is over the limit of one value in four bytes; check that it is the right file");
        }
        Ok(())
    }
}

/// About how many values a line of JSON holds: its braces and commas outside strings.
fn values(line: &[u8]) -> usize {
    let (mut quoted, mut escaped) = (false, false);
    let separates = |byte: &&u8| {
        quoted ^= **byte == b'"' && !escaped;
        escaped = quoted && !escaped && **byte == b'\\';
        !quoted && matches!(byte, b'{' | b',')
    };
    line.iter().filter(separates).count()
}

#[derive(Default)]
struct TargetSteps {
    steps: Vec<(Time, StepKind)>,
    /// The track that follows it now.
    track: Option<Track>,
    last_opened: usize,
    left: Option<Time>,
}

#[derive(Default)]
struct Builder {
    targets: BTreeMap<Target, TargetSteps>,
    tracks: HashMap<Track, Target>,
    releases: Vec<ReleaseEntry>,
    answers: AnswerLog,
    views: Vec<(Time, View)>,
    /// Each status update repeats its template, and each pod its containers. One copy serves them all.
    templates: HashMap<Uid, Arc<Template>>,
    builds: HashMap<Uid, Arc<AdmittedSpec>>,
    entries: usize,
    latest: Time,
    ended: bool,
}

impl Builder {
    fn add(&mut self, line: &[u8]) -> serde_json::Result<()> {
        let entry: Entry<&RawValue> = serde_json::from_slice(line)?;
        let (at, track, op) = (entry.at.0, entry.track, entry.op);
        let kind = match op {
            Op::Follow => {
                let target = Target { namespace: entry.namespace.into(), name: entry.name.into(), kind: entry.kind };
                let recorded = self.targets.entry(target.clone()).or_default();
                if let Some(since) = recorded.left.take() {
                    let outage =
                        Outage { since, why: "rolltop was not watching it".into(), retry_at: None, throttled: false };
                    recorded.steps.push((since, StepKind::Apply(Box::new(Change::Contact(Some(outage))))));
                }
                recorded.track = Some(track);
                recorded.last_opened = self.entries;
                self.tracks.insert(track, target);
                Some(StepKind::Begin)
            }
            Op::Release if entry.feed == APPLICATION => {
                let subject = Subject { namespace: entry.namespace.into(), name: entry.name.into() };
                let watched = serde_json::from_str(entry.object.map_or("", RawValue::get))?;
                self.releases.push(ReleaseEntry {
                    at,
                    subject,
                    membership: Membership::of_application(watched).with_shipment(entry.shipment),
                });
                None
            }
            Op::Release => {
                let subject = Subject { namespace: entry.namespace.into(), name: entry.name.into() };
                let record = entry.object.map(|record| serde_json::from_str(record.get())).transpose()?;
                let membership = record.map_or_else(
                    || Membership { objects: entry.objects.into(), ..Membership::of(entry.members) },
                    Membership::of_record,
                );
                self.releases.push(ReleaseEntry { at, subject, membership: membership.with_shipment(entry.shipment) });
                None
            }
            Op::Answer => {
                self.answers.push(at, serde_json::from_str(entry.object.map_or("", RawValue::get))?);
                None
            }
            Op::View => {
                self.views.push((at, serde_json::from_str(entry.object.map_or("", RawValue::get))?));
                None
            }
            Op::Printed => Some(StepKind::Printed),
            _ => entry
                .change(self.tracks.get(&track).map(|target| target.kind).unwrap_or_default())?
                .map(|change| StepKind::Apply(Box::new(self.facts(change)))),
        };
        self.entries += 1;
        self.latest = at;
        self.ended = op == Op::End;
        let recorded = self.tracks.get(&track).and_then(|target| self.targets.get_mut(target));
        if let Some(recorded) = recorded.filter(|recorded| recorded.track == Some(track)) {
            recorded.steps.extend(kind.map(|kind| (at, kind)));
            if op == Op::Leave {
                recorded.track = None;
                recorded.left = Some(at);
            }
        }
        Ok(())
    }

    fn facts(&mut self, change: Change<Object>) -> Change {
        if let Change::Feed(_, Update::Gone(uid)) = &change {
            self.templates.remove(uid);
        }
        change.map(|object| match object.fact() {
            Fact::Workload(mut workload) => {
                Arc::make_mut(&mut workload).template = self.template(&workload.uid, workload.template.clone());
                Fact::Workload(workload)
            }
            Fact::Revision(revision) => {
                let template = self.template(&revision.uid, revision.template.clone());
                Fact::Revision(Revision { template, ..revision })
            }
            Fact::Pod(mut pod) => {
                let owner = pod.owner.as_ref().unwrap_or(&pod.uid);
                match self.builds.get(owner) {
                    Some(known) if *known == pod.admitted => pod.admitted = known.clone(),
                    _ => drop(self.builds.insert(owner.clone(), pod.admitted.clone())),
                }
                Fact::Pod(pod)
            }
            other => other,
        })
    }

    fn template(&mut self, owner: &Uid, read: Arc<Template>) -> Arc<Template> {
        let known = self.templates.get(owner).filter(|known| **known == read).cloned();
        let template = known.unwrap_or(read);
        self.templates.insert(owner.clone(), template.clone());
        template
    }

    fn finish(self, whole: bool) -> Result<Vec<Timeline>> {
        let mut targets: Vec<_> = self.targets.into_iter().collect();
        targets.sort_by_key(|(_, recorded)| recorded.last_opened);
        let timeline = |(target, recorded): (Target, TargetSteps)| {
            let days = LONGEST.num_days();
            Timeline::new(
                target,
                recorded.steps,
                recorded.left.unwrap_or(self.latest),
                whole || recorded.left.is_some(),
            )
            .with_context(|| format!("its times span more than the limit of {days} days; check where it came from"))
        };
        targets.into_iter().map(timeline).collect()
    }
}
