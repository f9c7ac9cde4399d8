//! A simulation as a source, on a clock that runs at some multiple of real time.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{SubsecRound, TimeDelta};
use futures::stream::{BoxStream, SelectAll, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::Simulation;
use super::answers::NoLog;
use super::cluster::Cluster;
use crate::rollout::Time;
use crate::source::{Clock, Command, Delivery, LogLine, LogRequest, Source};

const QUEUE: usize = 256;
/// At a high speed, several simulated seconds pass in one turn.
const SHORTEST_TURN: Duration = Duration::from_millis(20);

/// Starts the clock. There is a source for each workload.
pub fn start(simulation: Simulation, speed: f64) -> Vec<Source> {
    let (began, origin) = (Instant::now(), simulation.now());
    let clock = Clock::new(move || origin + TimeDelta::from_std(began.elapsed().mul_f64(speed)).unwrap_or_default());
    let mut live = Live { simulation, clock: clock.clone(), speed, senders: Vec::new(), readers: Vec::new() };
    let (mut sources, mut orders) = (Vec::new(), SelectAll::new());
    for at in 0..live.simulation.clusters.len() {
        let ((sender, deliveries), (commands, queue)) = (mpsc::channel(QUEUE), futures::channel::mpsc::unbounded());
        live.senders.push(sender);
        orders.push(queue.map(move |order| (at, order)).boxed());
        sources.push(Source { deliveries, commands, clock: clock.clone() });
    }
    tokio::spawn(live.run(orders));
    sources
}

struct Live {
    simulation: Simulation,
    clock: Clock,
    speed: f64,
    senders: Vec<mpsc::Sender<Delivery>>,
    /// Each with the place of its workload.
    readers: Vec<(usize, Reader)>,
}

impl Live {
    async fn run(mut self, mut orders: SelectAll<BoxStream<'static, (usize, Command)>>) {
        loop {
            for (cluster, sender) in self.simulation.clusters.iter_mut().zip(&self.senders) {
                for delivery in cluster.api.take_deliveries() {
                    if sender.send(delivery).await.is_err() {
                        return;
                    }
                }
            }
            let clusters = &self.simulation.clusters;
            self.readers.retain_mut(|(at, reader)| clusters.get(*at).is_some_and(|cluster| reader.serve(cluster)));

            let left = (self.simulation.now() + TimeDelta::seconds(1) - self.clock.now()).to_std().unwrap_or_default();
            let order = timeout(left.div_f64(self.speed).max(SHORTEST_TURN), orders.next()).await;
            self.simulation.run_until(self.clock.now().trunc_subsecs(0));
            match order {
                Ok(Some((at, command))) => self.obey(at, command),
                Ok(None) => return,
                Err(_) => {}
            }
        }
    }

    fn obey(&mut self, at: usize, command: Command) {
        let Some(cluster) = self.simulation.clusters.get_mut(at) else { return };
        match command {
            Command::Want(feeds) => cluster.want(&feeds),
            Command::Check(write, reply) => drop(reply.send(cluster.check(&write))),
            Command::Write(write, reply) => drop(reply.send(self.simulation.write(&write))),
            Command::Manifest(object, reply) => drop(reply.send(cluster.manifest(&object))),
            Command::Logs(request, out) => {
                let reader = Reader { request, out, read_to: None, remarked: None, unsent: VecDeque::new() };
                self.readers.push((at, reader));
            }
        }
    }
}

/// Someone who follows a container's log.
struct Reader {
    request: LogRequest,
    out: mpsc::Sender<LogLine>,
    read_to: Option<Time>,
    remarked: Option<NoLog>,
    unsent: VecDeque<(Option<Time>, String)>,
}

impl Reader {
    /// Sends what is new, as far as there is room. Tells whether more may come.
    fn serve(&mut self, cluster: &Cluster) -> bool {
        let LogRequest { pod, previous, .. } = &self.request;
        match cluster.log(pod, *previous) {
            _ if *previous && self.read_to.is_some() => {}
            Ok(lines) => {
                let fresh = lines.into_iter().filter(|(at, _)| Some(*at) > self.read_to);
                self.unsent.extend(fresh.map(|(at, text)| (Some(at), text)));
            }
            Err(why) if self.remarked.replace(why) != Some(why) => self.unsent.push_back((None, why.to_string())),
            Err(_) => {}
        }
        self.read_to = Some(cluster.api.now);
        while let Some((room, (at, text))) =
            self.out.try_reserve().ok().and_then(|room| Some((room, self.unsent.pop_front()?)))
        {
            room.send(LogLine { pod: pod.clone(), at, text });
        }
        let ended = *previous || self.remarked == Some(NoLog::Gone);
        !(self.out.is_closed() || (ended && self.unsent.is_empty()))
    }
}
