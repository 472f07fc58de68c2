//! The rules of a matching layer.

mod bench;

use weft_plugin_api::pml::{Envelope, Mode, Outcome, Queue};
use weft_plugin_api::{Error, Identity, PmlV1, Result};

use self::bench::{Bench, Operation, STAMP};
use crate::{Rule, leaks, pattern};

pub type Opener = dyn Fn(Identity) -> Result<PmlV1>;

pub const RULES: &[Rule<Opener>] = &[
    Rule { name: "delivery", promise: "a message of any length arrives whole, with its envelope", check: delivery },
    Rule { name: "order", promise: "messages do not overtake, and take the oldest receive", check: order },
    Rule { name: "matching", promise: "a receive takes only what its context, source and tag allow", check: matching },
    Rule { name: "truncation", promise: "a short buffer is filled, and the true length reported", check: truncation },
    Rule { name: "synchronous", promise: "a synchronous send ends only after its match", check: synchronous },
    Rule { name: "back-pressure", promise: "no envelope is refused, however many wait", check: back_pressure },
    Rule { name: "probing", promise: "a probe sees a message, and a claim takes it out of matching", check: probing },
    Rule { name: "cancel", promise: "a cancelled receive ends, and takes nothing", check: cancel },
    Rule { name: "queues", promise: "waiting receives and messages are listed", check: queues },
    Rule { name: "reopen", promise: "a module that opens again starts from nothing", check: reopen },
    Rule {
        name: "leaks",
        promise: "closing frees memory, descriptors and threads",
        check: |open| leaks::check(|| reopen(open)),
    },
];

/// Empty, within a frame, around the eager limit and a frame's length, and many frames.
const LENGTHS: [usize; 8] = [0, 1, 64, 511, 513, 1024, 1025, 70_001];
const ANY: Envelope = Envelope { context: 5, source: Envelope::ANY, tag: Envelope::ANY };

/// A message to rank 0.
#[derive(Clone, Copy, Debug)]
struct Message {
    envelope: Envelope,
    len: usize,
}

impl Message {
    fn new(source: i32, tag: i32, len: usize) -> Self {
        Self { envelope: Envelope { source, tag, ..ANY }, len }
    }

    fn bytes(self) -> Vec<u8> {
        pattern(self.len + self.envelope.tag as usize, self.len)
    }

    fn send(self, bench: &mut Bench) -> Operation {
        let mode = if self.envelope.tag % 2 == 0 { Mode::Standard } else { Mode::Attended };
        bench.send(0, self.envelope, mode, self.bytes())
    }

    fn outcome(self) -> Outcome {
        let (Envelope { source, tag, .. }, len) = (self.envelope, self.len);
        Outcome { source, tag, len, stamp: len as u64 % 2 * STAMP, cancelled: false }
    }

    fn expect_in(self, bench: &mut Bench, receive: Operation) -> Result<()> {
        let (outcome, bytes) =
            bench.ended(receive)?.ok_or_else(|| Error::new(format_args!("{self:?} never arrived")))?;
        ensure!(outcome == self.outcome(), "expected {:?}, and got {outcome:?}", self.outcome());
        ensure!(bytes.iter().zip(self.bytes()).all(|(got, sent)| *got == sent), "the bytes of {self:?} were changed");
        Ok(())
    }

    fn receive(self, bench: &mut Bench, wanted: Envelope) -> Result<()> {
        let receive = bench.receive(0, wanted, self.len);
        self.expect_in(bench, receive)
    }
}

fn on_bench(open: &Opener, work: impl FnOnce(&mut Bench) -> Result<()>) -> Result<()> {
    let mut bench = Bench::open(open)?;
    work(&mut bench)?;
    bench.close()
}

fn delivery(open: &Opener) -> Result<()> {
    on_bench(open, |bench| {
        for message in LENGTHS.into_iter().flat_map(|len| [0, 1].map(|source| Message::new(source, 3, len))) {
            let early = bench.receive(0, message.envelope, message.len + 9);
            let sends = [message.send(bench), message.send(bench)];
            message.expect_in(bench, early)?;
            message.receive(bench, message.envelope)?;
            for send in sends {
                ensure!(bench.ended(send)?.is_some(), "the send of {message:?} never ended");
            }
        }
        Ok(())
    })
}

fn order(open: &Opener) -> Result<()> {
    let messages = || LENGTHS.into_iter().rev().chain(LENGTHS).map(|len| Message::new(1, 3, len));
    let exact = Message::new(1, 3, 0).envelope;
    let forms = [exact, ANY, Envelope { tag: 3, ..ANY }, Envelope { source: 1, ..ANY }].into_iter().cycle();
    on_bench(open, |bench| {
        let posted: Vec<_> = messages().zip(forms.clone()).map(|(one, form)| bench.receive(0, form, one.len)).collect();
        for message in messages().chain(messages()) {
            message.send(bench);
        }
        messages().zip(posted).try_for_each(|(message, receive)| message.expect_in(bench, receive))?;
        messages().zip(forms).try_for_each(|(message, form)| message.receive(bench, form))
    })
}

