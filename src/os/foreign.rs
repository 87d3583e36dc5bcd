//! Libraries that are loaded when a job asks for them, and our declarations of their C types.

use std::ffi::{CStr, c_char};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use super::cpus::CpuMask;
use super::thread::with_signals_blocked;

/// Declares constants and structures of a C header. Of a `prefix`, the library may have more fields, so only it makes one.
/// In tests, `assertions` gives the C that checks them all.
macro_rules! declarations {
    (
        constants { $($constant:ident: $type:ty = $value:expr;)* }
        $($kind:ident $name:ident { $($field:ident: $field_type:ty),* $(,)? })*
    ) => {
        $(pub const $constant: $type = $value;)*
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            #[allow(non_camel_case_types, reason = "the header's name")]
            pub struct $name { $(pub $field: $field_type),* }
        )*

        #[cfg(test)]
        fn assertions() -> Vec<String> {
            let mut all = vec![$(format!("(long long)({}) == {}LL", stringify!($constant), $constant as i64)),*];
            $(
                let name = concat!("struct ", stringify!($name));
                let relation = if stringify!($kind) == "prefix" { ">=" } else { "==" };
                all.push(format!("sizeof({name}) {relation} {}", size_of::<$name>()));
                $(
                    let (field, at) = (stringify!($field).trim_start_matches("r#"), std::mem::offset_of!($name, $field));
                    let size = size_of::<$field_type>();
                    all.push(format!("offsetof({name}, {field}) == {at} && sizeof((({name} *)0)->{field}) == {size}"));
                )*
            )*
            all
        }
    };
}

pub(crate) use declarations;

/// It stays loaded, since its threads and exit handlers may outlast our use of it.
pub struct Library(&'static libloading::Library);

impl Library {
    /// # Safety
    /// The library's constructors do no harm.
    pub unsafe fn load(name: &str) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let library = keeping_handlers(|| unsafe { libloading::Library::new(name) }).map_err(describe)?;
        Ok(Self(super::tools::keep(library)))
    }

    /// The library with this soname, if the process has loaded it.
    pub fn already_loaded(name: &str) -> Option<Self> {
        // SAFETY: nothing is loaded, so no constructor runs.
        let library = unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        Some(Self(super::tools::keep(library.ok()?.into())))
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise.
        unsafe { self.0.get(name) }.map(|symbol| *symbol).map_err(describe)
    }
}

fn describe(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn text_of(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}

/// Runs another library's set-up. Its threads get none of the program's signals, and the handlers that it installs and
/// the CPU that it binds to are taken back. The PSM libraries do both.
pub fn keeping_handlers<R>(work: impl FnOnce() -> R) -> R {
    let read = |signal| {
        // SAFETY: zeros are a valid action, which the call fills in.
        unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut action);
            action
        }
    };
    let (cpus, actions) = (CpuMask::own(), (1..32).map(|signal| (signal, read(signal))).collect::<Vec<_>>());
    with_signals_blocked(|| {
        let result = work();
        for (signal, action) in actions.iter().filter(|it| read(it.0).sa_sigaction != it.1.sa_sigaction) {
            // SAFETY: the action is the one that was in force.
            unsafe { libc::sigaction(*signal, action, null_mut()) };
        }
        if CpuMask::own().0 != cpus.0 {
            let _ = cpus.apply();
        }
        result
    })
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    /// Has the C compiler check `assertions` against these headers. The shell expands `flags`.
    pub fn check_declarations(flags: &str, headers: &[&str], assertions: Vec<String>) {
        let compiler = format!("cc -fsyntax-only {flags} -xc -");
        let mut child = Command::new("sh").args(["-c", &compiler]).stdin(Stdio::piped()).spawn().unwrap();
        let includes = ["stddef.h"].iter().chain(headers).map(|header| format!("#include <{header}>\n"));
        let checks = assertions.iter().map(|assertion| format!("_Static_assert({assertion}, \"\");\n"));
        child.stdin.take().unwrap().write_all(includes.chain(checks).collect::<String>().as_bytes()).unwrap();
        assert!(child.wait().unwrap().success());
    }

    #[test]
    fn another_library_leaves_the_signal_handlers_as_they_were() {
        // SAFETY: nothing else in the tests uses this signal.
        let set = |handler| unsafe { libc::signal(libc::SIGXCPU, handler) };
        assert_eq!(keeping_handlers(|| set(libc::SIG_IGN)), libc::SIG_DFL);
        assert_eq!(set(libc::SIG_DFL), libc::SIG_DFL);
    }

    #[test]
    fn a_missing_library_is_named() {
        // SAFETY: there is none.
        assert!(unsafe { Library::load("libnosuch.so.7") }.err().unwrap().contains("libnosuch.so.7"));
    }
}
