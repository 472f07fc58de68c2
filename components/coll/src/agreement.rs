//! Finds collectives that the ranks call differently, without making any rank wait for another.
//!
//! Every message and every slot carries its collective's number and [`Digest`], which the reader compares with its
//! own. Where ranks wait for each other and nothing arrives, a stalled rank sends the one that it waits for a *notice*
//! of what it is doing. Where a message arrives that nobody wants, a later *sweep* finds it.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::fmt;

use weft_runtime::{Buffer, Envelope, Header, Mode, Outcome, Peer, derive_context};

use crate::digest::Digest;
use crate::{Cause, Communicator, Error, Form, Result};

/// How many of the last collectives a rank remembers.
const HISTORY: usize = 32;
/// A rank that never stalls reads its notices once in this many collectives, so that they do not pile up.
const NOTICE_INTERVAL: u64 = 256;

/// A tag holds the low bits of the collective's number, and these flags above them.
const NUMBER_BITS: u32 = 28;
const FROM_REMOTE_GROUP: i32 = 1 << NUMBER_BITS;
/// A notice that must not be answered.
const ANSWER: i32 = 2 << NUMBER_BITS;
/// A notice that its sender's collective has failed. It says why, since its receiver may be the first to report.
const GAVE_UP: i32 = 4 << NUMBER_BITS;

/// A rank of the communicator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Member {
    pub rank: usize,
    pub remote: bool,
}

impl Member {
    fn sender_of(message: &Outcome) -> Self {
        Self { rank: message.source as usize, remote: message.tag & FROM_REMOTE_GROUP != 0 }
    }
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "rank {}{}", self.rank, if self.remote { " of the remote group" } else { "" })
    }
}

pub(crate) struct Agreement {
    notices: u64,
    /// Of the collective that runs, or else of the last one.
    number: Cell<u64>,
    digest: Cell<Digest>,
    /// [`Digest::brief`] of the collective before, or 0 if that failed.
    previous: Cell<u8>,
    blocking: Cell<bool>,
    used_messages: Cell<bool>,
    /// Whom this collective has last sent a notice.
    asked: Cell<Option<Member>>,
    /// By number. None for a collective that failed, since that was reported.
    history: [Cell<Option<Digest>>; HISTORY],
    /// Notices about collectives that this rank has not reached.
    early: RefCell<Vec<(Outcome, String)>>,
}

