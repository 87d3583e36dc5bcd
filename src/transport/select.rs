//! Which transports and devices a job uses. Between nodes, a setting is obeyed or the job does not start.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::sync::Arc;

use super::address::{self, AddressBook};
use super::device::Device;
use super::network::{Driver, Network};
use super::tcp::{self, Tcp};
use crate::bootstrap::{self, Job, Peers, Rank};
use crate::config::{NameList, Settings};
use crate::error::Result;
use crate::os;

/// A transport between nodes.
struct Provider {
    name: &'static str,
    /// UCX's transports for which this one stands.
    stands_for: &'static [&'static str],
    /// Others that run on the same devices. Asking for one selects this, and excluding one does not exclude it.
    stands_in_for: &'static [&'static str],
    devices: fn() -> Result<Vec<Device>, String>,
    open: Open,
}

/// Starts listening on some of these usable devices, the best first.
type Open = fn(AddressBook, &'static Settings, &[Device]) -> Result<Driver>;

/// The registry, the preferred first.
const NETWORKS: &[Provider] = &[
    #[cfg(feature = "verbs")]
    Provider {
        name: "verbs",
        stands_for: &["rc_verbs", "rc_mlx5"],
        stands_in_for: &["ud_verbs", "ud_mlx5", "dc_mlx5"],
        devices: super::verbs::devices,
        open: |book, settings, devices| Ok(Driver::Verbs(super::verbs::Verbs::open(book, settings, devices)?.into())),
    },
    Provider {
        name: "tcp",
        stands_for: &["tcp"],
        stands_in_for: &[],
        devices: tcp::devices,
        open: |book, settings, devices| Ok(Driver::Tcp(Tcp::open(book, settings, devices)?.into())),
    },
];

impl Provider {
    fn is_allowed(&self, list: &NameList) -> bool {
        allows_any(list, self.stands_for) || !list.negated && allows_any(list, self.stands_in_for)
    }
}

/// UCX's aliases, and the transports among ours that each means.
const ALIASES: [(&str, &str); 10] = [
    ("mm", "posix sysv"),
    ("sm shm", "posix sysv cma"),
    ("rc ib", "rc_verbs rc_mlx5"),
    ("rc_v", "rc_verbs"),
    ("rc_x", "rc_mlx5"),
    ("ud", "ud_verbs ud_mlx5"),
    ("ud_v", "ud_verbs"),
    ("ud_x", "ud_mlx5"),
    ("dc dc_x", "dc_mlx5"),
    ("self posix sysv cma tcp rc_verbs rc_mlx5 ud_verbs ud_mlx5 dc_mlx5", ""),
];
/// Site scripts carry these too. They select nothing here.
const FOREIGN: [&str; 13] =
    ["xpmem", "knem", "srd", "gga", "rc_gda", "cuda", "gdr", "rocm", "ze", "gaudi", "ugni", "rdmacm", "sockcm"];

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn allows_any(list: &NameList, transports: &[&str]) -> bool {
    let means = |name: &str, transport| {
        name.trim_start_matches('\\').eq_ignore_ascii_case(transport)
            || ALIASES.iter().any(|(aliases, meaning)| has_word(aliases, name) && has_word(meaning, transport))
    };
    transports.iter().any(|&transport| list.allows(|name| means(name, transport)))
}

/// The names in `list` that UCX is not known to have.
fn unknown_transports(list: &NameList) -> impl Iterator<Item = &str> {
    list.names.iter().map(|name| name.trim_start_matches('\\').trim_end_matches(":aux")).filter(|name| {
        let has_stem = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
        !FOREIGN.into_iter().any(has_stem) && !ALIASES.iter().any(|(aliases, _)| has_word(aliases, name))
    })
}

/// Whether `pattern` names `device`: exactly, without its port, or by ranges such as `mlx5_[0-3]:1`.
fn names_device(pattern: &str, device: &str) -> bool {
    let range = || {
        let (head, rest) = pattern.split_once('[')?;
        let (bounds, tail) = rest.split_once(']')?;
        let (low, high) = bounds.split_once('-')?;
        let (numbers, device) = (low.parse::<u16>().ok()?..=high.parse().ok()?, device.strip_prefix(head)?);
        let mut cuts = (1..=5).filter_map(|digits| device.split_at_checked(digits));
        Some(cuts.any(|(number, rest)| number.parse().is_ok_and(|n| numbers.contains(&n)) && names_device(tail, rest)))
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
    pub network: Option<Network>,
    /// Two ranks of a node send their packets over the network if they have the same one. `None` for shared memory.
    pub local_network: Option<NonZeroU64>,
}

fn shuns_memory(settings: &Settings) -> bool {
    !allows_any(&settings.transports, &["posix", "sysv"])
}

/// Whether the settings let this process share memory with those of other jobs.
pub fn shares_host(settings: &Settings) -> bool {
    !(shuns_memory(settings) || settings.no_local || settings.cliques > 1 || settings.odd_even_cliques)
}

/// The devices over which the settings let TCP reach other jobs.
fn devices_abroad(settings: &Settings) -> Vec<Device> {
    let mut devices = tcp::devices().unwrap_or_default();
    devices.retain(|it| it.state.is_ok() && settings.net_devices.allows(|pattern| names_device(pattern, &it.name)));
    devices.retain(|_| allows_any(&settings.transports, &["tcp"]));
    devices
}

/// The addresses at which other hosts may call.
pub fn outer_addresses(settings: &Settings) -> Vec<IpAddr> {
    tcp::ports(&devices_abroad(settings)).into_iter().map(|port| port.address).filter(|it| !it.is_loopback()).collect()
}

pub(super) fn open_abroad(job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Network> {
    let (devices, Settings { transports, net_devices, .. }) = (devices_abroad(settings), settings);
    ensure!(
        !devices.is_empty(),
        Other,
        "jobs that share no memory talk over TCP, and UCX_TLS={transports} and UCX_NET_DEVICES={net_devices} leave it no device"
    );
    Ok(Network::new(Driver::Tcp(Tcp::open(AddressBook::of_strangers(job, peers), settings, &devices)?.into())))
}

/// Every rank calls it, for it holds a barrier.
pub fn choose(job: &Job, settings: &'static Settings) -> Result<Choice> {
    let transports = &settings.transports;
    let warn = |message: String| (job.rank == 0).then(|| bootstrap::say(message));
    for name in unknown_transports(transports) {
        warn(format!("UCX_TLS={transports} names the unknown transport {name}, which is ignored"));
    }
    let cross_copy = settings.cross_copy && allows_any(transports, &["cma"]);
    let shuns_memory = shuns_memory(settings);
    let stranger = job.nodes.iter().position(|&node| node != job.nodes[job.rank as usize]);
    let network = if stranger.is_some() {
        let explain = |why| error!(Other, "{why}. This host has:\n{}", inventory().trim_end());
        Some(open_network(job, settings).map_err(explain)?)
    } else if shuns_memory && job.size > 1 {
        open_network(job, settings).map_err(|why| warn(format!("{why}, so this job uses shared memory"))).ok()
    } else {
        None
    };

    let layout = rustc_hash::FxBuildHasher.hash_one(&job.nodes);
    let wishes = format!("UCX_TLS={transports};UCX_NET_DEVICES={}", settings.net_devices).replace(' ', "");
    let (kind, mut network) = network.map_or(("none", None), |(kind, network)| (kind, Some(network)));
    let identity = || rustc_hash::FxBuildHasher.hash_one((kind, &wishes, os::network_namespace()));
    let local_network = (shuns_memory && network.is_some()).then(|| NonZeroU64::MIN | identity());
    // Within a node, ranks that differ fall back on shared memory.
    let kind = if stranger.is_some() { kind } else { "none" };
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
            bail!(Other, "ranks disagree on who shares memory (MPIR_CVAR_NOLOCAL, MPIR_CVAR_NUM_CLIQUES): {}", both());
        }
        let is_far = job.nodes[other as usize] != job.nodes[job.rank as usize];
        let mut has_route = || {
            network
                .as_mut()
                .filter(|_| is_far)
                .map_or(Ok(true), |it| it.transport().route(other, wishes == their_wishes).map(|route| route.is_some()))
        };
        if !agreed.ends_with(kind) || !has_route()? {
            bail!(
                Other,
                "ranks disagree on the network, which leaves no route: {}. This host has:\n{}",
                both(),
                inventory().trim_end()
            );
        }
    }
    Ok(Choice { cross_copy, network, local_network })
}

fn open_network(job: &Job, settings: &'static Settings) -> Result<(&'static str, Network)> {
    let (transports, wanted) = (&settings.transports, &settings.net_devices);
    let found: Vec<_> = NETWORKS.iter().map(|network| (network, (network.devices)().unwrap_or_default())).collect();
    for pattern in &wanted.names {
        let named: Vec<_> =
            found.iter().flat_map(|(_, devices)| devices).filter(|it| names_device(pattern, &it.name)).collect();
        if named.is_empty() && !wanted.negated {
            bail!(Other, "UCX_NET_DEVICES={wanted} names {pattern}, and there is no such device");
        }
        if let (false, Some(Err(reason))) = (wanted.negated, named.iter().map(|it| &it.state).min()) {
            bail!(Other, "UCX_NET_DEVICES={wanted} names {pattern}, which is unusable: {reason}");
        }
    }
    let (near, one_host) = (os::numa_node(), job.host_ranks().len() == job.size);
    for (network, mut devices) in found.into_iter().filter(|(network, _)| network.is_allowed(transports)) {
        devices.retain(|it| it.state.is_ok() && wanted.allows(|pattern| names_device(pattern, &it.name)));
        devices.retain(|it| one_host || it.name != tcp::LOOPBACK || !wanted.negated);
        if one_host && wanted.negated && devices.iter().any(|it| it.name == tcp::LOOPBACK) {
            devices.retain(|it| it.name == tcp::LOOPBACK);
        }
        devices.sort_by_key(|it| it.numa_node.is_some_and(|node| node != near));
        if !devices.is_empty() {
            let opened = Network::new((network.open)(AddressBook::of_job(job, network.name), settings, &devices)?);
            address::publish(job, network.name, &opened.attributes().address)?;
            return Ok((network.name, opened));
        }
    }
    let unknown: String = unknown_transports(transports).map(|name| format!(" (unknown transport {name})")).collect();
    bail!(Other, "UCX_TLS={transports}{unknown} and UCX_NET_DEVICES={wanted} leave no route over a network")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::Value;
    use crate::config::tests::damaged_text;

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

    #[test]
    #[cfg(feature = "verbs")]
    fn every_infiniband_transport_selects_verbs() {
        let selects = |list| NETWORKS[0].is_allowed(&NameList::parse(list).unwrap());
        assert_eq!(["ud", "ud_v", "ud_x", "dc", "sm,dc_x", "dc_mlx5", "RC", "^ud,dc"].map(selects), [true; 8]);
        assert_eq!(["^rc", "^ib", "tcp,ud:aux", "sm,cuda"].map(selects), [false; 4]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn damaged_patterns_name_only_devices_that_begin_alike(pattern in damaged_text(), other in damaged_text()) {
            prop_assert!(names_device(&pattern, &pattern));
            for device in ["mlx5_12:1", "lo", &other].into_iter().filter(|device| names_device(&pattern, device)) {
                prop_assert!(device.starts_with(pattern.split('[').next().unwrap()));
            }
        }

        #[test]
        fn damaged_lists_of_unknown_transports_change_nothing(text in damaged_text()) {
            let Some(list) = NameList::parse(text.trim()) else { return Ok(()) };
            if unknown_transports(&list).count() == list.names.len() {
                prop_assert!(NETWORKS.iter().all(|network| network.is_allowed(&list) == list.negated));
            }
        }
    }
}
