//! The rules for frames between open instances.

use weft_plugin_api::Result;
use weft_plugin_api::btl::{Armed, Label};

use super::bench::{Job, PATIENCE};
use super::{LABEL, Opener, start};
use crate::pattern;

/// More than any transport and its kernel should hold for one peer.
const TOO_MUCH: usize = 128 << 20;

pub fn limits(open: &Opener) -> Result<()> {
    let mut job = Job::new(open, 1)?;
    let limits = job.btl(0).limits();
    ensure!(limits.max_frame >= 256, "max_frame is {}, which is less than 256", limits.max_frame);
    ensure!((64..=limits.max_frame).contains(&limits.fragment), "fragment is not between 64 and max_frame: {limits:?}");
    job.close_all()
}

pub fn delivery(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    let longest = job.btl(0).limits().max_frame;
    let around_powers = (8..24).flat_map(|power| [(1 << power) - 1, (1 << power) + 1]);
    for (number, len) in (0..256).chain(around_powers).filter(|&len| len < longest).chain([longest]).enumerate() {
        let (label, bytes) = (Label(number as u8), pattern(number, len));
        for (from, to) in [(0, far), (far, 0)] {
            job.send(from, to, label, &bytes)?;
            job.expect(from, to, label, &bytes)?;
        }
    }
    job.expect_silence()?;
    job.close_all()
}

pub fn order(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 3)?;
    let pairs: &[_] = if far == 0 { &[(0, 0)] } else { &[(0, 1), (1, 0), (2, 1), (1, 2), (0, 2), (2, 0)] };
    let longest = job.btl(0).limits().max_frame;
    let source = pattern(1, longest + 1000);
    let frame = |number: usize| {
        let len =
            [8, 0, 40, 250, 8, 3000, 24, 100, if number.is_multiple_of(5) { longest } else { 17_000 }][number % 9];
        (Label((number * 67) as u8), &source[number..][..len.min(longest)])
    };
    for (label, bytes) in (0..600).map(frame) {
        pairs.iter().try_for_each(|&(from, to)| job.send(from, to, label, bytes))?;
    }
    for (label, bytes) in (0..600).map(frame) {
        pairs.iter().try_for_each(|&(from, to)| job.expect(from, to, label, bytes))?;
    }
    job.expect_silence()?;
    job.close_all()
}

pub fn back_pressure(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    job.send(0, far, LABEL, b"first")?;
    job.expect(0, far, LABEL, b"first")?;
    let len = job.btl(0).limits().fragment;
    let source = pattern(2, len + 256);
    let frame = |number: usize| &source[number % 256..][..len];
    let mut sent = 0;
    job.rank(far).computing = true;
    while sent * len < TOO_MUCH && job.try_send(0, far, LABEL, frame(sent), false)? {
        sent += 1;
    }
    // A transport that only loops cannot make its sender wait for the receiver.
    ensure!(far == 0 || sent * len < TOO_MUCH, "it took {TOO_MUCH} bytes for a peer that was not polling");
    job.rank(far).computing = false;
    job.send(0, far, LABEL, frame(sent))?;
    (0..=sent).try_for_each(|number| job.expect(0, far, LABEL, frame(number)))?;
    job.expect_silence()?;
    job.close_all()
}

pub fn push(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    for len in [8, job.btl(0).limits().fragment, 8] {
        let bytes = pattern(len, len);
        (0..3).try_for_each(|_| job.send(0, far, LABEL, &bytes))?;
        job.until("push never gave true", |job| Ok(job.btl(0).push()))?;
        job.rank(0).computing = far != 0;
        (0..3).try_for_each(|_| job.expect(0, far, LABEL, &bytes))?;
        job.rank(0).computing = false;
    }
    job.close_all()
}

pub fn wake(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    let mut descriptors = Vec::new();
    // The first frame may need a connection. From the third on, the frame is there before the call to arm.
    for round in 0..4 {
        job.expect_silence()?;
        let mut armed = (round < 2 && far != 0).then(|| job.btl(far).arm());
        job.rank(far).computing = true;
        job.send(0, far, LABEL, b"wake up")?;
        job.btl(0).push();
        let start = std::time::Instant::now();
        while job.rank(far).frames.is_empty() {
            ensure!(start.elapsed() < PATIENCE, "the descriptor never became readable, or the frame never came");
            job.turn()?;
            let state = *armed.get_or_insert_with(|| job.btl(far).arm());
            ensure!(state != Armed::Quiet, "arm said that nothing can arrive, while a frame was on its way");
            if let Armed::Descriptor(fd) = state {
                descriptors.push(fd);
                let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
                // SAFETY: it is one live `pollfd`.
                if unsafe { libc::poll(&mut watched, 1, 1) } != 1 {
                    continue;
                }
            }
            job.btl(far).disarm();
            armed = None;
            job.rank(far).computing = false;
            job.poll(far)?;
            job.rank(far).computing = true;
        }
        job.rank(far).computing = false;
        job.expect(0, far, LABEL, b"wake up")?;
    }
    descriptors.dedup();
    ensure!(descriptors.len() <= 1, "arm gave different descriptors: {descriptors:?}");
    job.close_all()
}
