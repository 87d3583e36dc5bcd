//! The kernel and raw memory, behind safe types.

mod arrivals;
mod atomic_ref;
#[cfg(target_arch = "x86_64")]
mod avx;
mod bulk;
mod copy;
mod cpus;
mod cross_copy;
mod deferred;
mod descriptors;
mod event_count;
mod faults;
mod file;
pub mod foreign;
mod fork;
mod fork_lock;
mod handout;
mod lease;
mod loaded;
mod lock;
mod lustre;
mod mapping;
mod mapping_watch;
mod prefetch;
mod process;
mod python;
mod race;
mod region;
mod replace;
mod reserve;
mod scatter;
#[cfg(all(test, not(loom)))]
pub mod simulated;
mod size_limit;
mod socket;
mod stack;
pub mod sync;
mod thread;
mod tools;
mod topology;
mod wake_socket;

pub use arrivals::{Arrivals, Mark, load_count};
pub use atomic_ref::AtomicRef;
pub use bulk::copy_around_caches;
pub use copy::copy;
pub use cpus::{CpuMask, cpu_count, cpu_quota, last_cache_size, numa_node};
pub use cross_copy::{Process, allow_cross_copy};
pub use deferred::{defer, run_deferred};
#[cfg(test)]
pub use descriptors::is_readable;
pub use descriptors::{any_of, out_of_the_way};
pub use event_count::{Channels, EventCount, SleepKey, Source, Wakeup};
pub use faults::{Fault, StackText, catch_faults, run_program};
pub use file::{RangeLock, close, lock_range, read_at, reserve, try_lock_range, write_at};
pub use fork::{Snapshot, at_fork};
pub use fork_lock::{ForkSafeGuard, ForkSafeMutex, Forking, NoFork};
pub use handout::{Handout, Taker};
pub use lease::{Lease, LeaseHolder};
pub use loaded::{library_at, loaded_objects, own_library};
pub use lock::{BiasedLock, Guard};
pub use lustre::{DELAY_LAYOUT, set_stripes};
pub use mapping::{Mapping, Plain, SharedFile};
pub use mapping_watch::MappingWatch;
pub use prefetch::prefetch;
pub use process::{
    await_output_readers, exit_now, fail_at_exit_if, flush_c_streams, has_ended, host_identity, host_name, is_mapped,
    is_traced, network_namespace, random, thread_count, write_error,
};
pub use python::Python;
pub use race::{Race, Stores};
pub use region::{Extent, Region, Scratch};
pub use replace::replace_with;
pub use reserve::{ensure_memory, has_memory, has_room};
pub use scatter::{can_scatter, scatter};
pub use size_limit::without_size_signal;
pub use socket::{Stream, bind_without_port, delivery, inherit_socket, is_same_user, receive_regions, send_regions};
pub use stack::{CallPath, Frame, Module, find_module, walk_stack};
pub use thread::{
    FloatMode, ask_for_short_slices, clock_resolution, cpu_time, nap, now, spawn_quiet, with_signals_blocked,
};
#[cfg(test)]
pub use thread::{set_virtual_time, virtual_time};
pub use tools::{is_under_memcheck, keep, lasting_pages};
pub use topology::{Level, Sysfs};
pub use wake_socket::{Timer, WakeSocket};
