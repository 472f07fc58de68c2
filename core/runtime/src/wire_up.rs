//! Finding peers: each instance publishes a card, and fetches a peer's card when it first needs a route.

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weft_bootstrap::HostId;
use weft_plugin_api::btl::Contact;
use weft_plugin_api::links::Route;
use weft_plugin_api::{Error, Peer, ProcessName, Result};

use crate::directory::Directory;
use crate::{Members, Runtime};

/// How to reach one instance.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Card {
    epoch: u32,
    /// A component's name and address, for each link in order.
    addresses: Vec<(String, Vec<u8>)>,
}

impl Card {
    pub fn of(directory: &Directory, peer: Peer) -> Result<Self> {
        let card = directory.bootstrap.lookup(directory.name(peer))?;
        if card.is_empty() { Ok(Self::default()) } else { postcard::from_bytes(&card).map_err(Error::new) }
    }

    pub fn is_open(&self, epoch: u32) -> bool {
        self.epoch == epoch && !self.addresses.is_empty()
    }

    fn btls(&self) -> String {
        self.addresses.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(",")
    }
}

/// What a member brings to a meeting.
#[derive(Serialize, Deserialize)]
struct Greeting {
    epoch: u32,
    shares_memory: bool,
    /// The components of the frameworks that all must choose alike.
    choices: String,
    value: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Acquaintances {
    pub card: Card,
    /// The instance that each route leads to.
    epochs: HashMap<Peer, u32>,
    /// Peers that differ from this process in whether they have a transport that shares memory.
    unlike: HashSet<Peer>,
    /// Peers of other jobs that are likely to close.
    parted: HashSet<Peer>,
}

/// The result of [`Runtime::meet`].
pub struct Meeting {
    /// The same on every member, and new: a context id.
    pub nonce: u64,
    /// Runs of equal values in the members' order, as (how many members, value).
    pub values: Vec<(u32, Vec<u8>)>,
}

/// Processes in one domain can map each other's heaps. Every process sees the same domains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Domain {
    Host(HostId),
    Alone(ProcessName),
}

impl Runtime {
    pub(crate) fn add_to_card(&self, name: &str, address: Vec<u8>) {
        let card = &mut self.acquaintances.borrow_mut().card;
        card.epoch = self.lender.epoch;
        card.addresses.push((name.to_owned(), address));
    }

    pub(crate) fn publish(&self) -> Result<()> {
        let card = postcard::to_stdvec(&self.acquaintances.borrow().card).map_err(Error::new)?;
        self.directory.bootstrap.publish(&card)
    }

    pub(crate) fn withdraw_card(&self) -> Result<()> {
        self.acquaintances.borrow_mut().card = Card { epoch: self.lender.epoch, addresses: Vec::new() };
        self.publish()
    }

