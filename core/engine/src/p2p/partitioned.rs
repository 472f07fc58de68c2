//! Partitioned communication.
//!
//! The nth send and the nth receive that are initialised between two ranks with one tag form a pair, and both
//! derive its context from n. So a pair needs no handshake. Each run of partitions that is marked ready travels as
//! one message, which short runs in a row share. It is stamped with its place in the buffer, so the two sides may cut
//! the buffer differently. A run is *in sequence* if it starts where the last such run ended. Its tag says so, and its
//! receive is posted before it comes.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use weft_runtime::{Envelope, Header, Mode, Outcome, Transfer, derive_context};

use super::part::part;
use super::{header, wanted};
use crate::comm::Purpose;
use crate::request::{Operation, Recipe};
use crate::{Address, Comm, Data, Datatype, Handle, Info, Process, Rank, Request, Result, Status, Tag};

/// Marks the stamp of the run that ends the send buffer, which may be shorter than the receive buffer.
const LAST: u64 = 1 << 63;
const WORTH_A_MESSAGE: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Sender,
    Receiver,
}

/// How many pairs a communicator has begun, for each peer and tag.
#[derive(Default)]
pub(crate) struct Pairings(RefCell<HashMap<(Side, Rank, Tag), u64>>);

pub(crate) struct Partitioned {
    comm: Rc<Comm>,
    side: Side,
    peer: Rank,
    tag: Tag,
    context: u64,
    data: Data,
    partitions: usize,
    partition_bytes: usize,
    /// Counts the starts, for the messages' tags, since a sender may be a round ahead.
    round: Cell<i32>,
    /// Where the next run in sequence starts.
    sequence: Cell<usize>,
    /// For each partition, how many bytes have yet to arrive, or for a sender 1 until it is ready.
    missing: RefCell<Vec<usize>>,
    unready: Cell<usize>,
    /// Bytes that are ready, and wait for the next to join them until the next turn of progress.
    held: Cell<(usize, usize)>,
    sending: RefCell<Vec<Transfer>>,
}

/// Starts rounds of the operation that it shares with `MPI_Pready` and `MPI_Parrived`.
struct Rounds(Rc<Partitioned>);

impl Recipe for Rounds {
    fn start(&self) -> Result<Operation> {
        let this = self.0.clone();
        this.round.update(|round| round.wrapping_add(1));
        this.sequence.set(0);
        let missing = match this.side {
            Side::Sender => 1,
            Side::Receiver if this.peer == Rank::NULL => 0,
            Side::Receiver => this.partition_bytes.max(1),
        };
        this.missing.borrow_mut().fill(missing);
        this.unready.set(this.partitions);
        let comm = &self.0.comm;
        Ok(match this.side {
            Side::Sender => Operation::task(comm.runtime(), comm.handling(), this.send_round()),
            Side::Receiver => Operation::task(comm.runtime(), comm.handling(), this.receive_round()),
        })
    }

    fn partitioned(&self) -> Option<Rc<Partitioned>> {
        Some(self.0.clone())
    }
}

impl Partitioned {
    fn envelope(&self, source: i32, in_sequence: bool) -> Envelope {
        Envelope { context: self.context, source, tag: (self.round.get() << 1 | i32::from(in_sequence)) & i32::MAX }
    }

    async fn send_round(self: Rc<Self>) -> Result {
        let all_sent = || self.send_held().map(|()| self.unready.get() == 0);
        self.comm.runtime().until_some(|| Some(all_sent()).filter(|sent| !matches!(sent, Ok(false)))).await?;
        if self.data.bytes() == 0 {
            // The receiver still learns that all is ready.
            self.send_bytes(0, 0)?;
        }
        for transfer in self.sending.take() {
            transfer.await;
        }
        Ok(())
    }

