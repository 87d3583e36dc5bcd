//! The operations behind a wait: at which endpoints they are, and how each kind is failed.

use super::cx::Cx;
use super::instance::Instance;
use crate::error::Error;
use crate::handle::{Owner, Request};
use crate::objects::{Persistent, Special};
use crate::os::Channels;
use crate::p2p::Envelope;
use crate::progress::{Awaited, Pattern, Progress, RequestId};
use crate::rma::WindowId;
use crate::transport::ENDPOINTS;

/// A bit for each endpoint of a rank.
#[derive(Clone, Copy, Default)]
pub struct EndpointSet(pub u8);

impl EndpointSet {
    pub fn open(instance: &Instance) -> Self {
        Self(instance.slots().fold(0, |bits, (index, _)| bits | 1 << index))
    }

    /// True if it is new.
    pub fn insert(&mut self, index: usize) -> bool {
        let is_new = self.0 >> index & 1 == 0;
        self.0 |= 1 << index;
        is_new
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..ENDPOINTS).filter(move |index| self.0 >> index & 1 == 1)
    }

    /// The channels on which peers notify these endpoints.
    pub(super) fn channels(self) -> Channels {
        self.0.into()
    }
}

/// Who will take a request's outcome.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    BlockingCall,
    /// Another of its threads may cancel it.
    Program,
    Nobody,
}

/// An unfinished operation of one endpoint.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Request(RequestId, Holder),
    /// A round of the partitioned transfer with this handle.
    Partitioned(Request, RequestId),
    Generalized(Request),
    Probe(Envelope),
    Window(WindowId),
}

pub(super) fn probe(awaited: &Awaited) -> Option<Envelope> {
    let &(Awaited::Message(Pattern { context, source, tag }) | Awaited::Flag(Pattern { context, source, tag }, _)) =
        awaited
    else {
        return None;
    };
    Some(Envelope { context, source, tag })
}

/// The request of this endpoint whose end is all that the wait needs, if there is one.
pub(super) fn only_request(cx: &mut Cx, awaited: &Awaited) -> Option<RequestId> {
    match awaited {
        Awaited::Request(request) => Some(*request),
        Awaited::Handles(handles) if handles.len() == 1 => cx.ordinary(handles[0]),
        _ => None,
    }
}

/// This endpoint, and the others that have some of the operations.
pub(super) fn endpoints(cx: &mut Cx, awaited: &Awaited) -> EndpointSet {
    let mut all = EndpointSet::default();
    all.insert(cx.index());
    match awaited {
        Awaited::Detached(endpoints) => all.0 |= endpoints,
        Awaited::Handles(handles) => {
            for &handle in handles {
                if let Some(index) = handle.endpoint().filter(|&index| cx.instance.has_endpoint(index)) {
                    all.insert(index);
                }
                if let Some(Special::Flush(sends)) = cx.special(handle) {
                    all.0 |= sends.endpoints();
                }
            }
        }
        _ => {}
    }
    all
}

/// Whether nobody will announce the end of the wait.
pub(super) fn need_polling(cx: &mut Cx, awaited: &Awaited) -> bool {
    let Awaited::Handles(handles) = awaited else { return matches!(awaited, Awaited::Delivery) };
    let own = cx.index();
    let is_polled = |cx: &mut Cx, handle| match cx.special(handle) {
        Some(Special::Generalized(it)) => it.functions.needs_polling(),
        // `endpoints` cannot see where its sends are.
        Some(Special::Flush(_)) => cx.index() != own,
        _ => false,
    };
    let mut all = endpoints(cx, awaited).iter();
    all.any(|index| cx.visit(index, |cx| handles.iter().any(|&handle| is_polled(cx, handle))) == Some(true))
}

/// Those of the awaited operations that are at this endpoint.
pub(super) fn list(cx: &mut Cx, awaited: &Awaited) -> Vec<Operation> {
    match awaited {
        Awaited::Request(request) => Vec::from_iter(of_request(cx, *request, Holder::BlockingCall)),
        Awaited::Handles(handles) => handles.iter().flat_map(|&handle| of_handle(cx, handle)).collect(),
        Awaited::Detached(_) => detached(cx),
        Awaited::Message(_) | Awaited::Flag(..) => Vec::from_iter(probe(awaited).map(Operation::Probe)),
        Awaited::Window(number) => vec![Operation::Window(WindowId(*number))],
        Awaited::Other | Awaited::Delivery | Awaited::Descriptors { .. } => Vec::new(),
    }
}

fn detached(cx: &mut Cx) -> Vec<Operation> {
    let requests = &cx.engine().requests;
    let programs =
        requests.unfinished().filter(|&(id, owner)| matches!(owner, Owner::Comm(_)) && requests.is_detached(id));
    programs.map(|(request, _)| Operation::Request(request, Holder::Nobody)).collect()
}

fn of_request(cx: &mut Cx, request: RequestId, holder: Holder) -> Option<Operation> {
    if cx.engine().requests.is_done(request) {
        return None;
    }
    match cx.engine().requests.owner(request) {
        Owner::Window(window) => cx.endpoint().locals.windows.find(window).map(|found| Operation::Window(found.0)),
        _ => Some(Operation::Request(request, holder)),
    }
}

fn of_handle(cx: &mut Cx, handle: Request) -> Vec<Operation> {
    if let Some(request) = cx.ordinary(handle) {
        return Vec::from_iter(of_request(cx, request, Holder::Program));
    }
    match cx.special(handle) {
        Some(&mut Special::Persistent(Persistent::Partitioned(..), active)) => {
            let round = cx.ordinary(active).filter(|&request| !cx.engine().requests.is_done(request));
            Vec::from_iter(round.map(|request| Operation::Partitioned(handle, request)))
        }
        Some(&mut Special::Persistent(_, active)) => of_handle(cx, active),
        Some(Special::Generalized(it)) if !it.is_complete => vec![Operation::Generalized(handle)],
        Some(Special::Flush(_)) => detached(cx),
        _ => Vec::new(),
    }
}

/// Fails many operations with one look through the endpoint's queues.
pub(super) fn fail_all(cx: &mut Cx, operations: &[Operation], error: &Error) {
    let mut requests = Vec::new();
    for &operation in operations {
        match operation {
            Operation::Request(request, _) => requests.push(request),
            other => other.fail(cx, error),
        }
    }
    cx.endpoint().p2p.fail_requests(&requests, error);
    cx.hand_over();
}

impl Operation {
    pub fn is_detached(&self) -> bool {
        matches!(self, Self::Request(_, Holder::Nobody))
    }

    /// Makes it end with `error`: at once, or as soon as its peers have let go of its memory.
    pub fn fail(self, cx: &mut Cx, error: &Error) {
        match self {
            Self::Request(request, _) => cx.endpoint().p2p.fail_requests(&[request], error),
            Self::Partitioned(handle, request) => {
                if let Some(Special::Persistent(Persistent::Partitioned(transfer, _), _)) = cx.special(handle) {
                    transfer.clone().fail(&mut cx.endpoint().p2p, request, error);
                }
            }
            Self::Generalized(handle) => {
                if let Some(Special::Generalized(it)) = cx.special(handle) {
                    it.failure = Some(error.clone());
                }
                cx.engine().requests.note_change();
            }
            Self::Probe(pattern) => cx.endpoint().p2p.fail_probe(pattern, error),
            Self::Window(window) => {
                let endpoint = cx.endpoint();
                endpoint.rma.fail_window(&mut endpoint.p2p.engine, window, error);
            }
        }
        cx.hand_over();
    }
}
