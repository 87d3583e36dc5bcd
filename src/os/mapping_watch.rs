//! Learning from `userfaultfd` that memory has been unmapped, moved or discarded, with no hook in `malloc` or `mmap`.
//!
//! Mappings are registered for write protection, and no page is ever protected, so no fault comes here. The kernel holds
//! a thread that changes such a mapping until its event has been read. That thread may hold any lock, so the reader is a
//! thread of its own, which takes only the log's lock and allocates nothing.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::mm::{self, MapFlags, ProtFlags, UserfaultfdFlags};

use super::loaded::library_at;
use super::thread::spawn_quiet;

// From `linux/userfaultfd.h`. Each request's structure is a few words.
const USER_MODE_ONLY: u32 = 1;
const API_VERSION: u64 = 0xaa;
const API: u64 = libc::_IOWR::<[u64; 3]>(0xaa, 0x3f) as u64;
const REGISTER: u64 = libc::_IOWR::<[u64; 4]>(0xaa, 0) as u64;
const WRITEPROTECT: u64 = libc::_IOWR::<[u64; 3]>(0xaa, 6) as u64;
const MODE_WP: u64 = 1 << 1;
/// The features for the events of `mremap`, `madvise` and `munmap`.
const EVENTS: u64 = 1 << 2 | 1 << 3 | 1 << 6;
const EVENT_REMAP: u8 = 0x14;

/// A reader that is further behind than this forgets everything.
const LOG: usize = 256;

static IS_READ: OnceLock<bool> = OnceLock::new();

pub struct MappingWatch {
    descriptor: OwnedFd,
    /// A watched page that nothing else uses.
    page: usize,
    /// The latest changes. It is locked from before an event is read until that is here. Nobody frees memory meanwhile.
    log: Mutex<[(usize, usize); LOG]>,
    count: AtomicU64,
}

impl MappingWatch {
    /// Starts the watch on first use. `None` if the kernel or a container's policy does not allow it.
    pub fn get() -> Option<&'static Self> {
        static WATCH: OnceLock<Option<MappingWatch>> = OnceLock::new();
        let watch = WATCH.get_or_init(Self::open).as_ref()?;
        IS_READ.get_or_init(|| watch.start_reading()).then_some(watch)
    }

    pub fn has_thread() -> bool {
        IS_READ.get() == Some(&true)
    }

    /// Whether this process may use `userfaultfd` at all.
    pub fn is_allowed() -> bool {
        new_descriptor().is_some()
    }

    fn open() -> Option<Self> {
        let len = rustix::param::page_size();
        // SAFETY: the kernel picks the address.
        let page =
            unsafe { mm::mmap_anonymous(std::ptr::null_mut(), len, ProtFlags::READ, MapFlags::PRIVATE) }.ok()?.addr();
        let watch = Self { descriptor: new_descriptor()?, page, log: Mutex::new([(0, 0); LOG]), count: 0.into() };
        watch.request(API, [API_VERSION, EVENTS, 0, 0]).ok()?;
        watch.register(page..page + len).then_some(watch)
    }

    /// The thread never ends. A forked child may keep the descriptor open, and `munmap` would then wait for ever.
    fn start_reading(&'static self) -> bool {
        let (started, has_started) = mpsc::channel();
        let thread = spawn_quiet("underway-maps", move || {
            let _ = started.send(());
            drop(started);
            while self.read_event() {}
        });
        thread.is_ok() && has_started.iter().count() == 1
    }

    /// False if the program has closed the descriptor.
    fn read_event(&self) -> bool {
        let _ = poll(&mut [PollFd::new(&self.descriptor, PollFlags::IN)], None);
        let (mut log, mut message) = (self.log.lock().unwrap_or_else(PoisonError::into_inner), [[0; 8]; 4]);
        if let Err(cause) = rustix::io::read(&self.descriptor, message.as_flattened_mut()) {
            return matches!(cause, Errno::AGAIN | Errno::INTR);
        }
        let [_, start, end, moved] = message.map(|word| u64::from_ne_bytes(word) as usize);
        let end = if message[0][0] == EVENT_REMAP { start + moved } else { end };
        log[self.count.fetch_add(1, Relaxed) as usize % LOG] = (start, end);
        true
    }

    fn request(&self, request: u64, mut words: [u64; 4]) -> rustix::io::Result<()> {
        // SAFETY: each of our requests takes at most four words, and changes no memory of the process but those.
        match unsafe { libc::ioctl(self.descriptor.as_raw_fd(), request as _, words.as_mut_ptr()) } {
            0 => Ok(()),
            _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).expect("from the OS")),
        }
    }

    fn register(&self, range: Range<usize>) -> bool {
        self.request(REGISTER, [range.start as u64, range.len() as u64, MODE_WP, 0]).is_ok()
    }

    /// Watches `range` from now on. False if its pages could change with no event, as those of shared memory or of a file.
    ///
    /// It watches whole mappings. A part would split one, and the program's `mremap` of it would then fail.
    pub fn cover(&self, mut range: Range<usize>) -> bool {
        let Ok(maps) = std::fs::File::open("/proc/self/maps") else { return false };
        for line in BufReader::new(maps).split(b'\n').map_while(Result::ok) {
            let Some((mapping, is_private, is_anonymous)) = parse_mapping(&String::from_utf8_lossy(&line)) else {
                break;
            };
            if mapping.end <= range.start {
                continue;
            }
            // A static array may begin in the last page of its program's file. It is unmapped with the rest.
            let is_static = || mapping.end < range.end && library_at(range.start).is_some();
            let is_watched = || if is_anonymous { self.register(mapping.clone()) } else { is_static() };
            if mapping.start > range.start || !is_private || !is_watched() {
                break;
            }
            if range.end <= mapping.end {
                return true;
            }
            range.start = mapping.end;
        }
        false
    }

    /// How many changes there have been, as a hint.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// Calls `forget` with each range that has changed since the count was `seen`. False if a change is under way.
    pub fn report_changes(&self, seen: &mut u64, mut forget: impl FnMut(Range<usize>)) -> bool {
        // Another thread may have unmapped memory whose event has not been read, and the caller may have mapped new memory
        // there. The kernel refuses this request until then.
        let is_settled =
            self.request(WRITEPROTECT, [self.page as u64, rustix::param::page_size() as u64, 0, 0]).is_ok();
        let log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let (count, first) = (self.count(), *seen);
        if count != first {
            let changes = *log;
            drop(log);
            *seen = count;
            if count - first > LOG as u64 {
                forget(0..usize::MAX);
            } else {
                (first..count).map(|at| changes[at as usize % LOG]).for_each(|(start, end)| forget(start..end));
            }
        }
        is_settled
    }
}

/// Without the flag it needs a privilege, and before Linux 5.11 there is no flag.
fn new_descriptor() -> Option<OwnedFd> {
    let flags = UserfaultfdFlags::CLOEXEC | UserfaultfdFlags::NONBLOCK;
    let choices = [flags | UserfaultfdFlags::from_bits_retain(USER_MODE_ONLY), flags];
    // SAFETY: no page is ever supplied or protected through it.
    choices.into_iter().find_map(|flags| unsafe { mm::userfaultfd(flags) }.ok())
}

/// The addresses in a line of `/proc/self/maps`, whether they are private, and whether no file is behind them.
fn parse_mapping(line: &str) -> Option<(Range<usize>, bool, bool)> {
    let mut fields = line.split(' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    Some((range, fields.next()?.ends_with('p'), fields.nth(2)? == "0"))
}
