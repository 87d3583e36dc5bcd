//! Every object that has a handle, and the checks that turn arguments into them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::args::*;
use super::callback::Function;
use super::constants::*;
use super::table::{Species, Table};
use crate::abi::attributes::{Attributes, Keyval};
use crate::abi::buffered::Attached;
use crate::abi::datareps::Datarep;
use crate::abi::environment::Environment;
use crate::abi::error_codes::Errors;
use crate::abi::errors::Handler;
use crate::abi::file::OpenFile;
use crate::abi::freed::Freed;
use crate::abi::requests::Special;
use crate::error::{Class, Error, Result};
use crate::model::{Basic, Buffer, Builtin, Comm, Datatype, Group, Info, KernelCache, Op};
use crate::os::Region;
use crate::p2p::{Envelope, Message};
use crate::rma::WindowId;
use crate::runtime::{Cx, Guarded};

/// The name and handle of every predefined datatype.
const DATATYPES: &[(&str, i32)] = include!(concat!(env!("OUT_DIR"), "/constants.rs"));

/// By its last byte, each predefined datatype that has no gaps and holds its size in its handle.
const PLAIN: [i32; 256] = {
    let (mut plain, mut index) = ([-1; 256], 0);
    plain[255] = 0;
    while index < DATATYPES.len() {
        let handle = DATATYPES[index].1;
        if handle >> 24 == 0x4c {
            plain[handle as usize & 255] = handle;
        }
        index += 1;
    }
    plain
};

/// The same types, by the same byte.
const PLAIN_BASICS: [Basic; 256] = {
    let (mut basics, mut index) = ([Basic::Byte; 256], 0);
    while index < DATATYPES.len() * Basic::ALL.len() {
        let ((name, handle), basic) = (DATATYPES[index / Basic::ALL.len()], Basic::ALL[index % Basic::ALL.len()]);
        if handle >> 24 == 0x4c && name.as_bytes().eq_ignore_ascii_case(basic.name().as_bytes()) {
            basics[handle as usize & 255] = basic;
        }
        index += 1;
    }
    basics
};

/// The memory of a buffer of the commonest kind: valid, and of a predefined type without gaps.
///
/// The hottest functions first try a short path built on this. It refuses all else to the general path, which is the one
/// that reports errors.
#[inline(always)]
pub fn plain(memory: Pointer, count: Count, datatype: MPI_Datatype) -> Option<Region> {
    let is_plain = PLAIN[datatype.value as usize & 255] == datatype.value && (0..1 << 48).contains(&count.value);
    memory.try_bytes(is_plain.then_some(count.value as usize)? * (datatype.value as usize >> 8 & 255))
}

#[inline(always)]
pub fn plain_basic(datatype: MPI_Datatype) -> Option<Basic> {
    let byte = datatype.value as usize & 255;
    (PLAIN[byte] == datatype.value).then(|| PLAIN_BASICS[byte])
}

/// The predefined operation and the plain type behind two handles.
#[inline(always)]
pub fn plain_operation(op: MPI_Op, datatype: MPI_Datatype) -> Option<(Builtin, Basic)> {
    Builtin::ALL.get(op.value.wrapping_sub(MPI_MAX) as u32 as usize).copied().zip(plain_basic(datatype))
}

/// What communicators, datatypes and windows have in common.
#[derive(Default)]
pub struct Labels {
    pub name: Vec<u8>,
    pub attributes: Attributes,
    /// The error handler that the user has set.
    pub handler: Option<i32>,
    pub hints: Info,
}

