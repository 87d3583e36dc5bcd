//! Epochs, locks and atomics, on every kind of window and every path.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::harness::{Plan, Rank, WORLD, contents, explore, fill, pattern};
use crate::chapters::windows;
use crate::error::Result;
use crate::handle::{Owner, WindowHandle};
use crate::model::{Basic, Buffer, Builtin, Datatype, Group, Info};
use crate::os::Region;
use crate::p2p::{Messaging, P2p, Step, Task};
use crate::progress::Progress;
use crate::rma::{Action, Location, LockKind, Memory, OneSided, WindowId, sync};
use crate::runtime::Cx;
use crate::transport::sim::Random;

/// Each rank's part of the window, which a test may look into at any moment.
#[derive(Default)]
struct Parts(Mutex<[Option<Region<'static>>; 4]>);

#[derive(Clone, Copy)]
struct Window {
    handle: WindowHandle,
    id: WindowId,
    parts: [Option<Region<'static>>; 4],
    is_dynamic: bool,
}

fn any_path(plan: &mut Plan, random: &mut Random) {
    plan.variables.push(("MPIR_CVAR_RMA_FORCE_MESSAGES", random.pick(&["0", "0", "1"])));
    plan.variables.push(("MPIR_CVAR_RMA_LISTED_RANKS", random.pick(&["0", "256"])));
}

impl Window {
    /// `len` zeros at each rank.
    fn create(rank: &mut Rank, parts: &Parts, len: usize) -> Self {
        let (given, shared) = (rank.region(&vec![0; len]), rank.plan.conditions.nodes.iter().all(|&node| node == 0));
        let allocated = |shared| Memory::Allocated { len, alignment: 64, shared };
        let kinds = [
            Memory::Given(given, None),
            Memory::Given(given, None),
            Memory::Dynamic,
            allocated(false),
            allocated(shared),
        ];
        let memory = rank.common.pick(&kinds);
        let (is_dynamic, mut hints) = (matches!(memory, Memory::Dynamic), Info::new());
        hints.set("acc_single_intrinsic", rank.common.chance(40).to_string());
        let (handle, id, own, applier) = rank.call(|cx| {
            let handle = windows::create(cx, WORLD, memory, 1, &hints)?;
            let (id, _) = cx.win(handle)?;
            let window = cx.window(id);
            // SAFETY: the tests look at the parts only until they free the window.
            let own = if is_dynamic { window.attach(given).map(|()| given)? } else { unsafe { window.own().detach() } };
            Ok((handle, id, own, window.applier))
        });
        rank.count(["direct windows", "windows by message", "windows by NIC"][applier as usize]);
        parts.0.lock().unwrap()[rank.me] = Some(own);
        rank.barrier();
        Self { handle, id, parts: *parts.0.lock().unwrap(), is_dynamic }
    }

    fn free(self, rank: &mut Rank) {
        rank.call(|cx| windows::free(cx, self.handle));
    }

    fn part(self, target: usize) -> Region<'static> {
        self.parts[target].unwrap()
    }

    fn operate(self, cx: &mut Cx, target: usize, (offset, len): (usize, usize), action: Action) -> Result<()> {
        let displacement = (offset + if self.is_dynamic { self.part(target).start().addr() } else { 0 }) as isize;
        let location =
            Location { rank: Some(target), displacement, count: len, datatype: Datatype::basic(Basic::Byte) };
        location.operate(cx, self.id, action, None)
    }

    fn put(self, rank: &mut Rank, target: usize, offset: usize, bytes: &[u8]) -> Buffer<'static> {
        let data = rank.buffer(bytes);
        rank.call(move |cx| self.operate(cx, target, (offset, bytes.len()), Action::Put(&data)).map(|()| data))
    }

    fn get(self, rank: &mut Rank, target: usize, offset: usize, len: usize) -> Buffer<'static> {
        let result = rank.buffer(&vec![0xee; len]);
        rank.call(move |cx| self.operate(cx, target, (offset, len), Action::Get(&result)).map(|()| result))
    }

    fn flush(self, rank: &mut Rank, target: usize, local: bool) {
        rank.call(|cx| sync::flush(cx, self.id, Some(target), local));
    }
}

