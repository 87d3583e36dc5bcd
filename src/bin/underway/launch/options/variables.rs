//! The variables of Hydra and of Intel MPI, as the options that mean the same here.

use crate::launch::words::{numbers, truth};

/// Each option, and the variables whose value is the option's.
pub const PLAIN: [(&str, &str); 13] = [
    ("-default-hostfile", "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE"),
    ("-timeout", "MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT"),
    ("-launcher", "HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP"),
    ("-launcher-exec", "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC"),
    ("-launcher-args", "HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"),
    ("-rmk", "HYDRA_RMK I_MPI_HYDRA_RMK"),
    ("-iface", "HYDRA_IFACE I_MPI_HYDRA_IFACE"),
    ("-port-range", "MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE MPIR_CVAR_PORT_RANGE MPIR_CVAR_PORTRANGE I_MPI_PORT_RANGE"),
    ("-branch-count", "I_MPI_HYDRA_BRANCH_COUNT"),
    ("-ppn", "HYDRA_PPN I_MPI_PERHOST"),
    ("-bind-to", "HYDRA_BINDING"),
    ("-map-by", "HYDRA_MAPPING"),
    ("-membind", "HYDRA_MEMBIND"),
];

/// The starts of the names of variables that choose placement, binding or the network.
const WEIGHTY: [&str; 10] = [
    "I_MPI_PIN",
    "I_MPI_BIND",
    "I_MPI_OFFLOAD_",
    "I_MPI_HBW",
    "I_MPI_HBM",
    "I_MPI_FABRICS",
    "I_MPI_OFI_PROVIDER",
    "I_MPI_TCP_",
    "I_MPI_HYDRA_HOSTS_GROUP",
    "HYDRA_CONFIG_FILE",
];

/// The value of `-bind-to` for an `I_MPI_PIN_DOMAIN`, whose sizes count hardware threads.
fn domain(value: &str, threads: Option<&str>) -> Option<String> {
    let size = value.strip_suffix(":compact").or(value.strip_suffix(":platform")).unwrap_or(value);
    Some(match size {
        "core" | "socket" | "numa" | "node" => size.into(),
        "sock" => "socket".into(),
        "cache1" => "l1cache".into(),
        "cache2" => "l2cache".into(),
        "cache3" | "cache" => "l3cache".into(),
        "omp" => threads.map_or("node".into(), |count| format!("hwthread:{count}")),
        _ => format!("hwthread:{}", size.parse::<u32>().ok()?),
    })
}

/// The value of `-bind-to` for an `I_MPI_PIN_PROCESSOR_LIST`, which has a CPU for each rank.
fn processors(value: &str) -> Option<String> {
    Some(match value {
        "all" => "hwthread".into(),
        "allcores" => "core".into(),
        "allsocks" => "socket".into(),
        _ => format!("user:{}", numbers(value, ',')?.iter().map(usize::to_string).collect::<Vec<_>>().join(",")),
    })
}

/// The words to read in place of a variable. `None` if it is weighty and has no meaning here.
pub fn meaning<'a>(name: &str, value: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Option<Vec<String>> {
    let option = |words: &[&str]| Some(words.iter().map(|word| word.to_string()).collect());
    if let Some((plain, _)) = PLAIN.iter().find(|(_, names)| names.split(' ').any(|known| known == name)) {
        return option(&[plain, value]);
    }
    let is_unpinned = value_of("I_MPI_PIN").is_some_and(|value| truth(name, value).is_ok_and(|is_on| !is_on));
    match (name, &*value.to_lowercase()) {
        ("I_MPI_PIN", _) if is_unpinned => option(&["-bind-to", "none"]),
        _ if is_unpinned && name.starts_with("I_MPI_PIN") => option(&[]),
        ("I_MPI_PIN", _) => truth(name, value).ok().map(|_| Vec::new()),
        ("I_MPI_PIN_DOMAIN", "auto" | "auto:compact") | ("I_MPI_PIN_ORDER", "compact" | "bunch") => option(&[]),
        ("I_MPI_PIN_DOMAIN", value) => option(&["-bind-to", &domain(value, value_of("OMP_NUM_THREADS"))?]),
        // Intel MPI ignores the list beside a domain.
        ("I_MPI_PIN_PROCESSOR_LIST", _) if value_of("I_MPI_PIN_DOMAIN").is_some() => option(&[]),
        ("I_MPI_PIN_PROCESSOR_LIST", value) => option(&["-bind-to", &processors(value)?]),
        ("I_MPI_FABRICS", "shm:ofi") => option(&[]),
        ("HYDRA_ENV", "none") => option(&["-genvnone"]),
        ("HYDRA_TOPO_DEBUG", "1") => option(&["-report-bindings"]),
        _ if WEIGHTY.iter().any(|start| name.starts_with(start)) => None,
        _ => option(&[]),
    }
}