impl Labels {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

pub struct CommEntry {
    pub comm: Rc<Comm>,
    pub labels: Labels,
    pub attached: Option<Box<Attached>>,
}

pub struct TypeEntry {
    pub datatype: Rc<Datatype>,
    pub labels: Labels,
}

pub struct WindowEntry {
    pub id: WindowId,
    pub size: usize,
    pub labels: Labels,
    /// What the predefined attributes point to: the size, the displacement unit, the flavor and the model.
    pub facts: Box<[i64; 4]>,
}

pub struct Objects {
    pub comms: Table<CommEntry>,
    pub freed: Freed,
    pub groups: Table<Rc<Group>>,
    pub types: Table<TypeEntry>,
    pub files: Table<OpenFile>,
    pub handlers: Table<Handler>,
    pub ops: Table<Op>,
    /// The function of each operation from `MPI_Op_create`, in case the C++ library wants to call it itself.
    pub plain_ops: BTreeMap<i32, Function>,
    pub infos: Table<Info>,
    pub windows: Table<WindowEntry>,
    pub keyvals: Table<Keyval>,
    pub messages: Table<((Envelope, Message), i32)>,
    pub specials: Table<Special>,
    pub errors: Errors,
    pub environment: Environment,
    /// The buffer of `MPI_Buffer_attach`.
    pub attached: Option<Box<Attached>>,
    pub datareps: Vec<Rc<Datarep>>,
    pub kernels: KernelCache,
    /// The index of the request that a search through a long array last found to be done.
    pub last_done: usize,
}

pub const COMMS: Species = Species { number: 1, noun: "communicator", class: Class::Comm };

static OBJECTS: Guarded<Objects> = Guarded::new(Objects {
    comms: Table::new(COMMS.number, COMMS.noun, COMMS.class),
    freed: Freed::NEW,
    last_done: 0,
    groups: Table::new(2, "group", Class::Group),
    // Programs, MPICH's own tests among them, keep a freed datatype's handle in an array and mean its successor.
    types: Table::new(3, "datatype", Class::Type).reusing(),
    files: Table::new(4, "file", Class::File),
    handlers: Table::new(5, "error handler", Class::Errhandler),
    ops: Table::new(6, "operation", Class::Op),
    plain_ops: BTreeMap::new(),
    infos: Table::new(7, "info object", Class::Info),
    windows: Table::new(8, "window", Class::Win),
    keyvals: Table::new(9, "attribute key", Class::Keyval),
    messages: Table::new(12, "message", Class::Request),
    specials: Table::new(13, "request", Class::Request),
    errors: Errors::NEW,
    environment: Environment::NEW,
    attached: None,
    datareps: Vec::new(),
    kernels: KernelCache::NEW,
});

pub fn handle_of(basic: Basic) -> i32 {
    DATATYPES.iter().find(|(name, _)| *name == basic.name()).expect("every predefined type has a handle").1
}

impl Objects {
    pub fn predefine(&mut self, rank: usize, size: usize) {
        let world = Comm::new(Comm::WORLD_CONTEXT, Rc::new(Group::range(0, size)), rank);
        let own = Comm::new(Comm::SELF_CONTEXT, Rc::new(Group::range(rank as u32, 1)), 0);
        for (handle, name, comm) in [(MPI_COMM_WORLD, "MPI_COMM_WORLD", world), (MPI_COMM_SELF, "MPI_COMM_SELF", own)] {
            super::ranks::publish(handle, comm.rank(), comm.size());
            self.comms
                .predefine(handle, CommEntry { comm: Rc::new(comm), labels: Labels::named(name), attached: None });
        }
        self.groups.predefine(MPI_GROUP_EMPTY, Rc::new(Group::range(0, 0)));
        for &basic in Basic::ALL {
            let entry = TypeEntry { datatype: Datatype::basic(basic), labels: Labels::named(basic.name()) };
            self.types.predefine(handle_of(basic), entry);
        }
        for (op, handle) in Builtin::ALL.into_iter().zip(MPI_MAX..) {
            self.ops.predefine(handle, Op::Builtin(op));
        }
    }
}

/// A datatype that has been checked for use in a transfer.
pub enum Layout {
    /// So many bytes, one element after the other.
    Plain(usize),
    Other(Rc<Datatype>),
}

impl Layout {
    /// The buffer of `count` elements that starts `shift` bytes into `memory`.
    #[inline(always)]
    pub fn buffer(&self, memory: Pointer, shift: i64, count: usize) -> Result<Buffer> {
        let len = self.len(count)?;
        let shifted = Pointer { address: memory.address.wrapping_offset(shift as isize), ..memory };
        match self {
            Self::Plain(_) if len > 0 && memory.leads_nowhere(shift) => Err(memory.unusable()),
            Self::Plain(_) => shifted.bytes(len).map(Buffer::from),
            Self::Other(datatype) => Self::derived(datatype, memory, shift, count),
        }
    }

