//! The three ABIs, and the names of their libraries. `src/preload/choose.c` has the names too.

use std::fmt;

use crate::error::Result;
use crate::os;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    Mpich,
    Standard,
    OpenMpi,
}

/// The libraries that we supply.
pub const LIBRARIES: [(&str, Abi); 8] = [
    ("libmpi.so.12", Abi::Mpich),
    ("libmpich.so.12", Abi::Mpich),
    ("libmpi_abi.so.1", Abi::Standard),
    ("libmpi.so.40", Abi::OpenMpi),
    ("libmpi_mpifh.so.40", Abi::OpenMpi),
    ("libmpi_usempi_ignore_tkr.so.40", Abi::OpenMpi),
    ("libmpi_usempif08.so.40", Abi::OpenMpi),
    ("libmpi_cxx.so.40", Abi::OpenMpi),
];

/// The starts of the names of the language bindings that run on MPICH's face.
const BINDINGS: [&str; 6] =
    ["libmpifort.", "libmpichfort.", "libmpicxx.", "libmpichcxx.", "libmpi_ilp64.", "libunderwayfort."];

/// The release of MPICH, and of Open MPI, whose ABI we have.
pub const ORIGINALS_RELEASE: &str = "5.0.0";

impl Abi {
    /// The start of the library's version text. mpi4py and MPI.jl choose an ABI by its first words, and MPI.jl allows
    /// only a suffix of letters between MPICH's release and the end of the line.
    pub fn family(self) -> String {
        match self {
            Self::Mpich => format!("MPICH Version:\t{ORIGINALS_RELEASE}Underway\n"),
            Self::Standard => String::new(),
            Self::OpenMpi => format!("Open MPI v{ORIGINALS_RELEASE}, package: "),
        }
    }

    /// The ABI of one of MPI's own libraries.
    pub fn of_library(name: &str) -> Option<Self> {
        let binding = || BINDINGS.iter().any(|start| name.starts_with(start)).then_some(Self::Mpich);
        LIBRARIES.iter().find(|known| known.0 == name).map(|known| known.1).or_else(binding)
    }

    /// Fails if a part of the process was built for another ABI than this face's.
    pub fn ensure_unmixed(self) -> Result<()> {
        let objects = os::loaded_objects();
        let wants = Want::all(objects.iter().map(|(name, needed)| (&**name, &**needed)));
        let Some(other) = wants.iter().find(|want| want.abi != self) else { return Ok(()) };
        let library = LIBRARIES.iter().find(|known| known.1 == self).expect("each has one").0;
        match wants.iter().find(|want| want.abi == self) {
            Some(own) => bail!(Other, "{}", own.conflict(other)),
            None => bail!(
                Other,
                "this process mixes two ABIs: {other}, but the call has reached {library} ({self}), which was preloaded or \
                 opened by name. Leave that out, and start the program with Underway's mpiexec or `underway exec`"
            ),
        }
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["the MPICH ABI", "the standard ABI", "the Open MPI ABI"][*self as usize])
    }
}

/// One of MPI's libraries, and the program or library that names it.
pub struct Want<'a> {
    pub abi: Abi,
    pub library: &'a str,
    pub by: &'a str,
}

impl<'a> Want<'a> {
    /// The MPI libraries that `files` need, given each file's name and dependencies. The dependencies of MPI's own
    /// libraries and their stand-ins do not count.
    pub fn all(files: impl Iterator<Item = (&'a str, &'a [String])>) -> Vec<Self> {
        let wants = |(by, needed): (&'a str, &'a [String])| {
            let by = if by.is_empty() { "the program" } else { by };
            needed.iter().filter_map(move |library| Some(Self { abi: Abi::of_library(library)?, library, by }))
        };
        files.filter(|(name, _)| Abi::of_library(name.trim_start_matches("as-")).is_none()).flat_map(wants).collect()
    }

    pub fn conflict(&self, other: &Self) -> String {
        format!("one process cannot mix two ABIs: {self}, and {other}. Rebuild one of them for the other's MPI")
    }
}

impl fmt::Display for Want<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} needs {} ({})", self.by, self.library, self.abi)
    }
}