    async fn receive_round(self: Rc<Self>) -> Result<Status> {
        if self.peer == Rank::NULL {
            return Ok(Status::FROM_NOBODY);
        }
        let (runtime, whole) = (self.comm.runtime(), self.data.buffer());
        let [astray, in_sequence] = [false, true].map(|in_sequence| self.envelope(self.peer.0, in_sequence));
        let inside = |start: usize, len: usize| start.min(whole.len())..start.saturating_add(len).min(whole.len());
        let room = |bytes: Range<usize>| part(&whole, bytes.start, bytes.len());
        let (mut next, mut others) = (None, Vec::<Transfer>::new());
        let (mut received, mut total) = (0, None);
        let all_arrived = runtime.until(|| {
            let mut note = |Outcome { stamp, len, .. }| {
                let start = (stamp & !LAST) as usize;
                total = total.or((stamp & LAST != 0).then(|| start.saturating_add(len)));
                received += len;
                self.arrived(inside(start, len));
                total == Some(received)
            };
            let expect = || runtime.receive(&in_sequence, &room(inside(self.sequence.get(), usize::MAX)));
            while let Some(outcome) = next.get_or_insert_with(expect).test() {
                next = None;
                self.sequence.update(|sequence| sequence + outcome.len);
                if note(outcome) {
                    return true;
                }
            }
            while let Some(claim) = runtime.claim(&astray) {
                let bytes = inside((claim.outcome.stamp & !LAST) as usize, claim.outcome.len);
                others.push(runtime.receive_claimed(claim, &room(bytes)));
            }
            others.extract_if(.., |transfer| transfer.is_complete()).any(|transfer| note(transfer.outcome()))
        });
        all_arrived.await;
        self.missing.borrow_mut().fill(0);
        ensure!(
            received <= whole.len(),
            Truncate,
            "rank {} sends more than the {} bytes of the partitions",
            self.peer,
            whole.len()
        );
        Ok(Status { source: self.peer, tag: self.tag, ..Status::of_bytes(received as u64) })
    }

    fn arrived(&self, mut bytes: Range<usize>) {
        let (size, mut missing) = (self.partition_bytes, self.missing.borrow_mut());
        let mut partition = bytes.start.checked_div(size).unwrap_or(0);
        while !bytes.is_empty() {
            let share = ((partition + 1) * size).min(bytes.end) - bytes.start;
            missing[partition] = missing[partition].saturating_sub(share);
            (bytes.start, partition) = (bytes.start + share, partition + 1);
        }
    }

    #[inline]
    fn check_partition(&self, partition: i32) -> Result<usize> {
        match usize::try_from(partition) {
            Ok(partition) if partition < self.partitions => Ok(partition),
            _ => fail!(Arg, "partition is {partition}, but the request has {} partitions", self.partitions),
        }
    }

    #[inline(always)]
    fn send(&self, low: i32, high: i32) -> Result {
        let run = self.check_partition(low)?..self.check_partition(high)? + 1;
        ensure!(!run.is_empty(), Arg, "partition_low is {low}, above partition_high, {high}");
        let mut missing = self.missing.borrow_mut();
        if let Some(partition) = run.clone().find(|partition| missing[*partition] == 0) {
            fail!(Arg, "partition {partition} is already marked ready");
        }
        match &mut missing[run.clone()] {
            [only] => *only = 0,
            several => several.fill(0),
        }
        drop(missing);
        let size = self.partition_bytes;
        if self.held.get().1 != run.start * size {
            self.send_held()?;
            self.held.set((run.start * size, run.start * size));
        }
        let (start, end) = (self.held.get().0, run.end * size);
        self.held.set((start, end));
        self.unready.update(|unready| unready - run.len());
        if self.unready.get() == 0 || end - start >= WORTH_A_MESSAGE {
            self.send_held()?;
        }
        self.comm.runtime().note_activity();
        Ok(())
    }

    fn send_held(&self) -> Result {
        let (start, end) = self.held.take();
        if start < end { self.send_bytes(start, end - start) } else { Ok(()) }
    }

    fn send_bytes(&self, start: usize, len: usize) -> Result {
        let Some(Header { envelope, to, .. }) = header(&self.comm, self.peer, self.tag)? else { return Ok(()) };
        let in_sequence = start == self.sequence.get();
        self.sequence.update(|next| if in_sequence { next + len } else { next });
        let envelope = self.envelope(envelope.source, in_sequence);
        let stamp = start as u64 | if start + len == self.data.bytes() { LAST } else { 0 };
        let (header, data) = (Header { envelope, stamp, to }, part(&self.data.buffer(), start, len));
        if !self.comm.runtime().try_send(&header, &data) {
            let transfer = self.comm.runtime().send(&header, Mode::Standard, &data);
            self.sending.borrow_mut().push(transfer);
        }
        Ok(())
    }