    #[inline(never)]
    fn derived(datatype: &Rc<Datatype>, memory: Pointer, shift: i64, count: usize) -> Result<Buffer> {
        ensure!(datatype.span(count).is_some(), Count, "{count} elements of the datatype overflow the address space");
        if count * datatype.size() > 0 && memory.leads_nowhere(shift.wrapping_add(datatype.true_lb() as i64)) {
            return Err(memory.unusable());
        }
        // SAFETY: the caller of the MPI function vouches for this memory.
        Ok(unsafe { Buffer::new(memory.address.wrapping_offset(shift as isize), count, datatype) })
    }

    /// The packed bytes of `count` elements.
    #[inline(always)]
    pub fn len(&self, count: usize) -> Result<usize> {
        let size = match self {
            Self::Plain(size) => *size,
            Self::Other(datatype) => datatype.size(),
        };
        count.checked_mul(size).filter(|&len| len <= isize::MAX as usize).ok_or_else(|| overflow(count, size))
    }

    #[inline(always)]
    pub fn extent(&self) -> i64 {
        match self {
            Self::Plain(size) => *size as i64,
            Self::Other(datatype) => datatype.extent() as i64,
        }
    }
}

#[cold]
fn overflow(count: usize, size: usize) -> Error {
    error!(Count, "{count} elements of {size} bytes overflow 63 bits")
}

impl Cx {
    #[inline(always)]
    pub(crate) fn objects(&mut self) -> &mut Objects {
        OBJECTS.get(self)
    }

    #[inline(always)]
    pub(crate) fn comm(&mut self, comm: MPI_Comm) -> Result<&Rc<Comm>> {
        Ok(&self.objects().comms.get(comm)?.comm)
    }

    pub(crate) fn world(&mut self) -> Rc<Comm> {
        self.objects().comms.find(MPI_COMM_WORLD).expect("predefined").comm.clone()
    }

    pub(crate) fn intracomm(&mut self, comm: MPI_Comm) -> Result<Rc<Comm>> {
        let found = self.comm(comm)?;
        ensure!(!found.is_inter(), Comm, "{} is an intercommunicator, which is not allowed here", comm.name);
        Ok(found.clone())
    }

    pub(crate) fn group(&mut self, group: MPI_Group) -> Result<Rc<Group>> {
        self.objects().groups.get(group).cloned()
    }

    /// A handle of its own for `group`.
    pub(crate) fn give_group(&mut self, group: Rc<Group>, out: Out<MPI_Group>) -> Result<()> {
        out.give(if group.is_empty() { MPI_GROUP_EMPTY } else { self.objects().groups.insert(group)? })
    }

    #[inline(always)]
    pub(crate) fn datatype(&mut self, datatype: MPI_Datatype) -> Result<&Rc<Datatype>> {
        Ok(&self.objects().types.get(datatype)?.datatype)
    }

    #[inline(always)]
    pub(crate) fn committed(&mut self, datatype: MPI_Datatype) -> Result<Rc<Datatype>> {
        let (found, Int { name, value }) = (self.datatype(datatype)?, datatype);
        ensure!(found.is_committed(), Type, "{name} is {value:#010x}, which has not been committed");
        Ok(found.clone())
    }

    #[inline(always)]
    pub(crate) fn layout(&mut self, datatype: MPI_Datatype) -> Result<Layout> {
        match PLAIN[datatype.value as usize & 255] == datatype.value {
            true => Ok(Layout::Plain(datatype.value as usize >> 8 & 255)),
            false => self.committed(datatype).map(Layout::Other),
        }
    }

    /// As in MPICH, an empty buffer may have the null datatype.
    #[inline(always)]
    pub(crate) fn buffer(&mut self, memory: Pointer, count: Count, datatype: MPI_Datatype) -> Result<Buffer> {
        let count = count.count()?;
        if datatype.value == MPI_DATATYPE_NULL && count == 0 {
            return Ok(Buffer::EMPTY);
        }
        self.layout(datatype)?.buffer(memory, 0, count)
    }

    /// A copy of the hints. `MPI_INFO_NULL` has none.
    pub(crate) fn hints(&mut self, info: MPI_Info) -> Result<Info> {
        if info.value == MPI_INFO_NULL { Ok(Info::new()) } else { crate::abi::info::find(self, info).cloned() }
    }
}
