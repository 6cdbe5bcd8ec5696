//! Runs an instance and those that it starts, in the order of the real host: a turn, its commit, and then its calls.

use std::collections::BTreeMap;
use std::time::Duration;

use flyball_component::clock::{Clock, Simulation};
use flyball_flow::testing::Trial;
use flyball_json::Value;
use flyball_workflow::{Awaited, Call, Instance, Library, Problem, Time};
use flyball_workflow_host::describe_wait;
use jiff::Timestamp;

use super::case::{Case, later};
use super::events::EventLog;
use super::member::Member;
use super::outcome::{Ending, Outcome};
use super::stubs::{Answer, Request, Stubs};
use super::world::{Changes, NewChild, STEPS_PER_TURN, TurnWorld};

const ROOT: usize = 0;
const ROOT_ID: &str = "test";
/// It is fixed, so that the ids of calls and events are the same in every run.
const SEED: u64 = 1;
/// A run that takes more steps is taken to have no end. A task is one step.
const MAX_STEPS: usize = 1_000_000;
const STEPS_FOR_A_TURN: usize = 5;
const SAVED_BYTES_FOR_A_STEP: usize = 200;
/// Looking through this many instances or branches counts as a step.
const ITEMS_FOR_A_STEP: usize = 100;
/// What a turn takes that uses up its steps, so that a `timeout` can end a loop that never waits.
const TIME_SLICE: Time = 5_000;
/// As under `--events`, a wait that races nothing and ends this soon comes before the next event.
const SHORT_WAIT: Time = 20_000;

pub struct SimulatedHost<'a> {
    case: &'a Case,
    library: &'a Library,
    stubs: &'a Stubs,
    trial: &'a Trial,
    simulation: Simulation,
    now: Time,
    /// The instances that have not ended, by number.
    members: BTreeMap<usize, Member<'a>>,
    /// Those that have ended and may yet be undone, by id.
    kept: BTreeMap<String, Member<'a>>,
    started: usize,
    events: EventLog,
    /// How many of the case's events have come, and when the last did.
    delivered: (usize, Time),
    /// The output or the error of the first instance.
    result: Option<Result<Value, Problem>>,
    steps: usize,
    saves: usize,
}

impl<'a> SimulatedHost<'a> {
    pub fn new(
        case: &'a Case,
        library: &'a Library,
        stubs: &'a Stubs,
        trial: &'a Trial,
        simulation: Simulation,
    ) -> Self {
        let now = case.now.as_microsecond();
        Self {
            case,
            library,
            stubs,
            trial,
            simulation,
            now,
            members: BTreeMap::new(),
            kept: BTreeMap::new(),
            started: 0,
            events: EventLog::default(),
            delivered: (0, now),
            result: None,
            steps: 0,
            saves: 0,
        }
    }

    /// Runs the workflow in `file`.
    pub fn run(mut self, file: &str) -> Outcome {
        let workflow = self.library.get(file).expect("a library has the file that it was read for");
        let instance = Instance::new(workflow, ROOT_ID, self.case.input.clone(), SEED, self.now);
        if let Err(problem) = self.start(ROOT_ID.into(), file, instance) {
            self.result = Some(Err(problem));
        }
        let ending = match self.run_until_rest().map(|()| self.result.take()) {
            Ok(Some(Ok(output))) => Ending::Output(output),
            Ok(Some(Err(problem))) => Ending::Fault(problem),
            Ok(None) => Ending::Unfinished(format!("the workflow would wait for ever{}", self.waits())),
            Err(reason) => Ending::Unfinished(reason),
        };
        // A timer fires a microsecond after its time, which `takes` should not count.
        let elapsed = Duration::from_millis(self.simulation.elapsed().as_millis() as u64);
        Outcome { ending, emitted: self.events.emitted(), calls: self.stubs.take_asked(), elapsed }
    }

    /// The error says why the case cannot go on.
    fn run_until_rest(&mut self) -> Result<(), String> {
        loop {
            if self.trial.is_down() {
                self.restart()?;
            }
            if matches!(self.result, Some(Err(_))) {
                return Ok(());
            }
            self.steps += STEPS_FOR_A_TURN + self.members.len() / ITEMS_FOR_A_STEP;
            if self.steps > MAX_STEPS {
                return Err(format!(
                    "the workflow does not come to an end in {MAX_STEPS} steps{}",
                    self.waits()
                ));
            }
            let turns =
                self.members.iter().filter_map(|(&number, member)| Some((member.next_turn()?, number)));
            match (turns.min(), self.next_event_time()) {
                (Some((time, number)), event) if event.is_none_or(|event| time <= event) => {
                    self.advance_to(time)?;
                    self.turn(number)?;
                }
                (_, Some(time)) => {
                    self.advance_to(time)?;
                    self.deliver_event();
                }
                (_, None) => return Ok(()),
            }
        }
    }