/// Runs within the rank's next poll, as another thread might while the first one waits.
struct Interloper(Option<Box<dyn FnOnce() + Send>>);

impl Task for Interloper {
    fn advance(&mut self, _: &mut P2p) -> Step {
        self.0.take().map_or(Step::Done(Ok(())), Step::Call)
    }
}

/// A writer marks the window with an odd byte while it holds the lock, and leaves an even one.
#[test]
fn an_exclusive_lock_keeps_all_others_out() {
    let reached = [
        "direct windows",
        "windows by message",
        "inter-node writes",
        "inter-node reads",
        "intra-node reads",
        "intra-node writes",
    ];
    explore((1000, 2..=4), &reached, any_path, |rank, parts: &Parts| {
        let len = rank.common.pick(&[8, 2000, 40_000, 70_000]);
        let (window, targets) = (Window::create(rank, parts, len), 1 + rank.common.below(2));
        let is_clean = move |bytes: &[u8]| bytes[0].is_multiple_of(2) && bytes == vec![bytes[0]; len];
        for round in 0..4 {
            let (target, mark) = (rank.own.below(targets), (8 * rank.me + 2 * round + 1) as u8);
            if rank.own.chance(50) {
                rank.call(|cx| sync::lock(cx, window.id, target, Some(LockKind::Exclusive)));
                window.put(rank, target, 0, &vec![mark; len]);
                window.flush(rank, target, false);
                rank.dawdle(60);
                assert!(
                    window.part(target).to_vec() == vec![mark; len],
                    "another rank has written under this one's lock"
                );
                window.put(rank, target, 0, &vec![mark + 1; len]);
                rank.call(|cx| sync::unlock(cx, window.id, target));
                continue;
            }
            let all = rank.own.chance(50);
            let lock = Some(LockKind::Shared);
            rank.call(
                |cx| if all { sync::lock_all(cx, window.id, true) } else { sync::lock(cx, window.id, target, lock) },
            );
            let (mpi, second) = (rank.mpi, rank.buffer(&vec![0xee; len]));
            let into = second.clone();
            let read =
                move || mpi.enter(0, move |cx| window.operate(cx, target, (0, len), Action::Get(&into))).unwrap();
            let interloper = rank.call(|cx| {
                let request = cx.engine().requests.create(Owner::None);
                cx.p2p().spawn(Box::new(Interloper(Some(Box::new(read)))), request);
                Ok(request)
            });
            let first = window.get(rank, target, 0, len);
            rank.wait(interloper);
            rank.call(|cx| if all { sync::unlock_all(cx, window.id) } else { sync::unlock(cx, window.id, target) });
            let [first, second] = [&first, &second].map(contents);
            assert!(
                is_clean(&first) && second == first,
                "a reader has seen a writer at work: {} and {}",
                first[0],
                second[0]
            );
        }
        window.free(rank);
    });
}

#[test]
fn a_fetch_is_atomic_ordered_and_applied_when_it_completes() {
    const ROUNDS: usize = 5;
    type Seen = Mutex<BTreeSet<u64>>;
    let reached = ["direct windows", "windows by message", "intra-node writes"];
    explore((800, 2..=4), &reached, any_path, |rank, (parts, seen): &(Parts, Seen)| {
        let words = rank.common.pick(&[1, 100, 3000]);
        let (window, ones) = (Window::create(rank, parts, 8 + 8 * words), rank.words(&vec![1; words]));
        let add = |rank: &mut Rank, offset, data: Region<'static>, result: Option<Region<'static>>| {
            rank.call(|cx| {
                let (data, result) = (Buffer::from(data), result.map(Buffer::from));
                let action =
                    Action::Accumulate { data: &data, op: Builtin::Sum, basic: Basic::Uint64, result: result.as_ref() };
                window.operate(cx, 0, (offset, data.len()), action)
            });
        };
        rank.call(|cx| sync::lock_all(cx, window.id, true));
        for _ in 0..ROUNDS {
            let results = [(); 2].map(|()| rank.words(&[u64::MAX]));
            add(rank, 0, ones.part(0, 8), Some(results[0]));
            add(rank, 8, ones, None);
            add(rank, 0, ones.part(0, 8), Some(results[1]));
            window.flush(rank, 0, false);
            let [first, second, now] = [results[0], results[1], window.part(0).part(0, 8)].map(|it| it.to_words()[0]);
            assert!(first < second, "fetches have overtaken each other: {first}, then {second}");
            assert!(second < now, "a fetch of {second} is complete, and the target still holds {now}");
            assert!([first, second].iter().all(|&value| seen.lock().unwrap().insert(value)), "a value came twice");
        }
        rank.call(|cx| sync::unlock_all(cx, window.id));
        rank.barrier();
        let each = (ROUNDS * rank.size) as u64;
        assert!(window.part(0).to_words() == [vec![2 * each], vec![each; words]].concat());
        window.free(rank);
    });
}

