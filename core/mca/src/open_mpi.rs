//! Names from Open MPI that job scripts and site files carry, and that are therefore no misspellings.

const COMPONENTS: [(&str, &str); 5] = [
    ("btl", "ofi openib portals4 scif self sm smcuda tcp uct ugni usnic vader"),
    ("pml", "bfo cm crcpw monitoring ob1 ubcl ucx v yalla"),
    (
        "coll",
        "accelerator acoll adapt basic cuda fca ftagree han hcoll hierarch inter libnbc ml monitoring portals4 self sm \
         sync tuned ucc xhc",
    ),
    ("osc", "monitoring portals4 pt2pt rdma sm ubcl ucx"),
    ("io", "ompio romio romio314 romio321 romio341"),
];

/// What its `mpirun` tells its own ranks through `OMPI_MCA_*`.
const LAUNCHER_NAMES: [&str; 7] =
    ["num_procs", "prefixes", "initial_wdir", "cpu_type", "pmix", "ess", "mpi_oversubscribe"];
const LAUNCHER_PREFIXES: [&str; 4] = ["orte_", "ess_", "shmem_runtime_", "ompi_"];

pub(crate) fn has_component(framework: &str, name: &str) -> bool {
    COMPONENTS.iter().any(|(owner, names)| *owner == framework && names.split(' ').any(|known| known == name))
}

pub(crate) fn is_set_by_its_launcher(name: &str) -> bool {
    LAUNCHER_NAMES.contains(&name) || LAUNCHER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Its frameworks that Weft has no counterpart of.
pub(crate) fn has_framework(name: &str) -> bool {
    let names = "accelerator atomic bml fbtl fcoll fs hook memory mpool mtl oob op patcher plm ras rcache routed scoll \
                 sharedfp smsc spml sshmem topo vprotocol";
    names.split(' ').any(|known| known == name)
}
