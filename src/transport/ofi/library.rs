//! Loading libfabric, and asking what its providers offer.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use super::declared::*;
use crate::os::MappingWatch;
use crate::os::foreign::{Library, keeping_handlers, text_of};

pub struct Libfabric {
    /// The library's major and minor version, encoded as in [`VERSION`].
    pub version: u32,
    getinfo: unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    freeinfo: unsafe extern "C" fn(*mut fi_info),
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pub(super) fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int,
}

/// Loads libfabric once. The first call sizes it for a job of `ranks` ranks.
pub fn load(ranks: usize) -> Result<&'static Libfabric, String> {
    static LOADED: OnceLock<Result<Libfabric, String>> = OnceLock::new();
    // SAFETY: the system's libfabric has these functions, with the types of its header.
    let loaded = LOADED.get_or_init(|| unsafe {
        let library = Library::load("libfabric.so.1")?;
        let version = library.function::<unsafe extern "C" fn() -> u32>("fi_version")?();
        if version < VERSION {
            return Err(format!("libfabric {}.{} is older than 1.17", version >> 16, version as u16));
        }
        let library = Libfabric {
            version,
            getinfo: library.function("fi_getinfo")?,
            dupinfo: library.function("fi_dupinfo")?,
            freeinfo: library.function("fi_freeinfo")?,
            strerror: library.function("fi_strerror")?,
            fabric: library.function("fi_fabric")?,
        };
        library.start(ranks);
        Ok(library)
    });
    loaded.as_ref().map_err(Clone::clone)
}

/// One `fi_info` of our own.
pub(super) struct Info {
    pub library: &'static Libfabric,
    pub raw: *mut fi_info,
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: the library has made it, and it is freed once.
        unsafe { (self.library.freeinfo)(self.raw) }
    }
}

/// A provider's endpoint on one device.
pub struct Offer {
    pub(super) info: Info,
    /// Such as `cxi` or `verbs;ofi_rxm`.
    pub provider: String,
    pub fabric: String,
    pub device: String,
    pub is_down: bool,
    /// In megabits a second, or 0 if that is not known.
    pub speed: u32,
    /// The bits of a tag that we use.
    pub tag_mask: u64,
    pub pci_address: Option<String>,
    /// Those of `FI_RMA`, `FI_ATOMIC` and `FI_HMEM` that were asked for.
    pub abilities: u64,
    pub address_format: u32,
    pub memory_mode: c_int,
    pub key_bytes: usize,
    pub max_message: usize,
    pub max_inject: usize,
    /// How many sends and how many receives may be posted.
    pub depths: [usize; 2],
}

/// How providers are to learn that a cached registration has gone stale. By default they may hook `mmap`. With none, `opx`
/// opens no domain, and `cxi` pins the buffer of every post.
fn cache_monitor() -> &'static str {
    if std::path::Path::new("/dev/kdreg2").exists() {
        "kdreg2"
    } else if MappingWatch::is_allowed() {
        "userfaultfd"
    } else {
        "disabled"
    }
}

impl Libfabric {
    /// Makes libfabric's first call, which reads its variables. Those that the user has not set have our values during
    /// it.
    fn start(&self, ranks: usize) {
        let mut variables = vec![
            ("FI_MR_CACHE_MONITOR", cache_monitor().into()),
            // `ofi_rxm` gives its queue 256 entries for each expected peer, and a rank with twice as many peers can no
            // longer send. The longest queue of an mlx5 device has 4 million entries.
            ("FI_UNIVERSE_SIZE", ranks.clamp(64, 16_000).to_string()),
        ];
        variables.retain(|(name, _)| std::env::var_os(name).is_none());
        let mut list = null_mut();
        // SAFETY: no thread of ours is running yet. One of the program's that uses the environment during `MPI_Init` races
        // with libfabric's providers too, which set variables of their own. The list is null or the library's.
        unsafe {
            variables.iter().for_each(|(name, value)| std::env::set_var(name, value));
            keeping_handlers(|| (self.getinfo)(VERSION, null(), null(), FI_PROV_ATTR_ONLY, null(), &mut list));
            variables.iter().for_each(|(name, _)| std::env::remove_var(name));
            (self.freeinfo)(list);
        }
    }

    pub(super) fn describe(&self, code: c_int) -> String {
        // SAFETY: it returns a C string for any number.
        unsafe { text_of((self.strerror)(code.abs())) }
    }

    /// # Safety
    /// `original` is null, for a blank one, or the library's.
    unsafe fn copy(&'static self, original: *const fi_info) -> Info {
        // SAFETY: the caller's promise.
        let raw = unsafe { (self.dupinfo)(original) };
        assert!(!raw.is_null(), "libfabric is out of memory");
        Info { library: self, raw }
    }

    fn ask(&'static self, flags: u64, hints: Option<&Info>) -> Vec<Info> {
        let (mut list, hints) = (Info { library: self, raw: null_mut() }, hints.map_or(null(), |hints| hints.raw));
        // SAFETY: the hints are null or whole. The list is the library's, or null after a failure.
        unsafe {
            keeping_handlers(|| {
                (self.getinfo)(self.version.min(WANTED_VERSION), null(), null(), flags, hints, &mut list.raw)
            });
            let entries = std::iter::successors(list.raw.as_ref(), |entry| entry.next.as_ref());
            entries.map(|entry| self.copy(entry)).collect()
        }
    }

