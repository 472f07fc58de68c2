//! The groups of cases: the headline ones, each with the speed that Weft aims at, and the wide ones.

use crate::{implementation::Mpi, prebuilt::Suite};

/// What carries a job's messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    /// Whatever the implementation chooses on one host.
    Default,
    Tcp,
    Ofi,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// The program times its own cases, one after another.
    Cases,
    /// The program reports one figure for a case, in a job of its own.
    Figures,
    /// The driver times a whole job, for each of these numbers of ranks.
    Launches(&'static [u32]),
    /// A peer's own benchmark prints the time.
    Prebuilt(Suite),
}

/// How a job's ranks are laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub ranks: u32,
    /// The cases run on the parts of a split communicator.
    pub split: bool,
    pub hosts: u32,
}

const fn on_one_host(ranks: u32) -> Shape {
    Shape { ranks, split: false, hosts: 1 }
}

/// How long a group runs, unless the command line says.
#[derive(Clone, Copy)]
pub struct Pace {
    pub rounds: u32,
    pub extra_rounds: u32,
    pub millis: u32,
}

/// What a group's rows are.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// Cases at sizes in bytes.
    Sizes,
    /// Cases named FAMILY/MEMBER, too many to show them all.
    Families,
    /// Cases at a count of things and at ten times as many. The case `ranks` counts the job's ranks.
    Growth,
}

#[derive(Clone, Copy)]
pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    /// The geometric mean of the best peer's time over Weft's that counts as success. A wide group has none.
    pub target: Option<f64>,
    pub source: &'static str,
    pub defines: &'static [&'static str],
    pub timing: Timing,
    pub network: Network,
    /// It gives a table for each.
    pub shapes: &'static [Shape],
    /// Whether the command line may give it other shapes.
    pub flexible: bool,
    /// The peers that cannot run it.
    pub unable: &'static [Mpi],
    /// Whether bare loops can run it, to show what the machine allows.
    pub has_limits: bool,
    pub pace: Pace,
    pub rows: Rows,
}

const PAIR: &[Shape] = &[on_one_host(2)];
const BRIEF: Pace = Pace { rounds: 2, extra_rounds: 1, millis: 10 };
const ONCE: Pace = Pace { rounds: 1, extra_rounds: 0, millis: 10 };

const fn wide(name: &'static str, title: &'static str, source: &'static str) -> Group {
    Group {
        name,
        title,
        target: None,
        source,
        defines: &[],
        timing: Timing::Cases,
        network: Network::Default,
        shapes: PAIR,
        flexible: false,
        unable: &[],
        has_limits: false,
        pace: BRIEF,
        rows: Rows::Sizes,
    }
}

const fn pair(name: &'static str, title: &'static str, target: f64, source: &'static str) -> Group {
    Group { target: Some(target), pace: Pace { rounds: 3, extra_rounds: 2, millis: 25 }, ..wide(name, title, source) }
}

pub const GROUPS: &[Group] = &[
    Group { has_limits: true, ..pair("p2p", "Point to point", 2.0, "p2p.c") },
    pair("datatypes", "Datatypes", 2.0, "datatypes.c"),
    Group { has_limits: true, ..pair("collectives", "Collectives", 2.0, "collectives.c") },
    Group { has_limits: true, ..pair("one-sided", "One-sided", 2.0, "one_sided.c") },
    pair("files", "Files", 2.0, "files.c"),
    pair("objects", "Objects", 3.0, "objects.c"),
    pair("threads", "Threads", 1.5, "threads.c"),
    Group {
        defines: &["-DCROWDED"],
        shapes: &[on_one_host(8)],
        has_limits: true,
        ..pair("crowded", "Crowded (8 ranks)", 2.0, "collectives.c")
    },
    Group { network: Network::Tcp, has_limits: true, ..pair("tcp", "Network: tcp", 1.3, "p2p.c") },
    Group { network: Network::Ofi, ..pair("ofi", "Network: ofi", 1.3, "p2p.c") },
    Group { timing: Timing::Launches(&[2, 16]), ..pair("start", "Start", 8.0, "start.c") },
    Group {
        shapes: &[
            on_one_host(2),
            on_one_host(3),
            on_one_host(5),
            on_one_host(8),
            on_one_host(32),
            Shape { split: true, ..on_one_host(8) },
            Shape { ranks: 6, split: false, hosts: 2 },
        ],
        flexible: true,
        pace: Pace { millis: 5, ..BRIEF },
        ..wide("every-collective", "Collectives", "every_collective.c")
    },
    Group {
        defines: &["-DLOCAL"],
        rows: Rows::Families,
        pace: Pace { millis: 3, ..BRIEF },
        ..wide("reductions", "Reductions", "reductions.c")
    },
    wide("patterns", "Patterns", "patterns.c"),
    Group { shapes: &[on_one_host(8)], flexible: true, ..wide("senders", "Many senders", "senders.c") },
    // Intel MPI has no mpi_f08 for gfortran, and that of conda-forge's MPICH is for gfortran 15.
    Group { unable: &[Mpi::Mpich, Mpi::Impi], ..wide("fortran", "Fortran (mpi_f08)", "fortran.c") },
    // The wheel has no module for MVAPICH's libmpi.so.0.
    Group { unable: &[Mpi::Mvapich], ..wide("mpi4py", "mpi4py", "python.c") },
    Group {
        timing: Timing::Prebuilt(Suite::Osu),
        unable: &[Mpi::Ompi, Mpi::Mpich, Mpi::Impi],
        ..wide("osu", "OSU benchmarks", "")
    },
    Group {
        timing: Timing::Prebuilt(Suite::Imb),
        unable: &[Mpi::Ompi, Mpi::Mpich, Mpi::Mvapich],
        ..wide("imb", "IMB", "")
    },
    Group { rows: Rows::Growth, pace: ONCE, ..wide("growth-time", "Growth of time", "growth.c") },
    Group {
        timing: Timing::Launches(&[2, 20]),
        rows: Rows::Growth,
        pace: ONCE,
        ..wide("growth-start", "Growth of start-up", "start.c")
    },
    Group {
        defines: &["-DMEMORY"],
        timing: Timing::Figures,
        rows: Rows::Growth,
        pace: ONCE,
        ..wide("growth-memory", "Growth of memory, in KB", "growth.c")
    },
    Group {
        defines: &["-DFOOTPRINT"],
        timing: Timing::Figures,
        flexible: true,
        pace: ONCE,
        ..wide("footprint", "Footprint", "growth.c")
    },
];
