//! The open transports and the pml, and one turn of moving frames between them.

use std::rc::Rc;
use std::time::Duration;

use weft_plugin_api::btl::{Channel, Event};
use weft_plugin_api::links::Links;
use weft_plugin_api::pml::{Delivered, Header, Outcome, Slot, Token, Wiring};
use weft_plugin_api::{Buffer, Peer, PmlV1, Result};

use crate::burst::Burst;
use crate::directory::Directory;
use crate::pace::Pace;
use crate::task::Tasks;

/// Watchers that are no task: the transfer's owner has let it go.
pub(crate) const DETACHED_RECEIVE: u32 = u32::MAX - 1;
pub(crate) const DETACHED_SEND: u32 = u32::MAX;

/// How long a lost peer's own end is given to reach the launcher, which then names it as the first cause.
const FIRST_CAUSE_GRACE: Duration = Duration::from_millis(500);

/// Receives one channel's frames. The helper thread calls it too.
///
/// The transports are borrowed during each call, so it must not call the runtime's sends, receives or waits.
pub trait Listener {
    fn deliver(&self, from: Peer, kind: u8, bytes: &[u8]) -> Delivered;

    /// A one-sided call with this receipt is complete. Says whether `progress` has work.
    fn transferred(&self, _id: u32) -> bool {
        false
    }

    /// Sends what is waiting, and says whether more is. An error ends the job.
    fn progress(&self, links: &mut Links) -> Result<bool>;
}

pub(crate) struct Fabric {
    pub wiring: Wiring,
    /// Absent before it opens and after it closes.
    pub pml: Option<PmlV1>,
    /// By channel.
    pub listeners: [Option<Rc<dyn Listener>>; 4],
    /// A bit for each channel whose `progress` has work.
    pub busy: u8,
    pace: Pace,
    pub armed: bool,
    pub free_tokens: Vec<Token>,
    pub detached_sends: usize,
    pub burst: Burst,
    pub directory: Rc<Directory>,
}

pub(crate) const fn bit(channel: Channel) -> u8 {
    1 << channel as u8
}

impl Fabric {
    pub fn new(directory: Rc<Directory>, idle_interval: u32) -> Self {
        Self {
            wiring: Wiring::default(),
            pml: None,
            listeners: Default::default(),
            busy: 0,
            pace: Pace::new(idle_interval),
            armed: false,
            free_tokens: Vec::new(),
            detached_sends: 0,
            burst: Burst::default(),
            directory,
        }
    }

    #[inline(always)]
    pub fn try_send(&mut self, header: &Header, data: &Buffer) -> bool {
        self.pml.as_mut().is_some_and(|pml| pml.try_send(&mut self.wiring.links, header, data))
    }

    /// Gives an operation a token, and has `begin` hand it to the pml.
    #[inline(always)]
    pub fn start(&mut self, begin: impl FnOnce(&mut PmlV1, &mut Wiring, Token) -> bool) -> Token {
        let slots = &mut self.wiring.completions.slots;
        let token = self.free_tokens.pop().unwrap_or_else(|| {
            self.directory.expect_questions();
            slots.push(Slot::default());
            Token(slots.len() as u32 - 1)
        });
        let slot = &mut slots[token.0 as usize];
        (slot.complete, slot.watcher) = (false, 0);
        let pml = self.pml.as_mut().expect("the pml is open while anything sends or receives");
        self.busy |= u8::from(begin(pml, &mut self.wiring, token));
        token
    }

    /// Reads field by field, since the pml has only just written them so.
    #[inline(always)]
    pub fn outcome(&self, token: Token) -> Outcome {
        let Outcome { source, tag, len, stamp, cancelled } = self.wiring.completions.slots[token.0 as usize].outcome;
        Outcome { source, tag, len, stamp, cancelled }
    }

    pub fn cancel(&mut self, token: Token) {
        if let Some(pml) = &mut self.pml {
            self.busy |= u8::from(pml.cancel(&mut self.wiring.completions, token));
        }
    }

    #[inline(always)]
    pub fn has_unsent(&self) -> bool {
        self.busy != 0 || self.wiring.links.unpushed
    }

    /// Says whether nothing is held back any longer.
    pub fn push(&mut self) -> bool {
        let holding = self.wiring.links.links.iter_mut().filter(|link| link.limits.holds_frames);
        let pushed = holding.map(|link| link.btl.push()).filter(|pushed| !pushed).count() == 0;
        self.wiring.links.unpushed = !pushed;
        pushed
    }

    /// Makes the next turn poll every transport.
    pub fn hasten(&mut self) {
        self.pace.hasten();
    }

