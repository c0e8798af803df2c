//! The thread that runs a campaign. It starts the jobs of the search and the tasks of triage, takes in
//! their results, and alone changes the state. It waits for none of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use warpcheck_process::interrupt;
use warpcheck_reports::Summary;

use super::lanes::{Lanes, Leave, Task};
use super::ledger::Ledger;
use super::search::{Bench, Outcome, Searched};
use super::spool::{Entry, Key};
use super::task::{self, Learnt};
use super::tickets::Tickets;
use super::{Event, Reducing};
use crate::error::{Error, Result};
use crate::meter::caught;
use crate::reduce::{Effort, Share, Shown};

/// Results are taken in at this interval. Being woken for each would cost a twentieth of a quick case.
const TICK: Duration = Duration::from_millis(5);
const TELL_EVERY: Duration = Duration::from_millis(100);
/// How often the state is saved, besides after each new finding.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// How long threads get to hand in their best cases once they are told to stop.
const GRACE: Duration = Duration::from_secs(1);
/// That, the reports, and the end of workers whose shaders are stuck.
const WINDING_UP: Duration = Duration::from_secs(5);
/// Reductions that began side by side this late would mostly be left unfinished.
const LAST_STRETCH: Duration = Duration::from_secs(15);
/// How many cases each job may be ahead of the first that is not counted yet. This bounds the memory.
const WINDOW: u64 = 2000;
/// With this many suspects the search waits for triage. This bounds the disk.
const MOST_SUSPECTS: usize = 2000;

enum Message {
    Searched(Box<Searched>),
    JobEnded(Result<()>),
    Better(Key, Reducing),
    TaskEnded(Key, Result<Learnt>),
}

pub(super) struct Conductor<'a> {
    bench: Arc<Bench>,
    ledger: Ledger,
    lanes: Lanes,
    tickets: Arc<Tickets>,
    share: Arc<Share>,
    channel: (Sender<Message>, Receiver<Message>),
    /// The jobs of the search that have not ended.
    jobs: usize,
    /// The suspects that have a task, each with how far its reduction is.
    tasks: BTreeMap<Key, Option<Reducing>>,
    /// Of earlier runs.
    searched_seconds: f64,
    tell: &'a mut dyn FnMut(Event<'_>),
}

/// The result of `work`, with a panic as an error.
fn guarded<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(work).unwrap_or_else(|panic| Err(Error::Setup(format!("warpcheck {panic} ({what})"))))
}

