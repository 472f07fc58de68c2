//! The shared-memory transport.
//!
//! Each instance has one `memfd` segment that it receives in, which peers map when they first send. It holds an inbox
//! and a bounded number of fast rings, so a host's memory is linear in its ranks.

mod baton;
mod doorbell;
mod inbound;
mod outbound;
mod pairing;
mod platform;
mod ring;
mod segment;
mod shuttles;
mod single_copy;

use std::os::fd::AsFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use slab::Slab;
use weft_plugin_api::btl::{Armed, Contact, Endpoint, Event, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use weft_plugin_api::{
    Btl, Buffer, Error, Fallible, Host, Pause, Peer, RNone, ROption, RSliceMut, RSome, RVec, Region, Result, Settings,
    SharedPlace, tracing,
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use doorbell::{Bell, Doorbell};
use inbound::Inbound;
use outbound::{Outbound, Refusal};
use ring::{INLINE, LINE, Mark, Reservation};
use segment::{Geometry, Segment};
use single_copy::{Direction, Landmark};

pub const MANIFEST: &str = include_str!("manifest.toml");

/// In a key without a file, in the place of the offset.
const ONLY_IF_OWNER_IS_AWAY: u64 = 1;

#[repr(C)]
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
struct Address {
    file: u64,
    geometry: Geometry,
    bell: Bell,
    landmark: Landmark,
}

struct Connection {
    /// Absent if the peer had closed before it was reached.
    outbound: Option<Outbound>,
    peer: Peer,
    epoch: u32,
    address: Address,
    /// Whether the kernel lets this process into the peer's memory, once that has been tried.
    may_copy: Option<bool>,
}

/// The frame between `reserve` and `commit`.
struct Reserved {
    frame: Reservation,
    endpoint: Endpoint,
    /// The receiver's flag.
    asleep: NonNull<AtomicBool>,
}

pub struct Shm {
    connections: Slab<Connection>,
    reserved: Option<Reserved>,
    inbound: Inbound,
    host: Host,
    doorbell: Doorbell,
    address: Address,
    limits: Limits,
    single_copy: bool,
    /// Nanoseconds for each KiB.
    patience: usize,
    /// Takes the frames for peers that have closed.
    discarded: Vec<u8>,
    _landmark: Box<u64>,
}

impl Shm {
    pub fn open(host: Host, settings: &Settings) -> Result<Self> {
        let ring_size = settings.size("ring_size").next_power_of_two();
        let fragment = settings.size("fragment_size").min(ring_size / 4);
        let geometry = Geometry {
            fast_rings: settings.size("fast_rings") as u32,
            ring_size: ring_size as u32,
            shuttles: settings.size("shuttles") as u32,
            // For a fragment and its envelope.
            shuttle_size: (fragment.next_multiple_of(LINE) + LINE).min(shuttles::LONGEST_FRAME) as u32,
        };
        let (segment, file) = Segment::create(geometry)?;
        let doorbell = Doorbell::new()?;
        let landmark = Box::new(doorbell.bell.secret());
        let address = Address {
            file: host.share(file.as_fd())?,
            geometry,
            bell: doorbell.bell,
            landmark: Landmark::at(&landmark),
        };
        let limits = Limits {
            max_frame: ring_size / 4,
            fragment,
            eager_limit: settings.size("eager_limit"),
            shares_memory: true,
            costly_poll: false,
            holds_frames: false,
        };
        tracing::info!("opened with {} fast rings of {ring_size} bytes", geometry.fast_rings);
        Ok(Self {
            connections: Slab::new(),
            reserved: None,
            inbound: Inbound::new(segment, Pause::of_about(settings.size("baton_rest"))),
            host,
            doorbell,
            address,
            limits,
            single_copy: settings.boolean("single_copy"),
            patience: settings.size("patience"),
            discarded: Vec::new(),
            _landmark: landmark,
        })
    }

    fn attach(&self, contact: Contact<'_>) -> Result<Connection> {
        let address = Address::read_from_bytes(&contact.address).map_err(|_| Error::new("its address is malformed"))?;
        if (address.geometry.ring_size as usize) < 4 * self.limits.max_frame {
            return Err(Error::new("its btl_shm_ring_size is smaller than this rank's: give both the same"));
        }
        let file = self.host.fetch(contact.peer, address.file)?;
        let segment = file.map(|file| Segment::attach(&file, address.geometry)).transpose()?;
        let outbound = segment.map(|segment| Outbound::new(segment, self.host.identity.local_size - 1));
        Ok(Connection {
            outbound,
            peer: contact.peer,
            epoch: contact.epoch,
            address,
            may_copy: (!self.single_copy).then_some(false),
        })
    }

    /// Keeps a reservation for `commit`, and gives its start.
    #[inline(always)]
    fn keep(&mut self, reserved: Reserved) -> Option<NonNull<u8>> {
        NonNull::new(self.reserved.insert(reserved).frame.start)
    }

    /// Returns in a register: a slice would be copied through memory, behind stores that wait for the peer's cache.
    #[inline(never)]
    fn reserve_any(&mut self, endpoint: Endpoint, mark: Mark) -> Option<NonNull<u8>> {
        self.inbound.segment.state().pulse.beat();
        if let Connection { outbound: Some(outbound), peer, epoch, .. } = &mut self.connections[endpoint.0 as usize] {
            self.inbound.pair(outbound, *peer, *epoch);
            let asleep = NonNull::from(&outbound.segment.state().asleep);
            match outbound.reserve(mark, &self.host.identity) {
                Ok(frame) => return self.keep(Reserved { frame, endpoint, asleep }),
                Err(Refusal::Full) => return None,
                Err(Refusal::Closed) => {}
            }
        }
        self.discarded.resize(mark.bytes(), 0);
        NonNull::new(self.discarded.as_mut_ptr())
    }

    fn copy(&mut self, direction: Direction, local: Region, remote: Remote) -> Result<Started> {
        let connection = &mut self.connections[remote.endpoint.0 as usize];
        let Key([address, len, file, offset]) = remote.key;
        if remote.offset.checked_add(local.len()).is_none_or(|end| end as u64 > len) {
            return Err(Error::new("a one-sided call passes the end of the exposed memory"));
        }
        if file != 0 {
            let place = SharedPlace { file, offset: offset + remote.offset as u64 };
            let (theirs, mine) = (Buffer::from(self.host.attach(connection.peer, place, local.len())?), local.into());
            match direction {
                Direction::Read => Buffer::copy_from(&mine, &theirs),
                Direction::Write => theirs.copy_from(&mine),
            }
            return Ok(Started::Done);
        }
        // The kernel's copy is several times slower than two cores copying through a ring, but needs only one rank.
        let owner_helps = |owner: &Outbound| {
            let (theirs, ours) = (owner.segment.state(), self.inbound.segment.state());
            let patience = Duration::from_nanos((self.patience * (local.len() >> 10)) as u64);
            theirs.asleep.load(Ordering::Relaxed) || theirs.pulse.beats_within(patience, &ours.pulse)
        };
        let is_optional = offset == ONLY_IF_OWNER_IS_AWAY && connection.may_copy != Some(false);
        if is_optional && connection.outbound.as_ref().is_some_and(owner_helps) {
            return Ok(Started::Declined);
        }
        let landmark = connection.address.landmark;
        // Some memory, such as a device's, is closed to the kernel's copy although frames can carry it.
        let copied = *connection.may_copy.get_or_insert_with(|| landmark.is_visible())
            && landmark.copy(direction, local, address + remote.offset as u64).is_ok();
        Ok(if copied { Started::Done } else { Started::Declined })
    }
}

impl Btl for Shm {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn address(&self) -> RVec<u8> {
        self.address.as_bytes().into()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        if !contact.same_host || contact.name == self.host.identity.me {
            return Fallible::ROk(RNone);
        }
        self.attach(contact).map(|connection| RSome(Endpoint(self.connections.insert(connection) as u32))).into()
    }

    fn disconnect(&mut self, endpoint: Endpoint) {
        self.reserved = None;
        self.connections.remove(endpoint.0 as usize);
    }

    #[inline]
    fn reserve(&mut self, endpoint: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        let mark = Mark { len: len as u32, label: label.0 };
        let start = if len <= INLINE
            && let Some(Connection { outbound: Some(outbound), .. }) = self.connections.get_mut(endpoint.0 as usize)
            && let Some(frame) = outbound.reserve_short(mark)
        {
            let asleep = NonNull::from(&outbound.segment.state().asleep);
            self.keep(Reserved { frame, endpoint, asleep })
        } else {
            self.reserve_any(endpoint, mark)
        };
        // SAFETY: the reader has released these bytes, and no other writer has taken them.
        start.map(|start| unsafe { std::slice::from_raw_parts_mut(start.as_ptr(), len) }.into()).into()
    }

    #[inline]
    fn commit(&mut self, _: bool) {
        let Some(Reserved { frame, endpoint, asleep }) = self.reserved.take() else { return };
        // SAFETY: only `disconnect` unmaps a segment, and it forgets the reservation.
        unsafe {
            frame.commit();
            if asleep.as_ref().load(Ordering::Relaxed) {
                self.wake(endpoint);
            }
        }
    }

    #[inline]
    fn poll(&mut self) -> Event<'_> {
        match self.inbound.poll(&self.host) {
            Some((from, label, bytes)) => Event::Frame { from, label, bytes: bytes.into() },
            None => Event::None,
        }
    }

    fn arm(&mut self) -> Armed {
        self.inbound.release();
        // A sender has no fence between its frame and its look at this flag. The core's first short sleep covers that.
        self.inbound.segment.state().asleep.store(true, Ordering::SeqCst);
        if self.inbound.has_frame() { Armed::Ready } else { Armed::Descriptor(self.doorbell.descriptor()) }
    }

    fn disarm(&mut self) {
        self.inbound.segment.state().asleep.store(false, Ordering::Relaxed);
        self.doorbell.silence();
    }

    #[inline(never)]
    fn wake(&mut self, endpoint: Endpoint) {
        let connection = &self.connections[endpoint.0 as usize];
        let Some(outbound) = &connection.outbound else { return };
        let asleep = &outbound.segment.state().asleep;
        if asleep.load(Ordering::Relaxed) && asleep.swap(false, Ordering::AcqRel) {
            self.doorbell.ring(connection.address.bell);
        }
    }

    fn expose(&mut self, _: Endpoint, region: Region, purpose: Purpose) -> ROption<Key> {
        let place = self.host.locate(region);
        let kernel_copies = self.single_copy && (purpose == Purpose::Window || region.len() > self.limits.eager_limit);
        let offset = if purpose == Purpose::Window || self.host.identity.crowded { 0 } else { ONLY_IF_OWNER_IS_AWAY };
        let SharedPlace { file, offset } = place.unwrap_or(SharedPlace { file: 0, offset });
        (place.is_some() || kernel_copies)
            .then_some(Key([region.as_ptr() as u64, region.len() as u64, file, offset]))
            .into()
    }

    fn get(&mut self, from: Remote, into: Region, _: Receipt) -> Fallible<Started> {
        self.copy(Direction::Read, into, from).into()
    }

    fn put(&mut self, from: Region, to: Remote, _: Receipt) -> Fallible<Started> {
        self.copy(Direction::Write, from, to).into()
    }

    fn close(&mut self) -> Fallible<()> {
        self.inbound.segment.state().closed.store(true, Ordering::Relaxed);
        Fallible::ROk(())
    }
}