    fn advance_to(&mut self, time: Time) -> Result<(), String> {
        if time > Timestamp::MAX.as_microsecond() {
            return Err(format!("the workflow does not come to an end by the year 9999{}", self.waits()));
        }
        // Asking about a time makes it the simulation's next.
        if !Clock::simulated(self.simulation.clone()).has_passed(time) {
            self.simulation.advance();
        }
        self.now = self.now.max(time);
        Ok(())
    }

    /// A line for each thing that an instance waits for.
    fn waits(&self) -> String {
        let mut lines = String::new();
        for (&number, member) in &self.members {
            let who = if number == ROOT { "it" } else { &member.workflow.name };
            for wait in member.instance.waits(member.workflow) {
                lines += &format!("\n{who} waits {}", describe_wait(&wait));
            }
        }
        lines
    }

    fn next_event_time(&self) -> Option<Time> {
        let root = self.members.get(&ROOT)?;
        let (count, last_time) = self.delivered;
        let time = self.case.events.get(count)?.0.max(last_time);
        let horizon = time.saturating_add(SHORT_WAIT);
        let wake = root.instance.next_unraced_wake(root.workflow).filter(|&wake| wake <= horizon);
        let time = wake.map_or(time, |wake| time.max(wake + 1));
        Some(time.max(self.now))
    }

    fn deliver_event(&mut self) {
        let (count, _) = self.delivered;
        let (_, event) = &self.case.events[count];
        let last = self.events.last();
        self.events.add(event, self.now, None);
        self.delivered = (count + 1, self.now);
        self.wake_listeners(last);
        self.trial.pass(|| format!("after the event `{}` is stored", event.kind()));
    }

    /// Wakes the instances that wait for an event whose number is above `after`.
    fn wake_listeners(&mut self, after: u64) {
        for key in self.events.keys_after(after) {
            for member in self.members.values_mut().filter(|member| member.keys.contains(&key)) {
                member.due = Some(self.now);
            }
        }
    }

    /// Gives the new instance's number.
    fn start(&mut self, id: String, file: &str, instance: Instance) -> Result<usize, Problem> {
        let workflow = self.library.get(file).expect("a library has the workflows that it runs");
        let number = self.started;
        self.members.insert(number, Member::new(id, workflow, instance, self.now)?);
        self.started += 1;
        Ok(number)
    }

