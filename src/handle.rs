//! How a program's objects are named below the faces. Each face has its own way to write a handle in C.

use std::marker::PhantomData;

use kind::Kind;

const INDEX_BITS: u32 = 22;
/// How many objects of one kind can exist at once.
pub const MAX_OBJECTS: usize = 1 << INDEX_BITS;
/// The indices below this belong to predefined objects, and 0 to none.
pub const PREDEFINED: usize = 128;

/// The index of a slot in the table of its kind `K`, and above it four bits that count the slot's uses. So a freed handle
/// shows, unless its slot has since been used a multiple of 16 times.
pub struct Handle<K>(u32, PhantomData<fn() -> K>);

impl<K> Handle<K> {
    pub const BITS: u32 = INDEX_BITS + 4;
    pub const NULL: Self = Self::from_bits(1 << 31);
    /// Neither null nor any object's.
    pub const INVALID: Self = Self::from_bits(u32::MAX);

    #[inline(always)]
    pub const fn new(index: usize, generation: u32) -> Self {
        Self::from_bits((generation & 15) << INDEX_BITS | index as u32)
    }

    /// With more than [`Self::BITS`], it names no object.
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits, PhantomData)
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize & (MAX_OBJECTS - 1)
    }

    pub const fn generation(self) -> u32 {
        self.0 >> INDEX_BITS
    }

    #[inline(always)]
    pub const fn is_predefined(self) -> bool {
        self.index() < PREDEFINED
    }
}

impl<K> Clone for Handle<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Handle<K> {}

impl<K> PartialEq for Handle<K> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<K> Eq for Handle<K> {}

impl<K> PartialOrd for Handle<K> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<K> Ord for Handle<K> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.cmp(&other.0)
    }
}

impl<K> std::hash::Hash for Handle<K> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<K> std::fmt::Debug for Handle<K> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}.{}", self.index(), self.generation())
    }
}

pub mod kind {
    /// What a handle names.
    pub trait Kind {
        const NOUN: &str;
    }

    macro_rules! kinds {
        ($($name:ident $noun:literal,)*) => {$(
            pub enum $name {}

            impl Kind for $name {
                const NOUN: &str = $noun;
            }
        )*};
    }

    kinds! {
        Comm "communicator",
        Datatype "datatype",
        Errhandler "error handler",
        File "file",
        Group "group",
        Info "info object",
        Keyval "attribute key",
        Op "operation",
        Request "request",
        Session "session",
        Window "window",
    }
}

pub type CommHandle = Handle<kind::Comm>;
pub type TypeHandle = Handle<kind::Datatype>;
pub type ErrhandlerHandle = Handle<kind::Errhandler>;
pub type FileHandle = Handle<kind::File>;
pub type GroupHandle = Handle<kind::Group>;
pub type InfoHandle = Handle<kind::Info>;
pub type KeyHandle = Handle<kind::Keyval>;
pub type OpHandle = Handle<kind::Op>;
pub type SessionHandle = Handle<kind::Session>;
pub type WindowHandle = Handle<kind::Window>;

impl CommHandle {
    pub const WORLD: Self = Self::new(1, 0);
    pub const SELF: Self = Self::new(2, 0);
}

impl ErrhandlerHandle {
    pub const FATAL: Self = Self::new(1, 0);
    pub const RETURN: Self = Self::new(2, 0);
    /// As `RETURN`, for a C++ binding that then throws.
    pub const THROW: Self = Self::new(3, 0);
    pub const ABORT: Self = Self::new(4, 0);
}

impl GroupHandle {
    pub const EMPTY: Self = Self::new(1, 0);
}

impl InfoHandle {
    pub const ENVIRONMENT: Self = Self::new(1, 0);
}

/// A request, or a message that a probe has matched. It is a slot of one endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Request(u32);

impl Request {
    pub const NULL: Self = Self(0);
    /// The one handle of all operations that were complete when they started.
    pub const COMPLETE: Self = Self(1);
    /// What a probe of no rank has matched.
    pub const NO_MESSAGE: Self = Self(2);
    pub const INVALID: Self = Self(3);
    /// The bit of every request that has a slot. None has a higher one.
    pub const REAL: u32 = 1 << 30;
    const SPECIAL: u32 = 1 << 29;
    const ENDPOINT_SHIFT: u32 = Handle::<kind::Request>::BITS;

    /// A special request is one that the progress engine does not know.
    #[inline(always)]
    pub const fn new(endpoint: usize, special: bool, slot: Handle<kind::Request>) -> Self {
        Self(Self::REAL | if special { Self::SPECIAL } else { 0 } | (endpoint as u32) << Self::ENDPOINT_SHIFT | slot.0)
    }

    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub fn endpoint(self) -> Option<usize> {
        (self.0 & Self::REAL != 0).then_some((self.0 & (Self::SPECIAL - 1)) as usize >> Self::ENDPOINT_SHIFT)
    }

    #[inline(always)]
    pub fn is_special(self) -> bool {
        self.0 & Self::SPECIAL != 0
    }

    #[inline(always)]
    pub fn slot(self) -> Handle<kind::Request> {
        Handle::from_bits(self.0 & ((1 << Self::ENDPOINT_SHIFT) - 1))
    }
}

/// A handle as a caller has passed it, which can say so in a message.
pub trait Given<H>: Copy + Send + Sync {
    fn handle(self) -> H;

    /// The name of the parameter.
    fn name(self) -> &'static str {
        "the handle"
    }

    /// Such as `comm is 0x04000000`.
    fn describe(self) -> String;
}

impl<K: Kind> Given<Self> for Handle<K> {
    #[inline(always)]
    fn handle(self) -> Self {
        self
    }

    fn describe(self) -> String {
        format!("the handle is {self:?}")
    }
}

impl Given<Self> for Request {
    #[inline(always)]
    fn handle(self) -> Self {
        self
    }

    fn describe(self) -> String {
        format!("the handle is {:?}", self.slot())
    }
}

/// An object that has an error handler, attributes or both. A request's errors go to its owner's handler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    #[default]
    None,
    Comm(CommHandle),
    Window(WindowHandle),
    File(FileHandle),
    Datatype(TypeHandle),
    Session(SessionHandle),
    /// An object that is being made, with the handler that it will have.
    Unborn(ErrhandlerHandle),
}
