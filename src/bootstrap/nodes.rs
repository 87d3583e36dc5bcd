//! Which ranks share a node.

use crate::config::Settings;

/// Each rank's node, given its host, when the settings may make one host act as several.
pub fn split_hosts(hosts: &[u32], settings: &Settings) -> Vec<u32> {
    let size = hosts.len() as u32;
    let cliques = settings.cliques.max(1 + u32::from(settings.odd_even_cliques)).min(size);
    if settings.no_local {
        (0..size).collect()
    } else if cliques == 1 || hosts.iter().any(|&host| host != hosts[0]) {
        hosts.to_vec()
    } else if settings.cliques_by_block {
        (0..size).map(|rank| (u64::from(rank) * u64::from(cliques) / u64::from(size)) as u32).collect()
    } else {
        (0..size).map(|rank| rank % cliques).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cliques_split_only_a_single_host() {
        let split = |hosts: &[u32], name: &str| {
            let variables = [("MPIR_CVAR_NUM_CLIQUES".into(), "2".into()), (name.into(), "1".into())];
            split_hosts(hosts, &Settings::read(&variables).unwrap())
        };
        assert_eq!(split(&[0; 4], ""), [0, 1, 0, 1]);
        assert_eq!(split(&[0; 5], "MPIR_CVAR_CLIQUES_BY_BLOCK"), [0, 0, 0, 1, 1]);
        assert_eq!(split(&[0, 0, 0, 1], ""), [0, 0, 0, 1]);
        assert_eq!(split(&[0, 0, 1], "MPIR_CVAR_NOLOCAL"), [0, 1, 2]);
    }
}