/// Rank 0 stores to the second half of a word while the others add to the first, and then count in the next word.
#[test]
fn a_short_update_keeps_its_neighbour_and_its_order() {
    const ROUNDS: usize = 6;
    explore((400, 2..=4), &["windows by NIC", "inter-node atomics"], any_path, |rank, parts: &Parts| {
        let (window, one) = (Window::create(rank, parts, 16), rank.words(&[1]));
        let number = |offset, len| {
            let mut bytes = [0; 8];
            window.part(0).after(offset).read(&mut bytes[..len]);
            usize::from_le_bytes(bytes)
        };
        rank.call(|cx| sync::lock_all(cx, window.id, true));
        if rank.me == 0 {
            for store in 1..=20 * ROUNDS {
                window.part(0).after(4).write(&[store as u8]);
                let time = rank.own.time(rank.plan.conditions.delay);
                rank.stay_away(time);
                assert_eq!(number(4, 4), store, "an update has undone a store beside it");
                assert!(number(0, 4) >= number(8, 8), "an update has overtaken a shorter one");
            }
        } else {
            for (offset, basic) in [(0, Basic::Uint32), (8, Basic::Uint64)].repeat(ROUNDS) {
                rank.call(|cx| {
                    let data = one.part(0, basic.size()).into();
                    let action = Action::Accumulate { data: &data, op: Builtin::Sum, basic, result: None };
                    window.operate(cx, 0, (offset, basic.size()), action)
                });
            }
        }
        rank.call(|cx| sync::unlock_all(cx, window.id));
        rank.barrier();
        assert_eq!([number(0, 4), number(8, 8)], [ROUNDS * (rank.size - 1); 2]);
        window.free(rank);
    });
}

#[test]
fn one_swap_wins_each_value() {
    explore((200, 2..=4), &[], any_path, |rank, (parts, won): &(Parts, Mutex<Vec<u64>>)| {
        let (window, mut guess) = (Window::create(rank, parts, 8), 0);
        rank.call(|cx| sync::lock_all(cx, window.id, true));
        for _ in 0..6 {
            let [compare, data, result] = [guess, guess + 1, u64::MAX].map(|word| rank.words(&[word]));
            rank.call(|cx| window.operate(cx, 0, (0, 8), Action::Swap { compare, data, result: &result.into() }));
            window.flush(rank, 0, false);
            let old = result.to_words()[0];
            if old == guess {
                won.lock().unwrap().push(old);
            }
            guess = old + u64::from(old == guess);
            assert!(window.part(0).to_words()[0] >= guess, "a swap is complete, and has not been applied");
        }
        rank.call(|cx| sync::unlock_all(cx, window.id));
        rank.barrier();
        won.lock().unwrap().sort();
        assert_eq!(*won.lock().unwrap(), (0..window.part(0).to_words()[0]).collect::<Vec<_>>());
        window.free(rank);
    });
}

