//! What a job says about itself when asked to: its settings and routes at the start, and its progress at the end.

use std::rc::Rc;

use super::cx::Cx;
use crate::bootstrap::{self, Job};
use crate::coll::internal;
use crate::error::Result;
use crate::model::Comm;
use crate::progress::{Engine, Progress, Stats};

pub(super) fn summary(engine: &mut Engine, job: &Job) -> String {
    let mut text = format!("{}, {} ranks\nSettings:\n{}Routes:", crate::VERSION, job.size, engine.settings.summary());
    let mut routes = std::collections::BTreeMap::new();
    for rank in 1..job.size as u32 {
        *routes.entry(engine.links.route(rank)).or_insert(0) += 1;
    }
    text += "\n  itself: loopback";
    text.extend(routes.iter().map(|(route, ranks)| format!("\n  {ranks} other ranks: {route}")));
    text + if engine.is_oversubscribed() { "\nRanks outnumber CPUs, so waits yield at once." } else { "" }
}

pub(super) fn report(cx: &mut Cx, world: &Rc<Comm>) -> Result<()> {
    let mut words = [0; Stats::WORDS];
    cx.everywhere(|cx| {
        words.iter_mut().zip(cx.engine().stats.to_words()).for_each(|(total, word)| *total += word);
    })?;
    let engine = cx.engine();
    let settings = engine.settings;
    let traffic: Vec<_> = engine.links.networks().flat_map(|network| network.traffic()).collect();
    let ranks = internal::allgather(cx, world, words)?;
    // Device names differ between hosts, so each rank's go to rank 0 as text, a word for each byte.
    let text =
        traffic.iter().map(|(device, sent, received)| format!("{device} {sent} {received}\n")).collect::<String>();
    let mut outgoing = vec![Vec::new(); world.size()];
    outgoing[0] = text.bytes().map(u64::from).collect();
    let text: Vec<u8> = internal::exchange(cx, world, &outgoing)?.concat().iter().map(|&byte| byte as u8).collect();
    let mut devices = std::collections::BTreeMap::<String, [u64; 2]>::new();
    for line in String::from_utf8_lossy(&text).lines() {
        let mut fields = line.split(' ');
        let totals = devices.entry(fields.next().unwrap_or("").into()).or_default();
        totals.iter_mut().zip(fields).for_each(|(total, field)| *total += field.parse::<u64>().unwrap_or(0));
    }
    if world.rank() == 0 {
        let rows = devices
            .iter()
            .map(|(device, [sent, received])| format!("\n  {device}: {sent} bytes sent, {received} received"));
        bootstrap::say(Stats::report(&ranks, settings) + &rows.collect::<String>());
    }
    Ok(())
}
