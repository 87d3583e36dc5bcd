//! libfabric's objects for one endpoint, and registered memory. They keep to whatever modes the provider demands.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::null_mut;
use std::rc::Rc;

use super::declared::*;
use super::library::Offer;
use crate::os::{self, Region};
use crate::transport::net::Access;

/// Calls the function `$name` in the table `$table` of an object, with the object as its first argument.
macro_rules! call {
    ($object:expr, fid.$name:ident $(, $argument:expr)*) => {
        ((*(*$object).fid.ops).$name)($object.cast() $(, $argument)*)
    };
    ($object:expr, $table:ident.$name:ident $(, $argument:expr)*) => {
        ((*(*$object).$table).$name)($object.cast() $(, $argument)*)
    };
}

pub(super) use call;

pub const NONE: *mut c_void = null_mut();

/// It lasts as long as its endpoint and any registration.
pub struct Domain {
    pub offer: Offer,
    pub(super) fabric: *mut fid_fabric,
    domain: *mut fid_domain,
    pub(super) addresses: *mut fid_av,
    pub(super) completions: *mut fid_cq,
    /// Null once it has been closed.
    pub(super) endpoint: Cell<*mut fid_ep>,
    /// Readable once there is work since `fi_trywait` has succeeded. `None` if the provider has no such thing.
    pub wake_fd: Option<OwnedFd>,
}

/// Later versions of libfabric have more fields, for which this has zeros.
#[repr(C)]
struct MemoryAttributes(fi_mr_attr, [u64; 16]);

pub struct Registration {
    region: *mut fid_mr,
    start: usize,
    domain: Rc<Domain>,
}

impl Domain {
    /// Opens an endpoint on which at most `depth` posts are pending at once.
    pub fn open(offer: Offer, peers: usize, depth: usize) -> Result<Rc<Self>, String> {
        let (fabric, domain, addresses, completions) = (null_mut(), null_mut(), null_mut(), null_mut());
        let mut it = Self {
            offer,
            fabric,
            domain,
            addresses,
            completions,
            endpoint: null_mut::<fid_ep>().into(),
            wake_fd: None,
        };
        os::foreign::keeping_handlers(|| it.set_up(peers, depth)).map(|()| Rc::new(it))
    }

