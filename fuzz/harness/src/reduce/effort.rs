//! What triage may spend: a share of the machine while a search runs beside it, and else all of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use warpcheck_process::Cancel;

use crate::error::{Error, Result};
use crate::judge::{Context, Trial, Validation, judge};
use crate::meter::{lock, thread_seconds};
use crate::route::{Artifact, Route};

/// The part of all cores that triage gets beside a search.
const CPU_SHARE: f64 = 0.25;
/// The part of the time for which its shaders may hold a GPU up: beside a search, and beside other triage.
const STALL_SHARES: [f64; 2] = [0.12, 0.7];
/// The seconds of stalls that triage saves up before it begins on them beside a search. By then there are
/// several cases to choose from, and a short search is over.
const FIRST_STALLS: f64 = 20.0;
/// Judging more candidates of one reduction at once mostly wastes them.
const MOST_BESIDE_OTHERS: usize = 4;

/// The account that all triage of a run draws on.
pub(crate) struct Share {
    jobs: usize,
    pub pool: rayon::ThreadPool,
    account: Mutex<Account>,
}

struct Account {
    is_beside_search: bool,
    tasks: usize,
    updated: Instant,
    cpu_credit: f64,
    stall_credit: f64,
    unreported: f64,
}

impl Share {
    /// All of so many `jobs`, until [`Share::update`] says otherwise.
    pub fn new(jobs: usize) -> Result<Arc<Self>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build();
        let pool =
            pool.map_err(|error| Error::Setup(format!("cannot start {jobs} jobs: {error}")))?;
        let account = Account {
            is_beside_search: false,
            tasks: 0,
            updated: Instant::now(),
            cpu_credit: 0.0,
            stall_credit: 0.0,
            unreported: 0.0,
        };
        Ok(Arc::new(Self { jobs, pool, account: account.into() }))
    }

    /// Credits the time since the last call, and notes what is running now.
    pub fn update(&self, is_beside_search: bool, tasks: usize) {
        let mut account = lock(&self.account);
        let passed =
            std::mem::replace(&mut account.updated, Instant::now()).elapsed().as_secs_f64();
        account.cpu_credit += passed * CPU_SHARE * self.jobs as f64;
        account.stall_credit += passed * STALL_SHARES[usize::from(!is_beside_search)];
        (account.is_beside_search, account.tasks) = (is_beside_search, tasks);
    }

    /// Whether triage may begin on a case that holds a GPU up.
    pub fn affords_stalls(&self) -> bool {
        let account = lock(&self.account);
        !account.is_beside_search || account.stall_credit >= FIRST_STALLS
    }

    /// The CPU seconds that were spent since the last call.
    pub fn take_spent(&self) -> f64 {
        std::mem::take(&mut lock(&self.account).unreported)
    }

    fn pay(&self, cpu: f64, stalled: Duration) {
        let mut account = lock(&self.account);
        account.unreported += cpu;
        // Nothing is owed for what nobody else wanted.
        if account.is_beside_search {
            account.cpu_credit -= cpu;
        }
        if account.is_beside_search || account.tasks > 1 {
            account.stall_credit -= stalled.as_secs_f64();
        }
    }

    fn must_wait(&self, may_stall: bool) -> bool {
        let account = lock(&self.account);
        let is_wanted = account.is_beside_search || account.tasks > 1;
        account.is_beside_search && account.cpu_credit < 0.0
            || may_stall && is_wanted && account.stall_credit < 0.0
    }
}

/// One piece of triage's use of a [`Share`].
#[derive(Clone)]
pub(crate) struct Effort {
    pub share: Arc<Share>,
    pub cancel: Cancel,
    /// Its cases may hold a GPU up.
    pub may_stall: bool,
    /// One has done so, whether or not that was expected.
    pub has_stalled: Arc<AtomicBool>,
    pub heeds_loop_budget: bool,
    /// When triage will be cut short.
    pub until: Option<Instant>,
}

impl Effort {
    pub fn new(share: Arc<Share>, cancel: Cancel) -> Self {
        Self {
            share,
            cancel,
            may_stall: false,
            has_stalled: Arc::default(),
            heeds_loop_budget: true,
            until: None,
        }
    }

    /// All of so many `jobs`, until an interrupt.
    pub fn whole(jobs: usize) -> Result<Self> {
        Ok(Self::new(Share::new(jobs)?, Cancel::default()))
    }

    /// How many candidates a reduction should judge at once.
    pub fn width(&self) -> usize {
        let (account, jobs) = (lock(&self.share.account), self.share.jobs);
        let cores =
            if account.is_beside_search { (jobs as f64 * CPU_SHARE) as usize } else { jobs };
        match account.tasks {
            _ if self.may_stall => 1,
            0 => jobs,
            tasks => (cores / tasks).clamp(1, MOST_BESIDE_OTHERS),
        }
    }

    /// Pays for what this thread has done since `mark`, which then moves up.
    pub fn pay_since(&self, mark: &mut f64) {
        let since = std::mem::replace(mark, thread_seconds());
        self.share.pay(*mark - since, Duration::ZERO);
    }

    /// A context for trials that keep a trace.
    pub fn context(&self) -> Context {
        let plain = Context::for_search(Validation::OnFailure, &self.cancel);
        Context {
            trace: true,
            may_stall: self.may_stall,
            heeds_loop_budget: self.heeds_loop_budget,
            ..plain
        }
    }

    /// Waits for credit, judges `program` in a fresh context `cx`, and pays for that.
    pub fn judge(&self, route: &Route, program: Artifact, cx: &mut Context) -> Result<Trial> {
        let may_stall = self.may_stall || self.has_stalled.load(Ordering::Relaxed);
        while self.share.must_wait(may_stall) && !self.cancel.is_set() {
            std::thread::sleep(Duration::from_millis(20));
        }
        // An edit of the SPIR-V is often invalid, and what our back end writes hardly ever.
        if program.as_ir().is_none() || route.is_ours() {
            cx.validation = Validation::Always;
        }
        let trial = judge(route, program, cx);
        self.share.pay(cx.cpu.total(), cx.stalled);
        self.has_stalled.fetch_or(!cx.stalled.is_zero(), Ordering::Relaxed);
        trial
    }
}
