//! Numbers processes, and knows where each one is.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::HashMap;
use weft_bootstrap::{Bootstrap, HostId};
use weft_plugin_api::{Peer, ProcessName};

use crate::wire_up::Card;
use crate::witness::Questions;

pub struct Directory {
    pub bootstrap: Rc<dyn Bootstrap>,
    pub(crate) questions: Questions,
    /// Processes of other jobs, in the order in which they were first named.
    strangers: RefCell<Vec<ProcessName>>,
    numbers: RefCell<HashMap<ProcessName, Peer>>,
}

impl Directory {
    pub fn new(bootstrap: Rc<dyn Bootstrap>) -> Self {
        Self { bootstrap, questions: Questions::default(), strangers: RefCell::default(), numbers: RefCell::default() }
    }

    pub fn peer(&self, name: ProcessName) -> Peer {
        let job = self.bootstrap.job();
        if name.job == job.me.job && name.rank < job.size {
            return Peer(name.rank);
        }
        *self.numbers.borrow_mut().entry(name).or_insert_with(|| {
            let mut strangers = self.strangers.borrow_mut();
            strangers.push(name);
            Peer(job.size + strangers.len() as u32 - 1)
        })
    }

    pub fn name(&self, peer: Peer) -> ProcessName {
        let job = self.bootstrap.job();
        match peer.0.checked_sub(job.size) {
            None => ProcessName { job: job.me.job, rank: peer.0 },
            Some(stranger) => self.strangers.borrow()[stranger as usize],
        }
    }

    /// The other jobs whose processes have been named.
    pub fn other_jobs(&self) -> Vec<u32> {
        let jobs: std::collections::BTreeSet<_> = self.strangers.borrow().iter().map(|name| name.job).collect();
        jobs.into_iter().collect()
    }

    pub fn host_of(&self, peer: Peer) -> HostId {
        self.bootstrap.host_of(self.name(peer)).unwrap_or_else(|cause| {
            self.fail(&format!("cannot find {}: {cause}", self.describe_name(self.name(peer))));
        })
    }

    pub fn is_local(&self, peer: Peer) -> bool {
        self.host_of(peer) == self.bootstrap.job().host
    }

    /// Whether that instance of a peer has closed. So has one that the launcher cannot ask about: its job has ended,
    /// and if that is a fault, the launcher ends this job with the cause.
    pub fn has_closed(&self, peer: Peer, epoch: u32) -> bool {
        !Card::of(self, peer).is_ok_and(|card| card.is_open(epoch))
    }

    /// From now on the launcher gets answers from this instance even while the program is outside MPI.
    pub fn expect_questions(&self) {
        self.questions.expect(self.bootstrap.as_ref());
    }

    pub fn describe(&self, peer: Peer) -> String {
        self.describe_name(self.name(peer))
    }

    fn describe_name(&self, name: ProcessName) -> String {
        match name.job == self.bootstrap.job().me.job {
            true => format!("rank {}", name.rank),
            false => format!("rank {} of job {:x}", name.rank, name.job),
        }
    }

    /// Ends the job for a fault that no MPI call can report.
    #[cold]
    pub fn fail(&self, cause: &str) -> ! {
        let job = self.bootstrap.job();
        self.bootstrap.abort(1, &format!("rank {} on {}: {cause}", job.me.rank, job.host_name))
    }
}
