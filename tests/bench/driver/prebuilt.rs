//! The benchmarks that come with two of the peers: how to ask for one case, and where its time is printed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Result, implementation::Mpi};

#[derive(Clone, Copy, PartialEq)]
pub enum Suite {
    Osu,
    Imb,
}

/// The sizes of every case.
pub const SIZES: [usize; 3] = [8, 32_768, 1_048_576];

/// The messages that OSU's bandwidth tests send in one iteration.
const OSU_WINDOW: usize = 64;

impl Suite {
    /// The peer that it was built against.
    pub fn home(self) -> Mpi {
        match self {
            Self::Osu => Mpi::Mvapich,
            Self::Imb => Mpi::Impi,
        }
    }

    pub fn cases(self) -> &'static [&'static str] {
        match self {
            Self::Osu => &["osu_latency", "osu_bw", "osu_bibw", "osu_allreduce", "osu_alltoall"],
            Self::Imb => &["PingPong", "Exchange", "Allreduce", "Alltoall"],
        }
    }

    /// Adds the program and arguments that run a case for about `millis`.
    pub fn add_case(
        self,
        launcher: &mut Command,
        home: &Path,
        (name, bytes): (&str, usize),
        millis: u32,
        scratch: &Path,
    ) -> Result<()> {
        // At about a microsecond for a message, and one more for each 10 KB.
        let messages = millis as usize * 1000 / (1 + bytes / 10_000);
        let iterations = (messages / if is_bandwidth(name) { OSU_WINDOW } else { 1 }).max(10);
        match self {
            Self::Osu => {
                launcher.arg(osu_program(home, name)).args(["-m", &format!("{bytes}:{bytes}")]);
                launcher.args(["-i", &iterations.to_string(), "-x", &(iterations / 5).to_string()]);
            }
            Self::Imb => {
                let sizes = scratch.join("sizes");
                fs::write(&sizes, format!("{bytes}\n"))?;
                // It has no RPATH. Weft's launcher wins over this path, as over a user's.
                launcher.env("LD_LIBRARY_PATH", home.join("lib"));
                launcher.arg(home.join("bin/IMB-MPI1")).args([name, "-msglen"]).arg(sizes);
                launcher.args(["-iter_policy", "off", "-iter", &iterations.to_string()]);
            }
        }
        Ok(())
    }

    /// The microseconds of one operation, or of one message in a bandwidth test.
    pub fn time_in(self, output: &str, (name, bytes): (&str, usize)) -> Option<f64> {
        let numbers = |line: &str| line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>();
        let line = output.lines().filter_map(numbers).find(|line| line.first() == Some(&(bytes as f64)))?;
        match (self, &line[1..]) {
            (Self::Osu, [megabytes_per_second]) if is_bandwidth(name) => Some(bytes as f64 / megabytes_per_second),
            (Self::Osu, &[time]) | (Self::Imb, &[_, time, _]) => Some(time),
            (Self::Imb, &[_, _, slowest_rank, ..]) => Some(slowest_rank),
            _ => None,
        }
    }
}

fn is_bandwidth(name: &str) -> bool {
    name.ends_with("bw")
}

fn osu_program(home: &Path, name: &str) -> PathBuf {
    let family = if name.starts_with("osu_all") { "collective" } else { "pt2pt" };
    home.join("libexec/osu-micro-benchmarks/mpi").join(family).join(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_table_gives_its_time() {
        assert_eq!(Suite::Osu.time_in("# Size\n\n8   0.36\n", ("osu_latency", 8)), Some(0.36));
        assert_eq!(Suite::Osu.time_in("8   32.00\n", ("osu_bw", 8)), Some(0.25));
        assert_eq!(Suite::Imb.time_in("  #bytes\n 8 100 0.30 26.25\n", ("PingPong", 8)), Some(0.3));
        assert_eq!(Suite::Imb.time_in(" 0 100 0.1 0.2 0.1\n 8 100 0.22 0.70 0.46\n", ("Allreduce", 8)), Some(0.7));
        assert_eq!(Suite::Imb.time_in(" 8 time-out\n", ("Allreduce", 8)), None);
    }
}
