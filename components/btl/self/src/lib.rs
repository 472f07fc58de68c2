//! The transport from a process to itself: a queue of frames, and one copy for long messages.

use std::collections::VecDeque;

use weft_plugin_api::btl::{Armed, Contact, Endpoint, Event, Key, Label, Limits, Purpose, Receipt, Remote, Started};
use weft_plugin_api::{
    Btl, Buffer, Error, Fallible, Host, Peer, ProcessName, RNone, ROption, RSliceMut, RSome, RVec, Region, Result,
    Settings,
};

pub const MANIFEST: &str = include_str!("manifest.toml");

const MAX_FRAME: usize = 64 << 10;
/// Bytes that may wait before there is no room.
const CAPACITY: usize = 4 * MAX_FRAME;

pub struct Loopback {
    me: ProcessName,
    /// Frames are added to one batch while those of the other are handed out.
    filling: Vec<u8>,
    draining: Vec<u8>,
    drained: usize,
    frames: VecDeque<(Label, usize)>,
    exposed: Vec<Option<Region>>,
    concealed: Vec<usize>,
}

impl Loopback {
    pub fn open(host: Host, _: &Settings) -> Result<Self> {
        Ok(Self {
            me: host.identity.me,
            filling: Vec::new(),
            draining: Vec::new(),
            drained: 0,
            frames: VecDeque::new(),
            exposed: Vec::new(),
            concealed: Vec::new(),
        })
    }

    fn copy(&self, at: Remote, len: usize, copy: impl FnOnce(Buffer)) -> Fallible<Started> {
        let exposed = self.exposed.get(at.key.0[0] as usize).copied().flatten();
        let part = exposed.and_then(|region| region.part(at.offset, len));
        part.map(|part| copy(part.into())).map(|()| Started::Done).ok_or_else(|| Error::new("no such memory")).into()
    }
}

impl Btl for Loopback {
    fn limits(&self) -> Limits {
        Limits {
            max_frame: MAX_FRAME,
            fragment: MAX_FRAME / 4,
            eager_limit: MAX_FRAME,
            shares_memory: false,
            // Nothing arrives but what was sent.
            costly_poll: true,
            holds_frames: false,
        }
    }

    fn address(&self) -> RVec<u8> {
        RVec::new()
    }

    fn connect(&mut self, contact: Contact<'_>) -> Fallible<ROption<Endpoint>> {
        Fallible::ROk((contact.name == self.me).then_some(Endpoint(0)).into())
    }

    fn disconnect(&mut self, _: Endpoint) {}

    fn reserve(&mut self, _: Endpoint, label: Label, len: usize) -> ROption<RSliceMut<'_, u8>> {
        let start = self.filling.len();
        if start + len + self.frames.len() > CAPACITY {
            return RNone;
        }
        self.frames.push_back((label, len));
        self.filling.resize(start + len, 0);
        RSome((&mut self.filling[start..]).into())
    }

    fn commit(&mut self, _: bool) {}

    fn poll(&mut self) -> Event<'_> {
        let Some((label, len)) = self.frames.pop_front() else { return Event::None };
        if self.drained == self.draining.len() {
            self.draining.clear();
            self.drained = 0;
            std::mem::swap(&mut self.draining, &mut self.filling);
        }
        self.drained += len;
        Event::Frame { from: Peer(self.me.rank), label, bytes: self.draining[self.drained - len..self.drained].into() }
    }

    fn arm(&mut self) -> Armed {
        if self.frames.is_empty() { Armed::Quiet } else { Armed::Ready }
    }

    fn expose(&mut self, _: Endpoint, region: Region, _: Purpose) -> ROption<Key> {
        let place = self.concealed.pop().unwrap_or_else(|| {
            self.exposed.push(None);
            self.exposed.len() - 1
        });
        self.exposed[place] = Some(region);
        RSome(Key([place as u64, 0, 0, 0]))
    }

    fn conceal(&mut self, key: Key) {
        self.exposed[key.0[0] as usize] = None;
        self.concealed.push(key.0[0] as usize);
    }

    fn get(&mut self, from: Remote, into: Region, _: Receipt) -> Fallible<Started> {
        self.copy(from, into.len(), |source| Buffer::from(into).copy_from(&source))
    }

    fn put(&mut self, from: Region, to: Remote, _: Receipt) -> Fallible<Started> {
        self.copy(to, from.len(), |target| target.copy_from(&from.into()))
    }
}
