//! The groups of cases, and the speed that Weft aims at in each.

/// What carries a job's messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// Whatever the implementation chooses on one host.
    Default,
    Tcp,
    Ofi,
}

#[derive(Clone, Copy)]
pub enum Timing {
    /// The program times its own cases, on this many ranks.
    Cases { ranks: u32 },
    /// The driver times a whole job, for each of these numbers of ranks.
    Launches(&'static [u32]),
}

#[derive(Clone, Copy)]
pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    /// The geometric mean of the best peer's time over Weft's that counts as success.
    pub target: f64,
    pub source: &'static str,
    pub defines: &'static [&'static str],
    pub timing: Timing,
    pub network: Network,
}

const fn pair(name: &'static str, title: &'static str, target: f64, source: &'static str) -> Group {
    Group { name, title, target, source, defines: &[], timing: Timing::Cases { ranks: 2 }, network: Network::Default }
}

pub const GROUPS: &[Group] = &[
    pair("p2p", "Point to point", 2.0, "p2p.c"),
    pair("datatypes", "Datatypes", 2.0, "datatypes.c"),
    pair("collectives", "Collectives", 2.0, "collectives.c"),
    pair("one-sided", "One-sided", 2.0, "one_sided.c"),
    pair("files", "Files", 2.0, "files.c"),
    pair("objects", "Objects", 3.0, "objects.c"),
    pair("threads", "Threads", 1.5, "threads.c"),
    Group {
        defines: &["-DCROWDED"],
        timing: Timing::Cases { ranks: 8 },
        ..pair("crowded", "Crowded (8 ranks)", 2.0, "collectives.c")
    },
    Group { network: Network::Tcp, ..pair("tcp", "Network: tcp", 1.3, "p2p.c") },
    Group { network: Network::Ofi, ..pair("ofi", "Network: ofi", 1.3, "p2p.c") },
    Group { timing: Timing::Launches(&[2, 16]), ..pair("start", "Start", 8.0, "start.c") },
];
