//! Tasks: operations of several steps, which any thread that is inside the library advances.

use super::state::{P2p, Running, Step, Task};
use crate::os::FloatMode;
use crate::progress::{Need, RequestId};

impl P2p {
    /// Starts `task`, which holds `request` until it is done.
    pub fn spawn(&mut self, task: Box<dyn Task>, request: RequestId) {
        self.engine.requests.hold(request);
        let number = self.tasks.running.insert(Running {
            task: Some(task),
            request,
            step: None,
            float_mode: FloatMode::current(),
        });
        self.advance(number as u32);
    }

    fn advance(&mut self, number: u32) {
        let running = &mut self.tasks.running[number as usize];
        let (mut task, request, mode) =
            (running.task.take().expect("not running"), running.request, running.float_mode);
        running.step = None;
        self.engine.note_buffer(request);
        let call = self.engine.requests.call_of(request);
        let outer = std::mem::replace(&mut self.engine.requests.call, call);
        let step = if self.engine.by_progress_thread { mode.run(|| task.advance(self)) } else { task.advance(self) };
        self.engine.requests.call = outer;
        match step {
            Step::Wait(awaited) => {
                self.tasks.running[number as usize].step = Some(awaited);
                self.engine.requests.resume_after(awaited, number);
            }
            Step::Call(call) => self.tasks.calls.push_back((number, call)),
            Step::Done(result) => {
                self.tasks.running.remove(number as usize);
                if let Err(error) = result {
                    self.engine.requests.fail(request, error);
                }
                return self.engine.requests.release(request);
            }
        }
        self.tasks.running[number as usize].task = Some(task);
        // Its request may be completed by a call that polls no more.
        self.engine.raise(Need::Answer);
    }

    pub(super) fn resume_tasks(&mut self) -> bool {
        let count = self.engine.requests.resumable.len();
        for _ in 0..count {
            if let Some(number) = self.engine.requests.resumable.pop_front() {
                self.advance(number);
            }
        }
        count > 0
    }

    /// The request of each task that waits, and the request that it waits for.
    pub fn task_steps(&self) -> impl Iterator<Item = (RequestId, RequestId)> {
        self.tasks.running.iter().filter_map(|(_, running)| Some((running.request, running.step?)))
    }

    #[inline(always)]
    pub fn has_calls(&self) -> bool {
        !self.tasks.calls.is_empty()
    }

    /// A call that a task waits for, and what to pass to [`Self::end_call`] after making it.
    pub fn next_call(&mut self) -> Option<(u32, Box<dyn FnOnce() + Send>)> {
        self.tasks.calls.pop_front()
    }

    pub fn end_call(&mut self, task: u32) {
        self.advance(task);
    }
}
