//! How a parallel file system spreads a file over its servers. Two clients that write into one stripe contend for its lock.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{fgetxattr, fstatfs, statfs};

use crate::os;

const LUSTRE: u32 = 0x0bd0_0bd0;
const GPFS: u32 = 0x4750_4653;

/// Lustre's stripes are a multiple of this, and a file has at most so many.
const LUSTRE_UNIT: u32 = 64 << 10;
const LUSTRE_COUNT: u32 = 2000;

/// The first words of Lustre's layouts: plain, plain in a pool, and made of components.
const PLAIN: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
const COMPOSITE: u32 = 0x0bd6_0bd0;
/// The flag of a component that only reserves room for the one before it to grow.
const EXTENSION: u32 = 0x40;

/// A number that is not known, or not asked for, is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Striping {
    /// The bytes of a stripe, and over how many servers the stripes go round.
    pub unit: u32,
    pub count: u32,
}

impl Striping {
    /// GPFS locks and spreads a file by blocks, whose size is the file's `st_blksize`.
    pub fn of(file: &File) -> Self {
        let found = match fstatfs(file).map(|system| system.f_type as u32) {
            Ok(LUSTRE) => {
                let mut layout = vec![0; 64 << 10];
                fgetxattr(file, "lustre.lov", &mut layout[..]).ok().and_then(|len| Self::parse(layout.get(..len)?))
            }
            Ok(GPFS) => {
                file.metadata().ok().and_then(|it| Some(Self { unit: it.blksize().try_into().ok()?, count: 0 }))
            }
            _ => None,
        };
        found.unwrap_or_default()
    }

    /// Reads a `lov_mds_md`, or the last component of a `lov_comp_md_v1`, which has the bulk of a large file.
    fn parse(mut layout: &[u8]) -> Option<Self> {
        let short = |bytes: &[u8], at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let word = |bytes: &[u8], at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        if word(layout, 0)? == COMPOSITE {
            let mut entries = (0..usize::from(short(layout, 14)?)).map(|index| 32 + 48 * index);
            let last = entries.rfind(|&entry| word(layout, entry + 4).is_some_and(|flags| flags & EXTENSION == 0))?;
            layout = layout.get(word(layout, last + 24)? as usize..)?;
        }
        if !PLAIN.contains(&word(layout, 0)?) {
            return None;
        }
        // A component that has not been written yet may ask for all servers, by a count beyond the greatest.
        let count = u32::from(short(layout, 28)?);
        Some(Self { unit: word(layout, 24)?, count: if count <= LUSTRE_COUNT { count } else { 0 } })
    }

    /// Whether this asks for anything, and a new file in `folder` can have it.
    pub fn can_apply_in(self, folder: &Path) -> bool {
        self != Self::default() && statfs(folder).is_ok_and(|system| system.f_type as u32 == LUSTRE)
    }

    /// Lays out a file that has just been created with [`os::DELAY_LAYOUT`].
    pub fn apply(self, file: &File) -> io::Result<()> {
        let unit = self.unit.checked_next_multiple_of(LUSTRE_UNIT).unwrap_or(0);
        os::set_stripes(file, unit, self.count.min(LUSTRE_COUNT) as u16)
    }
}

#[test]
fn layouts_are_read_whatever_their_kind_and_damage() {
    let plain = |magic: u32, unit: u32, count: u32| [magic, 1, 0, 0, 0, 0, unit, count];
    let entry = |flags: u32, offset: u32| [1, flags, 0, 0, 0, 0, offset, 32, 0, 0, 0, 0];
    let bytes = |words: &[&[u32]]| words.concat().into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(Striping::parse(&bytes(&[&plain(PLAIN[1], 1 << 20, 8)])), Some(Striping { unit: 1 << 20, count: 8 }));
    assert_eq!(Striping::parse(&bytes(&[&plain(0x0bd7_0bd0, 1 << 20, 8)])), None);
    let composite = bytes(&[
        &[COMPOSITE, 272, 0, 3 << 16, 0, 0, 0, 0],
        &entry(0x10, 176),
        &entry(0, 208),
        &entry(EXTENSION, 240),
        &plain(PLAIN[0], 1 << 16, 1),
        &plain(PLAIN[0], 4 << 20, 0xffff),
        &plain(PLAIN[0], 1 << 17, 0),
    ]);
    assert_eq!(Striping::parse(&composite), Some(Striping { unit: 4 << 20, count: 0 }));
    assert!((0..238).all(|len| Striping::parse(&composite[..len]).is_none()));
}
