//! A host's processors, and which of them each of its ranks may use.

use serde::{Deserialize, Serialize};

/// Kinds of processor group, from small to large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Thread,
    Core,
    Cache,
    Numa,
    Package,
    Host,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// An equal part of the processors, so that a rank's threads have room. Ranks that do not fit stay unbound.
    #[default]
    Share,
    Nothing,
    One(Level),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub target: Target,
    /// Deals ranks to the groups of this level in turn, so many at a time.
    pub spread: Option<(Level, u32)>,
    /// Each group keeps its number of ranks, but they are consecutive.
    pub consecutive: bool,
    /// Cores for each rank.
    pub width: Option<u32>,
}

/// How many groups of each level a host has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shape(pub [u32; 6]);

impl Shape {
    pub fn count(self, level: Level) -> u32 {
        self.0[level as usize].max(1)
    }
}

/// A hardware thread, as the id of the group that holds it on each level.
type Processor = [usize; 6];

/// The processors that this process may use, neighbours next to each other.
pub struct Topology {
    processors: Vec<Processor>,
    /// How many of them can be busy at once under the CPU quota.
    pub usable: u32,
}

impl Topology {
    /// What the kernel does not tell, as in some containers, counts as one core for each thread and one of the rest.
    pub fn read() -> Self {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
        let mut processors = vec![None; rustix::thread::CpuSet::MAX_CPU];
        for cpu in (0..processors.len()).filter(|&cpu| allowed.is_set(cpu)) {
            processors[cpu] = Some([cpu, usize::MAX, usize::MAX, 0, usize::MAX, 0]);
        }
        let mut mark = |level: Level, id: usize, members: &[usize]| {
            for &member in members {
                if let Some(Some(processor)) = processors.get_mut(member) {
                    processor[level as usize] = id;
                }
            }
        };
        for node in read_list("node/online") {
            mark(Level::Numa, node, &read_list(&format!("node/node{node}/cpulist")));
        }
        let files = [
            (Level::Core, "topology/thread_siblings_list"),
            (Level::Cache, "cache/index3/shared_cpu_list"),
            (Level::Package, "topology/core_siblings_list"),
        ];
        for (level, file) in files {
            // Each group's file is read once, through its first member.
            let mut left: Vec<_> = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
            while let Some(&first) = left.first() {
                let mut members = read_list(&format!("cpu/cpu{first}/{file}"));
                if members.is_empty() && level != Level::Core {
                    break;
                }
                members.push(first);
                mark(level, first, &members);
                left.retain(|cpu| !members.contains(cpu));
            }
        }
        let mut processors: Vec<Processor> = processors.into_iter().flatten().collect();
        processors.sort_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
        Self { processors, usable: weft_bootstrap::cores::usable() }
    }

    pub fn shape(&self) -> Shape {
        let levels = [Level::Thread, Level::Core, Level::Cache, Level::Numa, Level::Package, Level::Host];
        Shape(levels.map(|level| (groups(&self.processors, level).len() as u32).min(self.usable)))
    }

    /// Where ranks outnumber processors, the one for the rank at `place`. Neighbours share one, and so its cache.
    pub fn home(&self, place: usize, ranks: usize) -> Option<u32> {
        let processor = self.processors.get(place * self.processors.len() / ranks)?;
        (ranks > self.processors.len()).then_some(processor[0] as u32)
    }

    /// The processors of each of `ranks` ranks. An empty list leaves a rank unbound.
    pub fn bind(&self, binding: Binding, ranks: usize) -> Vec<Vec<usize>> {
        let (level, each) = binding.spread.unwrap_or((Level::Host, 1));
        let domains = groups(&self.processors, level);
        let mut bound = vec![Vec::new(); ranks];
        let dealt = |rank: usize| rank / (each as usize).max(1) % domains.len().max(1);
        let mut homes: Vec<usize> = (0..ranks).map(dealt).collect();
        if binding.consecutive {
            homes.sort_unstable();
        }
        for (index, domain) in domains.iter().enumerate() {
            let members: Vec<usize> = (0..ranks).filter(|&rank| homes[rank] == index).collect();
            for (place, &rank) in members.iter().enumerate() {
                let units = part(domain, binding, place, members.len());
                bound[rank] = units.iter().copied().flatten().map(|processor| processor[0]).collect();
            }
        }
        bound
    }
}