    fn member(&mut self, number: usize) -> &mut Member<'a> {
        self.members.get_mut(&number).expect("the instance has not ended")
    }

    fn turn(&mut self, number: usize) -> Result<(), String> {
        let last_event = self.events.last();
        let mut member = self.members.remove(&number).expect("the instance is due");
        member.deliver_answers(self.now);
        let mut world = TurnWorld {
            events: &mut self.events,
            library: self.library,
            others: &self.members,
            kept: &self.kept,
            taken: &member.taken,
            number,
            id: &member.id,
            now: self.now,
            changes: Changes::default(),
        };
        let due = member.instance.advance(member.workflow, &mut world, self.now);
        let mut changes = world.changes;
        self.steps += changes.steps + member.instance.width() / ITEMS_FOR_A_STEP;

        let save = self.saves + 1;
        let name = &member.workflow.name;
        self.members.insert(number, member);
        self.trial.pass(|| format!("before save {save}, of {name}"));
        if self.trial.is_down() {
            self.events.roll_back(last_event);
            return Ok(());
        }
        self.saves = save;
        let detached = std::mem::take(&mut changes.detached);
        let is_out_of_time = changes.steps > STEPS_PER_TURN;
        let released = std::mem::take(&mut changes.released);
        self.commit(number, due, changes)?;
        for id in released {
            self.kept.remove(&id);
        }
        self.wake_listeners(last_event);
        self.trial.pass(|| format!("after save {save}, of {name}"));

        detached.iter().for_each(|call| self.detach(call));
        if is_out_of_time {
            self.advance_to(self.now + TIME_SLICE)?;
        }
        self.make_calls(number)
    }

    fn commit(&mut self, number: usize, due: Option<Time>, changes: Changes) -> Result<(), String> {
        for child in changes.children {
            self.start_child(number, child)?;
        }
        let member = self.members.get_mut(&number).expect("the instance has had its turn");
        if let Some(result) = member.instance.ending() {
            let saved = if member.instance.must_be_kept() { member.save().map(drop) } else { Ok(()) };
            self.end(number, saved.and(result));
            return Ok(());
        }
        member.due = due;
        member.taken.extend(changes.taken);
        member.keys.clear();
        for interest in member.instance.interests(member.workflow) {
            self.events.require(&interest.shape);
            member.keys.insert(interest.key);
        }
        let abandoned = member.drop_unawaited();
        match member.save() {
            Ok(bytes) => self.steps += bytes / SAVED_BYTES_FOR_A_STEP,
            Err(problem) => self.end(number, Err(problem)),
        }
        self.terminate(abandoned);
        Ok(())
    }

    /// An awaited child runs only if its task has no stub.
    fn start_child(&mut self, parent: usize, child: NewChild) -> Result<(), String> {
        let NewChild { serial, id, file, instance, is_awaited } = child;
        let member = &self.members[&parent];
        if !is_awaited {
            // One that cannot be stored has a fault that nothing hears of.
            let _ = self.start(id, &file, instance);
            return Ok(());
        }
        if member.instance.awaited_as(member.workflow, serial).is_none() {
            return Ok(());
        }
        let callers = member.instance.callers(member.workflow, serial);
        let request = Request { callers, key: id.clone(), call: None };
        let answer = match self.stubs.answer(&request, self.trial)? {
            Some(answer) => answer,
            None => match self.start(id, &file, instance) {
                Ok(number) => {
                    self.member(number).parent = Some((parent, serial));
                    self.member(parent).children.insert(serial, number);
                    return Ok(());
                }
                Err(problem) => Answer { after: Duration::ZERO, result: Err(problem) },
            },
        };
        let time = later(self.now, answer.after);
        self.member(parent).child_results.insert(serial, (time, answer.result));
        Ok(())
    }

    fn end(&mut self, number: usize, result: Result<Value, Problem>) {
        let now = self.now;
        match self.member(number).parent {
            Some((parent, serial)) => _ = self.member(parent).child_results.insert(serial, (now, result)),
            None if number == ROOT => self.result = Some(result),
            None => {}
        }
        self.terminate(vec![number]);
    }

    /// Removes these instances, and those that they await.
    fn terminate(&mut self, mut numbers: Vec<usize>) {
        while let Some(number) = numbers.pop() {
            if let Some(member) = self.members.remove(&number) {
                numbers.extend(member.children.values());
                if member.instance.must_be_kept() {
                    self.kept.insert(member.id.clone(), member);
                }
            }
        }
    }

    /// A program with `await: false` gives no answer, so it needs no stub.
    fn detach(&self, call: &Call) {
        if self.trial.is_down() {
            self.trial.note(format!("may be left out: {}, which has `await: false`", call.task));
        } else {
            self.trial.pass(|| format!("after {} is started", call.task));
        }
    }

    /// Makes the calls that an instance awaits and that are not in flight.
    fn make_calls(&mut self, number: usize) -> Result<(), String> {
        let Some(member) = self.members.get_mut(&number) else { return Ok(()) };
        for awaited in member.instance.awaited(member.workflow) {
            let Awaited::Call(serial) = awaited else { continue };
            if self.trial.is_down() || member.calls.contains_key(&serial) {
                continue;
            }
            let answer = match member.instance.call(member.workflow, serial) {
                Ok(call) => {
                    let task = call.task.clone();
                    let callers = member.instance.callers(member.workflow, serial);
                    let request =
                        Request { callers, key: format!("{}~{serial}", member.id), call: Some(call) };
                    self.stubs.answer(&request, self.trial)?.ok_or_else(|| {
                        let name = request.callers.first().map_or(&*task, |(name, _)| name);
                        format!("a test makes no calls; add `{name}` to the case's `stubs` (in task {task})")
                    })?
                }
                Err(problem) => Answer { after: Duration::ZERO, result: Err(problem) },
            };
            member.calls.insert(serial, (later(self.now, answer.after), answer.result));
        }
        Ok(())
    }

    /// Reads all instances back from their saved text. Their next turns make the calls again that were in flight.
    fn restart(&mut self) -> Result<(), String> {
        self.trial.restart();
        for member in self.members.values_mut().chain(self.kept.values_mut()) {
            member.restore()?;
            member.due = Some(self.now);
        }
        Ok(())
    }
}
