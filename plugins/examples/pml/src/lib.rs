//! A pml that wraps another, and records who sends how much to whom.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};

use weft_plugin_api::btl::Label;
use weft_plugin_api::links::{Links, Traffic};
use weft_plugin_api::pml::{Claim, Completions, Delivered, Envelope, Header, Mode, Outcome, Queued, Token, Wiring};
use weft_plugin_api::{Buffer, Error, Extension, Fallible, Host, Peer, Pml, PmlV1, ROption, RSlice, RStr, RVec};
use weft_plugin_api::{Result, Settings, export_plugin};

export_plugin!(pml, include_str!("manifest.toml"), Recorder::open);

struct Recorder {
    inner: PmlV1,
    rank: u32,
    sent: BTreeMap<u32, Traffic>,
    report: Box<dyn Write>,
}

impl Recorder {
    fn open(host: Host, settings: &Settings) -> Result<Self> {
        // The file is opened first, so that a bad path stops the job before its work and not after.
        let report: Box<dyn Write> = match settings.text("file") {
            "" => Box::new(io::stdout()),
            path => {
                let file = File::options().create(true).append(true).open(path);
                Box::new(file.map_err(|error| Error::new(error).during(path))?)
            }
        };
        let inner = host.open_pml(settings.text("inner"))?;
        Ok(Self { inner, rank: host.identity.me.rank, sent: BTreeMap::new(), report })
    }

    fn record(&mut self, header: &Header, data: &Buffer) {
        self.sent.entry(header.to.0).or_default().count_frame(data.len());
    }
}

impl Pml for Recorder {
    fn try_send(&mut self, links: &mut Links, header: &Header, data: &Buffer) -> bool {
        let sent = self.inner.try_send(links, header, data);
        if sent {
            self.record(header, data);
        }
        sent
    }

    fn send(&mut self, wiring: &mut Wiring, header: &Header, mode: Mode, data: &Buffer, token: Token) -> bool {
        self.record(header, data);
        self.inner.send(wiring, header, mode, data, token)
    }

    fn close(&mut self) -> Fallible<()> {
        let line = |(to, sent): (&u32, &Traffic)| format!("{},{to},{},{}\n", self.rank, sent.frames, sent.bytes);
        let lines: String = self.sent.iter().map(line).collect();
        let written = self.report.write_all(lines.as_bytes()).map_err(Error::from);
        self.inner.close().into_result().and(written).into()
    }

    fn receive(&mut self, done: &mut Completions, wanted: &Envelope, into: &Buffer, token: Token) -> bool {
        self.inner.receive(done, wanted, into, token)
    }

    fn probe(&mut self, wanted: &Envelope) -> ROption<Outcome> {
        self.inner.probe(wanted)
    }

    fn claim(&mut self, wanted: &Envelope) -> ROption<Claim> {
        self.inner.claim(wanted)
    }

    fn receive_claimed(&mut self, done: &mut Completions, id: u32, into: &Buffer, token: Token) -> bool {
        self.inner.receive_claimed(done, id, into, token)
    }

    fn cancel(&mut self, done: &mut Completions, token: Token) -> bool {
        self.inner.cancel(done, token)
    }

    fn deliver(&mut self, done: &mut Completions, from: Peer, label: Label, bytes: RSlice<'_, u8>) -> Delivered {
        self.inner.deliver(done, from, label, bytes)
    }

    fn transferred(&mut self, done: &mut Completions, id: u32) -> bool {
        self.inner.transferred(done, id)
    }

    fn progress(&mut self, wiring: &mut Wiring) -> Fallible<bool> {
        self.inner.progress(wiring)
    }

    fn reset(&mut self, peer: Peer) {
        self.inner.reset(peer);
    }

    fn queues(&self, most: usize) -> RVec<Queued> {
        self.inner.queues(most)
    }

    fn extension(&mut self, name: RStr<'_>, version: u32) -> ROption<Extension> {
        self.inner.extension(name, version)
    }
}
