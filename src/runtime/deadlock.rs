//! Looking for a deadlock: what long waits tell the `detector`, its packets, and what follows from a proof.

use std::time::Duration;

use super::blockers::blockers;
use super::cx::Cx;
use super::detector::{Blocked, Message, Outbox, State};
use super::long_wait::LongWait;
use super::operations::EndpointSet;
use super::status;
use crate::bootstrap::{self, Rank};
use crate::config::OnDeadlock;
use crate::error::{Context, Result};
use crate::os::{self, sync};
use crate::p2p::CHECKER;
use crate::progress::{Awaited, Need, Progress, TUNING};
use crate::transport::{MIN_PAYLOAD, Packet};

/// How old a wait is before it takes part in searches. Shorter ones are common in healthy jobs, and a job that has
/// just stuck can still be asked for its status. The checker starts at once, since the program waits for its answer.
const PATIENCE: Duration = Duration::from_secs(4);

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
        let (settings, states) = (cx.setup().settings, proof.states.values());
        let hint = "\n--check makes sends and collectives wait for their peers, as any MPI may.";
        let text = proof.describe() + if settings.check { hint } else { "" };
        if let Some(checker) = CHECKER.get().filter(|_| states.clone().any(|state| state.withholds)) {
            checker.deadlocked(&text);
        } else if settings.deadlock == OnDeadlock::Abort && !states.clone().any(|state| state.is_debugged) {
            bootstrap::abort(1, text);
        } else {
            bootstrap::report(&text);
        }
    }
    Ok(())
}

/// Runs for a wait that has lasted a period of the watchdog: at each further one if `is_due`, and else when a search asks.
pub(super) fn run(cx: &mut Cx, wait: &mut LongWait, awaited: &Awaited, now: Duration, is_due: bool) {
    let (instance, settings, me) = (cx.instance, cx.setup().settings, cx.setup().job.rank);
    // A wait that a timeout, a death or a revocation may end is not for ever.
    if settings.deadlock == OnDeadlock::Ignore || settings.timeout().is_some() || settings.tolerates_faults {
        return;
    }
    if now - wait.began < PATIENCE && !settings.check {
        return;
    }
    if !is_due && !sync::lock(&instance.detector).is_asked() {
        return;
    }
    // The search's own packets and wake-ups keep a network busy for a while, which proves nothing either way.
    let is_network_busy = |index| cx.visit(index, |cx| cx.engine().links.network_is_busy()) == Some(true);
    if EndpointSet::open(instance).iter().any(is_network_busy) {
        return;
    }
    let waiting = sync::lock(&instance.detector).waiting_threads();
    let own_threads = usize::from(instance.has_progress_thread()) + usize::from(os::MappingWatch::has_thread());
    let all_wait = !instance.usage.is_multithreaded() || os::thread_count() == Some(waiting + own_threads);
    let (peers, activity) = if all_wait { blockers(cx, awaited) } else { (None, 0) };
    let mut out = Outbox::new();
    let ready = {
        let mut detector = sync::lock(&instance.detector);
        detector.update(Blocked { peers, activity, checked: now });
        detector.advance(me, now, &mut out)
    };
    for (asker, number) in ready {
        let (is_debugged, withholds) = (os::is_traced(), cx.endpoint().p2p.has_withheld());
        let state = State { text: status::describe_unasked(cx), is_debugged, withholds };
        out.push((0, asker, Message::Confirmed(number, state)));
        // The other ranks have confirmed by then.
        wait.withholds_until = wait.withholds_until.min(now + TUNING.watchdog_period);
    }
    for (endpoint, to, message) in out {
        cx.visit(endpoint, |cx| {
            send(cx, to, &message);
            cx.engine().links.to(to).wake(to);
        });
    }
}
