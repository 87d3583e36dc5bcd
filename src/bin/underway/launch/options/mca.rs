//! Open MPI's `--mca NAME VALUE` pairs, as the options and settings that mean the same here.

use crate::launch::words::truth;

/// The starts of the names of parameters that choose placement, binding or the network.
const WEIGHTY: [&str; 9] = ["rmaps", "hwloc", "ras", "plm", "btl", "pml", "mtl", "osc", "oob"];

/// Whether the user must hear that this parameter, given as a variable, is ignored. Packages set many of the others.
pub fn is_weighty(name: &str) -> bool {
    WEIGHTY.contains(&name.split('_').next().unwrap_or(name))
}

/// The words to read in place of a pair, or `None` if it has no meaning here. `value_of` gives the other pairs.
pub fn meaning<'a>(name: &str, value: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Option<Vec<String>> {
    let option = |words: &[&str]| Some(words.iter().map(|word| word.to_string()).collect());
    let setting = |name: &str, value: &str| option(&["-genv", name, value]);
    let is_on = truth(name, value).ok();
    let flag = |name: &str| setting(name, if is_on? { "1" } else { "0" });
    let switch = |words: &[&str]| option(if is_on? { words } else { &[] });
    match name {
        // With UCX, Open MPI's own transports carry no messages, and scripts turn them all off.
        _ if name.starts_with("btl") && value_of("pml") == Some("ucx") => option(&[]),
        "btl" => match transports(value) {
            Some(list) => setting("UCX_TLS", &list),
            None if value.starts_with('^') => option(&[]),
            None => None,
        },
        // Our devices have names, not subnets.
        "btl_tcp_if_include" if !value.contains('/') => setting("UCX_NET_DEVICES", value),
        "btl_tcp_if_exclude" if !value.contains('/') => setting("UCX_NET_DEVICES", &format!("^{value}")),
        "btl_openib_if_include" => setting("UCX_NET_DEVICES", value),
        "btl_tcp_port_min_v4" | "btl_tcp_port_range_v4" => {
            let first: u16 = value_of("btl_tcp_port_min_v4").unwrap_or("1024").parse().ok()?;
            let count: u16 = value_of("btl_tcp_port_range_v4").unwrap_or("65535").parse().ok()?;
            setting("MPIR_CVAR_CH3_PORT_RANGE", &format!("{first}:{}", first.saturating_add(count.checked_sub(1)?)))
        }
        "btl_vader_single_copy_mechanism" | "btl_sm_single_copy_mechanism" | "smsc" => {
            let allows_cma = value.contains("cma") != value.starts_with('^');
            setting("MPIR_CVAR_CH4_CMA_ENABLE", if allows_cma { "1" } else { "0" })
        }
        "osc_rdma_acc_single_intrinsic" | "osc_ucx_acc_single_intrinsic" => flag(&format!("OMPI_MCA_{name}")),
        "mpi_yield_when_idle" => flag("MPIR_CVAR_CH4_PROGRESS_THROTTLE"),
        "mca_base_env_list" => {
            let separator = value_of("mca_base_env_list_delimiter").unwrap_or(";");
            option(&value.split(separator).flat_map(|variable| ["-x", variable]).collect::<Vec<_>>())
        }
        "mca_base_env_list_delimiter" => option(&[]),
        "hwloc_base_binding_policy" | "hwloc_default_binding_policy" => option(&["-bind-to", value]),
        "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => option(&["-map-by", value]),
        "rmaps_base_ranking_policy" | "rmaps_default_ranking_policy" => option(&["-rank-by", value]),
        "rmaps_rank_file_path" | "orte_rankfile" => option(&["-rankfile", value]),
        "rmaps" if value == "seq" => option(&["-map-by", "seq"]),
        "hwloc_base_cpu_set" | "hwloc_base_cpu_list" | "hwloc_default_cpu_list" => option(&["-cpu-set", value]),
        "hwloc_base_use_hwthreads_as_cpus" => switch(&["-use-hwthread-cpus"]),
        "hwloc_base_report_bindings" => switch(&["-report-bindings"]),
        "rmaps_base_oversubscribe" => switch(&["-oversubscribe"]),
        "rmaps_base_no_schedule_local" => switch(&["-nolocal"]),
        "orte_tag_output" => switch(&["-tag-output"]),
        "orte_timestamp_output" => switch(&["-timestamp-output"]),
        "orte_default_hostfile" | "prte_default_hostfile" => option(&["-default-hostfile", value]),
        "orte_abort_on_non_zero_status" | "prte_abort_on_non_zero_status" | "state_base_error_non_zero_exit" => {
            option(&["-runtime-options", &format!("error-nonzero-status={}", is_on?)])
        }
        "plm" if value == "isolated" => option(&["-rmk", "user"]),
        "plm" if !value.contains(['^', ',']) => option(&["-launcher", if value == "rsh" { "ssh" } else { value }]),
        // Of alternatives such as `ssh : rsh`, the first is taken.
        "plm_rsh_agent" | "plm_ssh_agent" | "orte_rsh_agent" => option(&["-remote-shell", value.split(':').next()?]),
        "plm_rsh_args" | "plm_ssh_args" => option(&["-remote-shell-args", value]),
        "plm_slurm_args" => option(&["-srun-args", value]),
        "plm_rsh_no_tree_spawn" | "plm_ssh_no_tree_spawn" => switch(&["-branch-count", &i32::MAX.to_string()]),
        "routed_radix" => option(&["-branch-count", value]),
        "oob_tcp_if_include" | "prte_if_include" if !value.contains(['/', ',']) => option(&["-iface", value]),
        _ => None,
    }
}

/// A list of Open MPI's transports, in UCX's words. `None` if it says nothing of ours.
fn transports(list: &str) -> Option<String> {
    let negation = if list.starts_with('^') { "^" } else { "" };
    let ours = list.trim_start_matches('^').split(',').filter_map(|name| match name.trim() {
        "vader" | "sm" | "smcuda" => Some("sm"),
        "tcp" => Some("tcp"),
        // Scripts exclude this one to leave InfiniBand to UCX, not to go without it.
        "openib" | "uct" if negation.is_empty() => Some("rc"),
        _ => None,
    });
    let ours: Vec<_> = ours.collect();
    (!ours.is_empty()).then(|| format!("{negation}{}", ours.join(",")))
}
