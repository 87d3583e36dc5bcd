//! Looking for a deadlock: what long waits tell the `detector`, its packets, and what follows from a proof.

use std::time::Duration;

use super::cx::Cx;
use super::detector::{Blocked, Message, Outbox};
use super::{dependencies, status};
use crate::bootstrap::{self, Rank};
use crate::config::OnDeadlock;
use crate::error::{Context, Result};
use crate::os::{self, sync};
use crate::progress::{Awaited, Need, Progress};
use crate::transport::{MIN_PAYLOAD, Packet};

packets! {
    /// Its payload is a [`Message`].
    struct Carrier = DEADLOCK { is_spare: bool }
}

fn send(cx: &mut Cx, to: Rank, message: &Message) {
    let mut bytes = postcard::to_stdvec(message).expect("it is plain data");
    // A search that gets no answer proves nothing.
    if bytes.len() <= MIN_PAYLOAD {
        cx.engine().send_bytes(to, Carrier::default(), &mut bytes, Need::Answer);
    }
}

pub(super) fn receive_packet(cx: &mut Cx, Packet { from, payload, .. }: Packet) -> Result<()> {
    let (message, mut out) = (postcard::from_bytes(&payload.to_vec()).context("a search for a deadlock")?, Vec::new());
    let proof = sync::lock(&cx.instance.detector).receive(cx.setup().job.rank, from, message, &mut out);
    out.iter().for_each(|(to, message)| send(cx, *to, message));
    if let Some(proof) = proof {
        let settings = cx.setup().settings;
        let hint = if settings.check {
            "\n--check makes sends and collectives wait for their peers, as any MPI may."
        } else {
            ""
        };
        if settings.deadlock == OnDeadlock::Abort && !proof.is_debugged {
            bootstrap::abort(1, proof.describe() + hint);
        }
        bootstrap::report(&(proof.describe() + hint));
    }
    Ok(())
}

/// Runs for a wait that has lasted a period of the watchdog: at each further one if `is_due`, and else when a search asks.
pub(super) fn run(cx: &mut Cx, awaited: &Awaited, now: Duration, is_due: bool) {
    let (instance, settings, me) = (cx.instance, cx.setup().settings, cx.setup().job.rank);
    // A wait that a timeout will fail is not for ever.
    if settings.deadlock == OnDeadlock::Ignore || settings.timeout().is_some() {
        return;
    }
    if !is_due && !sync::lock(&instance.detector).is_asked() {
        return;
    }
    let waiting = sync::lock(&instance.detector).waiting_threads();
    let all_wait = !instance.usage.is_multithreaded()
        || os::thread_count() == Some(waiting + usize::from(instance.has_progress_thread()));
    let (peers, activity) = if all_wait { dependencies::blockers(cx, awaited) } else { (None, 0) };
    let mut out = Outbox::new();
    let ready = {
        let mut detector = sync::lock(&instance.detector);
        detector.update(Blocked { peers, activity, checked: now });
        detector.advance(me, now, &mut out)
    };
    for (asker, number) in ready {
        out.push((0, asker, Message::Confirmed(number, status::describe_unasked(cx), os::is_traced())));
    }
    for (endpoint, to, message) in out {
        cx.visit(endpoint, |cx| {
            send(cx, to, &message);
            cx.engine().links.to(to).wake(to);
        });
    }
}
