//! A simulated job, whose ranks are modules of one transport in this process.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::os::fd::{BorrowedFd, IntoRawFd, OwnedFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use weft_plugin_api::btl::{Contact, Endpoint, Event, Label, Receipt};
use weft_plugin_api::{BtlV1, Error, Fallible, Host, Identity, Peer, ProcessName, ROption, RString, Result, Services};

use super::Opener;
use crate::host::identity;

/// Far more than any step takes on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(20);
const SIZE: u32 = 4;

/// What a launcher would keep.
#[derive(Default)]
struct Launcher {
    /// With the rank and epoch of its owner.
    files: Vec<((u32, u32), OwnedFd)>,
    closed: HashSet<(u32, u32)>,
}

struct Lender {
    launcher: Rc<RefCell<Launcher>>,
    owner: (u32, u32),
}

impl Services for Lender {
    fn peer(&self, name: ProcessName) -> Peer {
        Peer(SIZE + name.rank % SIZE)
    }

    fn describe(&self, peer: Peer) -> RString {
        format!("rank {}", peer.0).into()
    }

    fn share(&self, descriptor: i32) -> Fallible<u64> {
        let files = &mut self.launcher.borrow_mut().files;
        // SAFETY: `Host::share` passes an open descriptor.
        let file = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned();
        file.map(|file| files.push((self.owner, file))).map(|()| files.len() as u64 - 1).map_err(Error::from).into()
    }

    fn fetch(&self, _owner: Peer, file: u64) -> Fallible<ROption<i32>> {
        let launcher = self.launcher.borrow();
        let file = launcher.files.get(file as usize).filter(|(owner, _)| !launcher.closed.contains(owner));
        let copy = file.map(|(_, file)| file.try_clone().map(IntoRawFd::into_raw_fd)).transpose();
        copy.map(Into::into).map_err(Error::from).into()
    }

