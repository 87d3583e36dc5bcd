//! The server's side of PMI 1.1, without its sockets: a request line goes in, and what to do comes out.

use std::collections::HashMap;

#[derive(Debug, PartialEq)]
pub enum Action {
    None,
    Reply(String),
    /// The last rank has reached the barrier: send this to all.
    Release(&'static str),
    Abort(i32),
    /// The request is not PMI 1.1.
    Refuse,
}

#[derive(Clone, Copy, Default)]
struct Client {
    appnum: usize,
    /// Between `init` and `finalize`.
    active: bool,
    finalized: bool,
    in_barrier: bool,
    /// Whether the client has passed a barrier since its `init`.
    has_passed_barrier: bool,
    /// Within the lines of a `spawn` request.
    spawning: bool,
}

pub struct Server {
    clients: Vec<Client>,
    universe: Option<usize>,
    waiting: usize,
    values: HashMap<String, String>,
    services: HashMap<String, String>,
}

impl Server {
    /// `appnums` has the index of each rank's program.
    pub fn new(appnums: impl Iterator<Item = usize>, universe: Option<usize>) -> Self {
        let clients: Vec<_> = appnums.map(|appnum| Client { appnum, ..Client::default() }).collect();
        let values = HashMap::from([("PMI_process_mapping".into(), format!("(vector,(0,1,{}))", clients.len()))]);
        Self { universe, clients, waiting: 0, values, services: HashMap::new() }
    }

    pub fn is_active(&self, rank: usize) -> bool {
        self.clients[rank].active
    }

    pub fn has_finalized(&self, rank: usize) -> bool {
        self.clients[rank].finalized
    }

    /// Whether others are in a barrier that `rank` has not reached.
    pub fn is_awaited(&self, rank: usize) -> bool {
        self.waiting > 0 && !self.clients[rank].in_barrier
    }

    /// The MPI function that has brought `rank` into a barrier.
    pub fn waits_in(&self, rank: usize) -> Option<&'static str> {
        let Client { in_barrier, has_passed_barrier, .. } = self.clients[rank];
        in_barrier.then_some(if has_passed_barrier { "MPI_Init or MPI_Finalize" } else { "MPI_Init" })
    }

    /// The greeting for a process that asks to be `rank`, and whether it may.
    pub fn join(&mut self, rank: usize) -> (String, bool) {
        let is_taken = std::mem::replace(&mut self.clients[rank].active, true);
        (format!("cmd=join rc={} rank={rank} size={}\n", u8::from(is_taken), self.clients.len()), !is_taken)
    }

    pub fn handle(&mut self, rank: usize, line: &str) -> Action {
        let field = |key: &str| line.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let text = |key: &str| field(key).unwrap_or("").to_owned();
        let client = &mut self.clients[rank];
        if client.spawning || field("mcmd") == Some("spawn") {
            client.spawning = line.trim() != "endcmd";
            return if client.spawning { Action::None } else { Action::Reply("cmd=spawn_result rc=-1\n".into()) };
        }
        let reply = match field("cmd").unwrap_or("") {
            "init" if field("pmi_version") == Some("1") => {
                client.active = true;
                client.finalized = false;
                client.has_passed_barrier = false;
                "response_to_init pmi_version=1 pmi_subversion=1 rc=0".into()
            }
            "finalize" => {
                client.active = false;
                client.finalized = true;
                "finalize_ack".into()
            }
            "abort" => return Action::Abort(text("exitcode").parse().unwrap_or(1)),
            "get_maxes" => "maxes kvsname_max=256 keylen_max=64 vallen_max=1024".into(),
            "get_appnum" => format!("appnum appnum={}", client.appnum),
            "get_universe_size" => format!("universe_size size={}", self.universe.map_or(-1, |size| size as i64)),
            "get_my_kvsname" => format!("my_kvsname kvsname=kvs_{}_0", std::process::id()),
            "put" => {
                self.values.insert(text("key"), text("value"));
                "put_result rc=0 msg=success".into()
            }
            "get" => match self.values.get(&text("key")) {
                Some(value) => format!("get_result rc=0 msg=success value={value}"),
                None => "get_result rc=-1 msg=key_not_found value=unknown".into(),
            },
            "barrier_in" => return self.enter_barrier(rank),
            "publish_name" if self.services.contains_key(&text("service")) => {
                "publish_result info=ok rc=1 msg=key_already_present".into()
            }
            "publish_name" => {
                self.services.insert(text("service"), text("port"));
                "publish_result info=ok rc=0 msg=success".into()
            }
            "unpublish_name" => match self.services.remove(&text("service")) {
                Some(_) => "unpublish_result info=ok rc=0 msg=success".into(),
                None => "unpublish_result info=ok rc=1 msg=service_not_found".into(),
            },
            "lookup_name" => match self.services.get(&text("service")) {
                Some(port) => format!("lookup_result port={port} info=ok rc=0 msg=success"),
                None => "lookup_result rc=1 msg=service_not_found".into(),
            },
            _ => return Action::Refuse,
        };
        Action::Reply(format!("cmd={reply}\n"))
    }

