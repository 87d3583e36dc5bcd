//! What an ELF file needs.

use std::collections::BTreeSet;
use std::ffi::CStr;

use elf::abi::{DT_NEEDED, PT_INTERP};
use elf::endian::AnyEndian;
use elf::{ElfBytes, ParseError};

#[derive(Default)]
pub struct Binary {
    /// The loader that a program names. A library has none.
    pub interpreter: Option<String>,
    pub needed: Vec<String>,
    pub imports: BTreeSet<String>,
    pub defines_mpi: bool,
}

impl Binary {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParseError> {
        let (file, mut binary) = (ElfBytes::<AnyEndian>::minimal_parse(bytes)?, Self::default());
        if let Some(segment) = file.segments().and_then(|all| all.iter().find(|it| it.p_type == PT_INTERP)) {
            let name = CStr::from_bytes_until_nul(file.segment_data(&segment)?).unwrap_or_default();
            binary.interpreter = Some(name.to_string_lossy().into());
        }
        let data = file.find_common_data()?;
        if let Some((symbols, names)) = data.symtab.zip(data.symtab_strs) {
            // A profiler that is linked in may define `PMPI_Init`, but not this.
            let is_mpis = |name: u32| names.get(name as usize).is_ok_and(|name| name == "PMPI_Comm_rank");
            binary.defines_mpi = symbols.iter().any(|it| !it.is_undefined() && is_mpis(it.st_name));
        }
        let Some((symbols, names)) = data.dynsyms.zip(data.dynsyms_strs) else { return Ok(binary) };
        for symbol in symbols.iter().filter(|symbol| symbol.is_undefined()) {
            binary.imports.insert(names.get(symbol.st_name as usize)?.into());
        }
        for entry in data.dynamic.iter().flat_map(|table| table.iter()).filter(|entry| entry.d_tag == DT_NEEDED) {
            binary.needed.push(names.get(entry.d_val() as usize)?.into());
        }
        Ok(binary)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;

    fn sample() -> Vec<u8> {
        std::fs::read("/bin/sh").expect("a program")
    }

    #[test]
    fn reads_a_program() {
        let binary = Binary::parse(&sample()).expect("it is ELF");
        assert!(binary.needed.iter().any(|name| name.starts_with("libc.so")) && binary.imports.contains("malloc"));
        assert!(binary.interpreter.is_some_and(|name| name.contains("/ld-")) && !binary.defines_mpi);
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
            if let Ok(binary) = Binary::parse(&bytes) {
                prop_assert!(binary.needed.len() + binary.imports.len() <= bytes.len() / 4);
            }
        }
    }
}
