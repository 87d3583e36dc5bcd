//! RDMA reads, writes and atomics. User memory is registered for one transfer at a time, or for the life of its window,
//! so no registration outlives its memory.

use super::nic::{Registration, Target, Usage, Work};
use super::state::{ALL_POSTS, POST_IDS, POSTS, Verbs, locked_memory_limit};
use crate::bootstrap;
use crate::os::Region;
use crate::transport::interface::{Post, Remote, WorkId};

impl Verbs {
    pub(super) fn pin(&mut self, memory: Region<'static>, usage: Usage) -> Option<Registration> {
        let registration = self.nic.register(memory, usage);
        if let Err(cause) = &registration
            && matches!(cause.raw_os_error(), Some(libc::ENOMEM | libc::EPERM))
            && !std::mem::replace(&mut self.warned, true)
        {
            bootstrap::say(format_args!(
                "cannot register {} bytes ({}), so large transfers are copied",
                memory.len(),
                locked_memory_limit()
            ));
        }
        registration.ok()
    }

    pub(super) fn post(
        &mut self,
        remote: Remote,
        work: impl FnOnce(Target) -> Work,
        local: Region<'static>,
        id: WorkId,
    ) -> Post {
        let (to, Some(target)) = (remote.peer, Target::of(remote.key, remote.offset)) else { return Post::Refused };
        if self.posts.len() == ALL_POSTS || !self.is_ready(to) || self.peer(to).posts == POSTS {
            return Post::NoRoom;
        }
        let work = work(target);
        let writes = matches!(work, Work::Write(_));
        let Some(registration) = self.pin(local, if writes { Usage::Source } else { Usage::Sink }) else {
            return Post::Refused;
        };
        let posted = self.peer(to).pair.post(POST_IDS + u64::from(id.0), work, local, &registration);
        self.check(to, posted);
        self.peer(to).posts += 1;
        self.posts.insert(id, registration);
        self.traffic[usize::from(!writes)] += local.len() as u64;
        Post::Pending(id)
    }
}
