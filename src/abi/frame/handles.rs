//! The arguments that are handles.

#![allow(non_camel_case_types)]

use super::args::{Items, Kind, Name, Out, Stored, Wrap};
use super::carrier::Carrier;
use super::numbers::{Encoded, Message};
use underway::chapters::completion::RequestList;
use underway::error::Result;
use underway::handle::*;
use underway::runtime::Mpi;

/// A handle as the program has written it.
#[derive(Clone, Copy)]
pub struct Arg<H: Encoded> {
    pub raw: H::Raw,
    pub name: Name,
}

pub type MPI_Comm = Arg<CommHandle>;
pub type MPI_Datatype = Arg<TypeHandle>;
pub type MPI_Errhandler = Arg<ErrhandlerHandle>;
pub type MPI_File = Arg<FileHandle>;
pub type MPI_Group = Arg<GroupHandle>;
pub type MPI_Info = Arg<InfoHandle>;
pub type MPI_Message = Arg<Message>;
pub type MPI_Op = Arg<OpHandle>;
pub type MPI_Request = Arg<Request>;
pub type MPI_Session = Arg<SessionHandle>;
pub type MPI_Win = Arg<WindowHandle>;
/// An `int` in C.
pub type Keyval = Arg<KeyHandle>;

impl MPI_Message {
    /// Below the face, a message is a request.
    pub fn as_request(self) -> MPI_Request {
        Arg { raw: self.handle().0.encode(), name: self.name }
    }
}

impl<H: Encoded> Arg<H> {
    /// Cheaper than decoding it, and as good at telling handles apart.
    #[inline(always)]
    pub fn key(self) -> u32 {
        self.raw.word() as u32
    }
    #[inline(always)]
    pub fn of(raw: H::Raw) -> Self {
        Self { raw, name: &"the handle" }
    }

    /// The handle behind a pointer, or the null handle if that is null.
    ///
    /// # Safety
    /// `at` is null, or points to a handle.
    #[inline(always)]
    pub unsafe fn at(at: *const H::Raw) -> Self {
        // SAFETY: the caller's promise.
        Self::of(if at.is_null() { H::NULL.encode() } else { unsafe { at.read() } })
    }

    pub fn null(name: Name) -> Self {
        Self { raw: H::NULL.encode(), name }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.handle() == H::NULL
    }
}

impl<H: Encoded> Given<H> for Arg<H> {
    #[inline(always)]
    fn handle(self) -> H {
        H::decode(self.raw)
    }

    fn name(self) -> &'static str {
        self.name
    }

    fn describe(self) -> String {
        format!("{} is {:#010x}", self.name, self.raw.word())
    }
}

impl<H: Encoded> Wrap<H::Raw> for Arg<H> {
    #[inline(always)]
    unsafe fn wrap(raw: H::Raw, name: Name) -> Result<Self> {
        Ok(Self { raw, name })
    }
}

impl<H: Encoded> Stored<H::Raw> for Arg<H> {}

impl<H: Encoded> Kind for Arg<H> {
    type Value = H;
    const SIZE: usize = size_of::<H::Raw>();

    #[inline(always)]
    fn value(self) -> H {
        self.handle()
    }

    #[inline(always)]
    unsafe fn load(at: *const u8, _: bool, name: Name) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { at.cast::<H::Raw>().read() }, name }
    }

    #[inline(always)]
    unsafe fn store(at: *mut u8, _: bool, value: H) {
        // SAFETY: the caller's promise.
        unsafe { at.cast::<H::Raw>().write(value.encode()) }
    }
}

impl RequestList for Items<MPI_Request> {
    #[inline(always)]
    fn count(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn request(self, index: usize) -> impl Given<Request> {
        self.arg(index)
    }

    #[inline(always)]
    fn replace(self, index: usize, request: Request) {
        self.set(index, request);
    }
}

/// A request that is passed by value is only looked at.
impl RequestList for MPI_Request {
    fn count(self) -> usize {
        1
    }

    fn request(self, _: usize) -> impl Given<Request> {
        self
    }

    fn replace(self, _: usize, _: Request) {}
}

/// An argument that names an object with an error handler or attributes.
pub trait Owning: Copy {
    fn unchecked(self) -> Owner;

    fn owner(self, mpi: &Mpi) -> Result<Owner>;
}

macro_rules! owning {
    ($($type:ident $variant:ident $table:ident,)*) => {$(
        impl Owning for $type {
            #[inline(always)]
            fn unchecked(self) -> Owner {
                Owner::$variant(self.handle())
            }

            fn owner(self, mpi: &Mpi) -> Result<Owner> {
                if self.unchecked() != Owner::File(Handle::NULL) {
                    mpi.objects().$table.get(self)?;
                }
                Ok(self.unchecked())
            }
        }
    )*};
}

owning! { MPI_Comm Comm comms, MPI_Datatype Datatype types, MPI_File File files, MPI_Win Window windows, MPI_Session Session sessions, }

impl Owning for Owner {
    fn unchecked(self) -> Owner {
        self
    }

    fn owner(self, _: &Mpi) -> Result<Owner> {
        Ok(self)
    }
}

/// It stands for the object that the call is to make.
impl Owning for MPI_Errhandler {
    fn unchecked(self) -> Owner {
        Owner::Unborn(self.handle())
    }

    fn owner(self, _: &Mpi) -> Result<Owner> {
        Ok(self.unchecked())
    }
}

/// The handle as a callback is given it, in C and in Fortran. A narrow one is the first bytes of the word.
pub fn encode_owner(owner: Owner) -> (usize, i32) {
    fn both(handle: impl Encoded) -> (usize, i32) {
        (handle.encode().word(), handle.number())
    }
    match owner {
        Owner::Comm(comm) => both(comm),
        Owner::Window(win) => both(win),
        Owner::Datatype(datatype) => both(datatype),
        Owner::File(file) => both(file),
        Owner::Session(session) => both(session),
        Owner::None | Owner::Unborn(_) => (0, 0),
    }
}

/// Which of a collective's three functions was called. As a last parameter, it makes the build export all three.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Nonblocking(Out<MPI_Request>),
    Persistent(MPI_Info, Out<MPI_Request>),
}
