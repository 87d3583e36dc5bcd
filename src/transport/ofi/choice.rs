//! Which of libfabric's providers and devices a rank uses.

use std::path::Path;

use super::declared::{FI_ATOMIC, FI_HMEM, FI_REMOTE_COMM, FI_RMA};
use super::library::{Libfabric, Offer, load};
use crate::transport::net::{Device, LOOPBACK, frame_for, number_at, order_devices};
use crate::transport::packet::MIN_PAYLOAD;

/// The providers of devices that verbs drives slowly or not at all, the preferred first.
const NATIVE: [&str; 5] = ["cxi", "efa", "opx", "psm2", "psm3"];
/// Providers that reach no other host.
const WITHIN_A_HOST: [&str; 2] = ["shm", "sm2"];

/// The providers for the host's fastest fabric, if verbs is not the way to it. Loading libfabric to ask would take far
/// longer than this look at sysfs.
pub fn native_providers(sys: &Path) -> &'static [&'static str] {
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    if entries(&sys.join("class/cxi")).next().is_some() {
        return &NATIVE[..1];
    }
    let active_ports = entries(&sys.join("class/infiniband")).flat_map(|device| {
        let driver = std::fs::read_link(device.join("device/driver")).unwrap_or_default();
        let providers = match driver.file_name().and_then(|name| name.to_str()) {
            Some("efa") => &NATIVE[1..2],
            Some("hfi1") => &NATIVE[2..],
            Some("ice" | "irdma") => &NATIVE[4..],
            _ => &[],
        };
        entries(&device.join("ports")).filter_map(move |port| {
            // They read as `4: ACTIVE` and `100 Gb/sec (4X EDR)`.
            let number = |file| {
                std::fs::read_to_string(port.join(file)).ok()?.split([':', ' ', '.']).next()?.parse::<u32>().ok()
            };
            (number("state")? == 4).then(|| (number("rate").unwrap_or(0), providers))
        })
    });
    active_ports.max_by_key(|(rate, providers)| (*rate, *providers != &NATIVE[4..])).map_or(&[], |port| port.1)
}

/// Why a provider is not used, if it is known to hang.
pub fn refusal(provider: &str) -> Option<&'static str> {
    provider.split(';').find_map(|name| match name.trim().to_ascii_lowercase().as_str() {
        "sockets" => Some("`sockets` can hang under a flood of messages, so use `tcp`"),
        "udp" | "ofi_rxd" | "rxd" => Some("`ofi_rxd` hangs, so use `tcp` or `verbs;ofi_rxm`"),
        _ => None,
    })
}

/// Whether a rank opens only one endpoint of this provider, for its own job. Each takes one of an Omni-Path card's few
/// contexts. And PSM's first post to a peer blocks until the peer polls that very endpoint, or else aborts the process.
pub fn has_one_endpoint(provider: &str) -> bool {
    NATIVE[2..].contains(&provider)
}

fn usable(library: &'static Libfabric, abilities: u64, provider: Option<&str>) -> Vec<Offer> {
    let mut offers = library.offers(abilities, provider);
    // `efa-direct` states the limit of its reads and writes, and its messages are too short.
    offers.retain(|it| !it.is_down && it.max_message >= frame_for(MIN_PAYLOAD) && it.fabric != "efa-direct");
    offers.retain(|it| refusal(&it.provider).is_none());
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
    /// The providers that will do. `None` for any.
    pub providers: Option<&'a [&'a str]>,
    pub is_one_host: bool,
    /// Whether to ask for `FI_HMEM`.
    pub wants_device_memory: bool,
    pub allows_device: &'a dyn Fn(&str) -> bool,
    /// The rank's NUMA node, and its place among the ranks of its host.
    pub numa_node: u32,
    pub place: usize,
}

