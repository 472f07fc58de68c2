//! The open transports and the route to each peer, as the core lends them to a pml for one call.

use abi_stable::StableAbi;
use abi_stable::std_types::RVec;

use crate::btl::{Atomic, Endpoint, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use crate::{BtlV1, Fallible, Peer, Region, Result};

/// Frames and bytes in one direction. One-sided calls add their bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, StableAbi)]
pub struct Traffic {
    pub frames: u64,
    pub bytes: u64,
}

impl Traffic {
    #[inline]
    pub fn count_frame(&mut self, len: usize) {
        self.frames += 1;
        self.bytes += len as u64;
    }
}

/// One open transport.
#[repr(C)]
#[derive(StableAbi)]
pub struct Link {
    pub btl: BtlV1,
    pub limits: Limits,
    pub sent: Traffic,
    pub received: Traffic,
}

impl Link {
    pub fn new(btl: BtlV1) -> Self {
        Self { limits: btl.limits(), btl, sent: Traffic::default(), received: Traffic::default() }
    }
}

/// Which transport reaches a peer.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, StableAbi)]
pub struct Route {
    /// An index into [`Links::links`].
    pub link: u32,
    pub endpoint: Endpoint,
}

impl Route {
    pub const NONE: Self = Self { link: u32::MAX, endpoint: Endpoint(0) };
    /// To an instance that has closed. Frames are dropped.
    pub const CLOSED: Self = Self { link: u32::MAX - 1, endpoint: Endpoint(0) };
}

/// The way to every peer. A pml uses the methods; the fields are for the core and for test benches.
///
/// A peer without a route has no room. Asking for it makes the core connect before the next `progress`.
#[repr(C)]
#[derive(Default, StableAbi)]
pub struct Links {
    pub links: RVec<Link>,
    /// By peer, and no longer than it has to be.
    pub routes: RVec<Route>,
    /// Peers that were asked for while they had no route.
    pub wanted: RVec<Peer>,
    /// Whether a transport may be holding frames back.
    pub unpushed: bool,
    /// A bit for each link that was used lately. The core clears them.
    pub used: u64,
    /// One-sided calls whose `Done` event has yet to come.
    pub pending: usize,
}

impl Links {
    #[inline(always)]
    pub fn route(&self, peer: Peer) -> Route {
        self.routes.get(peer.index()).copied().unwrap_or(Route::NONE)
    }

    pub fn set_route(&mut self, peer: Peer, route: Route) {
        if self.routes.len() <= peer.index() {
            self.routes.resize(peer.index() + 1, Route::NONE);
        }
        self.routes[peer.index()] = route;
    }

    #[inline(always)]
    fn reach(&mut self, peer: Peer) -> Option<(&mut Link, Endpoint)> {
        let route = self.route(peer);
        let link = self.links.get_mut(route.link as usize);
        if link.is_none() && route != Route::CLOSED {
            want(&mut self.wanted, peer);
        }
        Some((link?, route.endpoint))
    }

    /// The limits of the transport to `peer`, once it has a route.
    #[inline(always)]
    pub fn limits(&mut self, peer: Peer) -> Option<&Limits> {
        Some(&self.reach(peer)?.0.limits)
    }

    /// The way to `peer`, once it has a route.
    #[inline(always)]
    pub fn lane(&mut self, peer: Peer) -> Option<Lane<'_>> {
        let Route { link: index, endpoint } = *self.routes.get(peer.index())?;
        let link = self.links.get_mut(index as usize)?;
        self.used |= 1u64.wrapping_shl(index);
        Some(Lane { link, endpoint, unpushed: &mut self.unpushed })
    }

    /// As [`Lane::send`], to any peer.
    #[inline(always)]
    pub fn send(&mut self, peer: Peer, label: Label, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        match self.lane(peer) {
            Some(lane) => lane.send(label, len, fill),
            None => self.reach(peer).is_none() && self.route(peer) == Route::CLOSED,
        }
    }

    /// Ends the sleep of a peer that has a route.
    #[inline]
    pub fn wake(&mut self, peer: Peer) {
        if let Some((link, endpoint)) = self.reach(peer) {
            link.btl.wake(endpoint);
        }
    }

    /// Exposes `region` on the transport that reaches `peer`.
    pub fn expose(&mut self, peer: Peer, region: Region, purpose: Purpose) -> Option<Key> {
        let (link, endpoint) = self.reach(peer)?;
        link.btl.expose(endpoint, region, purpose).into()
    }

    pub fn conceal(&mut self, peer: Peer, key: Key) {
        if let Some((link, _)) = self.reach(peer) {
            link.btl.conceal(key);
        }
    }

    pub fn get(&mut self, peer: Peer, key: Key, offset: usize, into: Region, receipt: Receipt) -> Result<Started> {
        self.one_sided(peer, key, offset, |link, remote| {
            counted(link.btl.get(remote, into, receipt), &mut link.received, into)
        })
    }

    pub fn put(&mut self, peer: Peer, key: Key, offset: usize, from: Region, receipt: Receipt) -> Result<Started> {
        self.one_sided(peer, key, offset, |link, remote| {
            counted(link.btl.put(from, remote, receipt), &mut link.sent, from)
        })
    }

    pub fn atomic(
        &mut self,
        peer: Peer,
        key: Key,
        offset: usize,
        update: Atomic,
        old: Region,
        receipt: Receipt,
    ) -> Result<Started> {
        self.one_sided(peer, key, offset, |link, remote| {
            counted(link.btl.atomic(update, remote, old, receipt), &mut link.sent, old)
        })
    }

    fn one_sided(
        &mut self,
        peer: Peer,
        key: Key,
        offset: usize,
        start: impl FnOnce(&mut Link, Remote) -> Result<Started>,
    ) -> Result<Started> {
        let Some((link, endpoint)) = self.reach(peer) else { return Ok(Started::NoRoom) };
        let (started, held) = (start(link, Remote { endpoint, key, offset }), link.limits.holds_frames);
        self.unpushed |= held;
        self.used |= 1u64.wrapping_shl(self.route(peer).link);
        self.pending += usize::from(started == Ok(Started::Pending));
        started
    }
}

/// The transport and endpoint of one peer.
pub struct Lane<'a> {
    link: &'a mut Link,
    endpoint: Endpoint,
    unpushed: &'a mut bool,
}

impl Lane<'_> {
    #[inline(always)]
    pub fn limits(&self) -> &Limits {
        &self.link.limits
    }

    /// Sends a frame of `len` bytes that `fill` writes in place. False means no room now, or a frame too long.
    #[inline(always)]
    pub fn send(self, label: Label, len: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Self { link, endpoint, unpushed } = self;
        if len > link.limits.max_frame {
            return false;
        }
        let Some(mut frame) = link.btl.reserve(endpoint, label, len).into_option() else { return false };
        fill(&mut frame[..len]);
        // The core pushes before it returns from any call that must not leave frames behind.
        link.btl.commit(true);
        link.sent.count_frame(len);
        *unpushed |= link.limits.holds_frames;
        true
    }
}

fn counted(started: Fallible<Started>, traffic: &mut Traffic, region: Region) -> Result<Started> {
    let started = started.into_result()?;
    if matches!(started, Started::Done | Started::Pending) {
        traffic.bytes += region.len() as u64;
    }
    Ok(started)
}

#[cold]
fn want(wanted: &mut RVec<Peer>, peer: Peer) {
    if wanted.last() != Some(&peer) {
        wanted.push(peer);
    }
}
