//! Jobs of thousands of ranks, of which only some may run.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use super::harness::{Plan, Rank, WORLD, contents, pattern, run};
use super::heap::heap_of_thread;
use crate::bootstrap::{Identity, Job, Launcher, STAND_IN};
use crate::coll::{Call, Collective, Collectives};
use crate::config::Settings;
use crate::error::Result;
use crate::handle::Owner;
use crate::model::Buffer;
use crate::p2p::{Messaging, Mode};
use crate::progress::{Awaited, Progress};
use crate::transport::Links;
use crate::transport::sim::{Conditions, Random};

const EACH: u32 = 8;
const SIZES: [u32; 2] = [1024, 65_536];

fn without_faults(plan: &mut Plan, nodes: Vec<u32>) {
    let drawn = plan.conditions.clone();
    let (delay, preemption) = (Duration::from_micros(2), (0, Duration::ZERO));
    plan.conditions =
        Conditions { nodes, delay, queue: 8, no_room: 0, holding: 0, preemption, has_one_cpu: false, ..drawn };
    (plan.absence, plan.has_progress_threads) = (0, true);
}

fn assert_alike([small, large]: [usize; 2], what: &str) {
    println!("{what}: {small} at {} ranks, and {large} at {}", SIZES[0], SIZES[1]);
    assert!(small > 0 && 10 * small.abs_diff(large) <= small, "{what}: {small} and {large}");
}

/// The launcher of a job's last node. The ranks of other nodes have published what its first has.
struct Store {
    first: u32,
    values: Mutex<HashMap<(String, u32), String>>,
    barrier: Barrier,
    requests: AtomicUsize,
}

struct Client(Identity, Arc<Store>);

impl Client {
    fn ask(&self) -> &Store {
        self.1.requests.fetch_add(1, Relaxed);
        &self.1
    }
}

impl Launcher for Client {
    fn identity(&self) -> &Identity {
        &self.0
    }

    fn hosts(&self) -> Result<Option<Vec<u32>>> {
        self.ask();
        Ok(Some((0..self.0.size).map(|rank| rank / EACH).collect()))
    }

    fn put(&self, key: &str, value: &str) -> Result<()> {
        self.ask().values.lock().unwrap().insert((key.into(), self.0.rank), value.into());
        Ok(())
    }

    fn get(&self, key: &str, rank: u32) -> Result<Option<String>> {
        Ok(self.ask().values.lock().unwrap().get(&(key.into(), rank.max(self.1.first))).cloned())
    }

    fn enter_barrier(&self) -> Result<()> {
        self.ask().barrier.wait();
        Ok(())
    }

    fn has_passed(&self, _: Option<Duration>) -> Result<bool> {
        Ok(true)
    }

    fn finalize(&self) -> Result<()> {
        Ok(())
    }

    fn abort(&self, _: i32) {}
}

#[test]
fn starting_takes_the_same_at_any_size() {
    let settings = &*Box::leak(Box::new(Settings::read(&[("UCX_NET_DEVICES".into(), "lo".into())]).unwrap()));
    let start = |size: u32| {
        let (first, heap) = (size - EACH, AtomicUsize::new(0));
        let values = HashMap::from([(("uw-name".into(), first), "1".into())]).into();
        let store = Arc::new(Store { first, values, barrier: Barrier::new(EACH as usize), requests: 0.into() });
        std::thread::scope(|scope| {
            for rank in first..size {
                let (client, heap) = (Client(Identity { rank, size, job: String::new() }, store.clone()), &heap);
                scope.spawn(move || {
                    STAND_IN.set(Some(Box::leak(Box::new(client))));
                    let (before, mut job) = (heap_of_thread(), Job::learn(settings).unwrap());
                    let links = Links::open(&mut job, settings, None).unwrap();
                    assert!(links.has_network() && links.is_intra_node(first) && !links.is_intra_node(0));
                    heap.fetch_add(heap_of_thread().abs_diff(before), Relaxed);
                });
            }
        });
        [store.requests.load(Relaxed), heap.into_inner()]
    };
    let [small, large] = SIZES.map(start);
    assert_alike([small[0], large[0]], "a node's requests");
    assert_alike([small[1], large[1]], "a node's bytes after joining");
}