    fn enter_barrier(&mut self, rank: usize) -> Action {
        if std::mem::replace(&mut self.clients[rank].in_barrier, true) {
            return Action::Refuse;
        }
        self.waiting += 1;
        if self.waiting < self.clients.len() {
            return Action::None;
        }
        self.waiting = 0;
        for client in &mut self.clients {
            client.in_barrier = false;
            client.has_passed_barrier = true;
        }
        Action::Release("cmd=barrier_out\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn replies(server: &mut Server, request: &str, part: &str) -> bool {
        matches!(server.handle(1, request), Action::Reply(line) if line.contains(part))
    }

    #[test]
    fn a_put_is_seen_after_the_barrier() {
        let mut server = Server::new([0, 1].into_iter(), None);
        server.handle(0, "cmd=put kvsname=k key=card value=a=b");
        assert_eq!(server.handle(0, "cmd=barrier_in"), Action::None);
        assert!(server.is_awaited(1) && !server.is_awaited(0));
        assert_eq!(server.handle(1, "cmd=barrier_in"), Action::Release("cmd=barrier_out\n"));
        assert!(!server.is_awaited(1));
        assert!(replies(&mut server, "cmd=get kvsname=k key=card", "value=a=b\n"));
        assert!(replies(&mut server, "cmd=get kvsname=k key=other", "rc=-1"));
    }

    #[test]
    fn the_job_is_described() {
        let mut server = Server::new([0, 1, 1].into_iter(), Some(8));
        assert!(replies(&mut server, "cmd=get_appnum", "appnum=1"));
        assert!(replies(&mut server, "cmd=get_universe_size", "size=8"));
        assert!(replies(&mut server, "cmd=get kvsname=k key=PMI_process_mapping", "value=(vector,(0,1,3))"));
    }

    #[test]
    fn other_protocols_are_refused() {
        let mut server = Server::new([0].into_iter(), None);
        assert_eq!(server.handle(0, "cmd=init pmi_version=2 pmi_subversion=0"), Action::Refuse);
        assert_eq!(server.handle(0, "hello"), Action::Refuse);
    }

    #[test]
    fn a_rank_is_one_process_at_a_time() {
        let mut server = Server::new([0, 0].into_iter(), None);
        assert_eq!(server.join(1), ("cmd=join rc=0 rank=1 size=2\n".into(), true));
        assert!(!server.join(1).1);
        server.handle(1, "cmd=finalize");
        assert!(server.join(1).1);
    }

    const REQUEST: &str = "(m?cmd=(init|finalize|abort|put|get|barrier_in|spawn|(un)?publish_name|lookup_name)|endcmd)?\
        ( ?(pmi_version|key|value|service|port|exitcode|)=?(1|a|-[0-9]{0,12}|.{0,3})){0,3}";

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn damaged_requests_get_one_line_or_a_refusal(requests in prop::collection::vec((0..3usize, REQUEST), 0..30)) {
            let mut server = Server::new([0, 0, 1].into_iter(), None);
            for (rank, request) in requests {
                if let Action::Reply(reply) = server.handle(rank, &request) {
                    prop_assert!(reply.starts_with("cmd=") && reply.find('\n') == Some(reply.len() - 1));
                }
                prop_assert_eq!((0..3).filter_map(|rank| server.waits_in(rank)).count(), server.waiting);
                prop_assert!(server.waiting < 3);
            }
        }
    }
}
