//! What an instance does for its plugins.

use std::os::fd::{BorrowedFd, IntoRawFd};
use std::rc::Rc;

use weft_plugin_api::{
    Error, Fallible, Host, Identity, Peer, PmlV1, ProcessName, ROption, RStr, RString, Region, Services, SharedPlace,
};

use crate::directory::Directory;
use crate::heap::Heap;

#[derive(Clone)]
pub(crate) struct Lender {
    pub directory: Rc<Directory>,
    pub heap: Rc<Heap>,
    pub epoch: u32,
}

impl Lender {
    pub fn host(&self, asked: bool) -> Host {
        let job = self.directory.bootstrap.job();
        let identity = Identity {
            me: job.me,
            epoch: self.epoch,
            job_size: job.size,
            local_size: job.local_size,
            crowded: job.crowded,
            host_name: job.host_name.as_str().into(),
            asked,
            secret: job.secret,
        };
        Host::new(identity, self.clone())
    }
}

impl Services for Lender {
    fn peer(&self, name: ProcessName) -> Peer {
        self.directory.peer(name)
    }

    fn describe(&self, peer: Peer) -> RString {
        self.directory.describe(peer).into()
    }

    fn share(&self, descriptor: i32) -> Fallible<u64> {
        // SAFETY: `Host::share` passes a descriptor that it has borrowed for this call.
        self.heap.share(unsafe { BorrowedFd::borrow_raw(descriptor) }).into()
    }

    fn fetch(&self, owner: Peer, file: u64) -> Fallible<ROption<i32>> {
        let fetched = self.directory.bootstrap.fetch(self.directory.name(owner), file);
        fetched.map(|file| file.map(IntoRawFd::into_raw_fd).into()).into()
    }

    fn has_closed(&self, peer: Peer, epoch: u32) -> bool {
        self.directory.has_closed(peer, epoch)
    }

    fn locate(&self, region: Region) -> ROption<SharedPlace> {
        self.heap.locate(region).into()
    }

    fn attach(&self, owner: Peer, place: SharedPlace, len: usize) -> Fallible<Region> {
        self.heap.attach(owner, place, len).map(|view| view.region()).into()
    }

    fn open_pml(&self, name: RStr<'_>) -> Fallible<PmlV1> {
        let open = || {
            let mca = weft_mca::process().map_err(Error::new)?;
            let named = mca.components().iter().find(|found| found.framework == "pml" && found.answers_to(&name));
            let component = named.ok_or_else(|| Error::new(format_args!("no pml component is named {name:?}")))?;
            crate::plugins::open(mca, component, true, self).map_err(|failure| failure.cause)
        };
        open().into()
    }
}
