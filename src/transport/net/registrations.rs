//! The registration cache. It keeps a registration only while it is sure that the same pages lie at that address: the
//! kernel reports changes to the mapping, or the memory is under a [`Lease`].

use std::io;
use std::ops::Range;
use std::rc::Rc;

use super::fabric::Access;
use crate::bootstrap;
use crate::os::{Lease, LeaseHolder, MappingWatch, Region};

/// The most registrations that are kept. A search looks at them one by one.
const MAX_KEPT: usize = 512;

struct Kept<R> {
    range: Range<usize>,
    registration: Rc<R>,
    /// `None` if the kernel watches the range.
    lease: Option<LeaseHolder>,
}

pub struct Registrations<R> {
    /// False where the fabric has a cache of its own.
    keeps: bool,
    watch: Option<&'static MappingWatch>,
    /// The most recently used comes last.
    kept: Vec<Kept<R>>,
    /// The most bytes that may stay pinned while they are not in use.
    budget: usize,
    /// How many changes to mappings, and how many ends of leases, have been acted on.
    changes: u64,
    ended_leases: u64,
    has_warned: bool,
}

pub fn lockable_bytes() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Memlock).current
}

pub fn locked_memory_limit() -> String {
    lockable_bytes().map_or("`ulimit -l` is unlimited".into(), |bytes| format!("`ulimit -l` is {} KiB", bytes >> 10))
}

impl<R> Registrations<R> {
    /// For one of so many `host_ranks`.
    pub fn new(keeps: bool, host_ranks: usize) -> Self {
        let system = rustix::system::sysinfo();
        let share = system.totalram as usize * system.mem_unit as usize / host_ranks;
        Self {
            keeps,
            watch: if keeps { MappingWatch::get() } else { None },
            kept: Vec::new(),
            budget: lockable_bytes().map_or(share, |bytes| share.min(bytes as usize)) / 4,
            changes: 0,
            ended_leases: 0,
            has_warned: false,
        }
    }

    /// Whether a registration of `memory` may serve more than once.
    pub fn is_worthwhile(&self, memory: Region) -> bool {
        !self.keeps || self.watch.is_some() || Lease::covering(memory.addresses()).is_some()
    }

    /// A registration that covers `memory`. `register` makes a new one.
    pub fn get(
        &mut self,
        memory: Region,
        access: Access,
        mut register: impl FnMut(Access) -> io::Result<R>,
    ) -> Option<Rc<R>> {
        let range = memory.addresses();
        if !self.keeps || range.len() > self.budget || !self.catch_up() {
            return self.make(memory, || register(access));
        }
        if let Some(at) = self.kept.iter().rposition(|it| it.range.start <= range.start && range.end <= it.range.end) {
            self.kept[at..].rotate_left(1);
            return self.kept.last().map(|it| it.registration.clone());
        }
        // The watch begins first, so that no change falls between the two.
        let is_watched = self.watch.is_some_and(|watch| watch.cover(range.clone()));
        let lease = if is_watched { None } else { Lease::covering(range.clone()) };
        // A sink's pages are pinned for writing, which gives the process its own. Read-only memory cannot be one.
        if (is_watched || lease.is_some())
            && let Ok(registration) = register(Access::Sink).map(Rc::new)
        {
            self.kept.push(Kept { range, registration: registration.clone(), lease });
            while self.kept.len() > MAX_KEPT || self.kept.iter().map(|it| it.range.len()).sum::<usize>() > self.budget {
                self.kept.remove(0);
            }
            return Some(registration);
        }
        self.make(memory, || register(access))
    }

    /// Makes a registration that is not kept. Those that are give way to it.
    pub fn make(&mut self, memory: Region, mut register: impl FnMut() -> io::Result<R>) -> Option<Rc<R>> {
        loop {
            let cause = match register() {
                Ok(registration) => return Some(Rc::new(registration)),
                Err(cause) => cause,
            };
            if !matches!(cause.raw_os_error(), Some(libc::ENOMEM | libc::EPERM)) {
                return None;
            }
            if std::mem::take(&mut self.kept).is_empty() {
                break;
            }
        }
        if !std::mem::replace(&mut self.has_warned, true) {
            let (len, limit) = (memory.len(), locked_memory_limit());
            bootstrap::say(format_args!("cannot register {len} bytes ({limit}), so large transfers are copied"));
        }
        None
    }

