//! Writing many small pieces of a file through a shared mapping.
//!
//! The kernel does the copying. A store of our own would raise `SIGBUS` if the file were truncated meanwhile, or if the disk
//! had no room for the page. A system call only fails.

use std::fs::File;
use std::ops::Range;
use std::sync::LazyLock;

use rustix::mm::{self, MapFlags, ProtFlags};

use super::Region;

/// The kernel maps a huge page of the file with one fault, if the mapping holds all of it.
const HUGE_PAGE: usize = 2 << 20;

/// The most vectors that one call takes.
const BATCH: usize = libc::UIO_MAXIOV as usize;

/// False where a sandbox or an emulator refuses the system call that [`scatter`] needs.
pub fn can_scatter() -> bool {
    static WORKS: LazyLock<bool> =
        LazyLock::new(|| copy_in_kernel([(Region::of(&mut [0]), Region::of(&mut [1]))].into_iter()));
    *WORKS
}

/// Writes each piece at its offset. All lie within `range`, which should lie within the file. Other processes' writes to the
/// same pages stay.
///
/// False if the kernel has refused, perhaps after writing some of the pieces.
pub fn scatter<'a>(file: &File, range: Range<u64>, pieces: impl Iterator<Item = (u64, Region<'a>)>) -> bool {
    let (skip, wanted) = (range.start as usize % HUGE_PAGE, (range.end - range.start) as usize);
    let (len, access) = ((skip + wanted).next_multiple_of(HUGE_PAGE), ProtFlags::READ | ProtFlags::WRITE);
    let first_page = skip - skip % rustix::param::page_size();
    // SAFETY: the kernel picks the address, and only the kernel touches the pages, which are unmapped at the end.
    unsafe {
        let mapped = mm::mmap(std::ptr::null_mut(), len, access, MapFlags::SHARED, file, range.start - skip as u64);
        let Ok(start) = mapped else { return false };
        let pages = Region::new(start.cast(), len).part(skip, wanted);
        let copies = pieces.map(|(offset, bytes)| (pages.part((offset - range.start) as usize, bytes.len()), bytes));
        let populate = mm::Advice::LinuxPopulateWrite;
        let is_written = mm::madvise(start.byte_add(first_page), skip + wanted - first_page, populate).is_ok()
            && copy_in_kernel(copies);
        let _ = mm::munmap(start, len);
        is_written
    }
}

/// Copies the second region of each pair to the first, which is as long. False unless all was copied.
fn copy_in_kernel<'a, 'b>(mut copies: impl Iterator<Item = (Region<'a>, Region<'b>)>) -> bool {
    let vector = |region: Region| libc::iovec { iov_base: region.start().cast(), iov_len: region.len() };
    let (mut targets, mut sources) = (Vec::with_capacity(BATCH), Vec::<libc::iovec>::new());
    let own = std::process::id() as libc::pid_t;
    loop {
        let mut total = 0;
        for (to, from) in copies.by_ref().take(BATCH) {
            total += from.len();
            targets.push(vector(to));
            // The kernel pins the pages of each source, so those that touch are joined.
            match sources.last_mut() {
                Some(last) if last.iov_base.addr() + last.iov_len == from.start().addr() => last.iov_len += from.len(),
                _ => sources.push(vector(from)),
            }
        }
        if targets.is_empty() {
            return true;
        }
        // SAFETY: each vector is a region, and the counts are those of the arrays.
        let copied = unsafe {
            libc::process_vm_readv(own, targets.as_ptr(), targets.len() as _, sources.as_ptr(), sources.len() as _, 0)
        };
        if usize::try_from(copied) != Ok(total) {
            return false;
        }
        targets.clear();
        sources.clear();
    }
}

#[test]
fn pieces_keep_their_gaps_and_a_truncated_file_raises_no_signal() {
    use std::os::unix::fs::FileExt;

    let file = File::from(rustix::fs::memfd_create("pieces", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    let (mut bytes, mut found) = (vec![7; 3000], vec![0; 9000]);
    let source = Region::of(&mut bytes);
    let pieces = || (0..3000).map(|index| (3 * index as u64 + 1, source.part(index, 1)));
    file.write_all_at(&[1; 9000], 0).unwrap();
    // Before Linux 5.14, the kernel cannot populate a mapping.
    if scatter(&file, 1..9000, pieces()) {
        assert!(can_scatter());
        file.read_exact_at(&mut found, 0).unwrap();
        assert_eq!(found, [1, 7, 1].repeat(3000));
    }
    assert!(!scatter(&file, 1..9000, pieces().inspect(|_| file.set_len(0).unwrap())));
}
