//! Text about many ranks that stays short.

use std::collections::{BTreeMap, BTreeSet};

use crate::bootstrap::Rank;

/// Ranks that are in one call, and wait for different things, are told apart up to this number.
const MOST_VARIANTS: usize = 4;

/// Such as `0-3, 7`, and never long.
pub fn ranges(ranks: impl IntoIterator<Item = Rank>) -> String {
    let ranks: Vec<_> = ranks.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let mut runs: Vec<_> = runs.take(13).collect();
    if let Some(last) = runs.get_mut(12) {
        *last = format!("... ({} in all)", ranks.len());
    }
    runs.join(", ")
}

/// Such as `rank 3` or `ranks 0-3`.
pub fn name_ranks(ranks: &[Rank]) -> String {
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges(ranks.iter().copied()))
}

/// A state's first line, without how long it has lasted.
fn head_of(state: &str) -> String {
    let mut words: Vec<_> = state.lines().next().unwrap_or("").split(' ').collect();
    while let Some(at) = words.windows(3).position(|it| it[0] == "for" && it[1].parse::<f64>().is_ok()) {
        words.drain(at..at + 2);
    }
    words.join(" ")
}

/// Lines for the states of ranks, in which those that are in the same state share theirs. `more` follows their numbers.
pub fn describe_ranks<'a>(states: impl Iterator<Item = (Rank, &'a str)>, more: impl Fn(&[Rank]) -> String) -> String {
    let mut heads = BTreeMap::<_, BTreeMap<_, (Vec<Rank>, &str)>>::new();
    for (rank, state) in states {
        let details = state.split_once('\n').map_or("", |(_, details)| details);
        heads.entry(head_of(state)).or_default().entry(details).or_insert((Vec::new(), state)).0.push(rank);
    }
    let mut entries = BTreeMap::new();
    for variants in heads.into_values() {
        let mut variants: Vec<_> = variants.into_values().collect();
        variants.sort();
        let rest = variants.split_off(if variants.len() > MOST_VARIANTS { MOST_VARIANTS - 1 } else { variants.len() });
        if let Some((_, state)) = rest.first() {
            let mut ranks: Vec<_> = rest.iter().flat_map(|variant| variant.0.iter().copied()).collect();
            ranks.sort();
            variants.push((ranks, state.lines().next().unwrap_or("")));
        }
        for (ranks, state) in variants {
            entries.insert(ranks[0], format!("{}{}: {state}\n", name_ranks(&ranks), more(&ranks)));
        }
    }
    entries.into_values().collect()
}

/// Ranks of which each waits for the next, and the last for the first, such as `rank 0 -> rank 1 -> rank 0`.
pub fn cycle(awaits: &BTreeMap<Rank, &[Rank]>) -> Option<String> {
    let mut stuck: BTreeSet<_> = awaits.keys().copied().collect();
    // A rank that could hear from itself is shown waiting for another, if there is one.
    let next = |rank: &Rank, stuck: &BTreeSet<Rank>| {
        let mut others = awaits[rank].iter().copied().filter(|other| stuck.contains(other));
        others.clone().find(|other| other != rank).or_else(|| others.next())
    };
    let mut waiters = BTreeMap::<_, Vec<_>>::new();
    for (&rank, &others) in awaits {
        others.iter().for_each(|&other| waiters.entry(other).or_default().push(rank));
    }
    let mut unchecked: Vec<_> = awaits.keys().copied().collect();
    while let Some(rank) = unchecked.pop() {
        if next(&rank, &stuck).is_none() && stuck.remove(&rank) {
            unchecked.extend(waiters.remove(&rank).unwrap_or_default());
        }
    }
    let (mut path, mut seen) = (Vec::new(), BTreeMap::new());
    let mut rank = *stuck.first()?;
    while !seen.contains_key(&rank) {
        seen.insert(rank, path.len());
        path.push(format!("rank {rank}"));
        rank = next(&rank, &stuck)?;
    }
    let mut path = path.split_off(seen[&rank]);
    if path.len() > 8 {
        let left_out = path.len() - 7;
        path.splice(6..path.len() - 1, [format!("({left_out} more)")]);
    }
    Some(format!("{} -> rank {rank}", path.join(" -> ")))
}

#[test]
fn a_thousand_ranks_in_a_ring_take_a_few_lines() {
    let next: Vec<_> = (0..1000).map(|rank| [(rank + 1) % 1000]).collect();
    let state = |rank: usize| match rank {
        1000.. => format!("in MPI_Barrier for {rank}.0 s"),
        _ => format!("in MPI_Recv for {rank}.5 s at x\n  waits for rank {}", next[rank][0]),
    };
    let states: Vec<_> = (0..1100).map(state).collect();
    let text = describe_ranks((0..).zip(states.iter().map(String::as_str)), |_| String::new());
    assert!(text.starts_with("rank 0: in MPI_Recv for 0.5 s at x\n  waits for rank 1\n"), "{text}");
    assert!(text.ends_with("ranks 3-999: in MPI_Recv for 3.5 s at x\nranks 1000-1099: in MPI_Barrier for 1000.0 s\n"));
    let found = cycle(&(0..).zip(next.iter().map(|next| &next[..])).collect()).unwrap();
    assert!(found.ends_with("rank 5 -> (993 more) -> rank 999 -> rank 0"), "{found}");
    assert_eq!(cycle(&[(0, &[1][..]), (1, &[2])].into()), None);
}