    /// Runs `work` on the request, whose errors go to its communicator. It also gets whether the request is active.
    #[inline(always)]
    fn with<R>(
        mpi: &Process,
        request: Handle<Request>,
        side: Side,
        work: impl FnOnce(&Self, bool) -> Result<R>,
    ) -> Result<R> {
        let Some((this, active)) = Request::partitioned(mpi, request)?.filter(|(this, _)| this.side == side) else {
            fail!(
                Request,
                "request is not from {}",
                if side == Side::Sender { "MPI_Psend_init" } else { "MPI_Precv_init" }
            )
        };
        work(&this, active).map_err(|error| error.on(this.comm.handling()))
    }
}

/// Checks a partitioned buffer, and gives it with the number of partitions.
///
/// # Safety
/// As for [`Data::new`].
pub unsafe fn partitions(
    mpi: &Process,
    address: Address,
    partitions: usize,
    count: usize,
    datatype: &Rc<Datatype>,
) -> Result<(Data, usize)> {
    let Some(total) = count.checked_mul(partitions) else {
        fail!(Count, "{partitions} partitions of {count} elements do not fit in memory")
    };
    // SAFETY: the caller's contract.
    Ok((unsafe { Data::new(mpi, address, total, datatype.clone(), "buf") }?, partitions))
}

fn init(
    mpi: &Process,
    (data, partitions): (Data, usize),
    peer: Rank,
    tag: Tag,
    comm: &Rc<Comm>,
    side: Side,
) -> Result<Handle<Request>> {
    let mut missing = Vec::new();
    crate::ensure!(
        missing.try_reserve_exact(partitions).is_ok(),
        NoMem,
        "there is no memory for {partitions} partitions"
    );
    missing.resize(partitions, 0);
    let number = *comm.pairings.0.borrow_mut().entry((side, peer, tag)).and_modify(|count| *count += 1).or_default();
    let partitioned = Partitioned {
        context: comm.derive(Purpose::Partitions, derive_context(number, &[tag.0 as u64])),
        comm: comm.clone(),
        side,
        peer,
        tag,
        partition_bytes: data.bytes().checked_div(partitions).unwrap_or(0),
        data,
        partitions,
        sequence: Cell::new(0),
        round: Cell::new(0),
        held: Cell::default(),
        missing: RefCell::new(missing),
        unready: Cell::new(0),
        sending: RefCell::default(),
    };
    Request::persistent(mpi, Rc::new(Rounds(Rc::new(partitioned))))
}

pub fn psend_init(
    mpi: &Process,
    dest: Rank,
    tag: Tag,
    comm: &Rc<Comm>,
    _: Option<&Info>,
    buffer: Result<(Data, usize)>,
) -> Result<Handle<Request>> {
    header(comm, dest, tag)?;
    init(mpi, buffer?, dest, tag, comm, Side::Sender)
}

pub fn precv_init(
    mpi: &Process,
    source: Rank,
    tag: Tag,
    comm: &Rc<Comm>,
    _: Option<&Info>,
    buffer: Result<(Data, usize)>,
) -> Result<Handle<Request>> {
    ensure!(source != Rank::ANY, Rank, "source is MPI_ANY_SOURCE, which a partitioned receive cannot use");
    ensure!(tag != Tag::ANY, Tag, "tag is MPI_ANY_TAG, which a partitioned receive cannot use");
    wanted(comm, source, tag)?;
    init(mpi, buffer?, source, tag, comm, Side::Receiver)
}

pub fn pready_range(mpi: &Process, low: i32, high: i32, request: Handle<Request>) -> Result {
    Partitioned::with(mpi, request, Side::Sender, |this, active| {
        ensure!(active, Request, "request has not been started");
        this.send(low, high)
    })
}

/// Neighbouring partitions travel together.
pub fn pready(mpi: &Process, partitions: &[i32], request: Handle<Request>) -> Result {
    let mut runs = partitions.chunk_by(|earlier, later| earlier.checked_add(1) == Some(*later));
    runs.try_for_each(|run| pready_range(mpi, run[0], run[run.len() - 1], request))
}

pub fn parrived(mpi: &Process, request: Handle<Request>, partition: i32) -> Result<bool> {
    if request.is_null() {
        return Ok(true);
    }
    Partitioned::with(mpi, request, Side::Receiver, |this, active| {
        let partition = this.check_partition(partition)?;
        let has_arrived = || !active || this.missing.borrow()[partition] == 0;
        Ok(has_arrived() || this.comm.runtime().progress_until(has_arrived))
    })
}
