//! Network devices, and the order in which a rank prefers them.

use std::cmp::Reverse;

pub const LOOPBACK: &str = "lo";

/// A network port, as one transport sees it.
#[derive(Clone)]
pub struct Device {
    /// What `UCX_NET_DEVICES` calls it.
    pub name: String,
    /// The port's addresses and limits, or why it cannot be used.
    pub state: Result<String, String>,
    pub numa_node: Option<u32>,
    /// In megabits a second, or 0 if that is not known.
    pub speed: u32,
    /// Equal for ports that are known to reach each other's peers.
    pub subnet: Option<u128>,
}

/// Puts the fastest device first, and of equally fast ones those on `numa_node`. The ranks of a host take turns at the
/// best ones by their `place` there, as far as those are on one subnet.
pub fn order_devices(devices: &mut [Device], numa_node: u32, place: usize) {
    let merit =
        |it: &Device| (it.name == LOOPBACK, Reverse(it.speed), it.numa_node.is_some_and(|node| node != numa_node));
    devices.sort_by_key(merit);
    let is_equal =
        |it: &&Device| it.subnet.is_some() && (merit(it), it.subnet) == (merit(&devices[0]), devices[0].subnet);
    let equals = devices.iter().take_while(is_equal).count();
    devices[..equals].rotate_left(place.checked_rem(equals).unwrap_or(0));
}

/// The number in this file of sysfs. The kernel writes -1 for none.
pub fn number_at(file: &str) -> Option<u32> {
    std::fs::read_to_string(format!("/sys/{file}")).ok()?.trim().parse().ok()
}

#[test]
fn ranks_take_turns_at_the_fastest_near_ports_of_one_subnet() {
    let order = |numa_node, place| {
        let facts = [("slow", 25, 0, 1), ("a", 200, 0, 1), ("far", 200, 1, 1), ("b", 200, 0, 1), ("apart", 200, 0, 2)];
        let mut devices = facts.map(|(name, speed, node, subnet)| Device {
            name: name.into(),
            state: Ok(String::new()),
            numa_node: Some(node),
            speed,
            subnet: Some(subnet),
        });
        order_devices(&mut devices, numa_node, place);
        devices.map(|device| device.name).join(" ")
    };
    assert_eq!([order(0, 0), order(0, 1)], ["a b apart far slow", "b a apart far slow"]);
    assert_eq!([order(0, 2), order(1, 1)], ["a b apart far slow", "far a b apart slow"]);
}
