//! The objects that all threads share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::attached::Attached;
use super::attributes::{Attributes, Key};
use super::codes::Codes;
use super::datarep::Representation;
use super::handlers::Handler;
use super::table::Table;
use super::tools::Tools;
use crate::error::Result;
use crate::handle::{
    CommHandle, ErrhandlerHandle, FileHandle, GroupHandle, OpHandle, Owner, SessionHandle, TypeHandle, kind,
};
use crate::model::{Basic, Builtin, Datatype, Group, Info, Members, Op};
use crate::os::Extent;
use crate::rma::{Allocations, Applier, Flavor};

/// What communicators, datatypes, windows and files have in common.
#[derive(Default)]
pub struct Labels {
    pub name: Vec<u8>,
    pub attributes: Attributes,
    /// The error handler that the program has set.
    pub handler: Option<ErrhandlerHandle>,
    pub hints: Info,
}

impl Labels {
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

pub struct CommEntry {
    pub members: Members,
    pub labels: Labels,
    pub attached: Option<Box<Attached>>,
    /// The session that it derives from, or the null handle.
    pub session: SessionHandle,
}

pub struct SessionEntry {
    pub labels: Labels,
    pub attached: Option<Box<Attached>>,
}

pub struct TypeEntry {
    pub datatype: Arc<Datatype>,
    pub labels: Labels,
}

pub struct WindowEntry {
    pub members: Members,
    pub labels: Labels,
    pub flavor: Flavor,
    pub applier: Applier,
    /// This rank's part.
    pub own: Extent,
    /// Its size and its displacement unit, which predefined attributes point to.
    pub measures: Box<[i64; 2]>,
    /// The rank, memory and displacement unit of each part that is mapped here, by ascending rank.
    pub mapped: Vec<(usize, Extent, usize)>,
}

#[derive(Default)]
pub struct Objects {
    pub comms: Table<kind::Comm, CommEntry>,
    /// Communicators that have been freed, while operations on them remain. Their handles are not given out meanwhile.
    pub freed: BTreeMap<CommHandle, CommEntry>,
    /// The intercommunicator to the processes that have spawned this one.
    pub parent: Option<CommHandle>,
    pub sessions: Table<kind::Session, SessionEntry>,
    /// The groups, each with the session that it derives from or the null handle.
    pub groups: Table<kind::Group, (Arc<Group>, SessionHandle)>,
    pub types: Table<kind::Datatype, TypeEntry>,
    pub ops: Table<kind::Op, Op>,
    pub infos: Table<kind::Info, Info>,
    pub windows: Table<kind::Window, WindowEntry>,
    pub files: Table<kind::File, Labels>,
    /// The labels of `MPI_FILE_NULL`.
    pub no_file: Labels,
    pub keys: Table<kind::Keyval, Key>,
    pub handlers: Table<kind::Errhandler, Handler>,
    pub codes: Codes,
    pub datareps: Vec<Representation>,
    /// The buffer of `MPI_Buffer_attach`.
    pub attached: Option<Box<Attached>>,
    pub allocations: Allocations,
    pub tools: Tools,
}

impl Objects {
    /// The session of a communicator, which may have been freed. It is null for one of the world model.
    pub fn session_of(&mut self, comm: CommHandle) -> SessionHandle {
        self.comms.find(comm).or(self.freed.get_mut(&comm)).map_or(SessionHandle::NULL, |entry| entry.session)
    }

    /// Makes all predefined objects but the communicators.
    pub fn predefine(&mut self) {
        // Some programs, MPICH's own tests among them, use a freed datatype's handle to name the next datatype that
        // they make.
        self.types.reuse_at_once();
        self.groups.predefine(GroupHandle::EMPTY, (Arc::new(Group::range(0, 0)), SessionHandle::NULL));
        for &basic in Basic::ALL {
            let entry = TypeEntry { datatype: Datatype::basic(basic).clone(), labels: Labels::named(basic.name()) };
            self.types.predefine(TypeHandle::from(basic), entry);
        }
        Builtin::ALL.into_iter().for_each(|op| self.ops.predefine(OpHandle::from(op), Op::Builtin(op)));
    }

    pub fn labels(&mut self, owner: Owner) -> Result<&mut Labels> {
        Ok(match owner {
            Owner::Comm(comm) => &mut self.comms.get(comm)?.labels,
            Owner::Datatype(datatype) => &mut self.types.get(datatype)?.labels,
            Owner::Window(window) => &mut self.windows.get(window)?.labels,
            Owner::File(file) if file == FileHandle::NULL => &mut self.no_file,
            Owner::File(file) => self.files.get(file)?,
            Owner::Session(session) => &mut self.sessions.get(session)?.labels,
            Owner::None | Owner::Unborn(_) => bail!(Arg, "there is no object"),
        })
    }

    /// Notes one more user of `handler`, and returns it.
    pub fn retain_handler(&mut self, handler: Option<ErrhandlerHandle>) -> Option<ErrhandlerHandle> {
        if let Some(entry) = self.handlers.find(handler?) {
            entry.users += 1;
        }
        handler
    }

    pub fn release_handler(&mut self, handler: Option<ErrhandlerHandle>) {
        let Some((handle, found)) = handler.and_then(|it| Some((it, self.handlers.find(it)?))) else { return };
        found.users -= 1;
        if found.users == 0 {
            let _ = self.handlers.remove(handle);
        }
    }
}
