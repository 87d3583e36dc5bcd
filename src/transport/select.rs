//! Which transports and devices a job uses. Between nodes, a setting is obeyed or the job does not start.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::path::Path;

use super::interface::Transport;
use super::names::{allows_any, names_device, unknown_transports};
use super::net::{AddressBook, Device, LOOPBACK, order_devices};
use super::ofi;
use super::tcp::{self, Tcp};
use crate::config::{NameList, Settings};
use crate::error::Result;
use crate::os;

/// The name of a transport between nodes.
pub type NetworkKind = &'static str;
pub(super) const OFI: NetworkKind = "ofi";
pub(super) const TCP: NetworkKind = "tcp";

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

pub(super) fn excludes_shm(settings: &Settings) -> bool {
    !allows_any(&settings.transports, &["posix", "sysv"])
}

/// Whether the settings let this process share memory with those of other jobs.
pub fn shares_host(settings: &Settings) -> bool {
    !(excludes_shm(settings) || settings.no_local || settings.cliques > 1 || settings.odd_even_cliques)
}

/// The devices over which the settings let TCP reach other jobs.
pub(super) fn inter_job_devices(settings: &Settings) -> Vec<Device> {
    if !allows_any(&settings.transports, &["tcp"]) {
        return Vec::new();
    }
    let mut devices = tcp::devices().unwrap_or_default();
    devices.retain(|it| it.state.is_ok() && settings.net_devices.allows(|pattern| names_device(pattern, &it.name)));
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

/// Opens libfabric for the peers that share `title`. `None` if they are to go on without it. Only a rank's
/// first network has `warn`.
pub(super) fn open_libfabric(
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
pub(super) fn open_by_devices(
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
        if !wanted.negated
            && let Some(Err(reason)) = named.iter().map(|it| &it.state).min()
        {
            bail!(Other, "UCX_NET_DEVICES={wanted} names {pattern}, which is unusable: {reason}");
        }
    }
    for (network, mut devices) in found.into_iter().filter(|(it, _)| it.is_allowed(transports) && counts(it.name)) {
        devices.retain(|it| it.state.is_ok() && wanted.allows(|pattern| names_device(pattern, &it.name)));
        if book.hosts.is_one() && wanted.negated && devices.iter().any(|it| it.name == LOOPBACK) {
            devices.retain(|it| it.name == LOOPBACK);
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
