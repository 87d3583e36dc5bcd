//! From a request's handle to what it stands for at its endpoint.

use super::cx::Cx;
use crate::handle::{Handle, Request};
use crate::objects::Special;
use crate::progress::RequestId;

/// The handle of a request of the engine at `endpoint`.
#[inline(always)]
pub fn handle_of(endpoint: usize, id: RequestId, generation: u32) -> Request {
    Request::new(endpoint, false, Handle::new(id.0 as usize, generation))
}

impl Cx {
    /// The engine's request behind a handle, if it is an ordinary one of this endpoint.
    #[inline(always)]
    pub fn ordinary(&mut self, request: Request) -> Option<RequestId> {
        let id = RequestId(request.slot().index() as u32);
        let generation = self.endpoint().p2p.engine.requests.generation(id)?;
        (handle_of(self.index(), id, generation) == request).then_some(id)
    }

    /// What any other handle of this endpoint stands for.
    #[inline]
    pub fn special(&mut self, request: Request) -> Option<&mut Special> {
        if !request.is_special() || request.endpoint() != Some(self.index()) {
            return None;
        }
        self.endpoint().locals.specials.find(request.slot())
    }
}
