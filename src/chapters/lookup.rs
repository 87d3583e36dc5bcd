//! From handles to objects and to their endpoints. What transfers need is found without a shared lock.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use crate::error::Result;
use crate::handle::{
    CommHandle, FileHandle, Given, GroupHandle, OpHandle, Request, SessionHandle, TypeHandle, WindowHandle,
};
use crate::model::{Comm, Datatype, Group, Members, Op};
use crate::objects::{OpenFile, invalid};
use crate::rma::WindowId;
use crate::runtime::{Cx, Instance, Mpi};

/// A datatype. A predefined one is only borrowed, so that threads do not share its count.
pub type TypeRef = Cow<'static, Arc<Datatype>>;

/// A handle whose object belongs to an endpoint.
pub trait Routed: Copy {
    fn find_endpoint(self, instance: &Instance) -> Option<usize>;

    /// The endpoint for a call on it. One that is not valid is refused there.
    #[inline(always)]
    fn endpoint_in(self, instance: &Instance) -> usize {
        if instance.is_multi_endpoint() {
            self.find_endpoint(instance).unwrap_or_else(|| instance.own_endpoint())
        } else {
            0
        }
    }
}

impl Routed for CommHandle {
    #[inline]
    fn find_endpoint(self, instance: &Instance) -> Option<usize> {
        Some(instance.directory.comms.find(self)?[0])
    }
}

impl Routed for WindowHandle {
    #[inline]
    fn find_endpoint(self, instance: &Instance) -> Option<usize> {
        Some(instance.directory.windows.find(self)?[0])
    }
}

impl Routed for FileHandle {
    fn find_endpoint(self, instance: &Instance) -> Option<usize> {
        Some(instance.directory.files.find(self)?[0])
    }
}

impl Routed for Request {
    #[inline(always)]
    fn find_endpoint(self, instance: &Instance) -> Option<usize> {
        self.endpoint().filter(|&index| instance.has_endpoint(index))
    }
}

/// The request's endpoint, if that is another.
pub(super) fn foreign(cx: &Cx, request: Request) -> Option<usize> {
    request.find_endpoint(cx.instance).filter(|&index| index != cx.index())
}

fn ensure_committed(found: TypeRef, given: impl Given<TypeHandle>) -> Result<TypeRef> {
    ensure!(found.is_committed(), Type, "{}, which has not been committed", given.describe());
    Ok(found)
}

impl Mpi {
    #[inline(always)]
    pub fn rank_and_size(&self, comm: impl Given<CommHandle>) -> Result<(usize, usize)> {
        let [_, rank, size] = self.instance.directory.comms.find(comm.handle()).ok_or_else(|| invalid(comm))?;
        Ok((rank, size))
    }

    pub fn members(&self, comm: impl Given<CommHandle>) -> Result<Members> {
        Ok(self.objects().comms.get(comm)?.members.clone())
    }

    pub fn group(&self, group: impl Given<GroupHandle>) -> Result<Arc<Group>> {
        Ok(self.objects().groups.get(group)?.0.clone())
    }

    pub fn session_of(&self, group: impl Given<GroupHandle>) -> Result<SessionHandle> {
        Ok(self.objects().groups.get(group)?.1)
    }

    /// A handle of its own for `group`, which derives from `session` unless that is null.
    pub fn add_group(&self, group: Arc<Group>, session: SessionHandle) -> Result<GroupHandle> {
        if group.is_empty() { Ok(GroupHandle::EMPTY) } else { self.objects().groups.insert((group, session)) }
    }

    pub fn op(&self, op: impl Given<OpHandle>) -> Result<Op> {
        op.handle().builtin().map_or_else(|| self.objects().ops.get(op).cloned(), |op| Ok(Op::Builtin(op)))
    }

    pub fn datatype(&self, datatype: impl Given<TypeHandle>) -> Result<TypeRef> {
        Ok(match datatype.handle().basic() {
            Some(basic) => Cow::Borrowed(Datatype::basic(basic)),
            None => Cow::Owned(self.objects().types.get(datatype)?.datatype.clone()),
        })
    }

    pub fn committed(&self, datatype: impl Given<TypeHandle>) -> Result<TypeRef> {
        ensure_committed(self.datatype(datatype)?, datatype)
    }

    #[inline]
    pub fn type_size(&self, datatype: impl Given<TypeHandle>) -> Result<usize> {
        match datatype.handle().basic() {
            Some(basic) => Ok(basic.size()),
            None => Ok(self.instance.directory.types.find(datatype.handle()).ok_or_else(|| invalid(datatype))?[1]),
        }
    }
}

impl Cx {
    #[inline(always)]
    pub fn comm(&mut self, comm: impl Given<CommHandle>) -> Result<&Rc<Comm>> {
        self.endpoint().locals.comms.get(comm)
    }

    /// The number of a datatype's signature if the program is checked, and else 0.
    #[inline(always)]
    pub fn signature(&mut self, datatype: impl Given<TypeHandle>) -> u32 {
        if self.endpoint().p2p.engine.is_checked() { self.find_signature(datatype.handle()) } else { 0 }
    }

    #[cold]
    fn find_signature(&mut self, datatype: TypeHandle) -> u32 {
        self.committed(datatype).map_or(0, |datatype| crate::check::Signature::of(&datatype).0)
    }

    pub fn intracomm(&mut self, comm: impl Given<CommHandle>) -> Result<Rc<Comm>> {
        let found = self.comm(comm)?;
        ensure!(!found.is_inter(), Comm, "{} is an intercommunicator, which is not allowed here", comm.name());
        Ok(found.clone())
    }

    /// The window, and its number of ranks.
    #[inline(always)]
    pub fn win(&mut self, win: impl Given<WindowHandle>) -> Result<(WindowId, usize)> {
        let found = *self.endpoint().locals.windows.get(win)?;
        if self.endpoint().p2p.engine.has_faults { self.ensure_whole(found.0).map(|()| found) } else { Ok(found) }
    }

    /// A window is of no more use once a member has died, which may have held its locks.
    #[cold]
    fn ensure_whole(&mut self, id: WindowId) -> Result<()> {
        let endpoint = self.endpoint();
        let error = endpoint.p2p.faults.of_collectives(&endpoint.rma.window(id).comm);
        error.map_or(Ok(()), |error| Err(crate::rma::abandon(self, id, &error)))
    }

    /// The file, once its nonblocking accesses have ended.
    pub fn file(&mut self, file: impl Given<FileHandle>) -> Result<Rc<OpenFile>> {
        let opened = self.busy_file(file)?;
        opened.drain(self);
        Ok(opened)
    }

    pub fn busy_file(&mut self, file: impl Given<FileHandle>) -> Result<Rc<OpenFile>> {
        self.endpoint().locals.files.get(file).cloned()
    }

    /// As [`Mpi::committed`], but only the first use of a derived datatype here takes a shared lock.
    pub fn committed(&mut self, datatype: impl Given<TypeHandle>) -> Result<TypeRef> {
        let (mpi, handle) = (**self, datatype.handle());
        let Some([address, _]) = mpi.instance.directory.types.find(handle) else { return mpi.committed(datatype) };
        let known = &mut self.endpoint().locals.types;
        let known = &mut known[handle.index() % known.len()];
        // No other datatype can have the address while the weak reference lasts.
        if let Some(found) = Some(&*known).filter(|it| it.as_ptr().addr() == address).and_then(|it| it.upgrade()) {
            return ensure_committed(Cow::Owned(found), datatype);
        }
        let found = mpi.committed(datatype)?;
        *known = Arc::downgrade(&found);
        Ok(found)
    }
}
