//! Which transports and devices a job uses. Between nodes, a setting is obeyed or the job does not start.

use std::any::Any;
use std::hash::BuildHasher;
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::interface::Transport;
use super::names::{allows_any, names_device, unknown_transports};
use super::net::{AddressBook, Device, order_devices};
use super::network::Network;
use super::ofi;
use super::paired::{self, Paired};
use super::tcp::{self, Tcp};
use crate::bootstrap::{self, Job, Peers, Rank};
use crate::config::{NameList, Settings};
use crate::error::Result;
use crate::os;

/// The name of a transport between nodes.
pub type NetworkKind = &'static str;
const OFI: NetworkKind = "ofi";
const TCP: NetworkKind = "tcp";
/// The key under which a rank publishes its address.
const ADDRESS: &str = "net";

/// The addresses of a further endpoint's peers. They come with the communicators that are placed there.
#[derive(Clone, Default)]
pub struct Addresses(Arc<Mutex<FxHashMap<Rank, Vec<u8>>>>);

impl Addresses {
    pub fn lock(&self) -> MutexGuard<'_, FxHashMap<Rank, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A transport between nodes that has devices of UCX's.
struct Provider {
    name: NetworkKind,
    /// UCX's transports for which this one stands.
    stands_for: &'static [&'static str],
    /// Other transports of UCX that run on the same devices. Asking for one selects this transport, and excluding one
    /// does not exclude it.
    stands_in_for: &'static [&'static str],
    devices: fn(&Settings) -> Result<Vec<Device>, String>,
    open: Open,
}

/// Starts listening on some of these usable devices, the best first. The flag is set for a rank's first network.
type Open = fn(AddressBook, &[Device], bool) -> Result<Box<dyn Transport>>;

