//! A board's life: from the pool, to the agreement of the host's ranks to use it, and back when all have left.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering;

use weft_runtime::{Block, Peer, Region, SharedPlace, View};

use super::face::{Face, HEAD, LINE, Staged};
use super::shuttles::Shuttles;
use super::stage::Stage;
use crate::blocks::Cuts;
use crate::circle::Circle;
use crate::memory::Bytes;
use crate::messages::symmetric;
use crate::{Communicator, Result};

/// [`Head::released_roughly`](super::face::Head) is stored once in this many steps.
const ROUGHLY: u64 = 16;
/// A step must have room for an entry of a table, or an element, for each rank.
const LEAST_SHARE: usize = 16;

/// So that one step never blocks the next.
const STEPS_IN_STAGE: usize = 4;

/// The memory of an instance's boards. A block outlives its board until the last peer has left it.
#[derive(Default)]
pub(crate) struct Pool(RefCell<Vec<Rc<Block>>>);

/// The most that one step may post on a board of `len` bytes.
fn capacity(len: usize) -> usize {
    (len - HEAD) / STEPS_IN_STAGE / LINE * LINE
}

fn has_readers(block: &Block) -> bool {
    Face::new(block.region()).head().readers.0.load(Ordering::Acquire) > 0
}

impl Pool {
    fn take(&self, host: Circle<'_>) -> Option<Rc<Block>> {
        let (mut blocks, tuning) = (self.0.borrow_mut(), &host.tuning().shm);
        blocks.retain(|block| Rc::strong_count(block) > 1 || has_readers(block));
        let allowed = blocks.len() < tuning.max_boards && capacity(tuning.board) / host.size >= LEAST_SHARE;
        let block = Rc::new(allowed.then(|| host.comm.runtime.heap().allocate(tuning.board).ok())??);
        Face::new(block.region()).clear(host.size - 1);
        blocks.push(block.clone());
        Some(block)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.take().into_iter().filter_map(Rc::into_inner).filter(has_readers).for_each(Block::relinquish);
    }
}

/// This rank's board, and its view of the others on its host.
pub(crate) struct Board {
    /// By rank on the host.
    pub(super) faces: Box<[Face]>,
    pub(super) own: Face,
    /// The next step to post.
    pub(super) step: Cell<u64>,
    /// How many steps every peer is known to have released.
    pub(super) released: Cell<u64>,
    released_roughly: Cell<u64>,
    pub(super) stage: RefCell<Stage>,
    pub(super) shuttles: Shuttles,
    /// The most that one step may post.
    pub(super) capacity: usize,
    /// Its share for each rank.
    pub(super) share: usize,
    pub(super) share_of_edge: usize,
    peers: Vec<(Peer, View)>,
    _memory: Rc<Block>,
}

/// Gives every rank's `words`.
async fn tell_all<const N: usize>(host: Circle<'_>, words: [u64; N]) -> Result<Vec<[u64; N]>> {
    let cuts = Cuts::even(size_of_val(&words), host.size);
    let all = host.scratch(cuts.total())?;
    all.cut(cuts.block(host.rank))
        .with_bytes_mut(|own| own.copy_from_slice(words.map(u64::to_ne_bytes).as_flattened()));
    symmetric::allgather(host, all, &cuts).await?;
    let read = |words: &[[u8; 8]; N]| words.map(u64::from_ne_bytes);
    Ok(all.with_bytes(|bytes| bytes.as_chunks().0.as_chunks().0.iter().map(read).collect()))
}

impl Board {
    /// Gives a board to every rank on this host or, if one of them cannot have it, to none.
    pub async fn set_up(comm: &Communicator) -> Result {
        let (host, runtime) = (Circle::host(comm), &comm.runtime);
        let (len, peer) = (host.tuning().shm.board, |rank| comm.peer(host.member(rank)));
        let block = comm.framework.pool.take(host);
        let offer = block.as_ref().map_or([0; 3], |block| [block.place().file, block.place().offset, len as u64]);
        let offers = tell_all(host, offer).await?;
        let mut views = None;
        if offers.iter().all(|[.., offered]| *offered == len as u64) {
            let attach = |rank: usize| {
                let place = SharedPlace { file: offers[rank][0], offset: offers[rank][1] };
                runtime.heap().attach(peer(rank), place, len).ok().map(|view| (peer(rank), view))
            };
            views = (0..host.size).filter(|rank| *rank != host.rank).map(attach).collect::<Option<Vec<_>>>();
        }
        let answers = tell_all(host, [views.is_some().into(), comm.graph.outgoing.len() as u64]).await?;
        let agreed = answers.iter().all(|[attached, _]| *attached == 1);
        let most_edges = answers.iter().fold(1, |most, [_, edges]| most.max(*edges as usize));
        match (block, views) {
            (Some(block), Some(views)) if agreed => drop(comm.board.set(Self::new(host, block, views, most_edges))),
            (Some(block), _) => Face::new(block.region()).clear(0),
            (None, _) => {}
        }
        Ok(())
    }

