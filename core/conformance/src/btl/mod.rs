//! The rules of a transport.

pub mod bench;
mod frames;
mod lifecycle;
mod one_sided;

use weft_plugin_api::btl::Label;
use weft_plugin_api::{BtlV1, Host, Result};

use self::bench::Job;
use crate::Rule;

pub type Opener = dyn Fn(Host) -> Result<BtlV1>;

const LABEL: Label = Label(5);

pub const RULES: &[Rule<Opener>] = &[
    Rule { name: "limits", promise: "its limits agree with each other", check: frames::limits },
    Rule {
        name: "delivery",
        promise: "a frame of any length and label arrives once and whole",
        check: frames::delivery,
    },
    Rule {
        name: "order",
        promise: "each sender's frames keep their order, while all send at once",
        check: frames::order,
    },
    Rule {
        name: "back-pressure",
        promise: "room runs out while a peer is away, comes back afterwards, and no frame is lost",
        check: frames::back_pressure,
    },
    Rule { name: "push", promise: "once push gives true, frames arrive without their sender", check: frames::push },
    Rule { name: "wake", promise: "a frame ends the sleep that arm allowed", check: frames::wake },
    Rule { name: "one-sided", promise: "one-sided calls that it offers move the right bytes", check: one_sided::check },
    Rule { name: "farewell", promise: "frames arrive after their sender has closed", check: lifecycle::farewell },
    Rule { name: "departed", promise: "frames for a peer that has closed are dropped", check: lifecycle::departed },
    Rule {
        name: "reopen",
        promise: "either side can close and open again, any number of times",
        check: lifecycle::reopen,
    },
    Rule { name: "leaks", promise: "a closed module keeps nothing", check: lifecycle::leaks },
];

/// Opens `count` ranks, and gives the one that rank 0 sends to: rank 1, or itself for a transport that only loops.
fn start(open: &Opener, count: u32) -> Result<(Job<'_>, u32)> {
    let mut job = Job::new(open, count)?;
    if job.reach(0, 1)?.is_some() {
        return Ok((job, 1));
    }
    ensure!(job.reach(0, 0)?.is_some(), "it reaches neither another rank of its host nor its own");
    Ok((job, 0))
}
