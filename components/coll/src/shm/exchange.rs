//! Gather, scatter, alltoall and the neighbourhood collectives on boards.
//!
//! Each rank posts a [`Stream`], which goes on in further steps if it outgrows the first. Only a block's two ends know its
//! size, so they alone decide to send a long one as a message.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

use weft_plugin_api::{Buffer, Region, prefetch};

use super::Session;
use super::face::LINE;
use super::session::Room;
use super::stream::{Entry, Readers, Stream, overlap};
use crate::memory::Bytes;
use crate::side::Side;
use crate::{Cause, Error, Result, messages};

/// While the next block has not come, later ones of this length are worth looking for.
const WORTH_OVERTAKING: usize = 8 << 10;
const LINES_OF_SHORT_POST: usize = 5;

/// One rank's part.
#[derive(Clone, Copy)]
pub(crate) struct Exchange<'a> {
    session: Session<'a>,
    stream: Stream<'a>,
    receive: Side<'a>,
}

/// How far a rank has come with its incoming edges.
#[derive(Default)]
struct Intake {
    /// The first whose block it has not taken, and whether it has waited for that.
    next: usize,
    has_waited: bool,
    /// A bit for each of the first edges whose block overtook.
    overtaken: u64,
    /// The longest stream that it has seen.
    longest: usize,
    /// The blocks that pass the first step: their writers, and their places.
    unfinished: Vec<(usize, Range<usize>, Buffer)>,
    /// A block of the wrong size is left out, so that this rank stays in step with the others.
    fault: Option<Error>,
}

impl<'a> Exchange<'a> {
    /// There is none if not even the tables would fit.
    #[inline(always)]
    pub fn new(session: Session<'a>, readers: Readers, send: Side<'a>, receive: Side<'a>) -> Option<Self> {
        Some(Self { session, stream: Stream::new(session, readers, send)?, receive })
    }

    /// The longest block that is posted.
    #[inline(always)]
    pub fn limit(self) -> usize {
        self.stream.limit
    }

    #[inline(always)]
    pub fn needs_messages(self) -> bool {
        self.stream.send.longest().max(self.receive.longest()) > self.limit()
    }

    #[inline(always)]
    fn first_window(self) -> Range<usize> {
        0..self.session.capacity()
    }

    #[inline(always)]
    pub fn try_room(self) -> Option<Room> {
        self.session.try_room(self.stream.len.min(self.session.capacity())).ok()
    }

    #[inline(always)]
    fn post(self, room: Room) {
        self.stream.write(room.bytes, &self.first_window());
        self.session.publish(room);
    }

    /// Moves this rank's own block, unless that is long, while the others' are on their way.
    #[inline(always)]
    fn begin_intake(self) -> Intake {
        let host = self.session.host;
        self.session.prefetch_posts(self.receive.ranks(), self.session.last_step());
        let fault = match (self.stream.send.block(host.rank), self.receive.block(host.rank)) {
            (Some(from), Some(to)) if from.len().min(to.len()) > self.limit() => None,
            (from, to) => host.copy_own(from, to).err(),
        };
        Intake { longest: self.stream.len, fault, ..Intake::default() }
    }

    /// Takes the blocks of the first step, and releases it. Or it stops at a rank whose post must be waited for.
    #[inline(always)]
    fn take_posted(self, intake: &mut Intake) -> Result<Option<usize>> {
        let (session, step, edges) = (self.session, self.session.last_step(), self.receive.edges(self.session.host));
        let writer = |index| self.receive.edge(session.host, index).rank;
        while intake.next < edges {
            let is_open = |index: usize| intake.overtaken.unbounded_shr(index as u32) & 1 == 0;
            let mut index = intake.next;
            if !is_open(index) {
                intake.next += 1;
                continue;
            }
            if !std::mem::take(&mut intake.has_waited) && !session.is_there_and_alike(writer(index), step) {
                let end = if self.receive.longest() < WORTH_OVERTAKING { 0 } else { edges.min(u64::BITS as usize) };
                match (index + 1..end).find(|later| is_open(*later) && session.is_there_and_alike(writer(*later), step))
                {
                    Some(later) => (index, intake.overtaken) = (later, intake.overtaken | 1 << later),
                    None if session.has_posted_alike(writer(index), step) => {}
                    None => {
                        intake.has_waited = true;
                        return Ok(Some(writer(index)));
                    }
                }
            }
            intake.next += usize::from(index == intake.next);
            self.take(index, intake)?;
        }
        if let Side::All(_) = self.receive {
            session.saw_all(step);
        }
        session.release();
        Ok(None)
    }