    fn new(host: Circle<'_>, memory: Rc<Block>, peers: Vec<(Peer, View)>, most_edges: usize) -> Self {
        let own = Face::new(memory.region());
        let mut faces: Vec<Face> = peers.iter().map(|(_, view)| Face::new(view.region())).collect();
        faces.insert(host.rank, own);
        // A pair gives half of the stage to its shuttles.
        let (capacity, shuttles) = match capacity(memory.region().len()) {
            whole if host.size == 2 => (whole / 2 / LINE * LINE, STEPS_IN_STAGE),
            whole => (whole, 0),
        };
        let stage = STEPS_IN_STAGE * capacity;
        Self {
            faces: faces.into(),
            own,
            step: Cell::new(0),
            released: Cell::new(0),
            released_roughly: Cell::new(0),
            stage: RefCell::new(Stage::new(stage, host.tuning().shm.warm)),
            shuttles: Shuttles::new(stage, capacity, shuttles),
            capacity,
            share: capacity / host.size,
            share_of_edge: capacity / most_edges,
            peers,
            _memory: memory,
        }
    }

    /// From where the data of `rank` starts to the end of the slot or the stage.
    #[inline(always)]
    pub(super) fn data(&self, rank: usize, step: u64, staged_at: Option<Staged>) -> Region {
        let owner = rank ^ usize::from(staged_at.is_some_and(|at| at.is_abroad));
        self.faces[owner].data(step, staged_at.map(|at| at.offset))
    }

    /// Says that this rank has read all that it needs of the steps that it has posted.
    #[inline]
    pub fn release(&self, comm: &Communicator) {
        let (head, steps) = (self.own.head(), self.step.get());
        self.shuttles.keep_arrived();
        head.released.release(steps);
        if steps - self.released_roughly.get() >= ROUGHLY {
            self.released_roughly.set(steps);
            head.released_roughly.release(steps);
        }
        self.wake_sleepers(comm);
    }

    /// Needs no fence: a peer sets the flag, and then looks again several times before it sleeps.
    #[inline]
    pub(super) fn wake_sleepers(&self, comm: &Communicator) {
        if self.own.head().awaited.0.load(Ordering::Relaxed) != 0 {
            self.wake_all(comm);
        }
    }

    #[cold]
    fn wake_all(&self, comm: &Communicator) {
        self.own.head().awaited.0.store(0, Ordering::SeqCst);
        self.peers.iter().for_each(|(peer, _)| comm.runtime.wake(*peer));
    }

    /// Compares the last step with the peers that have posted it.
    pub fn audit(&self, host: Circle<'_>) -> Result {
        let Some(step) = self.step.get().checked_sub(1) else { return Ok(()) };
        host.others().try_for_each(|rank| self.compare_past(host, rank, step))
    }

    /// Compares a step that this rank has passed, if the peer's slot holds it. The peer cannot be overwriting that
    /// slot unless it has started further collectives, which [`Self::audit`]'s caller rules out.
    pub(super) fn compare_past(&self, host: Circle<'_>, rank: usize, step: u64) -> Result {
        let (face, number) = (self.faces[rank], host.comm.agreement.number());
        let label = face.label(step);
        if !label.is_of(step) || label.age(number) != self.own.label(step).age(number) {
            return Ok(());
        }
        let digest = face.digest(step);
        host.comm.compare(number.wrapping_add_signed(-i64::from(label.age(number))), host.member(rank), digest)
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        for (_, view) in &self.peers {
            Face::new(view.region()).head().readers.0.fetch_sub(1, Ordering::Release);
        }
    }
}
