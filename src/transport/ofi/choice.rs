//! Which of libfabric's providers and devices a rank uses.

use super::declared::{FI_ATOMIC, FI_RMA};
use super::frame::SHORTEST_FRAME;
use super::library::{Libfabric, Offer, load};
use crate::transport::device::number_at;

/// The providers of devices that verbs drives slowly or not at all, the preferred first.
const OWN_DEVICES: [&str; 4] = ["cxi", "efa", "opx", "psm3"];

/// The kernel's drivers for the last three of those, as it names them for an RDMA device.
const DRIVERS: [&str; 4] = ["efa", "hfi1", "ice", "irdma"];

/// Providers that reach no other host.
const WITHIN_A_HOST: [&str; 2] = ["shm", "sm2"];

const LOOPBACK: &str = "lo";

/// Whether the host has a device for one of `OWN_DEVICES`. Loading libfabric to ask would take far longer.
pub fn has_device() -> bool {
    let entries = |class| std::fs::read_dir(format!("/sys/class/{class}")).into_iter().flatten().flatten();
    let mut drivers = entries("infiniband").filter_map(|it| std::fs::read_link(it.path().join("device/driver")).ok());
    entries("cxi").next().is_some() || drivers.any(|driver| DRIVERS.iter().any(|name| driver.ends_with(name)))
}

fn usable(library: &'static Libfabric, abilities: u64, provider: Option<&str>) -> Vec<Offer> {
    let mut offers = library.offers(abilities, provider);
    // `efa-direct` states the limit of its reads and writes, and its messages are too short.
    offers.retain(|it| !it.is_down && it.max_message >= SHORTEST_FRAME && it.fabric != "efa-direct");
    offers
}

/// A line for each provider, with its devices.
pub fn inventory() -> String {
    let library = match load(1) {
        Ok(library) => library,
        Err(reason) => return format!("  ofi: unusable, {reason}\n"),
    };
    let mut providers = Vec::<(String, Vec<String>)>::new();
    for Offer { provider, device, .. } in usable(library, 0, None) {
        match providers.iter_mut().find(|known| known.0 == provider) {
            Some((_, devices)) if devices.contains(&device) => {}
            Some((_, devices)) => devices.push(device),
            None => providers.push((provider, vec![device])),
        }
    }
    let lines = providers.iter().map(|(provider, devices)| format!("  {provider} (ofi): {}\n", devices.join(", ")));
    let (major, minor, built) = (library.version >> 16, library.version as u16, library.providers().join(", "));
    format!("  ofi: libfabric {major}.{minor}, built with {built}\n{}", lines.collect::<String>())
}

pub struct Hints<'a> {
    /// Whether any provider will do, and not only one of `OWN_DEVICES`.
    pub takes_any: bool,
    pub is_one_host: bool,
    pub allows_device: &'a dyn Fn(&str) -> bool,
    /// The rank's NUMA node, and its place among the ranks of its host.
    pub numa_node: u32,
    pub place: usize,
}

/// The best of what `FI_PROVIDER` leaves, with all the abilities that it has.
pub fn choose(library: &'static Libfabric, hints: &Hints) -> Option<Offer> {
    let rank_of = |offer: &Offer| OWN_DEVICES.iter().position(|&name| name == offer.core());
    let fits = |it: &Offer| {
        let is_within = it.device == LOOPBACK || WITHIN_A_HOST.contains(&it.core());
        (hints.takes_any || rank_of(it).is_some())
            && (hints.is_one_host || !is_within)
            && (hints.allows_device)(&it.device)
    };
    let mut messages_only = usable(library, 0, None);
    messages_only.retain(fits);
    let provider = messages_only.iter().min_by_key(|it| rank_of(it).unwrap_or(usize::MAX))?.provider.clone();
    // `ofi_rxm` emulates atomics with messages, as we do, and is slower when it is asked to.
    let wanted = [FI_RMA | FI_ATOMIC, FI_RMA].into_iter().skip(provider.ends_with("ofi_rxm").into());
    let mut offers = wanted
        .map(|abilities| usable(library, abilities, Some(&provider)))
        .chain([messages_only])
        .find_map(|mut offers| {
            offers.retain(|it| it.provider == provider && fits(it));
            (!offers.is_empty()).then_some(offers)
        })?;
    if rank_of(&offers[0]).is_none() {
        // These devices may lie on different networks.
        let at = offers.iter().position(|it| it.device == LOOPBACK).unwrap_or(0);
        return Some(offers.swap_remove(at));
    }
    offers.dedup_by(|one, other| one.device == other.device);
    let is_on_numa_node = |it: &Offer| {
        it.pci_address.as_ref().and_then(|it| number_at(&format!("bus/pci/devices/{it}/numa_node")))
            == Some(hints.numa_node)
    };
    if offers.iter().any(is_on_numa_node) {
        offers.retain(is_on_numa_node);
    }
    Some(offers.swap_remove(hints.place % offers.len()))
}