    /// Takes at most one event from each transport, so that a stream of messages meets its receives one by one
    /// instead of piling up unexpected. Says whether there was any.
    #[inline(always)]
    pub fn poll(&mut self) -> bool {
        if self.armed {
            self.disarm();
        }
        self.burst.end();
        let Self { wiring: Wiring { links, completions }, pml, listeners, busy, directory, pace, .. } = self;
        let (mut due, mut found) = (pace.due(links), false);
        while let Some(link) = links.links.get_mut(due.trailing_zeros() as usize) {
            let own_bit = due & due.wrapping_neg();
            due ^= own_bit;
            match link.btl.poll() {
                Event::None => continue,
                Event::Frame { from, label, bytes } => {
                    link.received.count_frame(bytes.len());
                    let delivered = match (label.channel(), &mut *pml) {
                        (Channel::Pml, Some(pml)) => pml.deliver(completions, from, label, bytes),
                        (channel, _) => listeners[channel as usize]
                            .as_ref()
                            .map_or(Delivered::Taken, |listener| listener.deliver(from, label.kind(), &bytes)),
                    };
                    match delivered {
                        Delivered::Taken => {}
                        Delivered::Answering => *busy |= bit(label.channel()),
                        Delivered::Malformed => malformed(directory, from),
                    }
                }
                Event::Done(receipt) => {
                    std::hint::cold_path();
                    links.pending = links.pending.saturating_sub(1);
                    let more = match (receipt.channel, &mut *pml) {
                        (Channel::Pml, Some(pml)) => pml.transferred(completions, receipt.id),
                        (channel, _) => listeners[channel as usize].as_ref().is_some_and(|l| l.transferred(receipt.id)),
                    };
                    *busy |= u8::from(more) << receipt.channel as u8;
                }
                Event::Failed { peer, cause } => lost(directory, peer, cause.as_str()),
                Event::Busy => std::hint::cold_path(),
            }
            links.used |= own_bit;
            found = true;
        }
        found
    }

    /// Lets each channel that has work send. Says whether any did.
    pub fn answer(&mut self) -> bool {
        // Unlike a sum, this is not unrolled for dozens of links.
        let moved = |links: &Links| {
            links.links.iter().fold(0, |all: u64, link| all.saturating_add(link.sent.frames + link.received.bytes))
        };
        let before = moved(&self.wiring.links);
        for channel in [Channel::Pml, Channel::Osc, Channel::Coll, Channel::Core] {
            if self.busy & bit(channel) == 0 {
                continue;
            }
            let more = match (channel, &mut self.pml, &self.listeners[channel as usize]) {
                (Channel::Pml, Some(pml), _) => pml.progress(&mut self.wiring).into_result(),
                (_, _, Some(listener)) => listener.progress(&mut self.wiring.links),
                _ => Ok(false),
            };
            if !more.unwrap_or_else(|cause| fail_after_grace(&self.directory, &cause.to_string())) {
                self.busy &= !bit(channel);
            }
        }
        moved(&self.wiring.links) != before
    }

    /// Tells the watchers of completed transfers.
    pub fn notify(&mut self, tasks: &Tasks) {
        let completions = &mut self.wiring.completions;
        for token in completions.watched.drain(..) {
            match completions.slots[token.0 as usize].watcher {
                // Its owner saw it complete first, and the token is in new hands.
                0 => {}
                _ if !completions.slots[token.0 as usize].complete => {}
                watcher @ DETACHED_RECEIVE.. => {
                    self.detached_sends = self.detached_sends.saturating_sub(usize::from(watcher == DETACHED_SEND));
                    completions.slots[token.0 as usize].watcher = 0;
                    self.free_tokens.push(token);
                }
                task => tasks.wake(task),
            }
        }
    }

    #[cold]
    fn disarm(&mut self) {
        self.armed = false;
        self.wiring.links.links.iter_mut().for_each(|link| link.btl.disarm());
        self.hasten();
    }
}

#[cold]
fn malformed(directory: &Directory, from: Peer) {
    directory.bootstrap.warn(&format!("dropped a frame from {} that makes no sense", directory.describe(from)));
}

#[cold]
fn lost(directory: &Directory, peer: Peer, cause: &str) -> ! {
    fail_after_grace(directory, &format!("lost contact with {}: {cause}", directory.describe(peer)))
}

fn fail_after_grace(directory: &Directory, cause: &str) -> ! {
    std::thread::sleep(FIRST_CAUSE_GRACE);
    directory.fail(cause)
}
