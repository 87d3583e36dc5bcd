//! Payloads, reads, writes and atomics over a fabric. They use the caller's memory, unless they are short.

use std::rc::Rc;
use std::sync::Once;

use super::fabric::{Access, Fabric, Local, Posted, Work};
use super::queue::{Purpose, Rdma};
use crate::bootstrap::{self, Rank};
use crate::device;
use crate::os::Region;
use crate::transport::interface::{Key, Post, Rights, WorkId};

impl<F: Fabric> Rdma<F> {
    /// A registration for a message, or with `is_for_window` for an access to a window.
    fn pin(&mut self, memory: Region<'static>, access: Access, is_for_window: bool) -> Option<Rc<F::Registration>> {
        // Packets are a pipeline through registered buffers, but they would need the CPU of a window's target.
        if !is_for_window && !self.registrations.is_worthwhile(memory) {
            return None;
        }
        self.registrations.get(memory, access, |access| self.fabric.register(memory, None, access))
    }

    fn register_on_gpu(&mut self, memory: Region<'static>, gpu: usize, access: Access) -> Option<Rc<F::Registration>> {
        static WARNING: Once = Once::new();
        match self.fabric.register(memory, Some(gpu), access) {
            Ok(registration) => Some(Rc::new(registration)),
            Err(cause) => {
                WARNING.call_once(|| {
                    bootstrap::say(format_args!("cannot register GPU memory ({cause}), so it goes through the host"))
                });
                None
            }
        }
    }

    fn local(&mut self, bytes: Region<'static>, access: Access, is_for_window: bool) -> Option<Local<F::Registration>> {
        // A registration that was kept would hold GPU memory after the program has freed it.
        if self.attributes.takes_device_memory
            && let Some(gpu) = device::ordinal_at(bytes)
        {
            return Some(Local { bytes, registration: Some(self.register_on_gpu(bytes, gpu, access)?) });
        }
        let registration = if self.limits.registers { Some(self.pin(bytes, access, is_for_window)?) } else { None };
        Some(Local { bytes, registration })
    }

    pub(super) fn expose(&mut self, memory: Region<'static>, rights: Rights) -> Option<Key> {
        let registration = match rights {
            Rights::Read(_) if self.attributes.reads => self.pin(memory, Access::Source, false)?,
            Rights::Window if self.attributes.windows => {
                self.registrations.make(memory, || self.fabric.register(memory, None, Access::Window))?
            }
            _ => return None,
        };
        let key = self.fabric.key(&registration, memory);
        self.exposed.entry(key.clone()).or_default().push(registration);
        Some(key)
    }

    pub(super) fn withdraw(&mut self, key: &Key) {
        let Some(registrations) = self.exposed.get_mut(key) else { return };
        registrations.pop();
        if registrations.is_empty() {
            self.exposed.remove(key);
        }
    }

    pub(super) fn copy(&mut self, to: Rank, work: Work, memory: Region<'static>, id: WorkId) -> Post {
        if self.admit_post(to).is_none() {
            return if self.failures.has_failed(to) { Post::Refused } else { Post::NoRoom };
        }
        let is_outward = matches!(work, Work::Write(_) | Work::Payload(..));
        let is_atomic = matches!(work, Work::Atomic(..));
        // Finding a registration costs more than a short copy.
        let (purpose, local) =
            if is_atomic || self.limits.registers && memory.len() < self.attributes.min_copy.min(self.limits.frame) {
                let Some(buffer) = self.take_buffer() else { return Post::NoRoom };
                buffer.bytes.copy_from(if is_outward { memory } else { Region::EMPTY });
                (Purpose::Staged(to, id, if is_outward { Region::EMPTY } else { memory }), buffer)
            } else {
                let access = if is_outward { Access::Source } else { Access::Sink };
                let Some(local) = self.local(memory, access, !matches!(work, Work::Payload(..))) else {
                    return Post::Refused;
                };
                (Purpose::Copy(to, id), local)
            };
        let post = match self.fabric.post(self.posts.vacant_key(), work, &local, memory.len()) {
            Posted::Pending | Posted::Injected => {
                self.posts.insert((purpose, local));
                self.outgoing += 1;
                return Post::Pending(id);
            }
            Posted::NoRoom => Post::NoRoom,
            Posted::Refused => Post::Refused,
            Posted::Failed(cause) => {
                self.fail(to, cause);
                Post::Refused
            }
        };
        if let Purpose::Staged(..) = purpose {
            self.free.push(local);
        }
        post
    }

    pub(super) fn post_sink(&mut self, from: Rank, number: u32, into: Region<'static>) -> Option<Key> {
        if self.sinks.len() >= self.limits.sinks || self.failures.has_failed(from) {
            return None;
        }
        let local = self.local(into, Access::Sink, false)?;
        let key = self.fabric.open_sink(self.posts.vacant_key(), from, &local)?;
        self.sinks.insert(number, self.posts.insert((Purpose::Sink(from, number, false), local)));
        Some(key)
    }

    pub(super) fn cancel_sink(&mut self, number: u32) {
        let Some(post) = self.sinks.remove(&number) else { return };
        if let Purpose::Sink(_, _, true) = std::mem::replace(&mut self.posts[post].0, Purpose::Closed) {
            self.expected -= 1;
        }
        self.fabric.cancel(post);
    }
}
