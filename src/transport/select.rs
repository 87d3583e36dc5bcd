//! Which transports and devices a job uses. Between nodes, a setting is obeyed or the job does not start.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::sync::Arc;

use super::address::AddressBook;
use super::device::Device;
use super::names::{allows_any, names_device, unknown_transports};
use super::network::{Driver, Network};
use super::ofi::{self, Ofi};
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
    /// Other transports of UCX that run on the same devices. Asking for one selects this transport, and excluding one
    /// does not exclude it.
    stands_in_for: &'static [&'static str],
    devices: fn(&Settings) -> Result<Vec<Device>, String>,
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
        open: |book, settings, devices| Ok(Driver::Verbs(super::verbs::Rails::open(book, settings, devices)?.into())),
    },
    Provider {
        name: "tcp",
        stands_for: &["tcp"],
        stands_in_for: &[],
        devices: |_| tcp::devices(),
        open: |book, settings, devices| Ok(Driver::Tcp(Tcp::open(book, settings, devices)?.into())),
    },
];

impl Provider {
    fn is_allowed(&self, list: &NameList) -> bool {
        allows_any(list, self.stands_for) || !list.negated && allows_any(list, self.stands_in_for)
    }
}

/// Every transport's devices, a line for each.
pub fn inventory(settings: &Settings) -> String {
    let lines = NETWORKS.iter().flat_map(|network| match (network.devices)(settings) {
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
    /// Identifies the network for intra-node packets. Two ranks of a node use it if their values are equal, and
    /// otherwise, or with `None`, shared memory.
    pub local_network: Option<NonZeroU64>,
}

fn excludes_shm(settings: &Settings) -> bool {
    !allows_any(&settings.transports, &["posix", "sysv"])
}

/// Whether the settings let this process share memory with those of other jobs.
pub fn shares_host(settings: &Settings) -> bool {
    !(excludes_shm(settings) || settings.no_local || settings.cliques > 1 || settings.odd_even_cliques)
}

/// The devices over which the settings let TCP reach other jobs.
fn inter_job_devices(settings: &Settings) -> Vec<Device> {
    let mut devices = tcp::devices().unwrap_or_default();
    devices.retain(|it| it.state.is_ok() && settings.net_devices.allows(|pattern| names_device(pattern, &it.name)));
    devices.retain(|_| allows_any(&settings.transports, &["tcp"]));
    devices
}

/// The addresses at which other hosts may call.
pub fn outer_addresses(settings: &Settings) -> Vec<IpAddr> {
    tcp::ports(&inter_job_devices(settings))
        .into_iter()
        .map(|port| port.address)
        .filter(|it| !it.is_loopback())
        .collect()
}

pub(super) fn open_inter_job(job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Network> {
    let (devices, Settings { transports, net_devices, .. }) = (inter_job_devices(settings), settings);
    ensure!(
        !devices.is_empty(),
        Other,
        "jobs that share no memory talk over TCP, and UCX_TLS={transports} and UCX_NET_DEVICES={net_devices} leave it no device"
    );
    Ok(Network::new(Driver::Tcp(Tcp::open(AddressBook::of_other_jobs(job, peers), settings, &devices)?.into())))
}

/// Chooses and opens the job's network. Every rank must call it, since it contains a barrier.
pub fn choose(job: &Job, settings: &'static Settings) -> Result<Choice> {
    let transports = &settings.transports;
    let warn = |message: String| {
        if job.rank == 0 {
            bootstrap::say(message);
        }
    };
    for name in unknown_transports(transports) {
        warn(format!("UCX_TLS={transports} names the unknown transport {name}, which is ignored"));
    }
    let cross_copy = settings.cross_copy && allows_any(transports, &["cma"]);
    let excludes_shm = excludes_shm(settings);
    let own_node = job.nodes.of(job.rank);
    let inter_node_peer = job.nodes.iter().position(|node| node != own_node);
    let network = if inter_node_peer.is_some() {
        let explain = |why| error!(Other, "{why}. This host has:\n{}", inventory(settings).trim_end());
        Some(open_libfabric(job, settings)?.map_or_else(|| open_network(job, settings).map_err(explain), Ok)?)
    } else if excludes_shm && job.size > 1 {
        open_network(job, settings).map_err(|why| warn(format!("{why}, so this job uses shared memory"))).ok()
    } else {
        None
    };

    let layout = rustc_hash::FxBuildHasher.hash_one(&job.nodes);
    let selection = format!("UCX_TLS={transports};UCX_NET_DEVICES={}", settings.net_devices).replace(' ', "");
    let (kind, mut network) = network.map_or(("none", None), |(kind, network)| (kind, Some(network)));
    let identity = || rustc_hash::FxBuildHasher.hash_one((kind, &selection, os::network_namespace()));
    let local_network = (excludes_shm && network.is_some()).then(|| NonZeroU64::MIN | identity());
    // Within a node, ranks whose choices differ fall back on shared memory.
    let has_windows = network.as_ref().is_some_and(|network| network.attributes().windows);
    let kind = if inter_node_peer.is_some() { format!("{kind}{}", u8::from(has_windows)) } else { "none".into() };
    // Slurm's parser would cut a value at `=` or `;`.
    job.publish("choice", &format!("{layout:x}/{kind}/{:.600}", selection.replace('=', "~").replace(';', "+")))?;
    job.barrier()?;
    // Agreement is transitive, so each rank checks one other, and the route to one on another node.
    for other in
        [Some(0), inter_node_peer].into_iter().flatten().map(|rank| rank as Rank).filter(|&rank| rank != job.rank)
    {
        let theirs = bootstrap::lookup("choice", other)?;
        let (agreed, their_selection) = theirs.rsplit_once('/').unwrap_or_default();
        let their_selection = their_selection.replace('~', "=").replace('+', ";");
        let both =
            || format!("rank {} has {selection}, and rank {other} has {their_selection}", job.rank).replace(';', " ");
        if !agreed.starts_with(&format!("{layout:x}/")) {
            bail!(Other, "ranks disagree on who shares memory (MPIR_CVAR_NOLOCAL, MPIR_CVAR_NUM_CLIQUES): {}", both());
        }
        let is_inter_node = job.nodes.of(other) != own_node;
        let mut has_route = || {
            network.as_mut().filter(|_| is_inter_node).map_or(Ok(true), |it| {
                it.transport().route(other, selection == their_selection).map(|route| route.is_some())
            })
        };
        if !agreed.ends_with(&kind) || !has_route()? {
            bail!(
                Other,
                "ranks disagree on the network, which leaves no route: {}. This host has:\n{}",
                both(),
                inventory(settings).trim_end()
            );
        }
    }
    Ok(Choice { cross_copy, network, local_network })
}

fn publish(job: &Job, kind: &'static str, driver: Driver) -> Result<(&'static str, Network)> {
    let network = Network::new(driver);
    job.publish_bytes(kind, &network.attributes().address).map(|()| (kind, network))
}

/// `None` if the job is to go on without libfabric.
fn open_libfabric(job: &Job, settings: &'static Settings) -> Result<Option<(&'static str, Network)>> {
    const NAME: &str = "ofi";
    let (is_asked, wanted) = (settings.netmod.eq_ignore_ascii_case(NAME), &settings.net_devices);
    let is_allowed = !settings.netmod.eq_ignore_ascii_case("ucx") && allows_any(&settings.transports, &["srd"]);
    if !(is_asked || is_allowed && ofi::has_device()) {
        return Ok(None);
    }
    let library = match ofi::load(job.hosts.size()) {
        Ok(library) => library,
        Err(why) => {
            if job.rank == 0 {
                bootstrap::say(format_args!("{why}, so this job does without libfabric"));
            }
            return Ok(None);
        }
    };
    let provider = std::env::var("FI_PROVIDER").ok().filter(|name| !name.trim().is_empty());
    let hints = ofi::Hints {
        takes_any: is_asked || provider.is_some(),
        is_one_host: job.hosts.is_one(),
        allows_device: &|device| wanted.allows(|pattern| names_device(pattern.trim_end_matches(":1"), device)),
        numa_node: os::numa_node(),
        place: job.host_ranks().partition_point(|&rank| rank < job.rank),
    };
    let Some(offer) = ofi::choose(library, &hints) else {
        let asked = provider.map_or("MPIR_CVAR_CH4_NETMOD=ofi".into(), |name| format!("FI_PROVIDER={name}"));
        ensure!(
            !hints.takes_any,
            Other,
            "{asked} and UCX_NET_DEVICES={wanted} leave libfabric no provider that reaches the other nodes. This host has:\n{}",
            ofi::inventory().trim_end()
        );
        return Ok(None);
    };
    let job_key = [0, 1].map(|half| rustc_hash::FxBuildHasher.hash_one((half, job.title())).to_le_bytes());
    let opened = Ofi::open(AddressBook::of_job(job, NAME), settings, offer, job_key.as_flattened())?;
    publish(job, NAME, Driver::Ofi(opened.into())).map(Some)
}

fn open_network(job: &Job, settings: &'static Settings) -> Result<(&'static str, Network)> {
    let (transports, wanted) = (&settings.transports, &settings.net_devices);
    let found: Vec<_> =
        NETWORKS.iter().map(|network| (network, (network.devices)(settings).unwrap_or_default())).collect();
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
    let (numa_node, one_host) = (os::numa_node(), job.hosts.is_one());
    for (network, mut devices) in found.into_iter().filter(|(network, _)| network.is_allowed(transports)) {
        devices.retain(|it| it.state.is_ok() && wanted.allows(|pattern| names_device(pattern, &it.name)));

        if one_host && wanted.negated && devices.iter().any(|it| it.name == tcp::LOOPBACK) {
            devices.retain(|it| it.name == tcp::LOOPBACK);
        }
        devices.sort_by_key(|it| {
            (it.name == tcp::LOOPBACK, Reverse(it.speed), it.numa_node.is_some_and(|node| node != numa_node))
        });
        if !devices.is_empty() {
            return publish(
                job,
                network.name,
                (network.open)(AddressBook::of_job(job, network.name), settings, &devices)?,
            );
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
    #[cfg(feature = "verbs")]
    fn every_infiniband_transport_selects_verbs() {
        let selects = |list| NETWORKS[0].is_allowed(&NameList::parse(list).unwrap());
        assert_eq!(["ud", "ud_v", "ud_x", "dc", "sm,dc_x", "dc_mlx5", "RC", "^ud,dc"].map(selects), [true; 8]);
        assert_eq!(["^rc", "^ib", "tcp,ud:aux", "sm,cuda"].map(selects), [false; 4]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn damaged_lists_of_unknown_transports_change_nothing(text in damaged_text()) {
            let Some(list) = NameList::parse(text.trim()) else { return Ok(()) };
            if unknown_transports(&list).count() == list.names.len() {
                prop_assert!(NETWORKS.iter().all(|network| network.is_allowed(&list) == list.negated));
            }
        }
    }
}
