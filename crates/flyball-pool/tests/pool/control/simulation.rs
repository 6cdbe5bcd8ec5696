//! Runs a load in virtual time.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use fastrand::Rng;
use flyball_pool::control::{Attempt, Controller, Outcome};

use super::load::{Layout, Load};
use super::service::{Server, Slice};

const TICK: f64 = 0.05;

/// Each call costs the client this much of one thread, so it tops out near 5,000 a second.
const CLIENT_COST: f64 = 0.000_19;

/// A timer is late by up to this.
const TIMER_SLACK: f64 = 0.000_5;

/// About twice a second, the whole machine stands still for up to this long.
const MAX_STALL: f64 = 0.02;

const RETRY_AFTER: f64 = 1.0;

/// How often a retry looks whether the level has room for it.
const ROOM_INTERVAL: f64 = 0.01;

/// How many results fit between two clients in series.
const BUFFER: usize = 1000;

/// The scored part of one phase.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub throughput: f64,
    /// The same with each call counted by its size, which takes out the luck of getting short ones.
    pub work: f64,
    pub attempts: f64,
    /// Without the gaps between bursts.
    seconds: f64,
    pub refused: f64,
    /// The mean for each service.
    pub in_flight: [f64; 2],
    pub peak_in_flight: usize,
}

struct Call {
    client: usize,
    message: usize,
    attempt: Attempt,
}

enum Event {
    Tick,
    Arrives(Call),
    TurnEnds(usize, Slice<Call>),
    Refused(Call),
    Retries { client: usize, message: usize, is_aside: bool },
    HasTurn { client: usize, message: usize },
}

struct Client {
    controller: Controller,
    server: usize,
    begins: f64,
    /// The number of the first message that has yet to come.
    end_of_burst: usize,
    /// Messages that hold a slot, whether in flight or backing off.
    slots: usize,
    in_flight: usize,
    /// Which messages are done, from the oldest that is not.
    order: VecDeque<bool>,
    delivered: usize,
    busy_until: f64,
}

pub struct Simulation<'a> {
    load: &'a Load,
    fixed: Option<[usize; 2]>,
    random: Rng,
    origin: Instant,
    now: f64,
    /// By time in nanoseconds, then by order of scheduling.
    events: BTreeMap<(u64, u64), Event>,
    scheduled: u64,
    servers: Vec<Server<Call>>,
    clients: Vec<Client>,
    counts: Counts,
}

impl<'a> Simulation<'a> {
    /// With `fixed` levels, one for each client, the controllers are ignored.
    pub fn run(load: &'a Load, fixed: Option<[usize; 2]>, seed: u64) -> Vec<Counts> {
        let origin = Instant::now();
        let client = |server, begins| Client {
            controller: Controller::new(2, load.max, origin),
            server,
            begins,
            end_of_burst: load.bursts.map_or(usize::MAX, |(messages, _)| messages),
            slots: 0,
            in_flight: 0,
            order: VecDeque::new(),
            delivered: 0,
            busy_until: 0.0,
        };
        let mut random = Rng::with_seed(seed);
        let mut servers = vec![Server::new(load.phases[0], &mut random)];
        let mut clients = vec![client(0, 0.0)];
        match load.layout {
            Layout::Alone => {}
            Layout::Shared(delay) => clients.push(client(0, delay)),
            Layout::Before(next) => {
                servers.push(Server::new(next, &mut random));
                clients.push(client(1, 0.0));
            }
        }
        let events = BTreeMap::new();
        let counts = Counts::default();
        let mut run =
            Self { load, fixed, random, origin, now: 0.0, events, scheduled: 0, servers, clients, counts };
        run.schedule(0.0, Event::Tick);
        (0..load.phases.len()).map(|phase| run.play(phase)).collect()
    }

    fn play(&mut self, phase: usize) -> Counts {
        let Load { seconds, grace, .. } = *self.load;
        self.servers[0].service = self.load.phases[phase];
        self.run_until(phase as f64 * seconds + grace);
        self.counts = Counts { peak_in_flight: self.counts.peak_in_flight, ..Counts::default() };
        self.run_until((phase + 1) as f64 * seconds);
        let counts = std::mem::take(&mut self.counts);
        let scored = counts.seconds;
        Counts {
            throughput: counts.throughput / scored,
            work: counts.work / scored,
            in_flight: counts.in_flight.map(|sum| sum / scored),
            ..counts
        }
    }

    fn run_until(&mut self, end: f64) {
        while self.now < end {
            let ((nanos, _), event) = self.events.pop_first().expect("a tick is always scheduled");
            self.pass_time(nanos as f64 / 1e9);
            self.handle(event);
            for server in 0..self.servers.len() {
                while let Some(turn) = self.servers[server].begin_turn() {
                    let length = turn.length;
                    self.schedule(length, Event::TurnEnds(server, turn));
                }
            }
            (0..self.clients.len()).rev().for_each(|client| self.admit(client));
        }
    }

    fn pass_time(&mut self, until: f64) {
        let time = (until - self.now).max(0.0);
        self.now += time;
        if self.now > self.clients[0].begins {
            self.counts.seconds += time;
        }
        for client in &self.clients {
            self.counts.in_flight[client.server] += time * client.in_flight as f64;
            self.counts.peak_in_flight = self.counts.peak_in_flight.max(client.in_flight);
        }
    }

