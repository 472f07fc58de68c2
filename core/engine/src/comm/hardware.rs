//! The hardware that a process is confined to, from its CPU affinity and sysfs.

use std::path::Path;

use rustix::thread::{CpuSet, sched_getaffinity};

/// The names are hwloc's, which programs already pass to other MPIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Machine,
    Package,
    NUMANode,
    L3Cache,
    L2Cache,
    L1Cache,
    Core,
    PU,
}

impl Resource {
    /// From the largest to the smallest.
    pub const ALL: [Self; 8] = [
        Self::Machine,
        Self::Package,
        Self::NUMANode,
        Self::L3Cache,
        Self::L2Cache,
        Self::L1Cache,
        Self::Core,
        Self::PU,
    ];

    pub fn uri(self) -> String {
        format!("hwloc://{self:?}")
    }

    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().trim_start_matches("hwloc://") {
            "host" | "node" => Some(Self::Machine),
            "socket" | "cpu" => Some(Self::Package),
            "numa" => Some(Self::NUMANode),
            "hwthread" => Some(Self::PU),
            name => Self::ALL.into_iter().find(|resource| format!("{resource:?}").eq_ignore_ascii_case(name)),
        }
    }

    /// The host's number for the one resource of this kind that holds all CPUs on which this thread may run.
    pub fn confining(self) -> Option<u32> {
        let allowed = sched_getaffinity(None).ok()?;
        let mut holders = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).map(|cpu| self.holding(cpu));
        let first = holders.next()??;
        holders.all(|holder| holder == Some(first)).then_some(first)
    }

    fn holding(self, cpu: usize) -> Option<u32> {
        let folder = Path::new("/sys/devices/system/cpu").join(format!("cpu{cpu}"));
        let cache = |level| {
            let mut caches = (0..8).map(|index| folder.join(format!("cache/index{index}")));
            first_number(&caches.find(|it| first_number(&it.join("level")) == Some(level))?.join("shared_cpu_list"))
        };
        match self {
            Self::Machine => Some(0),
            Self::Package => first_number(&folder.join("topology/core_siblings_list")),
            Self::NUMANode => folder
                .read_dir()
                .ok()?
                .find_map(|entry| entry.ok()?.file_name().to_str()?.strip_prefix("node")?.parse().ok()),
            Self::L3Cache => cache(3),
            Self::L2Cache => cache(2),
            Self::L1Cache => cache(1),
            Self::Core => first_number(&folder.join("topology/thread_siblings_list")),
            Self::PU => Some(cpu as u32),
        }
    }
}

fn first_number(file: &Path) -> Option<u32> {
    std::fs::read_to_string(file).ok()?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
