//! What an ELF file needs.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::io::{Read, Seek};
use std::path::Path;

use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH, SHT_PROGBITS};
use elf::endian::AnyEndian;
use elf::{ElfStream, ParseError};

type Elf<R> = ElfStream<AnyEndian, R>;

#[derive(Default)]
pub struct Binary {
    /// The loader that a program names. A library has none.
    pub interpreter: Option<String>,
    pub needed: Vec<String>,
    pub imports: BTreeSet<String>,
    /// Whether it has a search path that beats `LD_LIBRARY_PATH`.
    pub has_rpath: bool,
}

impl Binary {
    /// Reads the file's dynamic tables, and nothing else of it.
    pub fn open(path: &Path) -> Result<Self, ParseError> {
        Self::parse(std::fs::File::open(path)?)
    }

    fn parse(bytes: impl Read + Seek) -> Result<Self, ParseError> {
        let (mut file, mut binary) = (Elf::open_stream(bytes)?, Self::default());
        if let Some(section) = file.section_header_by_name(".interp")?.copied().filter(|it| it.sh_type == SHT_PROGBITS)
        {
            let name = CStr::from_bytes_until_nul(file.section_data(&section)?.0).unwrap_or_default();
            binary.interpreter = Some(name.to_string_lossy().into());
        }
        let entries: Vec<_> = file.dynamic()?.into_iter().flatten().collect();
        let has = |tag| entries.iter().any(|entry| entry.d_tag == tag);
        binary.has_rpath = has(DT_RPATH) && !has(DT_RUNPATH);
        let Some((symbols, names)) = file.dynamic_symbol_table()? else { return Ok(binary) };
        for symbol in symbols.iter().filter(|symbol| symbol.is_undefined()) {
            binary.imports.insert(names.get(symbol.st_name as usize)?.into());
        }
        for entry in entries.iter().filter(|entry| entry.d_tag == DT_NEEDED) {
            binary.needed.push(names.get(entry.d_val() as usize)?.into());
        }
        Ok(binary)
    }
}

/// Whether an MPI library is linked into it.
pub fn defines_mpi(bytes: impl Read + Seek) -> Result<bool, ParseError> {
    let mut file = Elf::open_stream(bytes)?;
    let Some((symbols, names)) = file.symbol_table()? else { return Ok(false) };
    // A profiler that is linked in may define `PMPI_Init`, but not this.
    let is_mpis = |name: u32| names.get(name as usize).is_ok_and(|name| name == "PMPI_Comm_rank");
    Ok(symbols.iter().any(|it| !it.is_undefined() && is_mpis(it.st_name)))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn sample() -> Vec<u8> {
        std::fs::read("/bin/sh").expect("a program")
    }

    #[test]
    fn reads_a_program() {
        let binary = Binary::open(Path::new("/bin/sh")).expect("it is ELF");
        assert!(binary.needed.iter().any(|name| name.starts_with("libc.so")) && binary.imports.contains("malloc"));
        assert!(binary.interpreter.is_some_and(|name| name.contains("/ld-")) && !binary.has_rpath);
        assert!(defines_mpi(Cursor::new(sample())).is_ok_and(|defines| !defines));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(300))]

        /// The tables that matter lie near the two ends of the file.
        #[test]
        fn survives_a_damaged_file(
            changes in prop::collection::vec((any::<bool>(), 0..12u32, any::<Index>(), any::<u8>()), 0..40),
            cut in prop::option::weighted(0.1, any::<Index>()),
        ) {
            let mut bytes = sample();
            let len = bytes.len();
            for (from_end, scale, place, byte) in changes {
                let at = place.index(len.min(64 << scale));
                bytes[if from_end { len - 1 - at } else { at }] = byte;
            }
            bytes.truncate(cut.map_or(len, |cut| cut.index(len)));
            prop_assert!(!defines_mpi(Cursor::new(&bytes)).unwrap_or(false));
            if let Ok(binary) = Binary::parse(Cursor::new(&bytes)) {
                prop_assert!(binary.needed.len() + binary.imports.len() <= bytes.len() / 4);
            }
        }
    }
}
