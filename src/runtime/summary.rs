//! What a job says about itself when asked to: its settings and routes at the start, and its progress at the end.

use std::rc::Rc;

use super::cx::Cx;
use crate::bootstrap::{self, Job};
use crate::coll::internal;
use crate::error::Result;
use crate::model::Comm;
use crate::progress::{Engine, Progress, Stats};
use crate::transport::Traffic;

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
    let (mut words, mut text) = ([0; Stats::WORDS], String::new());
    cx.everywhere(|cx| {
        words.iter_mut().zip(cx.engine().stats.to_words()).for_each(|(total, word)| *total += word);
        for Traffic { device, sent, received, direct, registrations, connections, .. } in cx.engine().links.traffic() {
            text += &format!("{device} {sent} {received} {direct} {registrations} {connections}\n");
        }
    })?;
    let settings = cx.engine().settings;
    let ranks = internal::allgather(cx, world, words)?;
    // Device names differ between hosts, so each rank's go to rank 0 as text, a word for each byte.
    let mut outgoing = vec![Vec::new(); world.size()];
    outgoing[0] = text.bytes().map(u64::from).collect();
    let text: Vec<u8> = internal::exchange(cx, world, &outgoing)?.concat().iter().map(|&byte| byte as u8).collect();
    let mut devices = std::collections::BTreeMap::<String, ([u64; 4], u64)>::new();
    for line in String::from_utf8_lossy(&text).lines() {
        let mut fields = line.split(' ');
        let (totals, connections) = devices.entry(fields.next().unwrap_or("").into()).or_default();
        let mut numbers = fields.map(|field| field.parse::<u64>().unwrap_or(0));
        totals.iter_mut().zip(&mut numbers).for_each(|(total, number)| *total += number);
        *connections = numbers.fold(*connections, u64::max);
    }
    if world.rank() == 0 {
        let rows = devices.iter().map(|(device, &([sent, received, direct, registrations], connections))| {
            let mut row =
                format!("\n  {device}: {sent} bytes sent, {received} received; {direct} of them with no copy");
            if registrations > 0 {
                row += &format!("; {registrations} registrations");
            }
            if connections > 0 {
                row += &format!("; at most {connections} connections for a rank");
            }
            row
        });
        bootstrap::say(Stats::report(&ranks, settings) + &rows.collect::<String>());
    }
    Ok(())
}
