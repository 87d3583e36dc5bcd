//! Opening the network within a job: for the first endpoint, where all ranks must agree on it, and for further ones.

use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::names::{allows_any, unknown_transports};
use super::net::AddressBook;
use super::network::Network;
use super::select::{NetworkKind, OFI, excludes_shm, inventory, open_by_devices, open_libfabric};
use crate::bootstrap::{self, Job, Rank};
use crate::config::Settings;
use crate::error::Result;
use crate::os;

/// The key under which a rank publishes its address.
const ADDRESS: &str = "net";

pub struct Choice {
    pub cross_copy: bool,
    pub network: Option<(NetworkKind, Network)>,
    /// Identifies the network for intra-node packets. Two ranks of a node use it if their values are equal, and
    /// otherwise, or with `None`, shared memory.
    pub local_network: Option<NonZeroU64>,
}

/// The addresses of a further endpoint's peers. They come with the communicators that are placed there.
#[derive(Clone, Default)]
pub struct Addresses(Arc<Mutex<FxHashMap<Rank, Vec<u8>>>>);

impl Addresses {
    pub fn lock(&self) -> MutexGuard<'_, FxHashMap<Rank, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
        let has_route = || match &network {
            Some(it) if is_inter_node => it.transport.route(other, selection == their_selection).map(|it| it.is_some()),
            _ => Ok(true),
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

/// Opens one more queue on the `kind` of network that the job uses.
pub fn open_further(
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