fn matching(open: &Opener) -> Result<()> {
    let elsewhere = Message { envelope: Envelope { context: ANY.context | 1 << 63, source: 1, tag: 1 }, len: 8 };
    let messages = [elsewhere, Message::new(1, 1, 9), Message::new(2, 1, 10), Message::new(2, i32::MAX, 11)];
    on_bench(open, |bench| {
        for message in messages {
            message.send(bench);
            bench.settle()?;
        }
        messages[3].receive(bench, Envelope { tag: i32::MAX, ..ANY })?;
        messages[2].receive(bench, Envelope { source: 2, ..ANY })?;
        messages[1].receive(bench, ANY)?;
        elsewhere.receive(bench, elsewhere.envelope)
    })
}

fn truncation(open: &Opener) -> Result<()> {
    on_bench(open, |bench| {
        LENGTHS.map(|len| Message::new(1, 0, len)).into_iter().try_for_each(|message| {
            let (send, receive) = (message.send(bench), bench.receive(0, ANY, message.len / 2));
            message.expect_in(bench, receive)?;
            ensure!(bench.ended(send)?.is_some(), "the send of {message:?} never ended");
            Ok(())
        })
    })
}

fn synchronous(open: &Opener) -> Result<()> {
    on_bench(open, |bench| {
        LENGTHS.map(|len| Message::new(1, 0, len)).into_iter().try_for_each(|message| {
            let send = bench.send(0, message.envelope, Mode::Synchronous, message.bytes());
            ensure!(bench.ended(send)?.is_none(), "the send of {message:?} ended before any receive");
            message.receive(bench, ANY)?;
            ensure!(bench.ended(send)?.is_some(), "the send of {message:?} never ended");
            Ok(())
        })
    })
}

fn back_pressure(open: &Opener) -> Result<()> {
    let messages = (0..4000).map(|tag| Message::new(1, tag, 400));
    on_bench(open, |bench| {
        for message in messages.clone() {
            message.send(bench);
        }
        messages.rev().try_for_each(|message| message.receive(bench, message.envelope))
    })
}

fn probing(open: &Opener) -> Result<()> {
    let (first, second) = (Message::new(1, 1, 5001), Message::new(1, 2, 6));
    on_bench(open, |bench| {
        ensure!(bench.ranks[0].pml.probe(&ANY).is_none(), "a probe found a message before any was sent");
        first.send(bench);
        second.send(bench);
        bench.settle()?;
        let seen = bench.ranks[0].pml.probe(&ANY).into_option();
        ensure!(seen == Some(first.outcome()), "a probe found {seen:?} in place of {first:?}");
        let claim = bench.ranks[0].pml.claim(&ANY).into_option().ok_or_else(|| Error::new("a claim found nothing"))?;
        second.receive(bench, ANY)?;
        let receive = bench.receive_claimed(0, claim.id, first.len);
        first.expect_in(bench, receive)
    })
}

fn cancel(open: &Opener) -> Result<()> {
    on_bench(open, |bench| {
        let (receive, message) = (bench.receive(0, ANY, 8), Message::new(1, 0, 8));
        bench.cancel(receive);
        ensure!(bench.ended(receive)?.is_some_and(|(outcome, _)| outcome.cancelled), "it did not end as cancelled");
        message.send(bench);
        message.receive(bench, ANY)
    })
}

fn queues(open: &Opener) -> Result<()> {
    let (unexpected, awaited) = (Message::new(1, 1, 8), Message::new(2, 2, 8));
    on_bench(open, |bench| {
        unexpected.send(bench);
        bench.receive(0, awaited.envelope, 8);
        bench.settle()?;
        let listed: Vec<_> = bench.ranks[0].pml.queues(8).iter().map(|entry| (entry.queue, entry.envelope)).collect();
        for entry in [(Queue::Unexpected, unexpected.envelope), (Queue::Posted, awaited.envelope)] {
            ensure!(listed.contains(&entry), "{entry:?} is not among {listed:?}");
        }
        Ok(())
    })
}

/// Each instance closes with a message unreceived, which the next must not see.
fn reopen(open: &Opener) -> Result<()> {
    (0..2).try_for_each(|instance| {
        on_bench(open, |bench| {
            let message = Message::new(1, instance, 3000);
            message.send(bench);
            Message::new(1, 9, 100).send(bench);
            message.receive(bench, ANY)
        })
    })
}