    /// The names of the open transports, in the order of their links.
    pub fn transport_names(&self) -> Vec<String> {
        self.acquaintances.borrow().card.addresses.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Gives `peer` a route, or ends the job with the reason why it has none.
    #[inline(always)]
    pub fn connect(&self, peer: Peer) {
        if self.fabric.borrow().wiring.links.route(peer).link == Route::NONE.link {
            self.find_route(peer);
        }
    }

    /// As [`Self::connect`], for a message, which must not be dropped.
    #[inline(always)]
    pub(crate) fn connect_to_open(&self, peer: Peer) {
        self.connect(peer);
        if self.fabric.borrow().wiring.links.route(peer) == Route::CLOSED {
            self.fail_to_send(peer);
        }
    }

    #[cold]
    pub(crate) fn fail_to_send(&self, to: Peer) -> ! {
        self.fail(&format!("cannot send to {}: it has finalized", self.describe(to)))
    }

    /// Whether the instance that the route to `peer` leads to has closed.
    pub(crate) fn has_closed(&self, peer: Peer) -> bool {
        let epoch = self.acquaintances.borrow().epochs.get(&peer).copied();
        epoch.is_some_and(|epoch| self.directory.has_closed(peer, epoch))
    }

    /// Each peer that has a route, with the epoch that it leads to.
    pub(crate) fn routed_instances(&self) -> Vec<(Peer, u32)> {
        self.acquaintances.borrow().epochs.iter().map(|(&peer, &epoch)| (peer, epoch)).collect()
    }

    #[cold]
    pub(crate) fn connect_wanted(&self) {
        let wanted = std::mem::take(&mut self.fabric.borrow_mut().wiring.links.wanted);
        wanted.into_iter().for_each(|peer| self.connect(peer));
    }

    #[cold]
    fn find_route(&self, peer: Peer) {
        if let Err(cause) = self.try_route(peer) {
            self.directory.fail(&format!("cannot reach {}: {cause}", self.directory.describe(peer)));
        }
    }

    fn try_route(&self, peer: Peer) -> Result<()> {
        let name = self.directory.name(peer);
        let mut known = self.acquaintances.borrow_mut();
        let theirs = match peer == self.me() {
            true => known.card.clone(),
            false => Card::of(&self.directory, peer)?,
        };
        let links = &mut self.fabric.borrow_mut().wiring.links;
        if !theirs.is_open(theirs.epoch) {
            links.set_route(peer, Route::CLOSED);
            known.epochs.insert(peer, theirs.epoch);
            return Ok(());
        }
        let same_host = self.directory.is_local(peer);
        for (link, (btl, _)) in known.card.addresses.iter().enumerate() {
            let Some((_, address)) = theirs.addresses.iter().find(|(offered, _)| offered == btl) else { continue };
            let contact = Contact { peer, name, epoch: theirs.epoch, same_host, address: address.as_slice().into() };
            let connected = links.links[link].btl.connect(contact).into_result();
            if let Some(endpoint) = connected.map_err(|cause| cause.during(format_args!("btl {btl}")))?.into() {
                tracing::info!(target: "weft_btl", "{} is reached by {btl}", self.directory.describe(peer));
                links.set_route(peer, Route { link: link as u32, endpoint });
                known.epochs.insert(peer, theirs.epoch);
                return Ok(());
            }
        }
        Err(Error::new(format_args!(
            "no btl leads there\n  this rank has {}, and that one, on {} host, has {}\n  \
             give both a btl that connects them, as in --mca btl {}",
            known.card.btls(),
            if same_host { "the same" } else { "another" },
            theirs.btls(),
            if same_host { "shm" } else { "shm,tcp" },
        )))
    }

    /// An allgather through the launcher, which needs no communicator. Afterwards, routes lead to the instances that
    /// took part. The nth meeting of these members under `key` meets the others' nth.
    pub async fn meet(&self, key: &str, members: &Members, value: &[u8]) -> Result<Meeting> {
        let bootstrap = &self.directory.bootstrap;
        let whole_job = *members == Members::whole_job(bootstrap.job().size);
        if !whole_job && members.iter().any(|peer| !self.directory.is_local(peer)) {
            self.open_network()?;
        }
        let mine = Greeting {
            epoch: self.lender.epoch,
            shares_memory: self.has_shared_memory(),
            choices: self.choices.clone(),
            value: value.to_vec(),
        };
        let greeting = postcard::to_stdvec(&mine).map_err(Error::new)?;
        let ticket = if whole_job {
            bootstrap.start_exchange(key, weft_bootstrap::Members::WholeJob, &greeting)?
        } else {
            let names: Vec<_> = members.iter().map(|peer| self.directory.name(peer)).collect();
            bootstrap.start_exchange(key, weft_bootstrap::Members::Listed(&names), &greeting)?
        };
        let gathered = self.until_launcher(|| bootstrap.test_exchange(ticket).transpose()).await?;

        let mut meeting = Meeting { nonce: gathered.nonce, values: Vec::new() };
        let mut peers = members.iter();
        for (count, greeting) in gathered.runs {
            let theirs: Greeting = postcard::from_bytes(&greeting).map_err(Error::new)?;
            for peer in peers.by_ref().take(count as usize) {
                self.get_acquainted(peer, &theirs, &mine)?;
            }
            meeting.values.push((count, theirs.value));
        }
        Ok(meeting)
    }

    fn get_acquainted(&self, peer: Peer, theirs: &Greeting, mine: &Greeting) -> Result<()> {
        if theirs.choices != mine.choices {
            return Err(Error::new(format_args!(
                "{} chose other components than this rank\n  here: {}\n  there: {}\n  give every rank the same",
                self.directory.describe(peer),
                mine.choices,
                theirs.choices
            )));
        }
        let mut known = self.acquaintances.borrow_mut();
        if theirs.shares_memory != mine.shares_memory {
            known.unlike.insert(peer);
        } else if !known.unlike.is_empty() {
            known.unlike.remove(&peer);
        }
        if known.epochs.get(&peer).is_some_and(|&epoch| epoch != theirs.epoch) {
            known.epochs.remove(&peer);
            self.replace_route(peer, Route::NONE);
        }
        Ok(())
    }

    /// Lets go of all that belongs to a peer's closed instance.
    fn replace_route(&self, peer: Peer, with: Route) {
        let fabric = &mut *self.fabric.borrow_mut();
        let links = &mut fabric.wiring.links;
        let route = links.route(peer);
        if let Some(link) = links.links.get_mut(route.link as usize) {
            link.btl.disconnect(route.endpoint);
        }
        links.set_route(peer, with);
        fabric.pml.iter_mut().for_each(|pml| pml.reset(peer));
        self.heap().detach_from(peer);
    }

    /// Notes that this process has disconnected from `members`, and drops the routes to those of other jobs that have
    /// closed since an earlier call. So a program can spawn any number of jobs.
    pub fn part_with(&self, members: &Members) {
        let parted = std::mem::take(&mut self.acquaintances.borrow_mut().parted);
        let (closed, open): (Vec<Peer>, Vec<Peer>) = parted.into_iter().partition(|&peer| self.has_closed(peer));
        closed.into_iter().for_each(|peer| self.replace_route(peer, Route::CLOSED));
        let known = &mut *self.acquaintances.borrow_mut();
        let strangers = members.iter().filter(|peer| peer.0 >= self.job().size);
        known.parted = strangers.chain(open).filter(|peer| known.epochs.contains_key(peer)).collect();
    }

    pub(crate) fn has_shared_memory(&self) -> bool {
        self.fabric.borrow().wiring.links.links.iter().any(|link| link.limits.shares_memory)
    }

    /// Needs no route.
    pub fn domain_of(&self, peer: Peer) -> Domain {
        match self.has_shared_memory() != self.acquaintances.borrow().unlike.contains(&peer) {
            true => Domain::Host(self.directory.host_of(peer)),
            false => Domain::Alone(self.directory.name(peer)),
        }
    }

    /// Whether this process and `peer` can map each other's heaps.
    pub fn shares_memory(&self, peer: Peer) -> bool {
        self.domain_of(peer) == self.domain_of(self.me())
    }
}
