//! Sends and receives: their types, their buffers, wildcards that race, and messages that are never received.

use std::collections::{BTreeMap, VecDeque};

use super::buffers::{InFlight, Use};
use super::findings::{Caller, error, warning};
use super::notes::{self, Data, Note, Sent};
use super::signature::Signature;
use super::{races, requests};
use crate::model::Buffer;
use crate::objects::{Incoming, Outgoing};
use crate::os::{ForkSafeMutex, Region};
use crate::p2p::{ANY, Address, Envelope, Messaging, Mode};
use crate::progress::{Progress, RequestId};
use crate::runtime::Cx;

/// So many bytes of a receive's buffer are watched until its message comes.
const SAMPLE: usize = 256;
/// So many other envelopes are looked at for a wildcard receive.
const MOST_RIVALS: usize = 16;

struct Receive {
    caller: Caller,
    pattern: Envelope,
    signature: Signature,
    buffer: Buffer<'static>,
    sample: Vec<u8>,
}

/// A receive from any source, and the sender that it has got.
struct Choice {
    caller: Caller,
    pattern: Envelope,
    source: i32,
}

struct State {
    /// The messages that have been announced and not matched. Those with one envelope are matched in order.
    unmatched: BTreeMap<Envelope, VecDeque<Sent>>,
    /// By context and request.
    receives: BTreeMap<(u64, u32), Receive>,
    /// The last one, as long as this rank has told nobody anything since. No message can then be a result of it.
    choice: Option<Choice>,
}

static STATE: ForkSafeMutex<State> =
    ForkSafeMutex::new(State { unmatched: BTreeMap::new(), receives: BTreeMap::new(), choice: None });

/// Its request keeps it.
struct Posted((u64, u32));

impl Drop for Posted {
    fn drop(&mut self) {
        STATE.lock().receives.remove(&self.0);
    }
}

/// What this rank does next may be seen by others.
pub(super) fn forget_choice() {
    STATE.lock().choice = None;
}

/// A send that has been announced.
pub struct Sending(Caller, InFlight);

impl Sending {
    /// It goes on after its call.
    pub fn hold(self, cx: &mut Cx, request: RequestId) {
        requests::add(cx, request, self.0, [self.1.sealed()]);
    }
}

/// Call it just before the message is sent.
#[cold]
pub fn send(cx: &mut Cx, Outgoing { address, buffer, signature, .. }: &Outgoing, mode: Mode) -> Option<Sending> {
    let (Address { to, envelope: Envelope { context, source, tag } }, caller) = ((*address)?, Caller::of(cx));
    let data = Data { types: Signature(*signature).runs(), len: buffer.len() };
    let sent = Sent { caller: caller.to_string(), data, is_synchronous: mode.synchronous };
    forget_choice();
    races::forget_recent();
    notes::send(cx, to, &Note::Message((context, source, tag), sent));
    Some(Sending(caller, InFlight::begin(caller, buffer, Use::Read)))
}

fn sample_of(buffer: &Buffer, len: usize) -> Vec<u8> {
    let mut sample = vec![0; len];
    buffer.pack(0, Region::of(&mut sample));
    sample
}

/// Call it just before the receive is posted.
#[cold]
pub fn receive(cx: &mut Cx, Incoming { pattern, buffer, signature, .. }: Incoming, request: RequestId) {
    let (Some(pattern), caller) = (pattern, Caller::of(cx)) else { return };
    races::forget_recent();
    let in_flight = InFlight::begin(caller, &buffer, Use::Write);
    // A network may fill a long one before it is matched.
    let is_watched = in_flight.is_readable && !cx.p2p().is_worth_a_sink(buffer.len());
    requests::add(cx, request, caller, [in_flight]);
    let sample = sample_of(&buffer, if is_watched { buffer.len().min(SAMPLE) } else { 0 });
    let (key, signature) = ((pattern.context, request.0), Signature(signature));
    STATE.lock().receives.insert(key, Receive { caller, pattern, signature, buffer, sample });
    cx.engine().requests.keep(request, Posted(key));
}

impl Choice {
    fn compare(&self, envelope: Envelope, other: &Sent) {
        if self.pattern.accepts(envelope) && envelope.source != self.source {
            let what = format_args!("{} could have matched another message, of {}", self.caller, other.caller);
            warning(what, format_args!("it has got rank {}'s, and not rank {}'s", self.source, envelope.source));
        }
    }
}

pub(super) fn announced(envelope: Envelope, sent: Sent) {
    let mut state = STATE.lock();
    if let Some(choice) = &state.choice {
        choice.compare(envelope, &sent);
    }
    state.unmatched.entry(envelope).or_default().push_back(sent);
}

impl State {
    fn pop(&mut self, envelope: Envelope) -> Option<Sent> {
        let queue = self.unmatched.get_mut(&envelope)?;
        let sent = queue.pop_front();
        if queue.is_empty() {
            self.unmatched.remove(&envelope);
        }
        sent
    }
}

pub(super) fn matched(envelope: Envelope, request: RequestId, len: usize) {
    let mut state = STATE.lock();
    let sent = state.pop(envelope).filter(|sent| sent.data.len == len);
    let Some(receive) = state.receives.remove(&(envelope.context, request.0)) else { return };
    let Receive { caller, pattern, signature, buffer, sample } = receive;
    let watched = sample.len().min(len);
    if sample_of(&buffer, watched) != sample[..watched] {
        error(format_args!("the buffer of {caller} has changed before that was complete"), "");
    }
    let Some(sent) = sent else { return };
    if let Some((at, given, expected)) = sent.data.types.difference(&signature.runs(), len.min(buffer.len())) {
        let what =
            format_args!("a message is sent as {given} and received as {expected}\n  {}\n  {caller}", sent.caller);
        error(what, format_args!("at byte {at} of a message from rank {} with tag {}", envelope.source, envelope.tag));
    }
    if pattern.source == ANY {
        let choice = Choice { caller, pattern, source: envelope.source };
        let rivals = state.unmatched.range(Envelope { source: 0, tag: 0, ..envelope }..).take(MOST_RIVALS);
        rivals.for_each(|(&envelope, queue)| choice.compare(envelope, &queue[0]));
        state.choice = Some(choice).filter(|_| !sent.is_synchronous);
    }
}

/// Some message with this envelope is gone. Which one is not known, so the types of the others are forgotten.
pub(super) fn cancelled(envelope: Envelope) {
    let mut state = STATE.lock();
    state.pop(envelope);
    state.unmatched.get_mut(&envelope).into_iter().flatten().for_each(|sent| sent.data = Data::default());
}

/// The oldest message with this envelope leaves matching. Such messages are received in any order.
pub(super) fn claimed(envelope: Envelope) {
    STATE.lock().pop(envelope);
}

pub(super) fn unclaimed(envelope: Envelope) {
    let unknown = Sent { caller: String::new(), data: Data::default(), is_synchronous: false };
    STATE.lock().unmatched.entry(envelope).or_default().push_front(unknown);
}

/// Call it when no receive can be posted any more.
pub fn report_unreceived() {
    let left = std::mem::take(&mut STATE.lock().unmatched);
    for (Envelope { source, tag, .. }, queue) in left {
        for Sent { caller, .. } in queue {
            let what = format_args!("a message of {caller} is never received");
            error(what, format_args!("it is from rank {source}, with tag {tag}"));
        }
    }
}