    #[inline(always)]
    fn take(self, index: usize, intake: &mut Intake) -> Result {
        let (session, edge) = (self.session, self.receive.edge(self.session.host, index));
        let (post, block) = (session.posted(edge.rank, session.last_step()), self.receive.block_at(edge.block));
        if session.host.size > 2 {
            // A short block can then travel with the table that says where it is.
            (1..LINES_OF_SHORT_POST)
                .filter_map(|line| post.part(line * LINE, 1))
                .for_each(|line| prefetch::for_reading(line.as_ptr()));
        }
        let (len, entry) = self.stream.look_up(post, edge).ok_or_else(|| lacks_edge(session, edge.rank))?;
        intake.longest = intake.longest.max(len);
        match self.place(edge.rank, entry, block.len()) {
            Ok(place) if place.end <= session.capacity() => post.cut(place).unpack_into(&block, 0),
            Ok(place) => {
                take_part(post, &place, &self.first_window(), &block);
                intake.unfinished.push((edge.rank, place, block));
            }
            Err(error) => drop(intake.fault.get_or_insert(error)),
        }
        Ok(())
    }

    /// Where a block of `len` bytes lies in the stream of `from`. A long one takes no place.
    #[inline(always)]
    fn place(self, from: usize, entry: Entry, len: usize) -> Result<Range<usize>> {
        let host = self.session.host;
        match entry.place() {
            None if len > self.limit() => Ok(0..0),
            None => Err(host.comm.wrong_len(Cause::TooLong, host.member(from), "many more", len)),
            Some(place) => host.comm.compare_lens(host.member(from), place.len(), len).map(|()| place),
        }
    }

    /// The steps after the first.
    async fn go_on(self, longest: usize, unfinished: Vec<(usize, Range<usize>, Buffer)>) -> Result {
        let session = self.session;
        for window in crate::blocks::pieces(longest, session.capacity()).skip(1) {
            let room = session.room(self.stream.len.min(window.end).saturating_sub(window.start)).await?;
            self.stream.write(room.bytes, &window);
            session.publish(room);
            for (from, place, block) in unfinished.iter().filter(|(_, place, _)| overlap(place, &window).is_some()) {
                session.await_post(*from, session.last_step()).await?;
                take_part(session.posted(*from, session.last_step()), place, &window, block);
            }
            session.release();
        }
        Ok(())
    }

    /// For a blocking call that needs no messages. Only a rank that has to wait pays for a future.
    #[inline(always)]
    pub fn run(self, room: Room) -> Result {
        #[inline(never)]
        fn wait(session: Session<'_>, rank: usize) -> Result {
            session.host.comm.runtime.block_on(session.watch_for_post(rank, session.last_step()))
        }
        #[inline(never)]
        fn go_on(this: Exchange<'_>, longest: usize, unfinished: Vec<(usize, Range<usize>, Buffer)>) -> Result {
            this.session.host.comm.runtime.block_on(this.go_on(longest, unfinished))
        }
        self.post(room);
        let mut intake = self.begin_intake();
        while let Some(rank) = self.take_posted(&mut intake)? {
            wait(self.session, rank)?;
        }
        if intake.longest > self.session.capacity() {
            go_on(self, intake.longest, intake.unfinished)?;
        }
        intake.fault.map_or(Ok(()), Err)
    }

    pub async fn perform(self) -> Result {
        let session = self.session;
        self.post(session.room(self.stream.len.min(session.capacity())).await?);
        // The long blocks start now, or those that arrive during the step would be copied twice.
        let (is_long, mut messages) = (|block: &Buffer| block.len() > self.limit(), None);
        if self.needs_messages() {
            let mut rest = Box::pin(messages::exchange_where(session.host, self.stream.send, self.receive, &is_long));
            match poll_fn(|context| Poll::Ready(rest.as_mut().poll(context))).await {
                Poll::Ready(result) => result?,
                Poll::Pending => messages = Some(rest),
            }
        }
        let mut intake = self.begin_intake();
        while let Some(rank) = self.take_posted(&mut intake)? {
            session.watch_for_post(rank, session.last_step()).await?;
        }
        if intake.longest > session.capacity() {
            Box::pin(self.go_on(intake.longest, intake.unfinished)).await?;
        }
        match (intake.fault, messages) {
            (Some(error), _) => Err(error),
            (None, Some(rest)) => rest.await,
            (None, None) => Ok(()),
        }
    }
}

/// Takes what a post with `window` of its stream has of the block at `place`.
fn take_part(post: Region, place: &Range<usize>, window: &Range<usize>, block: &Buffer) {
    if let Some((part, position)) = overlap(place, window) {
        post.cut(part).unpack_into(block, position);
    }
}

#[cold]
fn lacks_edge(session: Session<'_>, from: usize) -> Error {
    let host = session.host;
    let (agreement, me, other) = (&host.comm.agreement, host.comm.team.rank, host.member(from));
    let sides = format_args!("in {}, {other} has fewer edges to rank {me} than that expects", agreement.digest());
    Error::disagreement(Cause::TooShort, agreement.number(), sides)
}
