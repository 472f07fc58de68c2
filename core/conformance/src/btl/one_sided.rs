//! The rules for one-sided calls. A transport may decline any of them.

use weft_plugin_api::btl::{Atomic, Channel, Label, Purpose, Receipt, Remote, Started};
use weft_plugin_api::{BtlV1, Fallible, Region, Result};

use super::bench::Job;
use super::{Opener, start};
use crate::pattern;

const GUARD: u8 = 0xa5;

/// Memory that a transport may touch behind the compiler's back.
struct Memory(Region);

impl Memory {
    fn new(bytes: Vec<u8>) -> Self {
        let bytes = Box::leak(bytes.into_boxed_slice());
        // SAFETY: the bytes live until the drop, which comes after the calls that use them are complete.
        Self(unsafe { Region::new(bytes.as_mut_ptr(), bytes.len()) })
    }

    fn part(&self, offset: usize, len: usize) -> Region {
        self.0.part(offset, len).expect("the part lies inside")
    }

    fn read(&self) -> Vec<u8> {
        self.0.with_bytes(<[u8]>::to_vec)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it came from a box.
        drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(self.0.as_ptr(), self.0.len())) });
    }
}

/// Has rank 0 make a call and waits for its end. False means that it was declined.
fn complete(job: &mut Job<'_>, call: impl Fn(&mut BtlV1, Receipt) -> Fallible<Started>) -> Result<bool> {
    let (receipt, mut started) = (Receipt { channel: Channel::Osc, id: 77 }, Started::NoRoom);
    job.until("room for a one-sided call never came", |job| {
        started = call(job.btl(0), receipt).into_result()?;
        Ok(started != Started::NoRoom)
    })?;
    if started == Started::Pending {
        job.until("a pending call never ended", |job| Ok(!job.rank(0).receipts.is_empty()))?;
        let receipts = std::mem::take(&mut job.rank(0).receipts);
        ensure!(receipts == [receipt], "a call with {receipt:?} ended with {receipts:?}");
    }
    Ok(started != Started::Declined)
}

pub fn check(open: &Opener) -> Result<()> {
    let (mut job, far) = start(open, 2)?;
    let endpoint = job.endpoint(0, far)?;
    let back = job.endpoint(far, 0)?;
    for purpose in [Purpose::Message, Purpose::Window] {
        for (offset, len) in [(0, 24), (8, 5001), (0, 700_001), (4099, 3 << 20)] {
            let original = pattern(len, offset + len + 8);
            let (exposed, local) = (Memory::new(original.clone()), Memory::new(vec![GUARD; len + 2]));
            let Some(key) = job.btl(far).expose(back, exposed.0, purpose).into_option() else { continue };
            job.send(far, 0, Label(0), b"the key")?;
            job.expect(far, 0, Label(0), b"the key")?;
            let remote = Remote { endpoint, key, offset };
            if complete(&mut job, |btl, receipt| btl.get(remote, local.part(1, len), receipt))? {
                let wanted = [&[GUARD], &original[offset..][..len], &[GUARD]].concat();
                ensure!(
                    local.read() == wanted,
                    "a get of {len} bytes at offset {offset} gave other bytes, or too many"
                );
            }
            if purpose == Purpose::Window {
                check_put(&mut job, remote, &exposed, len)?;
                check_atomics(&mut job, Remote { offset: 8, ..remote }, &exposed)?;
            }
            job.btl(far).conceal(key);
        }
    }
    job.expect_silence()?;
    job.close_all()
}

fn check_put(job: &mut Job<'_>, remote: Remote, exposed: &Memory, len: usize) -> Result<()> {
    let (mut wanted, source) = (exposed.read(), Memory::new(pattern(3, len)));
    if complete(job, |btl, receipt| btl.put(source.0, remote, receipt))? {
        wanted[remote.offset..][..len].copy_from_slice(&source.read());
    }
    ensure!(exposed.read() == wanted, "a put of {len} bytes left other bytes, or was not complete when it said so");
    Ok(())
}

fn check_atomics(job: &mut Job<'_>, at: Remote, exposed: &Memory) -> Result<()> {
    let value = |region: Region| region.with_bytes(|bytes| u64::from_ne_bytes(bytes.try_into().expect("8 bytes")));
    let (target, old) = (exposed.part(at.offset, 8), Memory::new(vec![0; 8]));
    let compare = |expected| Atomic::CompareAndSwap { expected, new: 9 };
    for update in [Atomic::Swap(5), Atomic::Add(2), compare(6), compare(7)] {
        let before = value(target);
        if complete(job, |btl, receipt| btl.atomic(update, at, old.0, receipt))? {
            let after = match update {
                Atomic::Add(step) => before.wrapping_add(step),
                Atomic::Swap(new) => new,
                Atomic::CompareAndSwap { expected, new } => {
                    if before == expected {
                        new
                    } else {
                        before
                    }
                }
            };
            let found = (value(old.0), value(target));
            ensure!(found == (before, after), "{update:?} on {before} gave (old, new) {found:?}");
        }
    }
    Ok(())
}