    fn schedule(&mut self, delay: f64, event: Event) {
        self.scheduled += 1;
        self.events.insert((((self.now + delay) * 1e9) as u64, self.scheduled), event);
    }

    fn instant(&self) -> Instant {
        self.origin + Duration::from_nanos((self.now * 1e9) as u64)
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Tick => {
                if self.random.f64() < 2.0 * TICK {
                    let stall = self.random.f64() * MAX_STALL;
                    self.pass_time(self.now + stall);
                }
                let now = self.instant();
                self.clients.iter_mut().for_each(|client| client.controller.tick(now));
                self.schedule(TICK, Event::Tick);
            }
            Event::Arrives(call) => {
                let server = &mut self.servers[self.clients[call.client].server];
                if let Err(call) = server.accept(call, self.now) {
                    self.schedule(CLIENT_COST, Event::Refused(call));
                }
            }
            Event::TurnEnds(server, turn) => {
                if let Some(rest) = self.servers[server].rest_of_pause(self.now) {
                    self.schedule(rest, Event::TurnEnds(server, turn));
                } else if let Some((call, size)) = self.servers[server].end_turn(turn) {
                    self.counts.work += size;
                    self.finish(&call, Outcome::Success);
                    self.deliver(&call);
                }
            }
            Event::Refused(call) => {
                self.finish(&call, Outcome::Overloaded);
                self.counts.refused += 1.0;
                let delay = if self.load.backs_off { 0.1 + 0.9 * self.random.f64() } else { 0.0 };
                let has_bucket = self.servers[self.clients[call.client].server].service.bucket.is_some();
                let delay = if has_bucket { RETRY_AFTER } else { delay };
                let Call { client, message, .. } = call;
                let is_aside = self.fixed.is_none() && self.clients[client].controller.set_aside();
                self.schedule(delay, Event::Retries { client, message, is_aside });
            }
            Event::Retries { client, message, is_aside } => {
                let controller = &mut self.clients[client].controller;
                if is_aside {
                    controller.take_back();
                }
                if self.fixed.is_some() || controller.in_flight() < controller.level() {
                    self.send(client, message);
                } else {
                    self.schedule(ROOM_INTERVAL, Event::Retries { client, message, is_aside: false });
                }
            }
            Event::HasTurn { client, message } => self.start(client, message),
        }
    }

    fn finish(&mut self, call: &Call, outcome: Outcome) {
        let now = self.instant();
        let client = &mut self.clients[call.client];
        client.controller.finished(call.attempt, outcome, now);
        client.in_flight -= 1;
        self.counts.attempts += 1.0;
    }

    fn deliver(&mut self, call: &Call) {
        let client = &mut self.clients[call.client];
        client.slots -= 1;
        client.order[call.message - client.delivered] = true;
        while client.order.pop_front_if(|done| *done).is_some() {
            client.delivered += 1;
        }
        if let Some((messages, gap)) = self.load.bursts
            && client.delivered == client.end_of_burst
        {
            client.begins = self.now + gap;
            client.end_of_burst += messages;
        }
        self.counts.throughput += f64::from(client.server == self.servers.len() - 1);
    }

    fn admit(&mut self, index: usize) {
        let level = self.fixed.map_or(self.clients[index].controller.slots(), |levels| levels[index]);
        while self.has_work(index) && self.clients[index].slots < level {
            let client = &mut self.clients[index];
            client.slots += 1;
            let message = client.delivered + client.order.len();
            client.order.push_back(false);
            self.send(index, message);
        }
        let waiting = self.has_work(index);
        let now = self.instant();
        self.clients[index].controller.set_backlog(waiting, now);
    }

    fn has_work(&self, index: usize) -> bool {
        let client = &self.clients[index];
        let neighbour_allows = match (&self.clients[..], self.load.layout) {
            ([first, second], Layout::Before(_)) => {
                let done = first.delivered + first.order.len() - first.slots;
                let buffered = done - second.delivered - second.order.len();
                if index == 0 { buffered < BUFFER } else { buffered > 0 }
            }
            _ => true,
        };
        let is_in_burst = client.delivered + client.order.len() < client.end_of_burst;
        neighbour_allows
            && is_in_burst
            && self.now >= client.begins
            && client.order.len() < self.load.order_window
    }

    fn send(&mut self, client: usize, message: usize) {
        let now = self.instant();
        let wait =
            if self.fixed.is_some() { Duration::ZERO } else { self.clients[client].controller.reserve(now) };
        if wait.is_zero() {
            self.start(client, message);
        } else {
            self.schedule(wait.as_secs_f64(), Event::HasTurn { client, message });
        }
    }

    fn start(&mut self, index: usize, message: usize) {
        let now = self.instant();
        let client = &mut self.clients[index];
        let attempt = client.controller.started(now);
        client.in_flight += 1;
        client.busy_until = client.busy_until.max(self.now) + CLIENT_COST;
        let delay = client.busy_until - self.now + self.random.f64() * TIMER_SLACK;
        self.schedule(delay, Event::Arrives(Call { client: index, message, attempt }));
    }
}