fn groups(processors: &[Processor], level: Level) -> Vec<&[Processor]> {
    processors.chunk_by(|a, b| a[level as usize] == b[level as usize]).collect()
}

/// What the rank at `place` among `ranks` gets of a domain.
fn part(domain: &[Processor], binding: Binding, place: usize, ranks: usize) -> Vec<&[Processor]> {
    let width = binding.width.unwrap_or(1) as usize;
    let cores = groups(domain, Level::Core);
    let fit = ranks * width <= cores.len() && binding.target != Target::One(Level::Thread);
    let units = if fit { cores } else { groups(domain, Level::Thread) };
    match binding.target {
        Target::Nothing => Vec::new(),
        Target::Share if ranks * width > units.len() => Vec::new(),
        Target::Share if binding.width.is_none() => {
            units[place * units.len() / ranks..(place + 1) * units.len() / ranks].to_vec()
        }
        Target::One(level) if level > Level::Core => {
            let groups = groups(domain, level);
            vec![groups[place * groups.len() / ranks]]
        }
        _ => (0..width.min(units.len())).map(|unit| units[(place * width + unit) % units.len()]).collect(),
    }
}

/// Reads a list such as `0-3,8` from sysfs.
fn read_list(file: &str) -> Vec<usize> {
    let text = std::fs::read_to_string(format!("/sys/devices/system/{file}")).unwrap_or_default();
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    };
    text.trim().split(',').filter_map(range).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bind(map_by: &str, bind_to: &str, ranks: usize) -> Vec<Vec<usize>> {
        topology().bind(crate::plan::policy::parse(map_by, bind_to).unwrap().1, ranks)
    }

    /// Two packages of two cores, whose second threads are numbered 4 to 7.
    fn topology() -> Topology {
        let processors = [0, 4, 1, 5, 2, 6, 3, 7].map(|cpu| [cpu, cpu % 4, cpu % 4 / 2, cpu % 4 / 2, cpu % 4 / 2, 0]);
        Topology { processors: processors.into(), usable: 8 }
    }

    #[test]
    fn ranking_by_core_gives_each_socket_consecutive_ranks() {
        let (_, mut binding) = crate::plan::policy::parse("socket", "core").unwrap();
        crate::plan::policy::order("Core", &mut binding).unwrap();
        assert_eq!(topology().bind(binding, 3), [[0, 4], [1, 5], [2, 6]]);
    }

    #[test]
    fn ranks_that_fit_divide_the_processors_by_whole_cores_first() {
        assert_eq!(bind("", "", 2), [[0, 4, 1, 5], [2, 6, 3, 7]]);
        assert_eq!(bind("", "", 8), [[0], [4], [1], [5], [2], [6], [3], [7]]);
        assert!(bind("", "", 9).iter().all(Vec::is_empty));
    }

    #[test]
    fn only_ranks_that_do_not_fit_have_homes_and_share_them_evenly() {
        assert_eq!(topology().home(3, 8), None);
        let homes: Vec<_> = (0..16).filter_map(|place| topology().home(place, 16)).collect();
        assert_eq!(homes, [0, 0, 4, 4, 1, 1, 5, 5, 2, 2, 6, 6, 3, 3, 7, 7]);
    }

    #[test]
    fn explicit_policies_are_followed() {
        assert_eq!(bind("", "core", 2), [[0, 4], [1, 5]]);
        assert_eq!(bind("socket", "core", 3), [[0, 4], [2, 6], [1, 5]]);
        assert_eq!(bind("slot:PE=3", "", 1), [[0, 4, 1, 5, 2, 6]]);
        assert_eq!(bind("", "socket", 3), [[0, 4, 1, 5], [0, 4, 1, 5], [2, 6, 3, 7]]);
        assert!(bind("", "none", 2).iter().all(Vec::is_empty));
    }
}
