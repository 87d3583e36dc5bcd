//! Info objects, and the hints that calls take from them.

use std::os::unix::ffi::OsStringExt;

use crate::error::Result;
use crate::handle::{Given, InfoHandle};
use crate::model::Info;
use crate::runtime::{Mpi, Phase};

pub const MEMORY_KINDS: &str = "mpi_memory_alloc_kinds";
/// Every face has room for a value of this length.
const LONGEST_FACT: usize = 1024;

/// The kinds of memory that every call accepts. Whichever of them a program asks for, it finds in its own spelling.
pub fn memory_kinds() -> &'static str {
    if crate::device::is_offered() { "mpi,system,cuda,cuda:device,cuda:managed,cuda:host" } else { "mpi,system" }
}

/// What `MPI_INFO_ENV` holds.
pub fn environment(mpi: &Mpi) -> Info {
    let (mut info, mut words) = (Info::new(), std::env::args_os().map(|word| word.into_vec()));
    let size = match mpi.instance.phase() {
        Phase::Before => std::env::var("PMI_SIZE").ok(),
        _ => Some(mpi.setup().job.size.to_string()),
    };
    let folder = std::env::current_dir().ok().map(|folder| folder.into_os_string().into_vec());
    let facts = [
        ("command", words.next()),
        ("argv", Some(words.collect::<Vec<_>>().join(&b' '))),
        ("maxprocs", Some(size.unwrap_or("1".into()).into())),
        ("host", Some(crate::os::host_name().into())),
        ("arch", Some(std::env::consts::ARCH.into())),
        ("wdir", folder),
        ("mpi_initial_errhandler", super::errors::initial_handler().map(|(name, _)| name.into())),
        (MEMORY_KINDS, Some(memory_kinds().into())),
    ];
    for (key, value) in facts {
        if let Some(value) = value.filter(|value| (1..=LONGEST_FACT).contains(&value.len())) {
            info.set(key, value);
        }
    }
    info
}

/// Replaces the values of `hints` by those that `requested` has for the same keys.
pub fn update(hints: &mut Info, requested: &Info) {
    let keys: Vec<_> = hints.iter().map(|(key, _)| String::from_utf8_lossy(key).into_owned()).collect();
    for key in keys.iter().filter(|&key| key != MEMORY_KINDS) {
        let Some(value) = requested.bytes(key.as_bytes()) else { continue };
        match (hints.flag(key), requested.flag(key)) {
            (Some(_), Some(flag)) => hints.set(key, flag.to_string()),
            (None, _) => hints.set(key, value.trim_ascii()),
            _ => {}
        }
    }
}

impl Mpi {
    pub fn with_info<R>(&self, info: impl Given<InfoHandle>, work: impl FnOnce(&mut Info) -> Result<R>) -> Result<R> {
        let infos = &mut self.objects().infos;
        if info.handle() == InfoHandle::ENVIRONMENT && infos.find(InfoHandle::ENVIRONMENT).is_none() {
            infos.predefine(InfoHandle::ENVIRONMENT, environment(self));
        }
        work(infos.get(info)?)
    }

    /// A copy of the hints. The null handle has none.
    #[inline]
    pub fn hints(&self, info: impl Given<InfoHandle>) -> Result<Info> {
        if info.handle() == InfoHandle::NULL { Ok(Info::new()) } else { self.with_info(info, |it| Ok(it.clone())) }
    }

    pub fn add_info(&self, info: Info) -> Result<InfoHandle> {
        self.objects().infos.insert(info)
    }
}
