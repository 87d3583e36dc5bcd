//! Where an address is. No driver is ever loaded here: without the program's, there is no GPU memory.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use super::cuda::Cuda;
use super::handle::Device;
use super::interface::Driver;
use crate::bootstrap;
use crate::config::Settings;
use crate::error::Result;
use crate::model::Buffer;
use crate::os::{self, Arrivals, Mark};

static ARRIVALS: Arrivals = Arrivals::ignored();
static SETTINGS: OnceLock<&Settings> = OnceLock::new();
/// Whether a GPU's device file exists. `/dev/dxg` is that of WSL.
static HAS_HARDWARE: LazyLock<bool> =
    LazyLock::new(|| ["/dev/nvidiactl", "/dev/dxg"].iter().any(|it| Path::new(it).exists()));

/// From now on buffers are looked at, if the settings allow.
pub fn start(settings: &'static Settings) {
    // A forked child must not find another thread in the middle of this.
    LazyLock::force(&HAS_HARDWARE);
    if SETTINGS.get_or_init(|| settings).gpu {
        driver();
    } else {
        ARRIVALS.watch_from(Mark::never());
    }
}

/// False while all memory is certainly the CPU's.
#[inline(always)]
pub fn is_possible() -> bool {
    ARRIVALS.may_have_come()
}

fn driver() -> Option<&'static dyn Driver> {
    static FOUND: OnceLock<Cuda> = OnceLock::new();
    static LOOKED_AT: AtomicU64 = AtomicU64::new(0);
    if let Some(found) = FOUND.get() {
        return Some(found);
    }
    let count = os::load_count();
    if LOOKED_AT.load(Acquire) == count {
        return None;
    }
    // Take the mark before searching, so that a driver that is loaded during the search is noticed later.
    let (mark, found) = (Mark::present(), Cuda::loaded());
    ARRIVALS.watch_from(mark.filter(|_| found.is_none()).unwrap_or(Mark::past()));
    let found = found.map(|found| FOUND.get_or_init(|| found));
    if found.is_none() {
        LOOKED_AT.store(count, Release);
    }
    Some(found?)
}

pub(super) fn has_driver() -> bool {
    driver().is_some()
}

/// The GPU whose memory holds `address`, or `None` if the CPU may touch that.
pub fn find(address: usize) -> Result<Option<&'static Device>> {
    static DEVICES: Mutex<Vec<(u64, &Device)>> = Mutex::new(Vec::new());
    let Some(driver) = is_possible().then(driver).flatten() else { return Ok(None) };
    let Some(owner) = driver.owner(address)? else { return Ok(None) };
    let mut devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(&(_, device)) = devices.iter().find(|&&(known, _)| known == owner) {
        return Ok(Some(device));
    }
    let device: &Device = os::keep(Device::open(driver, address)?);
    devices.push((owner, device));
    Ok(Some(device))
}

/// The GPU of a buffer that is on one, and not empty.
pub fn device_of(buffer: &Buffer) -> &'static Device {
    let found = find(buffer.address_of(0)).ok().flatten();
    found.unwrap_or_else(|| bootstrap::abort(1, "GPU memory has been freed while MPI was using it"))
}

/// What to tell a program that asks whether it may pass CUDA's memory, which it may do before it loads the driver.
pub fn is_offered() -> bool {
    let is_enabled = SETTINGS.get().map_or_else(|| Settings::from_environment().is_ok_and(|it| it.gpu), |it| it.gpu);
    is_enabled && (*HAS_HARDWARE || driver().is_some())
}

/// The line of `underway info`.
pub fn describe(settings: &Settings) -> &'static str {
    match (settings.gpu, *HAS_HARDWARE) {
        (false, _) => "off (MPIR_CVAR_ENABLE_GPU=0)",
        (true, true) => "CUDA, in programs that load its driver",
        (true, false) => "CUDA, in programs that load its driver; this host shows no GPU",
    }
}
