//! What would save most time, in plain words. Each saving is an estimate for the whole run.

use super::totals::{Totals, greatest, mean, ranked_sites, seconds};

/// A saving below this share of the run is not worth the reader's time.
const WORTH_IT: f64 = 0.005;

pub struct Finding {
    pub title: String,
    pub advice: String,
    pub saving: f64,
}

fn late_rank(ranks: &[Totals]) -> Finding {
    let ((rank, most), usual) = (greatest(ranks, Totals::outside), mean(ranks, Totals::outside));
    let others = (usual * ranks.len() as f64 - most) / (ranks.len() as f64 - 1.0).max(1.0);
    Finding {
        title: format!("Rank {rank} is late"),
        advice: format!(
            "It works for {} outside MPI, and the others for {} on average. They wait for it. Share the work more evenly.",
            seconds(most),
            seconds(others)
        ),
        saving: (most - usual).min(mean(ranks, |it| it.inside)),
    }
}

fn late_receives(ranks: &[Totals]) -> Finding {
    let ((rank, saving), count) =
        (greatest(ranks, |it| it.late.total), ranks.iter().map(|it| it.late.count).sum::<u64>());
    Finding {
        title: "Receives are posted late".into(),
        advice: format!(
            "{count} long messages had to wait for their receive, those to rank {rank} at the greatest cost. \
             Call MPI_Irecv before computing, and the bytes move meanwhile."
        ),
        saving,
    }
}

fn slow_paths(ranks: &[Totals]) -> [Finding; 3] {
    let slow = |what: &str, advice: &str, saving| Finding {
        title: format!("A slow path: {what}"),
        advice: advice.into(),
        saving,
    };
    [
        slow(
            "long messages are copied twice",
            "Their datatypes have gaps, or the ranks may not read each other's memory. Send contiguous data, and allow \
             process_vm_readv.",
            greatest(ranks, |it| it.copied_twice.total / 2.0).1,
        ),
        slow(
            "the helper is off",
            "Long messages move only during MPI calls. Unset MPIR_CVAR_ASYNC_PROGRESS.",
            greatest(ranks, |it| if it.has_progress_thread { 0.0 } else { it.exposed }).1,
        ),
        slow(
            "ranks outnumber CPUs",
            "Ranks wait for peers that are not running. Start fewer on each host.",
            mean(ranks, |it| if it.shares_cpu { it.inside / 2.0 } else { 0.0 }),
        ),
    ]
}

/// The share of a collective's time in which ranks only wait for the last to come. That one's time is the call's own.
fn waiting_share(ranks: &[Totals], site: &str) -> Option<f64> {
    let all: Vec<_> = ranks.iter().filter_map(|rank| rank.sites.get(site)).collect();
    let first = all.first()?;
    if !all.iter().all(|it| (it.sum.count, it.samples.len()) == (first.sum.count, first.samples.len())) {
        return None;
    }
    let least = |call: usize| all.iter().map(|it| it.samples[call]).fold(f32::MAX, f32::min);
    let own = (0..first.samples.len()).map(least).sum::<f32>() * all.len() as f32;
    let total: f32 = all.iter().flat_map(|it| &it.samples).sum();
    (total > 0.0).then(|| f64::from(1.0 - own / total))
}

/// The call site that takes most time, as far as `explained` does not account for that.
fn costliest_call(ranks: &[Totals], explained: f64) -> Option<Finding> {
    let (site, sum) = ranked_sites(ranks).into_iter().find(|(site, _)| !site.starts_with("MPI_Finalize"))?;
    let (time, each) = (sum.total / ranks.len() as f64, seconds(sum.total / sum.count as f64));
    let waiting = waiting_share(ranks, &site).unwrap_or(0.0);
    if waiting > 0.5 {
        return Some(Finding {
            title: format!("Ranks take turns at being late for {site}"),
            advice: format!(
                "Of its {each}, {:.0}% is waiting for the last to come. Share the work of each step more evenly.",
                100.0 * waiting
            ),
            saving: time * waiting - explained,
        });
    }
    Some(Finding {
        title: format!("{site} takes most of the time in MPI"),
        advice: format!(
            "It is called {} times, for {each} each. Make fewer calls, or start the operation earlier and compute meanwhile.",
            sum.count
        ),
        saving: time - explained,
    })
}

/// At most three findings, the greatest saving first.
pub fn findings(ranks: &[Totals]) -> Vec<Finding> {
    let mut all: Vec<_> = [late_rank(ranks), late_receives(ranks)].into_iter().chain(slow_paths(ranks)).collect();
    all.extend(costliest_call(ranks, all.iter().map(|it| it.saving).sum()));
    all.retain(|it| it.saving > WORTH_IT * greatest(ranks, |it| it.elapsed).1);
    all.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    all.truncate(3);
    all
}

#[test]
fn each_cause_is_named_where_it_dominates() {
    use super::totals::{Calls, Sum};
    let taking = |samples: [f32; 2]| {
        [("MPI_Barrier".into(), Calls { sum: Sum { count: 2, total: 1.0 }, samples: samples.into() })].into()
    };
    let sites = taking([0.9, 0.1]);
    let even = Totals { elapsed: 10.0, inside: 1.0, has_progress_thread: true, sites, ..Totals::default() };
    let some = Sum { count: 1, total: 4.0 };
    for (odd, title) in [
        (even.clone(), "MPI_Barrier takes most"),
        (Totals { sites: taking([0.1, 0.9]), ..even.clone() }, "take turns"),
        (Totals { elapsed: 20.0, ..even.clone() }, "Rank 1 is late"),
        (Totals { late: some, ..even.clone() }, "posted late"),
        (Totals { copied_twice: some, ..even.clone() }, "copied twice"),
        (Totals { has_progress_thread: false, exposed: 2.0, ..even.clone() }, "helper is off"),
    ] {
        assert!(findings(&[even.clone(), odd])[0].title.contains(title), "{title}");
    }
    assert!(findings(&[Totals { inside: 1.5, shares_cpu: true, ..even }])[0].title.contains("outnumber"));
    assert!(findings(&[Totals { elapsed: 1.0, ..Totals::default() }]).is_empty());
}
