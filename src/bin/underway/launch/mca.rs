//! Open MPI's `--mca NAME VALUE` pairs, as the options and settings that mean the same here.

/// The words to read in place of `pairs`, and the names of the pairs that have no meaning here.
pub fn translate(pairs: &[(String, String)]) -> (Vec<String>, Vec<&str>) {
    let value_of = |wanted: &str| pairs.iter().rfind(|(name, _)| name == wanted).map(|(_, value)| value.trim());
    let (mut words, mut ignored) = (Vec::new(), Vec::new());
    for (name, value) in pairs {
        match meaning(name, value.trim(), value_of) {
            // With UCX, Open MPI's own transports carry no messages, and scripts turn them all off.
            Some(_) if name.starts_with("btl") && value_of("pml") == Some("ucx") => ignored.push(name.as_str()),
            Some(meaning) => words.extend(meaning),
            None => ignored.push(name),
        }
    }
    (words, ignored)
}

fn meaning<'a>(name: &str, value: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> Option<Vec<String>> {
    let option = |words: &[&str]| Some(words.iter().map(|word| word.to_string()).collect());
    let setting = |name: &str, value: &str| option(&["-genv", name, value]);
    let is_on = !["0", "false", "f", "no", "n", "off", "disabled"].contains(&&*value.to_lowercase());
    let switch = |word| option(if is_on { std::slice::from_ref(word) } else { &[] });
    match name {
        "btl" => setting("UCX_TLS", &transports(value)?),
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
        "osc_rdma_acc_single_intrinsic" | "osc_ucx_acc_single_intrinsic" => {
            setting(&format!("OMPI_MCA_{name}"), if is_on { "1" } else { "0" })
        }
        "mpi_yield_when_idle" => setting("MPIR_CVAR_CH4_PROGRESS_THROTTLE", if is_on { "1" } else { "0" }),
        "mca_base_env_list" => option(&value.split(';').flat_map(|variable| ["-x", variable]).collect::<Vec<_>>()),
        "hwloc_base_binding_policy" | "hwloc_default_binding_policy" => option(&["-bind-to", value]),
        "rmaps_base_mapping_policy" | "rmaps_default_mapping_policy" => option(&["-map-by", value]),
        "rmaps_base_ranking_policy" | "rmaps_default_ranking_policy" => option(&["-rank-by", value]),
        "hwloc_base_cpu_set" | "hwloc_base_cpu_list" | "hwloc_default_cpu_list" => option(&["-cpu-set", value]),
        "hwloc_base_use_hwthreads_as_cpus" => switch(&"-use-hwthread-cpus"),
        "hwloc_base_report_bindings" => switch(&"-report-bindings"),
        "rmaps_base_oversubscribe" => switch(&"-oversubscribe"),
        "orte_tag_output" => switch(&"-l"),
        "plm_rsh_agent" | "plm_ssh_agent" | "orte_rsh_agent" if !value.contains([' ', ':']) => {
            option(&["-launcher-exec", value])
        }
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
