//! What a communicator keeps for collectives, and the order in which they run.

mod at_once;

use std::borrow::Borrow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll};

use weft_runtime::{Members, Parked, Runtime, Team, derive_context};

pub use self::at_once::Attempt;
use crate::agreement::Agreement;
use crate::circle::Circle;
use crate::memory::Scratch;
use crate::places::Places;
use crate::shm::{Board, Pool, Short};
use crate::tuning::Tuning;
use crate::{Call, Collective, Form, Graph, Result};

/// The `coll` framework of one instance.
pub struct Framework {
    pub(crate) tuning: Tuning,
    pub(crate) pool: Pool,
}

impl Framework {
    pub fn open(runtime: &Runtime) -> weft_mca::Result<Rc<Self>> {
        Ok(Rc::new(Self { tuning: Tuning::read(weft_mca::process()?, runtime.crowded())?, pool: Pool::default() }))
    }
}

pub struct Communicator {
    pub(crate) runtime: Rc<Runtime>,
    /// The local group.
    pub(crate) team: Team,
    pub(crate) remote: Option<Rc<Members>>,
    pub(crate) places: Rc<Places>,
    /// Empty without a topology.
    pub(crate) graph: Rc<Graph>,
    pub(crate) agreement: Agreement,
    pub(crate) scratch: Scratch,
    /// Shared with the ranks on this host.
    pub(crate) board: OnceCell<Board>,
    /// Counts down the collectives that run before the boards are set up.
    until_board: Cell<Option<u64>>,
    started: Cell<u64>,
    finished: Cell<u64>,
    /// The tasks that wait for their turns. None stands for a turn that was dropped before it came.
    queue: RefCell<BTreeMap<u64, Option<Parked>>>,
    pub(crate) framework: Rc<Framework>,
}

impl Communicator {
    /// Needs no communication. `team`'s context is for collectives alone.
    pub fn new(
        framework: Rc<Framework>,
        runtime: Rc<Runtime>,
        team: Team,
        remote: Option<Rc<Members>>,
        graph: Graph,
    ) -> Rc<Self> {
        let places = Rc::new(Places::new(&runtime, &team, framework.tuning.hierarchy));
        Self::at(places, graph.into(), framework, runtime, team, remote)
    }

    fn at(
        places: Rc<Places>,
        graph: Rc<Graph>,
        framework: Rc<Framework>,
        runtime: Rc<Runtime>,
        team: Team,
        remote: Option<Rc<Members>>,
    ) -> Rc<Self> {
        let shm = &framework.tuning.shm;
        let until_board =
            (shm.chosen && remote.is_none() && places.host().on_host && places.host().size > 1).then_some(shm.after);
        Rc::new(Self {
            agreement: Agreement::new(team.context),
            runtime,
            team,
            remote,
            places,
            graph,
            scratch: Scratch::default(),
            board: OnceCell::new(),
            until_board: Cell::new(until_board),
            started: Cell::new(0),
            finished: Cell::new(0),
            queue: RefCell::default(),
            framework,
        })
    }

    /// A copy with an order of its own, for a persistent collective: ranks may start those in different orders.
    /// Every rank makes its copies in the same order, and passes `number` to count them.
    pub fn fork(&self, number: u64) -> Rc<Self> {
        const FORK: u64 = u64::from_be_bytes(*b"collfork");
        let team = Team { context: derive_context(self.team.context, &[FORK, number]), ..self.team.clone() };
        Self::at(
            self.places.clone(),
            self.graph.clone(),
            self.framework.clone(),
            self.runtime.clone(),
            team,
            self.remote.clone(),
        )
    }

    /// Takes the next place in the order. A collective does so when it is called, not when it is first polled.
    #[inline]
    pub fn turn(self: &Rc<Self>) -> Turn {
        Turn { number: self.started.replace(self.started.get() + 1), comm: self.clone() }
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.started.get() == self.finished.get()
    }

    #[inline(always)]
    fn end(&self, result: Result) -> Result {
        self.scratch.release();
        self.conclude(result)
    }

    #[inline(always)]
    fn pass_turn(&self) {
        self.finished.update(|finished| finished + 1);
        if !self.queue.borrow_mut().is_empty() {
            self.call_next();
        }
    }

    /// Reports a mismatch that has left a trace but stopped nobody, such as two roots of one broadcast. No
    /// rank may start another collective meanwhile.
    pub fn audit(&self) -> Result {
        if self.started.get() == 0 || !self.is_idle() {
            return Ok(());
        }
        self.sweep(true)?;
        self.board.get().map_or(Ok(()), |board| board.audit(Circle::host(self)))
    }

    fn poll_turn(&self, number: u64, context: &Context<'_>) -> Poll<()> {
        if self.finished.get() == number {
            return Poll::Ready(());
        }
        if let Some(task) = Runtime::park(context) {
            self.queue.borrow_mut().insert(number, Some(task));
        }
        Poll::Pending
    }

    fn call_next(&self) {
        while let Some(next) = self.queue.borrow_mut().remove(&self.finished.get()) {
            match next {
                Some(task) => return self.runtime.unpark(task),
                None => self.finished.update(|finished| finished + 1),
            }
        }
    }

    /// Counts a collective that could use boards, and says whether they are to be set up before it.
    #[inline]
    fn board_is_due(&self, call: &Call) -> bool {
        if matches!(call, Call::Neighbours { .. }) && !(self.graph.is_connected && self.places.whole.on_host) {
            return false;
        }
        self.until_board.replace(self.until_board.get().and_then(|left| left.checked_sub(1))) == Some(0)
    }
}

/// A place in a communicator's order of collectives.
pub struct Turn {
    comm: Rc<Communicator>,
    number: u64,
}

impl Turn {
    #[inline]
    pub async fn run(self, collective: impl Borrow<Collective>, form: Form) -> Result {
        let (comm, collective) = (&*self.comm, collective.borrow());
        if comm.finished.get() != self.number {
            poll_fn(|context| comm.poll_turn(self.number, context)).await;
        }
        comm.agreement.begin(self.number, collective.digest(form, comm.remote.is_some()), form);
        let mut result = Ok(());
        if comm.board_is_due(&collective.call) {
            result = Box::pin(Board::set_up(comm)).await;
        }
        if result.is_ok() {
            result = collective.perform(comm).await;
        }
        comm.end(result)
    }

    pub async fn finish_posted(self, collective: impl Borrow<Collective>) -> Result {
        let short = Short::of(&self.comm, collective.borrow()).expect("it began as a short one");
        self.comm.end(short.await_and_finish().await)
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        match self.comm.finished.get() == self.number {
            true => self.comm.pass_turn(),
            false => drop(self.comm.queue.borrow_mut().insert(self.number, None)),
        }
    }
}