    /// Unpins memory that the program is known to have given back. That costs two loads if there is none.
    #[inline]
    pub fn drop_stale(&mut self) {
        if !self.kept.is_empty()
            && (Lease::ended() != self.ended_leases || self.watch.is_some_and(|watch| watch.count() != self.changes))
        {
            self.catch_up();
        }
    }

    /// Drops every registration whose pages may have changed. False if that cannot be told now.
    fn catch_up(&mut self) -> bool {
        let ended = Lease::ended();
        if std::mem::replace(&mut self.ended_leases, ended) != ended {
            self.kept.retain(|it| it.lease.as_ref().is_none_or(LeaseHolder::holds));
        }
        let forget = |changed: Range<usize>| {
            self.kept.retain(|it| it.range.end <= changed.start || changed.end <= it.range.start)
        };
        self.watch.is_none_or(|watch| watch.report_changes(&mut self.changes, forget))
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::cell::Cell;

    use rustix::mm::{self, Advice, MapFlags, ProtFlags};

    use super::*;

    const LEN: usize = 64 << 10;

    /// A process has one watch, and no cache keeps anything while another thread changes a watched mapping.
    static WATCH: std::sync::Mutex<()> = std::sync::Mutex::new(());

    fn map(at: *mut u8, flags: MapFlags) -> Region<'static> {
        // SAFETY: the kernel picks the address, or it is that of an earlier mapping of this test. None is ever unmapped.
        unsafe {
            Region::new(
                mm::mmap_anonymous(at.cast(), LEN, ProtFlags::READ | ProtFlags::WRITE, flags).unwrap().cast(),
                LEN,
            )
        }
    }

    /// A function that gives the serial number of the registration for some memory.
    fn numbered(mut cache: Registrations<u32>) -> impl FnMut(Region) -> u32 {
        let made = Cell::new(0);
        move |memory| *cache.get(memory, Access::Source, |_| Ok(made.replace(made.get() + 1))).unwrap()
    }

    #[test]
    fn a_registration_is_kept_until_its_mapping_changes() {
        let _alone = WATCH.lock();
        let cache = Registrations::new(true, 1);
        let (step, mut number) = (u32::from(cache.watch.is_none()), numbered(cache));
        let memory = map(std::ptr::null_mut(), MapFlags::PRIVATE);
        assert_eq!([number(memory), number(memory), number(memory.after(100))], [0, step, 2 * step]);
        // SAFETY: the pages are this test's.
        unsafe { mm::madvise(memory.after(LEN / 2).start().cast(), LEN / 2, Advice::LinuxDontNeed) }.unwrap();
        assert_eq!(number(memory), 2 * step + 1);
        map(memory.start(), MapFlags::PRIVATE | MapFlags::FIXED);
        assert_eq!([number(memory), number(memory)], [2 * step + 2, 3 * step + 2]);
    }

    #[test]
    fn shared_memory_is_kept_only_under_a_lease() {
        let _alone = WATCH.lock();
        let (mut number, memory) = (numbered(Registrations::new(true, 1)), map(std::ptr::null_mut(), MapFlags::SHARED));
        assert_eq!([number(memory), number(memory)], [0, 1]);
        let lease = Lease::new(memory.addresses());
        assert_eq!([number(memory), number(memory)], [2, 2]);
        drop(lease);
        assert_eq!([number(memory), number(memory)], [3, 4]);
    }

    #[test]
    fn the_least_recently_used_gives_way_and_nothing_is_kept_blindly() {
        let cache = Registrations { watch: None, budget: 2 * LEN, ..Registrations::new(true, 1) };
        let [a, b, c] = [(); 3].map(|()| map(std::ptr::null_mut(), MapFlags::PRIVATE));
        assert!(!cache.is_worthwhile(a));
        let _leases = [a, b, c].map(|memory| Lease::new(memory.addresses()));
        assert!(cache.is_worthwhile(a));
        assert_eq!([a, b, a, c, a, b].map(numbered(cache)), [0, 1, 0, 2, 0, 3]);
    }
}
