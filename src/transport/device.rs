//! Network devices, as selection and `underway info` see them.

/// A network port, as one transport sees it.
#[derive(Clone)]
pub struct Device {
    /// What `UCX_NET_DEVICES` calls it.
    pub name: String,
    /// Its addresses and limits, or why it cannot be used.
    pub state: Result<String, String>,
    pub numa_node: Option<u32>,
}

/// The NUMA node of the device with this folder in sysfs.
pub(super) fn numa_node_of(folder: &str) -> Option<u32> {
    std::fs::read_to_string(format!("/sys/class/{folder}/device/numa_node")).ok()?.trim().parse().ok()
}