/// In each epoch a rank writes one half of its right neighbour's part, and reads what it wrote in the last.
#[test]
fn epochs_of_every_kind_follow_each_other() {
    let reached =
        ["direct windows", "windows by message", "inter-node writes", "inter-node reads", "intra-node writes"];
    explore((600, 2..=4), &reached, any_path, |rank, parts: &Parts| {
        let (len, me, size) = (rank.common.pick(&[1, 3000, 20_000, 70_000]), rank.me, rank.size);
        let (window, left, right) = (Window::create(rank, parts, 2 * len), (me + size - 1) % size, (me + 1) % size);
        let [origins, targets] = [left, right].map(|other| Arc::new(Group::range(other as u32, 1)));
        let (id, mut last) = (window.id, vec![0; len]);
        for epoch in 0..5 {
            let (kind, half, bytes) = (rank.common.below(3), epoch % 2 * len, pattern(4 * epoch + me, len));
            rank.call(|cx| match kind {
                0 => crate::rma::fence(cx, id, true),
                1 => sync::post(cx, id, &origins, false).and_then(|()| sync::start(cx, id, &targets, false)),
                _ => sync::lock(cx, id, right, Some(LockKind::Exclusive)),
            });
            let (data, result) = (window.put(rank, right, half, bytes), window.get(rank, right, len - half, len));
            if kind == 2 && rank.own.chance(50) {
                window.flush(rank, right, true);
                fill(&data, &vec![0xee; len]);
            }
            rank.call(|cx| match kind {
                0 => crate::rma::fence(cx, id, false),
                1 => sync::complete(cx, id),
                _ => sync::unlock(cx, id, right),
            });
            fill(&data, &vec![0xee; len]);
            assert!(contents(&result) == std::mem::replace(&mut last, bytes.into()), "a get in epoch {epoch} is wrong");
            if kind == 1 {
                rank.call(|cx| sync::wait(cx, id, true));
            }
            let (target, origin) = if kind == 2 { (right, me) } else { (me, left) };
            let has_arrived = window.part(target).part(half, len).to_vec() == pattern(4 * epoch + origin, len);
            assert!(has_arrived, "epoch {epoch}, of kind {kind}, has ended before its put");
            // A lock must not meet another kind of epoch.
            if kind == 2 || rank.common.clone().below(3) == 2 {
                rank.barrier();
            }
        }
        window.free(rank);
    });
}

#[test]
fn two_lock_alls_do_not_wait_for_each_other_behind_two_writers() {
    explore((200, 4..=4), &["direct windows", "windows by message"], any_path, |rank, parts: &Parts| {
        let (window, other) = (Window::create(rank, parts, 8), 1 - rank.me % 2);
        if rank.me < 2 {
            rank.call(|cx| sync::lock_all(cx, window.id, true));
        }
        rank.barrier();
        if rank.me < 2 {
            rank.dawdle(200);
            let seen = window.get(rank, other, 0, 8);
            rank.call(|cx| sync::unlock_all(cx, window.id));
            assert_eq!(contents(&seen), [0; 8]);
        } else {
            rank.call(|cx| sync::lock(cx, window.id, other, Some(LockKind::Exclusive)));
            window.put(rank, other, 0, &[0; 8]);
            rank.call(|cx| sync::unlock(cx, window.id, other));
        }
        window.free(rank);
    });
}

#[test]
fn a_large_window_knows_only_the_ranks_that_it_has_met() {
    let unlisted = |plan: &mut Plan, _: &mut Random| {
        plan.conditions.nodes = vec![0, 1, 2, 3];
        plan.variables.push(("MPIR_CVAR_RMA_LISTED_RANKS", "3"));
    };
    explore((50, 4..=4), &["windows by message", "windows by NIC"], unlisted, |rank, parts: &Parts| {
        let (window, me, partner) = (Window::create(rank, parts, 8), rank.me, rank.me ^ 1);
        rank.call(|cx| sync::lock_all(cx, window.id, true));
        window.put(rank, partner, 0, pattern(me, 8));
        rank.call(|cx| sync::unlock_all(cx, window.id));
        rank.barrier();
        assert_eq!(window.part(me).to_vec(), pattern(partner, 8));
        let known: Vec<_> = rank.call(|cx| Ok(cx.window(window.id).targets().iter().map(|(rank, _)| rank).collect()));
        assert_eq!(known, [me & 2, me | 1]);
        window.free(rank);
    });
}
