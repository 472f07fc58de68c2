//! Finds out what launched this process.

use std::path::Path;
use std::rc::Rc;

use weft_plugin_api::Error;

use crate::client::Client;
use crate::local::PASS_VARIABLE;
use crate::pmi::Pmi;
use crate::pmix::Pmix;
use crate::single::Single;
use crate::{Bootstrap, Result, failed, guest};

macro_rules! components {
    ($($name:literal, $priority:literal, $help:literal;)*) => {$(
        weft_mca::builtin!(concat!("framework='bootstrap'\nname='", $name, "'\npriority=", $priority, "\nhelp=\"", $help, "\""));
    )*};
}

components! {
    "weft", 90, "Joins a job that Weft's mpirun has started.";
    "pmi", 60, "Joins a job that Hydra or srun --mpi=pmi2 has started.";
    "pmix", 50, "Joins a job that Open MPI's mpirun or srun --mpi=pmix has started.";
    "single", 0, "Runs a program without a launcher, as one rank.";
}

// The launcher's parameters are declared here, so that a rank knows their names too.
weft_mca::builtin!(include_str!("launcher.toml"));

/// Variables by which a launcher says how many processes it has started, and what to do if that is all it says.
const SIZES: [(&str, &str); 3] = [
    ("PMI_SIZE", "let PMI_FD, or under Weft's mpirun WEFT_JOB_PASS, reach the program"),
    ("OMPI_COMM_WORLD_SIZE", "let the PMIX_ variables, or under Weft's mpirun WEFT_JOB_PASS, reach the program"),
    ("SLURM_STEP_NUM_TASKS", "use srun --mpi=pmix or srun --mpi=pmi2, or run mpirun inside the allocation"),
];

/// Links this process to whatever launched it. Call it once per process.
///
/// `mpirun` is the path of Weft's launcher. It is run only as the job server of a job that it did not start.
pub fn connect(mpirun: &Path) -> Result<Rc<dyn Bootstrap>> {
    let alone = || Ok(Rc::new(Single::new(mpirun)?) as Rc<dyn Bootstrap>);
    for choice in weft_mca::process()?.select("bootstrap").chosen {
        let client = match (&*choice.component.name, std::env::var_os(PASS_VARIABLE)) {
            ("weft", Some(pass)) => Client::with_pass(&pass.to_string_lossy())?,
            ("pmi", _) if Pmi::is_offered() => {
                Some(Pmi::open().and_then(|pmi| guest::join(pmi, mpirun)).map_err(failed("join the job through PMI"))?)
            }
            ("pmix", _) if Pmix::is_offered() => Some(
                Pmix::open().and_then(|pmix| guest::join(pmix, mpirun)).map_err(failed("join the job through PMIx"))?,
            ),
            ("single", _) if choice.asked => None,
            ("single", _) => refuse_to_split_a_job().map(|()| None)?,
            _ => continue,
        };
        return client.map_or_else(alone, |client| Ok(Rc::new(client)));
    }
    Err(Error::new("none of the bootstrap components that are selected suits the way this process was started"))
}

fn refuse_to_split_a_job() -> Result<()> {
    for (variable, advice) in SIZES {
        if let Some(size @ 2..) = std::env::var(variable).ok().and_then(|size| size.parse::<u32>().ok()) {
            return Err(Error::new(format!(
                "this process is one of {size} ({variable}), but its launcher gives it no way to find the others\n  \
                 {advice}\n  to run each as a job of its own, set WEFT_MCA_bootstrap=single"
            )));
        }
    }
    Ok(())
}