#[test]
fn memory_grows_with_the_peers_in_use() {
    let measure = |size: u32| {
        // Each has two peers on its node, and six on others.
        let running: Vec<_> = [0, size / 2, size - 3].into_iter().flat_map(|first| first..first + 3).collect();
        let heap = AtomicUsize::new(0);
        let adjust = |plan: &mut Plan, _: &mut Random| {
            without_faults(plan, running.iter().map(|rank| rank / EACH).collect());
            (plan.conditions.ranks, plan.ends_well) = (running.clone(), false);
            plan.whole_job = Some((0..size).map(|rank| rank / EACH).collect());
        };
        run(1, &(9..=9), &adjust, &|rank: &mut Rank, _: &()| {
            let (me, into) = (rank.me, Buffer::from(rank.region(&[0; 1024])));
            let data = Buffer::from(rank.region(pattern(me, 1024)));
            for shift in (1..9).cycle().take(80) {
                let at = running.binary_search(&(me as u32)).unwrap();
                let [to, from] = [at + shift, at + 9 - shift].map(|at| running[at % 9] as usize);
                let received = rank.receive(from, 0, &into);
                rank.send(to, 0, &data, Mode { blocking: true, ..Mode::default() });
                rank.wait(received);
                assert!(contents(&into) == pattern(from, 1024));
            }
            // Credit has been granted by now, so the last rounds were eager.
            assert!(rank.call(|cx| Ok(cx.engine().stats.out_of_credit)) <= 16);
            rank.stay_away(Duration::from_millis(5));
            heap.fetch_add(heap_of_thread() as usize, Relaxed);
        });
        heap.into_inner()
    };
    // The first run makes what all share.
    measure(SIZES[0]);
    assert_alike(SIZES.map(measure), "the bytes of 9 ranks with 8 peers each");
}

const BLOCK: usize = 1024;

/// Runs an alltoallv on 64 nodes. Returns the most receives and messages that wait at a rank, the most bytes in a backlog,
/// and the packets between nodes.
fn alltoallv_on_64_nodes(algorithm: &'static str) -> [usize; 3] {
    let (size, longest) = (64 * EACH as usize, [const { AtomicUsize::new(0) }; 2]);
    let adjust = |plan: &mut Plan, _: &mut Random| {
        without_faults(plan, (0..size as u32).map(|rank| rank / EACH).collect());
        plan.variables.push(("MPIR_CVAR_ALLTOALLV_INTRA_ALGORITHM", algorithm));
    };
    let counts = run(1, &(size..=size), &adjust, &|rank: &mut Rank, _: &()| {
        let (me, lens) = (rank.me, vec![BLOCK; size]);
        let blocks = |name: &dyn Fn(usize) -> usize| {
            (0..size).map(|peer| pattern(name(peer), BLOCK)).collect::<Vec<_>>().concat()
        };
        let (input, output) = (rank.region(&blocks(&|to| me * size + to)), rank.region(&vec![0; size * BLOCK]));
        rank.call(|cx| {
            let mut collective = Collective::new(cx.comm(WORLD)?.clone());
            *collective.lens() = [lens.clone(), lens];
            for at in (0..size).map(|peer| peer * BLOCK) {
                collective.input(input.part(at, BLOCK).into());
                collective.output(output.part(at, BLOCK).into());
            }
            collective.plan(cx.site(), |send, recv| Call::Alltoallv { send, recv })?;
            let request = cx.engine().requests.create(Owner::Comm(WORLD));
            Collective::start(std::rc::Rc::new(collective.into()), cx.p2p(), request, None);
            cx.wait(
                |_| Awaited::Request(request),
                |cx| {
                    longest[0].fetch_max(cx.p2p().pending().count(), Relaxed);
                    longest[1].fetch_max(cx.engine().backlog_bytes(), Relaxed);
                    cx.engine().requests.is_done(request)
                },
            );
            cx.engine().requests.take(request);
            Ok(())
        });
        assert!(output.to_vec() == blocks(&|from| from * size + me));
    });
    let [messages, backlog] = longest.map(AtomicUsize::into_inner);
    let packets = counts.0["inter-node packets"] as usize;
    println!("{algorithm}: {packets} packets between nodes");
    println!("at most {messages} receives and messages wait at a rank, and {backlog} bytes in its backlog");
    [messages, backlog, packets]
}

#[test]
#[ignore = "`make test-scale` runs it, since it is long"]
fn an_alltoallv_on_64_nodes_joins_its_blocks() {
    let [messages, _, packets] = alltoallv_on_64_nodes("auto");
    // A message for each block would be 64 packets for each pair of nodes.
    assert!(messages <= 3 * 32 && packets <= 10 * 64 * 63);
}

#[test]
#[ignore = "`make test-scale` runs it, since it is long"]
fn an_alltoallv_on_64_nodes_keeps_its_queues_short() {
    let [messages, backlog, _] = alltoallv_on_64_nodes("scattered");
    // A window of 32 receives, and the messages of peers that are up to two windows ahead.
    assert!(messages <= 3 * 32 && backlog <= 32 * 2 * BLOCK);
}