    fn set_up(&mut self, peers: usize, depth: usize) -> Result<(), String> {
        let (library, info) = (self.offer.info.library, self.offer.info.raw);
        let check =
            |name: &str, code| if code < 0 { Err(format!("{name}: {}", library.describe(code))) } else { Ok(()) };
        // SAFETY: each object is used only once it has been made, and zeros are the attributes' defaults.
        unsafe {
            check("fi_fabric", (library.fabric)((*info).fabric_attr, &mut self.fabric, NONE))?;
            check("fi_domain", call!(self.fabric, ops.domain, info, &mut self.domain, NONE))?;
            let mut wanted = fi_av_attr { r#type: (*(*info).domain_attr).av_type, count: peers, ..zeroed() };
            check("fi_av_open", call!(self.domain, ops.av_open, &mut wanted, &mut self.addresses, NONE))?;
            let mut open_queue = |wait_obj| {
                let mut wanted = fi_cq_attr { size: depth, format: FI_CQ_FORMAT_MSG, wait_obj, ..zeroed() };
                check("fi_cq_open", call!(self.domain, ops.cq_open, &mut wanted, &mut self.completions, NONE))
            };
            let can_wait = self.offer.announces_work() && open_queue(FI_WAIT_FD).is_ok();
            if !can_wait {
                open_queue(FI_WAIT_NONE)?;
            }
            check("fi_endpoint", call!(self.domain, ops.endpoint, info, self.endpoint.get_mut(), NONE))?;
            let (endpoint, mut number) = (self.endpoint.get(), -1 as c_int);
            check("fi_ep_bind", call!(endpoint, fid.bind, self.addresses.cast(), 0))?;
            check("fi_ep_bind", call!(endpoint, fid.bind, self.completions.cast(), FI_SEND | FI_RECV))?;
            check("fi_enable", call!(endpoint, fid.control, FI_ENABLE, NONE))?;
            if can_wait
                && call!(self.completions, fid.control, FI_GETWAIT, (&raw mut number).cast()) == 0
                && number >= 0
            {
                self.wake_fd = BorrowedFd::borrow_raw(number).try_clone_to_owned().ok();
            }
        }
        Ok(())
    }

    pub fn register(
        self: &Rc<Self>,
        memory: Region<'static>,
        gpu: Option<usize>,
        access: Access,
    ) -> io::Result<Registration> {
        let copies = if self.offer.abilities & FI_RMA == 0 { 0 } else { FI_READ | FI_WRITE };
        let access = match access {
            Access::Buffers | Access::Sink => FI_SEND | FI_RECV | copies,
            Access::Source => FI_SEND | FI_WRITE & copies,
            Access::Window => FI_REMOTE_READ | FI_REMOTE_WRITE,
        };
        let check = |code: c_int| if code < 0 { Err(io::Error::from_raw_os_error(-code)) } else { Ok(()) };
        let (mut region, start) = (null_mut(), memory.start().cast());
        // Where we choose the key, it is random, so that no other process can guess it. One that is in use is drawn again.
        let mask = u64::MAX >> (64 - 8 * self.offer.key_bytes.clamp(1, 8)) >> 1;
        let key = || if self.offer.memory_mode & FI_MR_PROV_KEY == 0 { os::random() as u64 & mask } else { 0 };
        // SAFETY: the domain is open, the memory lasts until it is deregistered, and zeros are the attributes' defaults.
        let mut attempt = || unsafe {
            let Some(gpu) = gpu else {
                return call!(self.domain, mr.reg, start, memory.len(), access, 0, key(), 0, &mut region, NONE);
            };
            let (mr_iov, iface) = (&libc::iovec { iov_base: start, iov_len: memory.len() }, FI_HMEM_CUDA);
            let known = fi_mr_attr {
                mr_iov,
                iov_count: 1,
                access,
                requested_key: key(),
                iface,
                device: gpu as u64,
                ..zeroed()
            };
            call!(self.domain, mr.regattr, std::ptr::from_ref(&MemoryAttributes(known, [0; 16])).cast(), 0, &mut region)
        };
        check((0..64).map(|_| attempt()).find(|&code| code != -FI_ENOKEY).unwrap_or(-FI_ENOKEY))?;
        let registration = Registration { region, start: memory.start().addr(), domain: self.clone() };
        if self.binds_memory() {
            // SAFETY: both are open.
            unsafe {
                check(call!(region, fid.bind, self.endpoint.get().cast(), 0))?;
                check(call!(region, fid.control, FI_ENABLE, NONE))?;
            }
        }
        Ok(registration)
    }

    /// Whether memory is bound to the endpoint, and so must be closed before it.
    pub(super) fn binds_memory(&self) -> bool {
        self.offer.memory_mode & FI_MR_ENDPOINT != 0
    }

    /// False if it has failed to close.
    pub(super) fn close_endpoint(&self) -> bool {
        let endpoint = self.endpoint.replace(null_mut());
        // SAFETY: it is closed once.
        endpoint.is_null() || unsafe { call!(endpoint, fid.close) } == 0
    }
}

impl Drop for Domain {
    fn drop(&mut self) {
        let objects = [self.completions.cast(), self.addresses.cast(), self.domain.cast(), self.fabric.cast::<fid>()];
        // SAFETY: each is closed once, and only if those that depend on it have been.
        let close = |it: *mut fid| it.is_null() || unsafe { ((*(*it).ops).close)(it) } == 0;
        if self.close_endpoint() {
            let _ = objects.into_iter().all(close);
        }
    }
}

impl Registration {
    pub(super) fn descriptor(&self) -> *mut c_void {
        // SAFETY: it is open.
        unsafe { (*self.region).mem_desc }
    }

    /// The key and the address by which peers reach the start of `memory`.
    pub fn expose(&self, memory: Region) -> [u64; 2] {
        let origin = if self.domain.offer.memory_mode & FI_MR_VIRT_ADDR == 0 { self.start } else { 0 };
        // SAFETY: it is open.
        [unsafe { (*self.region).key }, (memory.start().addr() - origin) as u64]
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: it is closed once, and before its domain.
        unsafe { call!(self.region, fid.close) };
    }
}