    fn has_closed(&self, peer: Peer, epoch: u32) -> bool {
        self.launcher.borrow().closed.contains(&(peer.0, epoch))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Frame {
    pub from: u32,
    pub label: Label,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Rank {
    btl: Option<BtlV1>,
    epoch: u32,
    /// That of its last instance. A test may change it.
    pub address: Vec<u8>,
    /// By rank, with the epoch that each leads to.
    endpoints: HashMap<u32, (u32, Endpoint)>,
    pub frames: VecDeque<Frame>,
    pub receipts: Vec<Receipt>,
    /// Whether it is outside MPI, and so not polled.
    pub computing: bool,
}

pub struct Job<'a> {
    open: &'a Opener,
    launcher: Rc<RefCell<Launcher>>,
    pub ranks: Vec<Rank>,
}

impl<'a> Job<'a> {
    /// Opens the first `count` of four ranks.
    pub fn new(open: &'a Opener, count: u32) -> Result<Self> {
        let mut job = Self { open, launcher: Rc::default(), ranks: (0..SIZE).map(|_| Rank::default()).collect() };
        (0..count).try_for_each(|rank| job.open(rank))?;
        Ok(job)
    }

    pub fn rank(&mut self, rank: u32) -> &mut Rank {
        &mut self.ranks[rank as usize]
    }

    pub fn btl(&mut self, rank: u32) -> &mut BtlV1 {
        self.rank(rank).btl.as_mut().expect("the rank is open")
    }

    pub fn open(&mut self, rank: u32) -> Result<()> {
        let epoch = self.rank(rank).epoch + 1;
        let lender = Lender { launcher: self.launcher.clone(), owner: (rank, epoch) };
        let btl = (self.open)(Host::new(Identity { epoch, ..identity(rank, SIZE) }, lender))?;
        *self.rank(rank) = Rank { address: btl.address().into(), btl: Some(btl), epoch, ..Rank::default() };
        Ok(())
    }

    /// Says farewell and closes, as a finalize does.
    pub fn close(&mut self, rank: u32) -> Result<()> {
        self.until("farewell never gave true", |job| Ok(job.btl(rank).farewell()))?;
        let owner = (rank, self.rank(rank).epoch);
        self.launcher.borrow_mut().closed.insert(owner);
        self.abandon(rank)
    }

    /// Closes without telling anyone, as after a crash.
    pub fn abandon(&mut self, rank: u32) -> Result<()> {
        self.rank(rank).btl.take().map_or(Ok(()), |mut btl| btl.close().into())
    }

    pub fn close_all(mut self) -> Result<()> {
        self.ranks.iter_mut().for_each(|rank| rank.computing = false);
        (0..SIZE).try_for_each(|rank| if self.rank(rank).btl.is_some() { self.close(rank) } else { Ok(()) })
    }

    /// The endpoint that leads to the last instance of `to`, if the transport reaches it.
    pub fn reach(&mut self, from: u32, to: u32) -> Result<Option<Endpoint>> {
        let epoch = self.rank(to).epoch;
        match self.rank(from).endpoints.get(&to).copied() {
            Some((known, endpoint)) if known == epoch => return Ok(Some(endpoint)),
            Some((_, stale)) => self.btl(from).disconnect(stale),
            None => {}
        }
        let (name, address) = (identity(to, SIZE).me, self.rank(to).address.clone());
        let contact = Contact { peer: Peer(to), name, epoch, same_host: true, address: address[..].into() };
        let endpoint = self.btl(from).connect(contact).into_result()?.into_option();
        self.rank(from).endpoints.extend(endpoint.map(|endpoint| (to, (epoch, endpoint))));
        Ok(endpoint)
    }

    pub fn endpoint(&mut self, from: u32, to: u32) -> Result<Endpoint> {
        self.reach(from, to)?.ok_or_else(|| Error::new(format_args!("rank {from} no longer reaches rank {to}")))
    }

    /// Commits a frame, if there is room.
    pub fn try_send(&mut self, from: u32, to: u32, label: Label, bytes: &[u8], more: bool) -> Result<bool> {
        let endpoint = self.endpoint(from, to)?;
        let btl = self.btl(from);
        let Some(mut room) = btl.reserve(endpoint, label, bytes.len()).into_option() else { return Ok(false) };
        ensure!(room.len() == bytes.len(), "reserve gave {} bytes for a frame of {}", room.len(), bytes.len());
        room.copy_from_slice(bytes);
        btl.commit(more && btl.limits().holds_frames);
        Ok(true)
    }

    pub fn send(&mut self, from: u32, to: u32, label: Label, bytes: &[u8]) -> Result<()> {
        self.until("room for a frame never came back", |job| job.try_send(from, to, label, bytes, true))
    }

    /// Waits for the next frame from `from`, and compares it.
    pub fn expect(&mut self, from: u32, to: u32, label: Label, bytes: &[u8]) -> Result<()> {
        let next = |job: &mut Self| job.rank(to).frames.iter().position(|frame| frame.from == from);
        self.until("a frame never arrived, or not from its sender", |job| Ok(next(job).is_some()))?;
        let frame = next(self).and_then(|place| self.rank(to).frames.remove(place)).expect("it was just found");
        let (got, wanted) = ((frame.label, frame.bytes.len()), (label, bytes.len()));
        ensure!(got == wanted, "a frame of (label, length) {got:?} arrived in the place of {wanted:?}");
        ensure!(frame.bytes == bytes, "a frame of {} bytes arrived changed, or out of order", bytes.len());
        Ok(())
    }

    /// Polls once, and says whether that found anything.
    pub fn poll(&mut self, rank: u32) -> Result<bool> {
        let Rank { btl: Some(btl), frames, receipts, computing: false, .. } = self.rank(rank) else { return Ok(false) };
        match btl.poll() {
            Event::None => return Ok(false),
            Event::Frame { from, label, bytes } => {
                frames.push_back(Frame { from: from.0, label, bytes: bytes.to_vec() })
            }
            Event::Done(receipt) => receipts.push(receipt),
            Event::Failed { peer, cause } => {
                return Err(Error::new(format_args!("rank {rank} lost rank {}: {cause}", peer.0)));
            }
            Event::Busy => {}
        }
        Ok(true)
    }

    /// Pushes and polls every rank that is inside MPI, once.
    pub fn turn(&mut self) -> Result<()> {
        for rank in 0..SIZE {
            if let Rank { btl: Some(btl), computing: false, .. } = self.rank(rank) {
                btl.push();
            }
            self.poll(rank)?;
        }
        Ok(())
    }

    /// Takes turns until `done`, or fails with `complaint`.
    pub fn until(&mut self, complaint: &str, mut done: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        while !done(self)? {
            ensure!(start.elapsed() < PATIENCE, "{complaint}");
            self.turn()?;
            std::thread::yield_now();
        }
        Ok(())
    }

    /// Makes sure that nothing more arrives.
    pub fn expect_silence(&mut self) -> Result<()> {
        (0..100).try_for_each(|_| self.turn())?;
        let extra: usize = self.ranks.iter().map(|rank| rank.frames.len() + rank.receipts.len()).sum();
        ensure!(extra == 0, "{extra} frames or receipts came twice, or were never sent");
        Ok(())
    }
}