/// The best of what `FI_PROVIDER` leaves, with all the abilities that are of use.
pub fn choose(library: &'static Libfabric, hints: &Hints) -> Option<Offer> {
    let rank_of = |offer: &Offer| NATIVE.iter().position(|&name| name == offer.core());
    let fits = |it: &Offer| {
        let is_within = it.device == LOOPBACK || WITHIN_A_HOST.contains(&it.core());
        hints.providers.is_none_or(|wanted| wanted.contains(&it.core()))
            && (hints.is_one_host || !is_within)
            && (hints.allows_device)(&it.device)
    };
    let best = usable(library, 0, None).into_iter().filter(fits).min_by_key(|it| rank_of(it).unwrap_or(usize::MAX))?;
    // Without this, `efa` also opens `shm`, and then has no wait object. Other providers would drop their loopback device.
    let reach = if best.core() == "efa" { FI_REMOTE_COMM } else { 0 };
    let wanted: &[u64] = if NATIVE[2..].contains(&best.core()) {
        // Its reads and writes are active messages, which move only while their target polls, and which it cannot see.
        &[0]
    } else if best.provider.ends_with("ofi_rxm") {
        // It emulates atomics with messages, as we do, and is slower when it is asked to.
        &[FI_RMA, 0]
    } else {
        &[FI_RMA | FI_ATOMIC, FI_RMA, 0]
    };
    let memories: &[u64] = if hints.wants_device_memory { &[FI_HMEM, 0] } else { &[0] };
    let mut choices = memories.iter().flat_map(|memory| wanted.iter().map(move |abilities| abilities | memory));
    let mut offers = choices.find_map(|abilities| {
        let mut offers = usable(library, abilities | reach, Some(&best.provider));
        offers.retain(|it| it.provider == best.provider && fits(it));
        (!offers.is_empty()).then_some(offers)
    })?;
    if rank_of(&best).is_none() {
        // These devices may lie on different networks.
        let at = offers.iter().position(|it| it.device == LOOPBACK).unwrap_or(0);
        return Some(offers.swap_remove(at));
    }
    offers.dedup_by(|one, other| one.device == other.device);
    let device = |it: &Offer| Device {
        name: it.device.clone(),
        state: Ok(String::new()),
        numa_node: it.pci_address.as_ref().and_then(|it| number_at(&format!("bus/pci/devices/{it}/numa_node"))),
        speed: it.speed,
        subnet: Some(0),
    };
    let mut devices: Vec<_> = offers.iter().map(device).collect();
    order_devices(&mut devices, hints.numa_node, hints.place);
    offers.into_iter().find(|it| it.device == devices[0].name)
}

#[test]
fn the_fastest_active_port_decides_on_libfabric() {
    let providers = |ports: &[(&str, &str, &str)]| {
        let sys = std::env::temp_dir().join(format!("underway-sys-{:x}", crate::os::random()));
        for (index, (driver, state, rate)) in ports.iter().enumerate() {
            let device = sys.join(format!("class/infiniband/card{index}"));
            ["device", "ports/1"].iter().for_each(|folder| std::fs::create_dir_all(device.join(folder)).unwrap());
            std::os::unix::fs::symlink(format!("../drivers/{driver}"), device.join("device/driver")).unwrap();
            std::fs::write(device.join("ports/1/state"), state).unwrap();
            std::fs::write(device.join("ports/1/rate"), format!("{rate} Gb/sec (4X EDR)\n")).unwrap();
        }
        let providers = native_providers(&sys).join(" ");
        std::fs::remove_dir_all(sys).unwrap();
        providers
    };
    let (up, down) = ("4: ACTIVE\n", "1: DOWN\n");
    assert_eq!(providers(&[("ice", up, "100"), ("mlx5_core", up, "2.5")]), "psm3");
    assert_eq!(providers(&[("ice", up, "100"), ("mlx5_core", up, "100")]), "");
    assert_eq!(providers(&[("irdma", down, "100")]), "");
    assert_eq!(providers(&[("ice", up, "25"), ("hfi1", up, "100")]), "opx psm2 psm3");
}
