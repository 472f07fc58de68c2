//! The messages among the ranks of one file. They are asynchronous, so that a nonblocking access can use them, and
//! need no state beyond a context, so that opening a file costs a few messages.

use std::cell::Cell;
use std::rc::Rc;

use weft_plugin_api::io::Parcels;
use weft_runtime::{Buffer, Envelope, Header, Mode, Transfer};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Comm, Error, ErrorCode, Result};

/// The longest message or payload that an agreement carries.
const LONGEST: usize = 1000;

pub(super) struct Talk {
    pub comm: Rc<Comm>,
    started: Cell<u64>,
    finished: Cell<u64>,
}

/// What a rank knows so far in an agreement. It speaks for the lowest rank that failed, or else for the lowest.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Vote {
    least: u64,
    greatest: u64,
    code: i32,
    rank: u32,
    bytes: [u8; LONGEST],
}

const VOTE_HEADER: usize = size_of::<Vote>() - LONGEST;

impl Talk {
    pub fn new(comm: Rc<Comm>) -> Self {
        Self { comm, started: Cell::new(0), finished: Cell::new(0) }
    }

    /// Collective calls run one at a time, in the order in which they were started.
    pub async fn in_turn<R>(&self, steps: impl Future<Output = R>) -> R {
        let ticket = self.started.replace(self.started.get() + 1);
        self.comm.runtime().until(|| self.finished.get() == ticket).await;
        let outcome = steps.await;
        self.finished.set(ticket + 1);
        outcome
    }

    fn envelope(&self, source: u32) -> Envelope {
        Envelope { context: self.comm.messages().context, source: source as i32, tag: 0 }
    }

    /// # Safety
    /// The bytes stay as they are until the transfer is complete.
    unsafe fn send(&self, to: u32, bytes: &[u8]) -> Transfer {
        let to = self.comm.messages().members.get(to as usize).expect("a rank of the file");
        let header = Header { envelope: self.envelope(self.comm.rank()), stamp: 0, to };
        // SAFETY: the caller vouches for them, and a send only reads.
        let data = unsafe { Buffer::contiguous(bytes.as_ptr().cast_mut(), bytes.len()) };
        self.comm.runtime().send(&header, Mode::Standard, &data)
    }

    /// Sends to the rank `distance` below this one, and receives from the one as far above. Gives the length received.
    async fn shift(&self, distance: u32, out: &[u8], into: &mut [u8]) -> usize {
        let (rank, size, runtime) = (self.comm.rank(), self.comm.size(), self.comm.runtime());
        // SAFETY: both stay borrowed until their transfers have been awaited.
        let (sent, into) = unsafe {
            (self.send((rank + size - distance) % size, out), Buffer::contiguous(into.as_mut_ptr(), into.len()))
        };
        runtime.push();
        let received = runtime.receive(&self.envelope((rank + distance) % size), &into).await;
        sent.await;
        received.len
    }

    fn distances(&self) -> impl Iterator<Item = u32> {
        (0..self.comm.size().next_power_of_two().ilog2()).map(|step| 1 << step)
    }

    /// Waits for all ranks. Gives the error of the lowest one that failed, or else rank 0's bytes, once it is known that
    /// all gave the same number for the argument that `same` names.
    pub async fn decide(&self, same: (&str, u64), mine: Result<&[u8]>) -> Result<Vec<u8>> {
        let text = mine.as_ref().err().map(Error::to_string).unwrap_or_default();
        let bytes = mine.as_deref().unwrap_or(text.as_bytes());
        let mut len = bytes.len().min(LONGEST);
        let code = mine.as_ref().map_or_else(|error| error.code().0, |_| 0);
        let mut vote = Vote { least: same.1, greatest: same.1, code, rank: self.comm.rank(), bytes: [0; LONGEST] };
        vote.bytes[..len].copy_from_slice(&bytes[..len]);
        let mut heard = Vote::new_zeroed();
        for distance in self.distances() {
            let heard_len = self.shift(distance, &vote.as_bytes()[..VOTE_HEADER + len], heard.as_mut_bytes()).await;
            let bounds = (vote.least.min(heard.least), vote.greatest.max(heard.greatest));
            if (heard.code == 0, heard.rank) < (vote.code == 0, vote.rank) {
                len = heard_len.saturating_sub(VOTE_HEADER).min(LONGEST);
                (vote.code, vote.rank) = (heard.code, heard.rank);
                vote.bytes[..len].copy_from_slice(&heard.bytes[..len]);
            }
            (vote.least, vote.greatest) = bounds;
        }
        if vote.code != 0 && vote.rank != self.comm.rank() {
            let cause = String::from_utf8_lossy(&vote.bytes[..len]);
            return Err(Error::with_code(
                ErrorCode(vote.code),
                format_args!("on rank {} of the file: {cause}", vote.rank),
            ));
        }
        mine?;
        ensure!(vote.least == vote.greatest, NotSame, "the ranks differ in {}", same.0);
        Ok(vote.bytes[..len].to_vec())
    }

    /// Waits for all ranks, and fails on all if any failed or if they differ in `same`.
    pub async fn agree_on<T>(&self, same: (&str, u64), mine: Result<T>) -> Result<T> {
        self.decide(same, mine.as_ref().map(|_| &[][..]).map_err(Error::clone)).await?;
        mine
    }

    /// As [`Self::decide`], for a number.
    pub async fn first_says(&self, same: (&str, u64), mine: Result<u64>) -> Result<u64> {
        let told = self.decide(same, mine.as_ref().map(u64::as_bytes).map_err(Error::clone)).await?;
        let Ok(number) = u64::read_from_bytes(&told) else { fail!(NotSame, "rank 0 is in another collective call") };
        Ok(number)
    }

    pub async fn agree<T>(&self, mine: Result<T>) -> Result<T> {
        self.agree_on(("", 0), mine).await
    }

    /// Every rank's bytes, which have one length, in rank order.
    pub async fn gather(&self, mine: &[u8]) -> Vec<u8> {
        let mut all = vec![0; mine.len() * self.comm.size() as usize];
        all[..mine.len()].copy_from_slice(mine);
        for distance in self.distances() {
            let (known, rest) = all.split_at_mut(distance as usize * mine.len());
            let len = known.len().min(rest.len());
            self.shift(distance, &known[..len], &mut rest[..len]).await;
        }
        all.rotate_right(self.comm.rank() as usize * mine.len());
        all
    }

    /// Gives each rank its parcel, of any length.
    pub async fn exchange(&self, mut parcels: Parcels) -> Parcels {
        let (rank, size, runtime) = (self.comm.rank(), self.comm.size(), self.comm.runtime());
        let mut received: Parcels = parcels.iter().map(|_| Default::default()).collect();
        std::mem::swap(&mut received[rank as usize], &mut parcels[rank as usize]);
        // SAFETY: the parcels are left alone until the transfers have been awaited.
        let send = |to: u32| unsafe { self.send(to, &parcels[to as usize]) };
        let mut transfers: Vec<_> = (1..size).map(|distance| send((rank + distance) % size)).collect();
        runtime.push();
        for source in (1..size).map(|distance| (rank + size - distance) % size) {
            let claim = runtime.until_some(|| runtime.claim(&self.envelope(source))).await;
            let parcel = &mut received[source as usize];
            *parcel = vec![0; claim.outcome.len].into();
            // SAFETY: as above.
            transfers.push(
                runtime.receive_claimed(claim, &unsafe { Buffer::contiguous(parcel.as_mut_ptr(), parcel.len()) }),
            );
        }
        for transfer in transfers {
            transfer.await;
        }
        received
    }
}
