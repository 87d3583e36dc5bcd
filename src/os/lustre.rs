//! Lustre's call that lays out a new file. The numbers are those of its `lustre_user.h`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// `O_LOV_DELAY_CREATE`: the open leaves the layout to [`set_stripes`].
pub const DELAY_LAYOUT: i32 = 0o100_000_000 | libc::O_NOCTTY | libc::O_ASYNC;
/// `LL_IOC_LOV_SETSTRIPE`, which is `_IOW('f', 154, long)`.
const SET_STRIPE: u32 = 0x4008_669a;
/// `LOV_USER_MAGIC_V1`.
const PLAIN_LAYOUT: u32 = 0x0bd1_0bd0;
/// The call may write the layout back, with 24 bytes for each of up to 2,000 stripes.
const ROOM: usize = 48 << 10;

/// Stripes a new file over `count` targets, in pieces of `unit` bytes. 0 leaves either to the folder's default.
pub fn set_stripes(file: &File, unit: u32, count: u16) -> io::Result<()> {
    let mut layout = vec![0; ROOM];
    layout[..4].copy_from_slice(&PLAIN_LAYOUT.to_ne_bytes());
    layout[24..28].copy_from_slice(&unit.to_ne_bytes());
    layout[28..30].copy_from_slice(&count.to_ne_bytes());
    // The server picks the first target.
    layout[30..32].copy_from_slice(&u16::MAX.to_ne_bytes());
    // SAFETY: the argument is a `struct lov_user_md_v1`, with room for all that the call writes.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), SET_STRIPE as _, layout.as_mut_ptr()) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
