//! `underway info`: the transports, devices and settings of this host.

use underway::VERSION;
use underway::config::{self, DECLARATIONS, Settings};
use underway::os::{self, CpuMask};
use underway::transport::{ofi, select};

use crate::failure::{Result, print};

pub fn main() -> Result<u8> {
    let settings = Settings::from_environment()?;
    config::misspellings().iter().for_each(|warning| eprintln!("underway: {warning}"));
    let quota = os::cpu_quota().map(|cpus| format!(", with time for {cpus}")).unwrap_or_default();
    print(&format!(
        "{VERSION}: MPI 5.0\n\nCPUs: {}{quota}\n\nTransports and devices:\n  \
         self: a rank's own inbox\n  sm: shared memory; CPU atomics on windows that allocate their memory\n{}{}\nGPU memory: {}\n\nSettings:\n{}",
        CpuMask::own().iter().count(),
        select::inventory(&settings),
        ofi::inventory(),
        underway::device::describe(&settings),
        settings.summary(),
    ))
}

/// The table of `docs/settings.md`.
pub fn manual() -> Result<u8> {
    let row = |it: &config::Declaration| {
        let default = if it.default.is_empty() { "unset".into() } else { format!("`{}`", it.default) };
        let aliases: String = it.aliases().map(|alias| format!(" Also `{alias}`.")).collect();
        format!("| `{}` | {default} | {}{aliases} |\n", it.name(), it.doc())
    };
    print(
        &("| Variable | Default | Meaning |\n|---|---|---|\n".to_owned()
            + &DECLARATIONS.iter().map(row).collect::<String>()),
    )
}
