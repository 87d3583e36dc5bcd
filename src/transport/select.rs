//! Which transports and devices a job uses. A setting is obeyed, or the job does not start.

use std::hash::BuildHasher;

use super::{Rank, Transport, tcp};
use crate::bootstrap::{self, Job};
use crate::config::{NameList, Settings};
use crate::error::Result;

/// A network port, as one transport sees it.
#[derive(Clone)]
pub struct Device {
    /// What `UCX_NET_DEVICES` calls it.
    pub name: String,
    /// Its addresses and limits, or why it cannot be used.
    pub state: Result<String, String>,
    pub numa_node: Option<u32>,
}

/// A transport between nodes.
pub struct Network {
    pub name: &'static str,
    /// UCX's transports for which this one stands.
    stands_for: &'static [&'static str],
    pub devices: fn() -> Result<Vec<Device>, String>,
    open: Open,
}

/// Starts listening on some of these usable devices, the best first, and publishes how to reach this rank.
type Open = fn(&Job, &'static Settings, &[Device]) -> Result<Box<dyn Transport>>;

/// The registry, the preferred first.
pub const NETWORKS: &[Network] = &[
    #[cfg(feature = "verbs")]
    Network {
        name: "verbs",
        stands_for: &["rc_verbs", "rc_mlx5"],
        devices: super::verbs::devices,
        open: super::verbs::open,
    },
    Network { name: "tcp", stands_for: &["tcp"], devices: tcp::devices, open: tcp::open },
];

/// UCX's aliases, and the transports among ours that each means.
const ALIASES: [(&str, &str); 6] = [
    ("mm", "posix sysv"),
    ("sm shm", "posix sysv cma"),
    ("rc ib", "rc_verbs rc_mlx5"),
    ("rc_v", "rc_verbs"),
    ("rc_x", "rc_mlx5"),
    ("self posix sysv cma tcp rc_verbs rc_mlx5", ""),
];
/// Site scripts carry these too. They select nothing here.
const FOREIGN: [&str; 15] = [
    "ud", "dc", "xpmem", "knem", "srd", "gga", "rc_gda", "cuda", "gdr", "rocm", "ze", "gaudi", "ugni", "rdmacm",
    "sockcm",
];

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

fn allows_any(list: &NameList, transports: &[&str]) -> bool {
    let means = |name: &str, transport| {
        name.trim_start_matches('\\') == transport
            || ALIASES.iter().any(|(aliases, meaning)| has_word(aliases, name) && has_word(meaning, transport))
    };
    transports.iter().any(|&transport| list.allows(|name| means(name, transport)))
}

/// Whether `pattern` names `device`: exactly, without its port, or by a range such as `mlx5_[0-3]:1`.
fn names_device(pattern: &str, device: &str) -> bool {
    let range = || {
        let (head, rest) = pattern.split_once('[')?;
        let (bounds, tail) = rest.split_once(']')?;
        let (low, high) = bounds.split_once('-')?;
        Some((low.parse::<u16>().ok()?..=high.parse().ok()?).any(|n| names_device(&format!("{head}{n}{tail}"), device)))
    };
    pattern == device || device.split_once(':').is_some_and(|(name, _)| name == pattern) || range() == Some(true)
}

/// Every transport's devices, a line for each.
pub fn inventory() -> String {
    let lines = NETWORKS.iter().flat_map(|network| match (network.devices)() {
        Ok(devices) => devices
            .into_iter()
            .map(|Device { name, state, .. }| match state {
                Ok(facts) => format!("  {name} ({}): {facts}\n", network.name),
                Err(reason) => format!("  {name} ({}): unusable, {reason}\n", network.name),
            })
            .collect(),
        Err(reason) => vec![format!("  {}: unusable, {reason}\n", network.name)],
    });
    let missing = if cfg!(feature = "verbs") { "" } else { "  verbs: unusable, this build left it out\n" };
    lines.collect::<String>() + missing
}

pub struct Choice {
    pub cross_copy: bool,
    pub network: Option<Box<dyn Transport>>,
}

/// Every rank calls it, for it holds a barrier. Without shared memory, it makes each rank a node.
pub fn choose(job: &mut Job, settings: &'static Settings) -> Result<Choice> {
    let transports = &settings.transports;
    for name in transports.names.iter().map(|name| name.trim_start_matches('\\').trim_end_matches(":aux")) {
        let foreign = FOREIGN
            .iter()
            .any(|stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('_')));
        let known = foreign || ALIASES.iter().any(|(aliases, _)| has_word(aliases, name));
        ensure!(known, Other, "UCX_TLS={transports} names the unknown transport {name}: use self, sm, tcp or rc");
    }
    if !allows_any(transports, &["posix", "sysv"]) {
        job.nodes = (0..job.size as u32).collect();
    }
    let cross_copy = settings.cross_copy && allows_any(transports, &["cma"]);
    let stranger = job.nodes.iter().position(|&node| node != job.nodes[job.rank as usize]);
    let network = stranger.map(|_| open_network(job, settings)).transpose()?;

    let layout = rustc_hash::FxBuildHasher.hash_one(&job.nodes);
    let wishes = format!("UCX_TLS={transports};UCX_NET_DEVICES={}", settings.net_devices).replace(' ', "");
    let (kind, mut network) = network.map_or(("none", None), |(kind, network)| (kind, Some(network)));
    // Slurm's parser would cut a value at `=` or `;`.
    job.publish("choice", &format!("{layout:x}/{kind}/{:.600}", wishes.replace('=', "~").replace(';', "+")))?;
    job.barrier()?;
    // Agreement is transitive, so each rank checks one other, and the route to one on another node.
    for other in [Some(0), stranger].into_iter().flatten().map(|rank| rank as Rank).filter(|&rank| rank != job.rank) {
        let theirs = bootstrap::lookup("choice", other)?;
        let (agreed, their_wishes) = theirs.rsplit_once('/').unwrap_or_default();
        let their_wishes = their_wishes.replace('~', "=").replace('+', ";");
        let both = || format!("rank {} has {wishes}, and rank {other} has {their_wishes}", job.rank).replace(';', " ");
        if !agreed.starts_with(&format!("{layout:x}/")) {
            bail!(
                Other,
                "ranks disagree on who shares memory (MPIR_CVAR_NOLOCAL, MPIR_CVAR_NUM_CLIQUES, UCX_TLS): {}",
                both()
            );
        }
        let is_far = job.nodes[other as usize] != job.nodes[job.rank as usize];
        let mut has_route =
            || network.as_mut().filter(|_| is_far).map_or(Ok(true), |it| it.can_reach(other, wishes == their_wishes));
        if !agreed.ends_with(kind) || !has_route()? {
            bail!(
                Other,
                "ranks disagree on the network, which leaves no route: {}. This host has:\n{}",
                both(),
                inventory().trim_end()
            );
        }
    }
    Ok(Choice { cross_copy, network })
}