/// The registry, the preferred first.
const NETWORKS: &[Provider] = &[
    #[cfg(feature = "verbs")]
    Provider {
        name: "verbs",
        stands_for: &["rc_verbs", "rc_mlx5"],
        stands_in_for: &["ud_verbs", "ud_mlx5", "dc_mlx5"],
        devices: super::verbs::devices,
        open: super::verbs::open,
    },
    Provider {
        name: TCP,
        stands_for: &["tcp"],
        stands_in_for: &[],
        devices: |_| tcp::devices(),
        open: |book, devices, _| Ok(Box::new(Tcp::open(book, devices)?)),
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
    pub network: Option<(NetworkKind, Network)>,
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

/// Opens TCP to other jobs, and beside it the fast network that this host has.
pub(super) fn open_inter_job(job: &Job, peers: &Arc<Peers>, settings: &'static Settings) -> Result<Network> {
    let (devices, Settings { transports, net_devices, .. }) = (inter_job_devices(settings), settings);
    ensure!(
        !devices.is_empty(),
        Other,
        "jobs that share no memory meet over TCP, and UCX_TLS={transports} and UCX_NET_DEVICES={net_devices} leave it no device"
    );
    let book = |network: usize| {
        let table = peers.clone();
        let lookup = move |peer| {
            let address = table.inter_job_peer(peer).map(|it| it.address).unwrap_or_default();
            Ok(std::mem::take(&mut paired::split_address(&address)[network]))
        };
        AddressBook::new((job.rank, job.hosts.clone()), Some(peers.clone()), settings, lookup)
    };
    let (tcp, book) = (Box::new(Tcp::open(book(0), &devices)?), book(1));
    // All jobs have one key there. Their passes keep them apart.
    let fast = match open_libfabric(&book, "other jobs", None) {
        Ok(None) => open_by_devices(&book, false, |name| name != TCP).map(|opened| opened.1),
        opened => opened.map(|it| it.expect("it is some")),
    };
    Ok(Network::new(match fast {
        Ok(fast) => Box::new(Paired::new(tcp, fast, book)?),
        Err(why) => {
            log::debug!("other jobs are reached over TCP alone: {why}");
            tcp
        }
    }))
}

pub(super) fn inter_job_address(network: &Network) -> Vec<u8> {
    let address = &network.attributes().address;
    if (&*network.transport as &dyn Any).is::<Paired>() {
        address.clone()
    } else {
        paired::join_addresses([address, &[]])
    }
}

/// Opens one more queue on the `kind` of network that the job uses.
pub(super) fn open_further(
    job: &Job,
    settings: &'static Settings,
    kind: NetworkKind,
    addresses: Addresses,
) -> Result<Network> {
    let lookup = move |peer| {
        addresses.lock().get(&peer).cloned().ok_or_else(|| error!(Intern, "rank {peer} has no address here"))
    };
    let book = AddressBook::new((job.rank, job.hosts.clone()), None, settings, lookup);
    Ok(Network::new(match kind {
        OFI => {
            open_libfabric(&book, job.title(), None)?.ok_or_else(|| error!(Other, "libfabric has no more endpoints"))?
        }
        _ => open_by_devices(&book, false, |name| name == kind)?.1,
    }))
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
    let book = AddressBook::of_job(job, settings, ADDRESS);
    let opened = if inter_node_peer.is_some() {
        let explain = |why| error!(Other, "{why}. This host has:\n{}", inventory(settings).trim_end());
        match open_libfabric(&book, job.title(), Some(&warn))? {
            Some(transport) => Some((OFI, transport)),
            None => Some(open_by_devices(&book, true, |_| true).map_err(explain)?),
        }
    } else if excludes_shm && job.size > 1 {
        open_by_devices(&book, true, |_| true)
            .map_err(|why| warn(format!("{why}, so this job uses shared memory")))
            .ok()
    } else {
        None
    };
    if let Some((kind, transport)) = &opened {
        if settings.gpu_direct && !transport.attributes().takes_device_memory {
            warn(format!(
                "this job's network ({kind}) cannot take GPU memory, which goes through the host in spite of MPIR_CVAR_GPU_DIRECT_RDMA"
            ));
        }
        job.publish_bytes(ADDRESS, &transport.attributes().address)?;
    }

    let layout = rustc_hash::FxBuildHasher.hash_one(&job.nodes);
    let selection = format!("UCX_TLS={transports};UCX_NET_DEVICES={}", settings.net_devices).replace(' ', "");
    let (kind, network) = opened.map_or(("none", None), |(kind, transport)| (kind, Some(Network::new(transport))));
    let identity = || rustc_hash::FxBuildHasher.hash_one((kind, &selection, os::network_namespace()));
    let local_network = (excludes_shm && network.is_some()).then(|| NonZeroU64::MIN | identity());
    // Within a node, ranks whose choices differ fall back on shared memory.
    let has_windows = network.as_ref().is_some_and(|network| network.attributes().windows);
    let choice = if inter_node_peer.is_some() { format!("{kind}{}", u8::from(has_windows)) } else { "none".into() };
    // Slurm's parser would cut a value at `=` or `;`.
    job.publish("choice", &format!("{layout:x}/{choice}/{:.600}", selection.replace('=', "~").replace(';', "+")))?;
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
        let has_route = || {
            network.as_ref().filter(|_| is_inter_node).map_or(Ok(true), |it| {
                it.transport.route(other, selection == their_selection).map(|route| route.is_some())
            })
        };
        if !agreed.ends_with(&choice) || !has_route()? {
            bail!(
                Other,
                "ranks disagree on the network, which leaves no route: {}. This host has:\n{}",
                both(),
                inventory(settings).trim_end()
            );
        }
    }
    Ok(Choice { cross_copy, network: network.map(|network| (kind, network)), local_network })
}

/// Opens libfabric for the peers that share `title`. `None` if they are to go on without it. Only a rank's
/// first network has `warn`.
fn open_libfabric(
    book: &AddressBook,
    title: &str,
    warn: Option<&dyn Fn(String)>,
) -> Result<Option<Box<dyn Transport>>> {
    let Settings { netmod, transports, net_devices: wanted, .. } = book.settings;
    let is_asked = netmod.eq_ignore_ascii_case(OFI);
    let is_allowed = !netmod.eq_ignore_ascii_case("ucx") && allows_any(transports, &["srd"]);
    let native = if is_allowed { ofi::native_providers(Path::new("/sys")) } else { &[] };
    if !is_asked && native.is_empty() {
        return Ok(None);
    }
    let give_way = |why: String| {
        if let Some(warn) = warn {
            warn(format!("{why}, so this job does without libfabric"));
        }
        Ok(None)
    };
    let library = match ofi::load(book.hosts.size()) {
        Ok(library) => library,
        Err(why) => return give_way(why),
    };
    let provider = std::env::var("FI_PROVIDER").ok().filter(|name| !name.trim().is_empty());
    let is_chosen_by_user = is_asked || provider.is_some();
    let hints = ofi::Hints {
        providers: (!is_chosen_by_user).then_some(native),
        is_one_host: book.hosts.is_one(),
        wants_device_memory: book.settings.gpu_direct,
        allows_device: &|device| wanted.allows(|pattern| names_device(pattern.trim_end_matches(":1"), device)),
        numa_node: os::numa_node(),
        place: book.place_on_host().0,
    };
    let key = [0, 1].map(|half| rustc_hash::FxBuildHasher.hash_one((half, title)).to_le_bytes());
    let offer = ofi::choose(library, &hints);
    if let Some(offer) = offer.as_ref().filter(|offer| warn.is_none() && ofi::has_one_endpoint(offer.core())) {
        bail!(Other, "{} serves only a rank's first endpoint", offer.provider);
    }
    match offer.map(|offer| ofi::open(book.clone(), offer, key.as_flattened())) {
        Some(Err(why)) if !is_chosen_by_user => give_way(why.to_string()),
        Some(opened) => opened.map(Some),
        // The devices that the user has named are another network's.
        None if !is_chosen_by_user
            && !wanted.negated
            && library.providers().iter().any(|it| native.contains(&&**it)) =>
        {
            Ok(None)
        }
        None if !is_chosen_by_user => give_way(format!(
            "this host's fastest network needs libfabric's provider {}, which offers no device",
            native.join(" or ")
        )),
        None => {
            let refusal = provider.as_deref().and_then(|names| names.split(',').find_map(ofi::refusal));
            let asked = provider.map_or("MPIR_CVAR_CH4_NETMOD=ofi".into(), |name| format!("FI_PROVIDER={name}"));
            if let Some(why) = refusal {
                bail!(Other, "{asked} is refused: {why}");
            }
            bail!(
                Other,
                "{asked} and UCX_NET_DEVICES={wanted} leave libfabric no provider that reaches the other nodes. This host has:\n{}",
                ofi::inventory().trim_end()
            )
        }
    }
}

/// Opens the best network that the settings allow and that `counts`.
fn open_by_devices(
    book: &AddressBook,
    is_first: bool,
    counts: impl Fn(NetworkKind) -> bool,
) -> Result<(NetworkKind, Box<dyn Transport>)> {
    let settings = book.settings;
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
    for (network, mut devices) in found.into_iter().filter(|(it, _)| it.is_allowed(transports) && counts(it.name)) {
        devices.retain(|it| it.state.is_ok() && wanted.allows(|pattern| names_device(pattern, &it.name)));
        if book.hosts.is_one() && wanted.negated && devices.iter().any(|it| it.name == tcp::LOOPBACK) {
            devices.retain(|it| it.name == tcp::LOOPBACK);
        }
        order_devices(&mut devices, os::numa_node(), book.place_on_host().0);
        if !devices.is_empty() {
            return Ok((network.name, (network.open)(book.clone(), &devices, is_first)?));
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