impl Agreement {
    pub fn new(context: u64) -> Self {
        Self {
            notices: derive_context(context, &[u64::from_be_bytes(*b"collnote")]),
            number: Cell::new(0),
            digest: Cell::default(),
            previous: Cell::new(0),
            blocking: Cell::new(false),
            used_messages: Cell::new(false),
            asked: Cell::new(None),
            history: Default::default(),
            early: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn begin(&self, number: u64, digest: Digest, form: Form) {
        self.previous.set(self.recall(self.number.get()).map_or(0, Digest::brief));
        self.number.set(number);
        self.digest.set(digest);
        self.blocking.set(matches!(form, Form::Blocking | Form::Internal));
        self.asked.set(None);
        self.history[number as usize % HISTORY].set(Some(digest));
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.number.get()
    }

    #[inline]
    pub fn digest(&self) -> Digest {
        self.digest.get()
    }

    #[inline]
    pub fn previous(&self) -> u8 {
        self.previous.get()
    }

    #[inline]
    pub fn is_blocking(&self) -> bool {
        self.blocking.get()
    }

    #[inline]
    pub fn recall(&self, number: u64) -> Option<Digest> {
        let age = self.number.get().checked_sub(number)?;
        self.history[number as usize % HISTORY].get().filter(|_| age < HISTORY as u64)
    }

    /// Makes the rest of a collective that has failed carry another size.
    pub fn confess(&self, bytes: usize) {
        self.digest.update(|digest| digest.with_bytes(bytes));
    }

    fn forget(&self, number: u64) {
        self.history[number as usize % HISTORY].set(None);
    }

    /// The number of the collective that a tag names: the nearest one with those low bits.
    fn number_in(&self, tag: i32) -> u64 {
        let spare = i32::BITS - NUMBER_BITS;
        let distance = tag.wrapping_sub(self.number.get() as i32) << spare >> spare;
        self.number.get().wrapping_add_signed(distance.into())
    }
}

fn tag(number: u64, other: Member) -> i32 {
    number as i32 & (FROM_REMOTE_GROUP - 1) | if other.remote { FROM_REMOTE_GROUP } else { 0 }
}

fn anything_on(context: u64) -> Envelope {
    Envelope { context, source: Envelope::ANY, tag: Envelope::ANY }
}

/// Unread notices would stay in the pml's queue for good.
impl Drop for Communicator {
    fn drop(&mut self) {
        while self.discard(self.agreement.notices).is_some() {}
    }
}

impl Communicator {
    #[inline]
    pub(crate) fn peer(&self, member: Member) -> Peer {
        let members = self.remote.as_ref().filter(|_| member.remote).unwrap_or(&self.team.members);
        members.get(member.rank).expect("the engine checks ranks")
    }

    /// Labels a message of the collective that runs.
    #[inline]
    pub(crate) fn header(&self, to: Member) -> Header {
        let envelope = Envelope { source: self.team.rank as i32, ..self.envelope(to) };
        Header { envelope, stamp: self.agreement.digest().0, to: self.peer(to) }
    }

    #[inline]
    pub(crate) fn envelope(&self, from: Member) -> Envelope {
        self.agreement.used_messages.set(true);
        Envelope { context: self.team.context, source: from.rank as i32, tag: tag(self.agreement.number(), from) }
    }

    /// Checks what `other` says of the collective `number`, if this rank still remembers that.
    #[inline]
    pub(crate) fn compare(&self, number: u64, other: Member, theirs: Digest) -> Result {
        match self.agreement.recall(number) {
            Some(mine) if mine != theirs => {
                self.agreement.forget(number);
                Err(Error::mismatch(number, (self.team.rank, mine), (other, theirs)))
            }
            _ => Ok(()),
        }
    }

    /// Checks the length of one block.
    #[inline]
    pub(crate) fn compare_lens(&self, sender: Member, given: usize, taken: usize) -> Result {
        match given.cmp(&taken) {
            Ordering::Equal => Ok(()),
            Ordering::Greater => Err(self.wrong_len(Cause::TooLong, sender, given, taken)),
            Ordering::Less => Err(self.wrong_len(Cause::TooShort, sender, given, taken)),
        }
    }

    #[cold]
    pub(crate) fn wrong_len(&self, cause: Cause, sender: Member, given: impl fmt::Display, taken: usize) -> Error {
        let (call, me) = (self.agreement.digest(), self.team.rank);
        let sides = format_args!("in {call}, rank {me} takes {taken} bytes from {sender}, which gives {given}");
        Error::disagreement(cause, self.agreement.number(), sides)
    }

    /// Waits until `ready` gives something, which depends on `other`.
    #[inline]
    pub(crate) fn wait_for<T>(
        &self,
        other: Member,
        mut ready: impl FnMut() -> Option<T>,
    ) -> impl Future<Output = Result<T>> {
        self.runtime.until_some(move || match ready() {
            None if self.runtime.stalled() => self.inquire(other).err().map(Err),
            found => found.map(Ok),
        })
    }

    #[cold]
    fn inquire(&self, other: Member) -> Result {
        self.sweep(false)?;
        self.read_notices(true)?;
        if self.agreement.asked.replace(Some(other)) != Some(other) {
            self.notify(other, self.agreement.number(), self.agreement.digest(), 0, "");
        }
        Ok(())
    }

    fn notify(&self, to: Member, number: u64, digest: Digest, flag: i32, why: &str) {
        let envelope =
            Envelope { context: self.agreement.notices, source: self.team.rank as i32, tag: tag(number, to) | flag };
        let header = Header { envelope, stamp: digest.0, to: self.peer(to) };
        self.runtime.connect(header.to);
        // SAFETY: a send only reads, and this one is over when it returns.
        if !self.runtime.try_send(&header, &unsafe { Buffer::contiguous(why.as_ptr().cast_mut(), why.len()) }) {
            self.runtime.send(&header, Mode::Standard, &Buffer::EMPTY).detach();
        }
    }

    /// Takes the oldest unreceived message on a context out of the way.
    fn discard(&self, context: u64) -> Option<Outcome> {
        let claim = self.runtime.claim(&anything_on(context))?;
        self.runtime.receive_claimed(claim, &Buffer::EMPTY).detach();
        Some(claim.outcome)
    }

    /// The oldest notice, with its text.
    fn take_notice(&self) -> Option<(Outcome, String)> {
        let claim = self.runtime.claim(&anything_on(self.agreement.notices))?;
        let mut why = vec![0; claim.outcome.len];
        // SAFETY: a notice with a text came in one frame, so its receive is over when the call returns.
        let into = unsafe { Buffer::contiguous(why.as_mut_ptr(), why.len()) };
        let receive = self.runtime.receive_claimed(claim, &into);
        if why.is_empty() {
            receive.detach()
        } else {
            drop(receive)
        }
        Some((claim.outcome, String::from_utf8_lossy(&why).into()))
    }

    #[cold]
    fn read_notices(&self, running: bool) -> Result {
        let (agreement, mut result) = (&self.agreement, Ok(()));
        for (notice, why) in agreement.early.take().into_iter().chain(std::iter::from_fn(|| self.take_notice())) {
            let (number, other, theirs) =
                (agreement.number_in(notice.tag), Member::sender_of(&notice), Digest(notice.stamp));
            if number > agreement.number() {
                agreement.early.borrow_mut().push((notice, why));
            } else if number == agreement.number() && running {
                result = result.and_then(|()| self.compare(number, other, theirs));
                if notice.tag & GAVE_UP != 0 && result.is_ok() {
                    let why = if why.is_empty() { "it tells why" } else { &why };
                    result = Err(Error::new(Cause::Elsewhere, format_args!("{other} has given up {theirs}: {why}")));
                }
            } else if let Some(mine) = agreement.recall(number).filter(|mine| *mine != theirs)
                && notice.tag & (ANSWER | GAVE_UP) == 0
            {
                self.notify(other, number, mine, ANSWER, "");
            }
        }
        result
    }

    /// Looks for messages that no receive will take. The current collective can still take some unless it has `ended`.
    pub(crate) fn sweep(&self, ended: bool) -> Result {
        let current = self.agreement.number();
        while let Some(message) = self.runtime.probe(&anything_on(self.team.context)) {
            let (number, other) = (self.agreement.number_in(message.tag), Member::sender_of(&message));
            self.compare(number, other, Digest(message.stamp))?;
            if number > current || number == current && !ended {
                break;
            }
            self.discard(self.team.context);
            if let Some(call) = self.agreement.recall(number) {
                self.agreement.forget(number);
                let sides = format_args!("in {call}, {other} sent data that rank {} did not expect", self.team.rank);
                return Err(Error::disagreement(Cause::Root, number, sides));
            }
        }
        Ok(())
    }

    /// Ends the collective that runs.
    #[inline(always)]
    pub(crate) fn conclude(&self, result: Result) -> Result {
        if let Err(error) = &result {
            self.give_up(error);
            return result;
        }
        if self.agreement.number() % NOTICE_INTERVAL == NOTICE_INTERVAL - 1 {
            self.read_notices(false)?;
        }
        if self.agreement.used_messages.take() { self.sweep(true) } else { Ok(()) }
    }

    /// Tells everyone, so that under `MPI_ERRORS_RETURN` nobody is left waiting for this rank.
    #[cold]
    fn give_up(&self, error: &Error) {
        self.agreement.forget(self.agreement.number());
        if let Some(board) = self.board.get() {
            board.release(self);
        }
        if error.cause() != Cause::Elsewhere {
            let why = error.to_string();
            let local = (0..self.team.members.len()).filter(|rank| *rank != self.team.rank);
            let remote = 0..self.remote.as_ref().map_or(0, |members| members.len());
            let others = local
                .map(|rank| Member { rank, remote: false })
                .chain(remote.map(|rank| Member { rank, remote: true }));
            others
                .for_each(|other| self.notify(other, self.agreement.number(), self.agreement.digest(), GAVE_UP, &why));
        }
    }
}
