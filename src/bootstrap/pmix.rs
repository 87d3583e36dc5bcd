//! A client of PMIx, on the system's library. Open MPI's launcher, Slurm's `pmix` plugin and PALS serve it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::launcher::{Identity, Launcher};
use super::mapping;
use crate::error::{Context, Result};
use crate::os::foreign::{Library, declarations, keeping_handlers, text_of};

declarations! {
    constants {
        PMIX_SUCCESS: c_int = 0;
        PMIX_ERR_NOT_FOUND: c_int = -46;
        PMIX_OPERATION_SUCCEEDED: c_int = -157;
        PMIX_RANK_WILDCARD: u32 = u32::MAX - 1;
        PMIX_BOOL: u16 = 1;
        PMIX_STRING: u16 = 3;
        PMIX_SIZE: u16 = 4;
        PMIX_INT: u16 = 6;
        PMIX_INT8: u16 = 7;
        PMIX_INT16: u16 = 8;
        PMIX_INT32: u16 = 9;
        PMIX_INT64: u16 = 10;
        PMIX_UINT: u16 = 11;
        PMIX_UINT8: u16 = 12;
        PMIX_UINT16: u16 = 13;
        PMIX_UINT32: u16 = 14;
        PMIX_UINT64: u16 = 15;
        PMIX_PROC_RANK: u16 = 40;
        PMIX_GLOBAL: u8 = 3;
    }
    struct pmix_proc { nspace: [c_char; 256], rank: u32 }
    struct pmix_value { r#type: u16, data: Data }
    struct pmix_info { key: [u8; 512], flags: u32, value: pmix_value }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub union Data {
    flag: bool,
    byte: u8,
    short: u16,
    int: u32,
    long: u64,
    string: *const c_char,
    longest: [usize; 3],
}

impl pmix_value {
    /// Its value, if it is an integer that is not negative. Servers differ in the types that they give the same key.
    ///
    /// # Safety
    /// The type says which member of the union is set.
    unsafe fn number(&self) -> Option<u32> {
        // SAFETY: the caller's promise.
        let number: i128 = unsafe {
            match self.r#type {
                PMIX_INT8 => (self.data.byte as i8).into(),
                PMIX_INT16 => (self.data.short as i16).into(),
                PMIX_INT | PMIX_INT32 => (self.data.int as i32).into(),
                PMIX_INT64 => (self.data.long as i64).into(),
                PMIX_UINT8 => self.data.byte.into(),
                PMIX_UINT16 => self.data.short.into(),
                PMIX_UINT | PMIX_UINT32 | PMIX_PROC_RANK => self.data.int.into(),
                PMIX_UINT64 | PMIX_SIZE => self.data.long.into(),
                _ => return None,
            }
        };
        number.try_into().ok()
    }
}

const JOB_SIZE: &str = "pmix.job.size";
const UNIV_SIZE: &str = "pmix.univ.size";
const APPNUM: &str = "pmix.appnum";
const NODEID: &str = "pmix.nodeid";
const ANL_MAP: &str = "pmix.anlmap";
/// The attribute that keeps a lookup local: the server is not asked for what it did not send at the start.
const OPTIONAL: &str = "pmix.optional";
/// The attribute that has a fence bring every rank's values to every host.
const COLLECT_DATA: &str = "pmix.collect";

/// The largest job whose fences collect the values, which then take about 1 MiB on each host. In a larger one, a rank's
/// first contact with a peer waits for the launcher to fetch that peer's address.
const MOST_COLLECTED_RANKS: u32 = 4096;

fn attribute(key: &str, flag: bool) -> pmix_info {
    let mut info = pmix_info { key: [0; 512], flags: 0, value: pmix_value { r#type: PMIX_BOOL, data: Data { flag } } };
    info.key[..key.len()].copy_from_slice(key.as_bytes());
    info
}

type Infos = *const pmix_info;
type Done = extern "C" fn(c_int, *mut c_void);

struct Functions {
    init: unsafe extern "C" fn(*mut pmix_proc, Infos, usize) -> c_int,
    finalize: unsafe extern "C" fn(Infos, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *mut pmix_proc, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *mut pmix_value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const pmix_proc, usize, Infos, usize, Done, *mut c_void) -> c_int,
    get: unsafe extern "C" fn(*const pmix_proc, *const c_char, Infos, usize, *mut *mut pmix_value) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Functions {
    fn load() -> Result<Self, String> {
        // SAFETY: the system's library has these functions, with the types of its header.
        unsafe {
            let library = Library::load("libpmix.so.2")?;
            Ok(Self {
                init: library.function("PMIx_Init")?,
                finalize: library.function("PMIx_Finalize")?,
                abort: library.function("PMIx_Abort")?,
                put: library.function("PMIx_Put")?,
                commit: library.function("PMIx_Commit")?,
                fence: library.function("PMIx_Fence_nb")?,
                get: library.function("PMIx_Get")?,
                describe: library.function("PMIx_Error_string")?,
            })
        }
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        // SAFETY: it returns a C string for any number.
        ensure!(status == PMIX_SUCCESS, Other, "{call} has failed: {}", unsafe { text_of((self.describe)(status)) });
        Ok(())
    }
}

/// How the last fence has ended, once it has.
static FENCE_STATUS: Mutex<Option<c_int>> = Mutex::new(None);
/// Signalled when `FENCE_STATUS` is set.
static FENCE_ENDED: Condvar = Condvar::new();

extern "C" fn end_fence(status: c_int, _: *mut c_void) {
    *FENCE_STATUS.lock().unwrap_or_else(PoisonError::into_inner) = Some(status);
    FENCE_ENDED.notify_all();
}

enum Value {
    Number(u32),
    Text(String),
}

pub struct Pmix {
    functions: Functions,
    own: pmix_proc,
    identity: Identity,
    /// The id of the process that connected. A forked child lacks the library's thread.
    process: u32,
    is_finalized: AtomicBool,
}

impl Pmix {
    pub fn join() -> Result<Self> {
        let functions =
            Functions::load().context("a PMIx launcher started this process, which needs the PMIx library")?;
        // SAFETY: zeros are a valid name, which the call fills in.
        let own = unsafe {
            let mut own = zeroed();
            functions.check("PMIx_Init", keeping_handlers(|| (functions.init)(&mut own, null(), 0))).map(|()| own)?
        };
        // SAFETY: the name ends with a zero.
        let job = unsafe { CStr::from_ptr(own.nspace.as_ptr()) }.to_string_lossy().into();
        let identity = Identity { rank: own.rank, size: 0, job };
        let mut it = Self { functions, own, identity, process: std::process::id(), is_finalized: false.into() };
        it.identity.size = it.number(JOB_SIZE, PMIX_RANK_WILDCARD).unwrap_or(0);
        ensure!(own.rank < it.identity.size, Other, "the launcher made this rank {} of {}", own.rank, it.identity.size);
        Ok(it)
    }

    fn fetch(&self, key: &str, rank: u32, is_optional: bool) -> Result<Option<Value>> {
        let (key, owner, mut found) = (CString::new(key).context("PMIx")?, pmix_proc { rank, ..self.own }, null_mut());
        let optional = attribute(OPTIONAL, true);
        // SAFETY: the arguments are whole. The type says what the value holds, and both are the caller's to `free`.
        unsafe {
            match (self.functions.get)(
                &owner,
                key.as_ptr(),
                if is_optional { &optional } else { null() },
                is_optional.into(),
                &mut found,
            ) {
                PMIX_ERR_NOT_FOUND => return Ok(None),
                status => self.functions.check("PMIx_Get", status)?,
            }
            let Some(&pmix_value { r#type, data }) = found.as_ref() else { return Ok(None) };
            libc::free(found.cast());
            Ok(match r#type {
                PMIX_STRING => {
                    let text = text_of(data.string);
                    libc::free(data.string.cast_mut().cast());
                    Some(Value::Text(text))
                }
                _ => pmix_value { r#type, data }.number().map(Value::Number),
            })
        }
    }

    /// A fact that the launcher has told at the start.
    fn number(&self, key: &str, rank: u32) -> Option<u32> {
        if let Ok(Some(Value::Number(number))) = self.fetch(key, rank, true) { Some(number) } else { None }
    }

    fn is_connected(&self) -> bool {
        !self.is_finalized.load(Relaxed) && self.process == std::process::id()
    }
}

impl Launcher for Pmix {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    /// None of these calls reaches the server.
    fn hosts(&self) -> Result<Option<Vec<u32>>> {
        let mapped = match self.fetch(ANL_MAP, PMIX_RANK_WILDCARD, true) {
            Ok(Some(Value::Text(text))) => mapping::parse(&text, self.identity.size as usize),
            _ => None,
        };
        Ok(mapped.or_else(|| {
            let ids = (0..self.identity.size).map(|rank| self.number(NODEID, rank)).collect::<Option<Vec<_>>>()?;
            Some(mapping::number(ids))
        }))
    }

    fn put(&self, key: &str, value: &str) -> Result<()> {
        let [key, value] = [key, value].map(|text| CString::new(text).expect("it has no zero"));
        let mut value = pmix_value { r#type: PMIX_STRING, data: Data { string: value.as_ptr() } };
        // SAFETY: the library copies both.
        self.functions.check("PMIx_Put", unsafe { (self.functions.put)(PMIX_GLOBAL, key.as_ptr(), &mut value) })
    }

    fn get(&self, key: &str, rank: u32) -> Result<Option<String>> {
        Ok(if let Some(Value::Text(text)) = self.fetch(key, rank, false)? { Some(text) } else { None })
    }

    fn enter_barrier(&self) -> Result<()> {
        let all = pmix_proc { rank: PMIX_RANK_WILDCARD, ..self.own };
        let collect = attribute(COLLECT_DATA, self.identity.size <= MOST_COLLECTED_RANKS);
        // SAFETY: the library is done with the name and the attribute when it returns, and the function needs no argument.
        unsafe {
            self.functions.check("PMIx_Commit", (self.functions.commit)())?;
            match (self.functions.fence)(&all, 1, &collect, 1, end_fence, null_mut()) {
                PMIX_OPERATION_SUCCEEDED => end_fence(PMIX_SUCCESS, null_mut()),
                status => self.functions.check("PMIx_Fence_nb", status)?,
            }
        }
        Ok(())
    }

    fn has_passed(&self, timeout: Option<Duration>) -> Result<bool> {
        let status = FENCE_STATUS.lock().unwrap_or_else(PoisonError::into_inner);
        let waited =
            FENCE_ENDED.wait_timeout_while(status, timeout.unwrap_or(Duration::MAX), |status| status.is_none());
        let status = waited.unwrap_or_else(PoisonError::into_inner).0.take();
        status.map_or(Ok(false), |status| self.functions.check("the launcher's barrier", status).map(|()| true))
    }

    fn appnum(&self) -> Option<i32> {
        self.number(APPNUM, self.own.rank)?.try_into().ok()
    }

    fn universe_size(&self) -> Option<i32> {
        self.number(UNIV_SIZE, PMIX_RANK_WILDCARD)?.try_into().ok()
    }

    fn finalize(&self) -> Result<()> {
        if !self.is_connected() || self.is_finalized.swap(true, Relaxed) {
            return Ok(());
        }
        // SAFETY: it pairs with `PMIx_Init`.
        self.functions.check("PMIx_Finalize", unsafe { (self.functions.finalize)(null(), 0) })
    }

    fn resume(&self, _: bool) -> Result<bool> {
        Ok(self.is_connected())
    }

    fn abort(&self, code: i32) {
        if self.is_connected() {
            // SAFETY: no list of processes stands for the whole job.
            unsafe { (self.functions.abort)(code, c"the job was aborted".as_ptr(), null_mut(), 0) };
        }
    }
}

#[test]
fn integers_of_every_type_are_read() {
    // SAFETY: every byte of the union is set.
    let read = |r#type, word: usize| unsafe { pmix_value { r#type, data: Data { longest: [word; 3] } }.number() };
    let signed = [(PMIX_INT8, 8), (PMIX_INT16, 16), (PMIX_INT, 32), (PMIX_INT32, 32), (PMIX_INT64, 64)];
    let unsigned = [(PMIX_UINT8, 8), (PMIX_UINT16, 16), (PMIX_UINT, 32), (PMIX_UINT32, 32), (PMIX_PROC_RANK, 32)];
    for (kind, bits) in signed.into_iter().chain(unsigned).chain([(PMIX_UINT64, 64), (PMIX_SIZE, 64)]) {
        assert_eq!(read(kind, usize::MAX.unbounded_shl(bits) | 7), Some(7), "type {kind}");
    }
    assert_eq!(signed.map(|(kind, _)| read(kind, usize::MAX)), [None; 5]);
    assert_eq!([read(PMIX_UINT8, 200), read(PMIX_UINT64, 1 << 32), read(PMIX_BOOL, 1)], [Some(200), None, None]);
}

#[test]
#[ignore = "`make test-headers` runs it, where PMIx's headers are installed"]
fn declarations_match_the_header() {
    let keys = [
        ("JOB_SIZE", JOB_SIZE),
        ("UNIV_SIZE", UNIV_SIZE),
        ("APPNUM", APPNUM),
        ("NODEID", NODEID),
        ("ANL_MAP", ANL_MAP),
        ("OPTIONAL", OPTIONAL),
        ("COLLECT_DATA", COLLECT_DATA),
    ];
    let keys = keys.map(|(name, key)| format!("!__builtin_strcmp(PMIX_{name}, {key:?})"));
    crate::os::foreign::tests::check_declarations(
        "$(pkg-config --cflags pmix)",
        &["pmix.h"],
        [assertions(), keys.into()].concat(),
    );
}
