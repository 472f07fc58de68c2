//! The rules for closing, and for opening again.

use weft_plugin_api::Result;

use super::bench::Job;
use super::{LABEL, Opener, start};
use crate::pattern;

fn exchange(job: &mut Job<'_>, first: u32, second: u32, seed: usize) -> Result<()> {
    let bytes = pattern(seed, 200);
    for (from, to) in [(first, second), (second, first)] {
        job.send(from, to, LABEL, &bytes)?;
        job.expect(from, to, LABEL, &bytes)?;
    }
    Ok(())
}

pub fn farewell(open: &Opener) -> Result<()> {
    for (count, answered) in [(1, false), (40, false), (40, true)] {
        let (mut job, far) = start(open, 2)?;
        if far != 0 {
            let bytes = pattern(count, job.btl(0).limits().fragment);
            (0..count).try_for_each(|_| job.send(0, far, LABEL, &bytes))?;
            // Bytes that nobody reads make a closing socket reset its connection.
            if answered {
                job.send(far, 0, LABEL, b"never read")?;
            }
            job.close(0)?;
            if answered {
                job.send(far, 0, LABEL, b"too late")?;
            }
            (0..count).try_for_each(|_| job.expect(0, far, LABEL, &bytes))?;
        }
        job.close_all()?;
    }
    Ok(())
}

pub fn departed(open: &Opener) -> Result<()> {
    for acquainted in [false, true] {
        let (mut job, far) = start(open, 2)?;
        if far != 0 {
            if acquainted {
                exchange(&mut job, 0, far, 1)?;
            }
            job.close(far)?;
            let bytes = vec![0; job.btl(0).limits().fragment];
            (0..(16 << 20) / bytes.len()).try_for_each(|_| job.send(0, far, LABEL, &bytes))?;
            job.until("push never gave true", |job| Ok(job.btl(0).push()))?;
        }
        job.expect_silence()?;
        job.close_all()?;
    }
    Ok(())
}

pub fn reopen(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    for round in 0..12 {
        // The two reopen different numbers of times, and take turns in who speaks first.
        let (first, second) = if round % 2 == 0 { (0, far) } else { (far, 0) };
        exchange(&mut job, first, second, round)?;
        let rank = if round % 3 == 0 { 0 } else { far };
        job.close(rank)?;
        job.open(rank)?;
    }
    job.expect_silence()?;
    job.close_all()
}

pub fn leaks(open: &Opener) -> Result<()> {
    crate::leaks::check(|| {
        let (mut job, far) = start(open, 2)?;
        exchange(&mut job, 0, far, 1)?;
        job.close_all()
    })
}
