//! The host's IP interfaces, and which of a peer's addresses to reach from which.

use std::net::{IpAddr, SocketAddr};

use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sys::socket::SockaddrStorage;

use crate::transport::net::{Device, number_at};

/// One address of an interface.
#[derive(Clone)]
pub struct Port {
    pub device: String,
    pub address: IpAddr,
    mask: IpAddr,
}

fn ip(address: &SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|it| it.ip().into()).or_else(|| Some(address.as_sockaddr_in6()?.ip().into()))
}

/// A link-local address needs its interface named to mean anything, and every link has one.
fn port(entry: &InterfaceAddress) -> Option<Port> {
    let address =
        ip(entry.address.as_ref()?).filter(|it| !matches!(it, IpAddr::V6(it) if it.is_unicast_link_local()))?;
    Some(Port { device: entry.interface_name.clone(), address, mask: ip(entry.netmask.as_ref()?)? })
}

fn has_real_port(bridge: &str) -> bool {
    let mut ports = std::fs::read_dir(format!("/sys/class/net/{bridge}/brif")).into_iter().flatten().flatten();
    ports.any(|port| std::path::Path::new("/sys/class/net").join(port.file_name()).join("device").exists())
}

pub fn devices() -> Result<Vec<Device>, String> {
    let entries: Vec<_> = getifaddrs().map_err(|cause| format!("cannot list the interfaces: {cause}"))?.collect();
    let mut devices = Vec::<Device>::new();
    for InterfaceAddress { interface_name: name, flags, .. } in &entries {
        if devices.iter().any(|known| known.name == *name) {
            continue;
        }
        let ports = entries.iter().filter(|entry| entry.interface_name == *name).filter_map(port);
        let addresses: Vec<_> = ports.map(|port| port.address.to_string()).collect();
        let state = match flags.contains(InterfaceFlags::IFF_UP | InterfaceFlags::IFF_RUNNING) {
            false => Err("it is down".into()),
            true if addresses.is_empty() => Err("it has no address".into()),
            true => Ok(format!("{}; atomics in software", addresses.join(", "))),
        };
        let fact = |file| number_at(&format!("class/net/{name}/{file}"));
        // A bridge for containers claims the speed of their virtual links.
        let is_virtual_bridge = fact("bridge/stp_state").is_some() && !has_real_port(name);
        let speed = fact("speed").filter(|_| !is_virtual_bridge).unwrap_or(0);
        devices.push(Device { name: name.clone(), state, numa_node: fact("device/numa_node"), speed, subnet: None });
    }
    Ok(devices)
}

/// The first address of each family on each of `devices`, in their order.
pub fn ports(devices: &[Device]) -> Vec<Port> {
    let all: Vec<_> = getifaddrs().into_iter().flatten().filter_map(|entry| port(&entry)).collect();
    let first = |name: &str, v4| all.iter().find(|port| port.device == name && port.address.is_ipv4() == v4).cloned();
    devices.iter().flat_map(|device| [true, false].map(|v4| first(&device.name, v4))).flatten().collect()
}

impl Port {
    fn shares_subnet(&self, other: IpAddr) -> bool {
        match (self.address, self.mask, other) {
            (IpAddr::V4(own), IpAddr::V4(mask), IpAddr::V4(other)) => own & mask == other & mask,
            (IpAddr::V6(own), IpAddr::V6(mask), IpAddr::V6(other)) => own & mask == other & mask,
            _ => false,
        }
    }
}

/// The index of one of `own`, and one of `theirs`: on one subnet, or else, if `routed`, of one family.
pub fn route(own: &[Port], theirs: &[SocketAddr], same_host: bool, routed: bool) -> Option<(usize, SocketAddr)> {
    // On another host, an address that this one has too is a loopback or a container bridge.
    let usable =
        |to: &&SocketAddr| same_host || own.iter().all(|port| port.address != to.ip()) && !to.ip().is_loopback();
    let pairs = || (0..own.len()).flat_map(|at| theirs.iter().filter(usable).map(move |to| (at, *to)));
    let class = |address: IpAddr| (address.is_ipv4(), address.is_loopback());
    let via_router = || pairs().find(|(at, to)| routed && class(own[*at].address) == class(to.ip()));
    pairs().find(|(at, to)| own[*at].shares_subnet(to.ip())).or_else(via_router)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_subnet_wins_over_a_routed_one() {
        let port = |address: &str| Port {
            device: String::new(),
            address: address.parse().unwrap(),
            mask: [255, 255, 255, 0].into(),
        };
        let own = ["192.0.2.1", "198.51.100.1"].map(port);
        let [same, via_router, on_subnet] =
            ["192.0.2.1:1", "203.0.113.2:1", "198.51.100.2:1"].map(|text| text.parse().unwrap());
        assert_eq!(route(&own, &[same, via_router, on_subnet], false, true), Some((1, on_subnet)));
        assert_eq!(
            [true, false].map(|routed| route(&own, &[same, via_router], false, routed)),
            [Some((0, via_router)), None]
        );
        assert_eq!(route(&own, &[same], true, false), Some((0, same)));
    }
}