impl<'a> Conductor<'a> {
    pub fn new(
        ledger: Ledger,
        share: Arc<Share>,
        end: Option<Instant>,
        tell: &'a mut dyn FnMut(Event<'_>),
    ) -> Result<Self> {
        let (bench, summary, mut lanes) =
            (ledger.bench.clone(), &ledger.state.summary, Lanes::default());
        lanes.add_spooled(&ledger)?;
        let last = bench.settings.cases.map_or(u64::MAX, |cases| bench.settings.shard.share(cases));
        let tickets = Arc::new(Tickets::new(summary.cases, last, end));
        let searched_seconds = summary.search_seconds.unwrap_or_default();
        let (channel, tasks) = (channel(), BTreeMap::new());
        Ok(Self {
            bench,
            ledger,
            lanes,
            tickets,
            share,
            channel,
            jobs: 0,
            tasks,
            searched_seconds,
            tell,
        })
    }

    /// Runs the campaign on so many `jobs`, and writes its results. The search ends by `end`.
    pub fn run(mut self, jobs: usize, end: Option<Instant>) -> Result<Summary> {
        let ran = guarded("in a campaign", || {
            self.save()?;
            (0..jobs).try_for_each(|_| self.start_job())?;
            self.conduct(end)
        });
        self.tickets.close();
        self.bench.cancel.set();
        let stopped = Instant::now();
        let wound_up = ran.and_then(|()| {
            while (self.jobs > 0 || !self.tasks.is_empty()) && stopped.elapsed() < GRACE {
                self.take_in()?;
            }
            // A case that was cut short on one target may have failed on another.
            self.lanes.add_spooled(&self.ledger)?;
            self.lanes.advance(&mut self.ledger, Leave::default())?;
            if self.has_enough(0) { Ok(()) } else { self.lanes.write_unfinished(&mut self.ledger) }
        });
        if let Err(error) = wound_up {
            // The first error is the one to report; what was done before it is saved if that can be.
            let _ = self.save();
            return Err(error);
        }
        self.ledger.state.finished = !interrupt::requested();
        self.update(true);
        let mut summary = self.lanes.summary(&self.ledger);
        summary.interrupted = !self.ledger.state.finished;
        self.ledger.state.save(&self.bench.out, &summary, true)?;
        self.announce();
        Ok(summary)
    }

    fn conduct(&mut self, end: Option<Instant>) -> Result<()> {
        let (bench, mut told, mut saved) = (self.bench.clone(), Instant::now(), Instant::now());
        let (settings, mut last_call) = (&bench.settings, None);
        while !bench.cancel.is_set() && !self.has_enough(0) {
            let is_held = self.lanes.len() >= MOST_SUSPECTS || self.has_enough(self.lanes.leads());
            let gate = self.ledger.state.summary.cases + WINDOW * settings.jobs as u64;
            let is_searching = self.tickets.admit(if is_held { 0 } else { gate });
            // The last cases are waited for, unless the time is up.
            let is_over = self.jobs == 0 || end.is_some_and(|end| Instant::now() >= end);
            if is_over && last_call.is_none() {
                let from = end.map_or(Instant::now(), |end| end.max(Instant::now()));
                last_call = self.last_call(from);
            }
            // When time is short, a new bug matters more than one that may hide behind a known one.
            let (may_audit, room) = (last_call.is_none(), settings.jobs.max(2) - self.tasks.len());
            self.share.update(is_searching && !is_held, self.tasks.len());
            let is_late = |call: Instant| call < Instant::now() + LAST_STRETCH;
            let is_rushing = end.is_some() && last_call.is_some_and(|call| !is_late(call));
            let abreast = match last_call {
                _ if is_rushing => (settings.jobs / 2).saturating_sub(1),
                // One reduction mostly waits for the target, and leaves triage's share of many cores unused.
                None if end.is_some() => settings.jobs / 8,
                _ => 0,
            };
            let leave =
                Leave { tasks: room, may_audit, may_stall: self.share.affords_stalls(), abreast };
            for (entry, task) in self.lanes.advance(&mut self.ledger, leave)? {
                self.start_task(
                    entry,
                    task,
                    last_call.or(end.and_then(|end| self.last_call(end))),
                )?;
            }
            if self.jobs == 0 && self.tasks.is_empty()
                || last_call.is_some_and(|it| Instant::now() >= it)
            {
                break;
            }
            self.take_in()?;
            if saved.elapsed() >= SAVE_EVERY || !self.ledger.news.is_empty() {
                self.save()?;
                self.announce();
                saved = Instant::now();
            }
            if told.elapsed() >= TELL_EVERY {
                told = Instant::now();
                self.update(false);
                let (summary, reducing) =
                    (&self.ledger.state.summary, self.tasks.values().flatten());
                let (suspects, reducing) =
                    (self.lanes.len(), reducing.copied().collect::<Vec<_>>());
                (self.tell)(Event::Progress { summary, suspects, reducing: &reducing });
            }
        }
        Ok(())
    }

    /// When triage is told to stop, if the search ends at `end`. Winding up takes some of its time.
    fn last_call(&self, end: Instant) -> Option<Instant> {
        let time = self.bench.settings.time_to_reduce()?;
        end.checked_add(time - (time / 10).min(WINDING_UP))
    }

    /// Whether `--stop-after` is reached, with so many `more` findings.
    fn has_enough(&self, more: usize) -> bool {
        let found = || (self.ledger.state.summary.new_findings().count() + more) as u64;
        self.bench.settings.stop_after.is_some_and(|most| found() >= most)
    }

    fn spawn(
        &self,
        work: impl FnOnce(&Bench, &Sender<Message>) -> Message + Send + 'static,
    ) -> Result<()> {
        let (bench, sender) = (self.bench.clone(), self.channel.0.clone());
        // A thread is never joined, since a run of the oracle cannot be cut short.
        let spawned = std::thread::Builder::new().spawn(move || {
            let last = work(&bench, &sender);
            drop(bench);
            sender.send(last).is_ok()
        });
        spawned.map(drop).map_err(|error| Error::Setup(format!("cannot start a job: {error}")))
    }

    fn start_job(&mut self) -> Result<()> {
        let tickets = self.tickets.clone();
        self.spawn(move |bench, sender| {
            let search = |position| {
                let searched =
                    guarded(&format!("case {}", bench.index(position)), || bench.search(position))?;
                sender.send(Message::Searched(Box::new(searched))).map_err(|_| Error::Interrupted)
            };
            Message::JobEnded(
                std::iter::from_fn(|| (!bench.is_barren()).then(|| tickets.take())?)
                    .try_for_each(search),
            )
        })?;
        self.jobs += 1;
        Ok(())
    }

    fn start_task(&mut self, entry: Entry, task: Task, until: Option<Instant>) -> Result<()> {
        let effort = Effort { until, ..Effort::new(self.share.clone(), self.bench.cancel.clone()) };
        let key = entry.key;
        let groups = match task {
            Task::Screen => Vec::new(),
            Task::Follow(_) | Task::Audit(_) => self.ledger.state.summary.findings.clone(),
        };
        let causes = self.bench.causes();
        self.spawn(move |bench, sender| {
            let on_better = &mut |best: &Shown, calls| {
                let _ = sender.send(Message::Better(
                    key,
                    Reducing { instructions: best.instructions(), calls },
                ));
                Ok(())
            };
            let learnt =
                guarded(&format!("triage of case {}", bench.index(key.position)), || match task {
                    Task::Screen => task::screen(bench, &entry, &causes, &effort),
                    Task::Follow(lead) => {
                        task::follow(bench, (key, *lead), &groups, &effort, on_better)
                    }
                    Task::Audit(group) => {
                        task::audit(bench, (&entry, group), &groups, &effort, on_better)
                    }
                });
            Message::TaskEnded(key, learnt)
        })?;
        self.tasks.insert(key, None);
        Ok(())
    }

    /// Waits a moment, and takes in all that has come.
    fn take_in(&mut self) -> Result<()> {
        std::thread::sleep(TICK);
        for message in self.channel.1.try_iter().collect::<Vec<_>>() {
            let result = match message {
                Message::Searched(searched) => {
                    for outcome in &searched.outcomes {
                        if let Outcome::Spooled(entry) = outcome {
                            self.lanes.add((**entry).clone());
                        }
                    }
                    self.ledger.record(*searched, |key| self.lanes.holds(key))
                }
                Message::JobEnded(result) => {
                    self.update(false);
                    self.jobs -= 1;
                    result
                }
                Message::Better(key, reducing) => {
                    self.tasks.insert(key, Some(reducing));
                    Ok(())
                }
                Message::TaskEnded(key, learnt) => {
                    self.tasks.remove(&key);
                    learnt.and_then(|learnt| self.lanes.learn(key, learnt, &mut self.ledger))
                }
            };
            result.or_else(|error| {
                if matches!(error, Error::Interrupted) { Ok(()) } else { Err(error) }
            })?;
        }
        Ok(())
    }

    /// Brings the times up to date.
    fn update(&mut self, is_last: bool) {
        let summary = &mut self.ledger.state.summary;
        summary.wall_seconds = self.bench.seconds();
        summary.cpu_seconds.reduce += self.share.take_spent();
        if self.jobs > 0 {
            summary.search_seconds =
                Some(self.searched_seconds + self.bench.start.elapsed().as_secs_f64());
        }
        self.ledger.state.sample(is_last);
    }

    /// Saves a state from which the run can be resumed.
    fn save(&mut self) -> Result<()> {
        self.update(false);
        let mut summary = self.lanes.summary(&self.ledger);
        summary.interrupted = true;
        self.ledger.state.save(&self.bench.out, &summary, false)
    }

    fn announce(&mut self) {
        self.ledger.news.drain(..).for_each(|finding| (self.tell)(Event::Found(&finding)));
    }
}
