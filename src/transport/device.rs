//! Network devices, as selection and `underway info` see them.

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
}

/// The number in this file of sysfs. The kernel writes -1 for none.
pub(super) fn number_at(file: &str) -> Option<u32> {
    std::fs::read_to_string(format!("/sys/{file}")).ok()?.trim().parse().ok()
}
