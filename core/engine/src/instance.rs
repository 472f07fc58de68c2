//! What lives from the first init to the last finalize. The world model and each session are its users.

use std::cell::Cell;
use std::rc::Rc;

use weft_mca::{Frameworks, Module, Plan};
use weft_runtime::{Messaging, Runtime};

use crate::p2p::BufferSlot;
use crate::{Handle, Process, Result, collective, dynamic, file, tool, window};

pub struct Instance {
    pub collective: Rc<collective::State>,
    pub window: Rc<window::State>,
    pub file: Rc<file::State>,
    pub dynamic: Rc<dynamic::State>,
    /// The buffer of `MPI_Buffer_attach`.
    pub(crate) buffer: BufferSlot,
    /// Whether a communicator has held a process of another job.
    pub(crate) met_other_job: Cell<bool>,
    runtime: Rc<Runtime>,
    frameworks: Cell<Option<Frameworks>>,
    users: Cell<usize>,
}

impl Instance {
    #[inline]
    pub fn runtime(&self) -> &Rc<Runtime> {
        &self.runtime
    }

    /// Counts a user. The first opens the instance, without communication.
    pub(crate) fn join(mpi: &Process) -> Result<Rc<Self>> {
        // Closing lets the lock go, and another thread must not open meanwhile.
        while mpi.runtime().is_ok() && !mpi.instance().is_ok_and(|open| open.users.get() > 0) {
            weft_runtime::unlocked(std::thread::yield_now);
        }
        let instance = match mpi.instance() {
            Ok(open) => open,
            Err(_) => Self::open(mpi).inspect_err(|_| drop(mpi.runtime.take()))?,
        };
        instance.users.update(|users| users + 1);
        if instance.has_one_user() {
            instance.announce(mpi, tool::Event::Opened);
        }
        Ok(instance)
    }

    /// The last user closes the instance.
    pub(crate) fn leave(&self, mpi: &Process) -> Result {
        if self.has_one_user() {
            self.announce(mpi, tool::Event::Closing);
        }
        self.users.update(|users| users - 1);
        if self.users.get() == 0 { self.close(mpi) } else { Ok(()) }
    }

    fn announce(&self, mpi: &Process, event: tool::Event) {
        let job = self.runtime.bootstrap().job();
        tool::announce(mpi, event, &[job.me.rank.into(), job.size.into()]);
    }

    pub(crate) fn has_one_user(&self) -> bool {
        self.users.get() == 1
    }

    fn open(mpi: &Process) -> Result<Rc<Self>> {
        let bootstrap = mpi.bootstrap()?;
        let mca = weft_mca::process()?;
        weft_mca::label_log(format!("rank {}", bootstrap.job().me.rank));
        mca.warnings().iter().for_each(|warning| bootstrap.warn(warning));
        let frameworks = plan(mpi, weft_runtime::plan(mca, bootstrap.clone())).open()?;
        let instance = Rc::new(Self {
            collective: Chapter::state(&frameworks),
            window: Chapter::state(&frameworks),
            file: Chapter::state(&frameworks),
            dynamic: Chapter::state(&frameworks),
            buffer: BufferSlot::default(),
            met_other_job: Cell::new(false),
            runtime: mpi.runtime()?,
            frameworks: Cell::new(Some(frameworks)),
            users: Cell::new(0),
        });
        bootstrap.set_active(true)?;
        mpi.instance.replace(Some(instance.clone()));
        Ok(instance)
    }

    /// Every step runs, whatever fails, and the first failure is reported.
    fn close(&self, mpi: &Process) -> Result {
        self.buffer.detach_any(&self.runtime);
        // Dropped after the close, when no transfer can wait for a peer that has gone.
        let unfinished = mpi.requests.borrow_mut().remove_where(|_, _| true);
        tool::keep_counts(mpi, &self.runtime);
        let frameworks = self.frameworks.take().map_or(Ok(()), Frameworks::close);
        drop(unfinished);
        mpi.instance.take();
        mpi.runtime.take();
        Ok(frameworks.and(self.runtime.bootstrap().set_active(false))?)
    }
}

/// Adds the engine's frameworks to the runtime's. The core opens them in this order of need, and closes in reverse.
fn plan<'a>(mpi: &'a Process, messaging: Plan<'a>) -> Plan<'a> {
    messaging
        .framework("coll", &["pml"], |opened| {
            let runtime = opened.get::<Messaging>().runtime().clone();
            mpi.runtime.replace(Some(runtime.clone()));
            crate::diagnosis::watch(mpi, &runtime);
            Chapter::new(collective::State::open(mpi), collective::State::close)
        })
        .framework("comm", &["coll"], |_| Chapter::new(Ok(()), |(), mpi| discard_objects(mpi)))
        .framework("osc", &["comm"], |_| Chapter::new(window::State::open(mpi), window::State::close))
        .framework("io", &["comm"], |_| Chapter::new(file::State::open(mpi), file::State::close))
        .framework("dynamic", &["comm"], |_| Chapter::new(dynamic::State::open(mpi), dynamic::State::close))
}

/// A chapter's state, as an open framework.
struct Chapter<S> {
    state: Rc<S>,
    close: fn(&S, &Process) -> Result,
}

impl<S: 'static> Chapter<S> {
    fn new(state: Result<S>, close: fn(&S, &Process) -> Result) -> weft_mca::Result<Self> {
        Ok(Self { state: Rc::new(state.map_err(weft_mca::Error::new)?), close })
    }

    fn state(frameworks: &Frameworks) -> Rc<S> {
        frameworks.get::<Self>().state.clone()
    }
}

impl<S: 'static> Module for Chapter<S> {
    /// A module cannot keep a borrow of the process, so it enters afresh.
    fn close(self) -> weft_mca::Result<()> {
        weft_runtime::unlocked(|| {
            let mpi = crate::enter();
            (self.close)(&self.state, &mpi).map_err(weft_mca::Error::new)
        })
    }
}

/// Drops what the program did not free.
fn discard_objects(mpi: &Process) -> Result {
    mpi.messages.remove_where(|_, _| true);
    mpi.comms.remove_where(|_, _| true);
    mpi.groups.remove_where(|handle: Handle<_>, _| !handle.is_predefined());
    Ok(())
}