    /// The providers that it was built with, whatever `FI_PROVIDER` says.
    pub fn providers(&'static self) -> Vec<String> {
        // SAFETY: each entry has this part.
        self.ask(FI_PROV_ATTR_ONLY, None)
            .iter()
            .map(|it| unsafe { text_of((*(*it.raw).fabric_attr).prov_name) })
            .collect()
    }

    /// The reliable datagram endpoints that have `abilities` besides tagged messages, the fastest first.
    pub fn offers(&'static self, abilities: u64, provider: Option<&str>) -> Vec<Offer> {
        // SAFETY: a blank one has all its parts, and the library frees the name with `free`.
        let hints = unsafe {
            let hints = self.copy(null());
            let (it, domain) = (&mut *hints.raw, &mut *(*hints.raw).domain_attr);
            it.caps = FI_TAGGED | abilities;
            it.mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
            (*it.ep_attr).r#type = FI_EP_RDM;
            (*it.tx_attr).op_flags = FI_COMPLETION | if abilities & FI_RMA == 0 { 0 } else { FI_DELIVERY_COMPLETE };
            domain.threading = FI_THREAD_DOMAIN;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
            if abilities & FI_HMEM != 0 {
                domain.mr_mode |= FI_MR_HMEM;
            }
            if let Some(name) = provider.and_then(|name| CString::new(name).ok()) {
                (*it.fabric_attr).prov_name = libc::strdup(name.as_ptr());
            }
            hints
        };
        self.ask(0, Some(&hints)).into_iter().map(|info| Offer::new(info, abilities)).collect()
    }
}

impl Offer {
    fn new(info: Info, abilities: u64) -> Self {
        // SAFETY: an answer has all its parts, but for those of the NIC.
        unsafe {
            let (it, domain) = (&*info.raw, &*(*info.raw).domain_attr);
            // Only writes ask for delivery. A send that did would cost a round trip. `opx` reports reads and atomics only
            // with the other flag.
            (*it.tx_attr).op_flags = FI_COMPLETION;
            (*it.rx_attr).op_flags = FI_COMPLETION;
            let link = it.nic.as_ref().and_then(|nic| nic.link_attr.as_ref());
            // A provider that states no format has all bits, but `psm3` and `cxi` keep some of the top ones.
            let tag_bits = (64 - (*it.ep_attr).mem_tag_format.leading_zeros()).clamp(32, 47);
            let bus = it.nic.as_ref().and_then(|nic| nic.bus_attr.as_ref()).filter(|bus| bus.bus_type == FI_BUS_PCI);
            Self {
                provider: text_of((*it.fabric_attr).prov_name),
                fabric: text_of((*it.fabric_attr).name),
                device: text_of(domain.name),
                is_down: link.is_some_and(|it| it.state == FI_LINK_DOWN),
                speed: link.map_or(0, |it| (it.speed / 1_000_000) as u32),
                tag_mask: (1 << tag_bits) - 1,
                pci_address: bus.map(|&fi_bus_attr { attr: pci, .. }| {
                    format!("{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id, pci.device_id, pci.function_id)
                }),
                abilities,
                address_format: it.addr_format,
                memory_mode: domain.mr_mode,
                key_bytes: domain.mr_key_size,
                max_message: (*it.ep_attr).max_msg_size,
                max_inject: (*it.tx_attr).inject_size,
                depths: [(*it.tx_attr).size, (*it.rx_attr).size],
                info,
            }
        }
    }

    /// The provider that drives the device, without the layer above it.
    pub fn core(&self) -> &str {
        self.provider.split(';').next().unwrap_or_default()
    }

    /// Whether the descriptor of its wait object becomes readable when there is work, with nobody polling.
    pub fn announces_work(&self) -> bool {
        announces_work(&self.provider, self.info.library.version)
    }

    /// Only endpoints with the same key reach each other.
    pub(super) fn authorize(&mut self, key: &[u8]) {
        // SAFETY: the part is there, and the library frees the key with `free`.
        unsafe {
            let (it, copy) = (&mut *(*self.info.raw).ep_attr, libc::malloc(key.len()).cast::<u8>());
            if it.auth_key.is_null() && !copy.is_null() {
                copy.copy_from(key.as_ptr(), key.len());
                it.auth_key = copy;
                it.auth_key_size = key.len();
            }
        }
    }
}

/// A successful `fi_trywait` proves nothing: that of `psm3` rings only when somebody polls, and that of `net`, which
/// became `tcp` in 1.18, did nothing until 1.19. So only providers whose source shows it are trusted.
fn announces_work(provider: &str, version: u32) -> bool {
    matches!(provider, "cxi" | "efa") || provider.ends_with(";ofi_rxm") || provider == "tcp" && version >= 1 << 16 | 19
}

#[test]
fn only_some_providers_are_trusted_to_announce_work() {
    let cases = [("net", 17), ("tcp", 18), ("psm3", 22), ("new", 22), ("tcp;ofi_rxm", 17), ("tcp", 19), ("cxi", 17)];
    assert_eq!(
        cases.map(|(name, minor)| announces_work(name, 1 << 16 | minor)),
        [false, false, false, false, true, true, true]
    );
}
