//! The parameters, read once for an instance. They must be the same on every rank.

use weft_mca::Mca;
use weft_plugin_api::Pause;

weft_mca::builtin!(include_str!("messages/manifest.toml"));
weft_mca::builtin!(include_str!("shm/manifest.toml"));
weft_mca::builtin!(include_str!("hierarchy.toml"));

/// The families of algorithms over messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// The fewest steps, since each costs a context switch on a crowded host.
    Flat,
    Logarithmic,
    /// Few steps and little data, for a long vector whose shares are too short to go one by one.
    Halving,
    /// The least data through any rank.
    Bandwidth,
}

/// The collectives that have a choice of algorithm, in the order of [`CHOOSERS`].
#[derive(Clone, Copy)]
pub(crate) enum Chooser {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
}

const CHOOSERS: [&str; 10] =
    ["barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce", "allreduce", "reduce_scatter", "scan"];

/// The manifests explain each field.
pub(crate) struct Tuning {
    forced: [Option<Algorithm>; CHOOSERS.len()],
    large: usize,
    pub least_share: usize,
    pub small_block: usize,
    few_ranks: usize,
    pub segment: usize,
    pub window: usize,
    pub hierarchy: bool,
    pub shm: ShmTuning,
}

#[derive(Clone, Copy)]
pub(crate) struct ShmTuning {
    pub chosen: bool,
    pub after: u64,
    pub max_boards: usize,
    pub board: usize,
    pub warm: usize,
    pub chunk: usize,
    pub least_chunk: usize,
    pub block: usize,
    pub whole: usize,
    pub many_ranks: usize,
    pub spins: usize,
    pub eager_spins: usize,
    pub pause: Pause,
    /// Whether a rank gives its core away between those looks.
    pub yields: bool,
    /// After this many looks at a board, a wait is about half way to its first sleep.
    pub patience: usize,
}

impl Tuning {
    pub fn read(mca: &Mca, crowded: bool) -> weft_mca::Result<Self> {
        let algorithm = match &*mca.text("coll_messages_algorithm") {
            "flat" => Some(Algorithm::Flat),
            "logarithmic" => Some(Algorithm::Logarithmic),
            "halving" => Some(Algorithm::Halving),
            "bandwidth" => Some(Algorithm::Bandwidth),
            _ => None,
        };
        let mut forced = [None; CHOOSERS.len()];
        for name in mca.list("coll_messages_forced") {
            let Some(index) = CHOOSERS.iter().position(|known| known.eq_ignore_ascii_case(&name)) else {
                let known = CHOOSERS.join(", ");
                return Err(weft_mca::Error::new(format_args!(
                    "coll_messages_forced lists \"{name}\"; it takes {known}"
                )));
            };
            forced[index] = algorithm;
        }
        let yields = crowded || mca.boolean("mpi_yield_when_idle");
        let selection = mca.select("coll");
        let count = |name| mca.integer(name) as usize;
        Ok(Self {
            forced,
            large: mca.size("coll_messages_large"),
            least_share: mca.size("coll_messages_least_share"),
            small_block: mca.size("coll_messages_small_block"),
            few_ranks: count("coll_messages_few_ranks"),
            segment: mca.size("coll_messages_segment"),
            window: count("coll_messages_window"),
            hierarchy: selection.includes("hierarchy"),
            shm: ShmTuning {
                // A forced algorithm is meant to run.
                chosen: selection.includes("shm") && algorithm.is_none(),
                after: count("coll_shm_after") as u64,
                max_boards: count("coll_shm_max_boards"),
                board: mca.size("coll_shm_board").next_multiple_of(4096),
                warm: mca.size("coll_shm_warm"),
                chunk: mca.size("coll_shm_chunk"),
                least_chunk: mca.size("coll_shm_least_chunk"),
                block: mca.size("coll_shm_block"),
                whole: mca.size("coll_shm_whole"),
                many_ranks: count("coll_shm_many_ranks"),
                spins: count(if yields { "coll_shm_yields" } else { "coll_shm_spins" }),
                eager_spins: count("coll_shm_eager_spins"),
                pause: Pause::of_about(count("coll_shm_pause")),
                yields,
                patience: 8 + if yields { 0 } else { count("mpi_spin_turns") / 2 },
            },
        })
    }

    /// `bytes` is the whole vector or, where each rank has a block, all blocks together.
    pub fn choose(&self, chooser: Chooser, bytes: usize, ranks: usize, crowded: bool) -> Algorithm {
        let by_size = || match chooser {
            Chooser::Gather | Chooser::Scatter | Chooser::Alltoall => {
                let relay = ranks > self.few_ranks && bytes / ranks <= self.small_block && !crowded;
                if relay { Algorithm::Logarithmic } else { Algorithm::Flat }
            }
            Chooser::Bcast if ranks <= 2 => Algorithm::Flat,
            // Two rounds of doubling move no more than shares do.
            Chooser::Scan if ranks <= 4 => Algorithm::Logarithmic,
            _ if bytes >= self.large && bytes / ranks >= self.least_share => Algorithm::Bandwidth,
            _ if bytes >= self.large => Algorithm::Halving,
            _ if crowded && ranks > 2 => Algorithm::Flat,
            _ => Algorithm::Logarithmic,
        };
        self.forced[chooser as usize].unwrap_or_else(by_size)
    }
}