fn open_network(job: &Job, settings: &'static Settings) -> Result<(&'static str, Box<dyn Transport>)> {
    let (transports, wanted) = (&settings.transports, &settings.net_devices);
    let refuse = |why: String| error!(Other, "{why}. This host has:\n{}", inventory().trim_end());
    let found: Vec<_> = NETWORKS.iter().map(|network| (network, (network.devices)().unwrap_or_default())).collect();
    for pattern in &wanted.names {
        let named: Vec<_> =
            found.iter().flat_map(|(_, devices)| devices).filter(|it| names_device(pattern, &it.name)).collect();
        if named.is_empty() && !wanted.negated {
            return Err(refuse(format!("UCX_NET_DEVICES={wanted} names {pattern}, and there is no such device")));
        }
        if let (false, Some(Err(reason))) = (wanted.negated, named.iter().map(|it| &it.state).min()) {
            return Err(refuse(format!("UCX_NET_DEVICES={wanted} names {pattern}, which is unusable: {reason}")));
        }
    }
    let (near, one_host) = (crate::os::numa_node(), job.host_ranks().len() == job.size);
    for (network, mut devices) in found.into_iter().filter(|(network, _)| allows_any(transports, network.stands_for)) {
        devices.retain(|it| it.state.is_ok() && wanted.allows(|pattern| names_device(pattern, &it.name)));
        devices.retain(|it| one_host || it.name != tcp::LOOPBACK || !wanted.negated);
        if one_host && wanted.negated && devices.iter().any(|it| it.name == tcp::LOOPBACK) {
            devices.retain(|it| it.name == tcp::LOOPBACK);
        }
        devices.sort_by_key(|it| it.numa_node.is_some_and(|node| node != near));
        if !devices.is_empty() {
            return Ok((network.name, (network.open)(job, settings, &devices)?));
        }
    }
    Err(refuse(format!("UCX_TLS={transports} and UCX_NET_DEVICES={wanted} leave no route between the job's nodes")))
}

/// The NUMA node of the device with this folder in sysfs.
pub(super) fn numa_node_of(folder: &str) -> Option<u32> {
    std::fs::read_to_string(format!("/sys/class/{folder}/device/numa_node")).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Value;

    #[test]
    fn devices_are_named_with_or_without_ports_and_by_range() {
        let patterns = ["mlx5_2:1", "mlx5_2", "mlx5_[0-3]:1", "mlx5_[1-2]", "mlx5_2:2", "mlx5", "mlx5_[3-9]"];
        assert_eq!(
            patterns.map(|pattern| names_device(pattern, "mlx5_2:1")),
            [true, true, true, true, false, false, false]
        );
    }

    #[test]
    fn aliases_mean_what_they_do_in_ucx() {
        let allows =
            |list| ["posix", "cma", "tcp", "rc_verbs"].map(|name| allows_any(&NameList::parse(list).unwrap(), &[name]));
        assert_eq!(allows("self,sm"), [true, true, false, false]);
        assert_eq!(allows("mm,ib,tcp:aux"), [true, false, false, true]);
        assert_eq!(allows("^rc,cma"), [true, false, true, false]);
    }
}
