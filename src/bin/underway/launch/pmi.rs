//! The server's side of PMI 1.1, without its sockets: a request line goes in, and what to do comes out.
//! Clients are counted within the host.

use super::message::{Phase, Question};

pub const BARRIER_OUT: &str = "cmd=barrier_out\n";
pub const PUT_RESULT: &str = "cmd=put_result rc=0 msg=success\n";

#[derive(Debug, PartialEq)]
pub enum Action {
    None,
    Reply(String),
    /// Store this, and reply with [`PUT_RESULT`].
    Put(String, String),
    /// Find the answer, and reply with [`reply_to`].
    Ask(Question),
    /// The client has entered the barrier.
    Enter {
        is_last: bool,
    },
    Abort(i32),
    /// Kill this rank, which the client aborts.
    Condemn(usize),
    /// The client has lost its link to this rank.
    Lost(usize),
    /// Print this for the rank.
    Report(String),
    /// The request is not PMI 1.1.
    Refuse,
}

#[derive(Clone, Copy, Default)]
struct Client {
    rank: usize,
    appnum: usize,
    phase: Phase,
    in_barrier: bool,
    /// Whether the client has passed a barrier since its `init`.
    has_passed_barrier: bool,
    /// Within the lines of a `spawn` request.
    spawning: bool,
}

/// What any client may ask about the job.
#[derive(Default)]
pub struct Facts {
    pub name: String,
    pub size: usize,
    pub universe: Option<usize>,
    pub process_mapping: Option<String>,
}

pub struct Server {
    facts: Facts,
    clients: Vec<Client>,
    waiting: usize,
}

pub fn reply_to(question: &Question, answer: Option<&str>) -> String {
    let reply = match (question, answer) {
        (Question::Publish { .. }, Some(_)) => "publish_result info=ok rc=0 msg=success".into(),
        (Question::Publish { .. }, None) => "publish_result info=ok rc=1 msg=key_already_present".into(),
        (Question::Unpublish(_), Some(_)) => "unpublish_result info=ok rc=0 msg=success".into(),
        (Question::Unpublish(_), None) => "unpublish_result info=ok rc=1 msg=service_not_found".into(),
        (Question::Lookup(_), Some(port)) => format!("lookup_result port={port} info=ok rc=0 msg=success"),
        (Question::Lookup(_), None) => "lookup_result rc=1 msg=service_not_found".into(),
        (_, Some(value)) => format!("get_result rc=0 msg=success value={value}"),
        (_, None) => "get_result rc=-1 msg=key_not_found value=unknown".into(),
    };
    format!("cmd={reply}\n")
}

impl Server {
    /// `clients` has each one's rank, and the index of its program.
    pub fn new(clients: impl Iterator<Item = (usize, usize)>, facts: Facts) -> Self {
        let clients = clients.map(|(rank, appnum)| Client { rank, appnum, ..Client::default() }).collect();
        Self { facts, clients, waiting: 0 }
    }

    pub fn phase(&self, client: usize) -> Phase {
        self.clients[client].phase
    }

    /// The MPI function that has brought `client` into a barrier.
    pub fn waits_in(&self, client: usize) -> Option<&'static str> {
        let Client { in_barrier, has_passed_barrier, .. } = self.clients[client];
        in_barrier.then_some(if has_passed_barrier { "MPI_Init or MPI_Finalize" } else { "MPI_Init" })
    }

    /// The greeting for a process that asks to be `client`, and whether it may.
    pub fn join(&mut self, client: usize) -> (String, bool) {
        let Client { rank, phase, .. } = &mut self.clients[client];
        let is_taken = std::mem::replace(phase, Phase::Active) == Phase::Active;
        (format!("cmd=join rc={} rank={rank} size={}\n", u8::from(is_taken), self.facts.size), !is_taken)
    }

    pub fn handle(&mut self, client: usize, line: &str) -> Action {
        let field = |key: &str| line.split(' ').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let text = |key: &str| field(key).unwrap_or("").to_owned();
        if let Some(report) = line.strip_prefix("cmd=report text=") {
            return Action::Report(report.replace(underway::bootstrap::NEWLINE, "\n"));
        }
        let (client, facts) = (&mut self.clients[client], &self.facts);
        if client.spawning || field("mcmd") == Some("spawn") {
            client.spawning = line.trim() != "endcmd";
            return if client.spawning { Action::None } else { Action::Reply("cmd=spawn_result rc=-1\n".into()) };
        }
        let reply = match field("cmd").unwrap_or("") {
            "init" if field("pmi_version") == Some("1") => {
                client.phase = Phase::Active;
                client.has_passed_barrier = false;
                "response_to_init pmi_version=1 pmi_subversion=1 rc=0".into()
            }
            "finalize" => {
                client.phase = Phase::Finalized;
                "finalize_ack".into()
            }
            "abort" => return Action::Abort(text("exitcode").parse().unwrap_or(1)),
            "condemn" => return text("rank").parse().map_or(Action::Refuse, Action::Condemn),
            "lost" => return text("rank").parse().map_or(Action::Refuse, Action::Lost),
            "get_maxes" => "maxes kvsname_max=256 keylen_max=64 vallen_max=1024".into(),
            "get_appnum" => format!("appnum appnum={}", client.appnum),
            "get_universe_size" => format!("universe_size size={}", facts.universe.map_or(-1, |size| size as i64)),
            "get_my_kvsname" => format!("my_kvsname kvsname={}", facts.name),
            "put" => return Action::Put(text("key"), text("value")),
            "get" if field("key") == Some("PMI_process_mapping") => {
                return Action::Reply(reply_to(&Question::Get(text("key")), facts.process_mapping.as_deref()));
            }
            "get" => return Action::Ask(Question::Get(text("key"))),
            "barrier_in" if !client.in_barrier => {
                client.in_barrier = true;
                self.waiting += 1;
                return Action::Enter { is_last: self.waiting == self.clients.len() };
            }
            "publish_name" => {
                let question = Question::Publish { rank: client.rank, service: text("service"), port: text("port") };
                return Action::Ask(question);
            }
            "unpublish_name" => return Action::Ask(Question::Unpublish(text("service"))),
            "lookup_name" => return Action::Ask(Question::Lookup(text("service"))),
            _ => return Action::Refuse,
        };
        Action::Reply(format!("cmd={reply}\n"))
    }

    /// Ends the barrier. Each client is to get [`BARRIER_OUT`].
    pub fn release(&mut self) {
        self.waiting = 0;
        for client in &mut self.clients {
            client.in_barrier = false;
            client.has_passed_barrier = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Ranks 4 to 6 of a job of 9.
    fn server() -> Server {
        let facts =
            Facts { size: 9, universe: Some(8), process_mapping: Some("(vector,0)".into()), ..Facts::default() };
        Server::new([(4, 0), (5, 1), (6, 1)].into_iter(), facts)
    }

    fn replies(server: &mut Server, request: &str, part: &str) -> bool {
        matches!(server.handle(1, request), Action::Reply(line) if line.contains(part))
    }

    #[test]
    fn values_and_the_barrier_go_to_the_caller() {
        let mut server = server();
        assert_eq!(server.handle(0, "cmd=put kvsname=k key=card value=a=b"), Action::Put("card".into(), "a=b".into()));
        let entries = [0, 2, 1].map(|client| server.handle(client, "cmd=barrier_in"));
        assert_eq!(entries, [false, false, true].map(|is_last| Action::Enter { is_last }));
        server.release();
        assert_eq!(server.waits_in(0), None);
        let Action::Ask(question) = server.handle(1, "cmd=get kvsname=k key=card") else { panic!("it asks") };
        assert!(
            reply_to(&question, Some("a=b")).ends_with("value=a=b\n") && reply_to(&question, None).contains("rc=-1")
        );
    }

    #[test]
    fn the_job_is_described() {
        let mut server = server();
        assert!(replies(&mut server, "cmd=get_appnum", "appnum=1"));
        assert!(replies(&mut server, "cmd=get_universe_size", "size=8"));
        assert!(replies(&mut server, "cmd=get kvsname=k key=PMI_process_mapping", "value=(vector,0)"));
    }

    #[test]
    fn other_protocols_are_refused() {
        assert_eq!(server().handle(0, "cmd=init pmi_version=2 pmi_subversion=0"), Action::Refuse);
        assert_eq!(server().handle(0, "hello"), Action::Refuse);
    }

    #[test]
    fn a_rank_is_one_process_at_a_time() {
        let mut server = server();
        assert_eq!(server.join(1), ("cmd=join rc=0 rank=5 size=9\n".into(), true));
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
            let mut server = server();
            for (client, request) in requests {
                let reply = match server.handle(client, &request) {
                    Action::Reply(reply) => reply,
                    Action::Ask(question) => reply_to(&question, None),
                    Action::Enter { is_last: true } => {
                        server.release();
                        BARRIER_OUT.into()
                    }
                    _ => PUT_RESULT.into(),
                };
                prop_assert!(reply.starts_with("cmd=") && reply.find('\n') == Some(reply.len() - 1));
                prop_assert_eq!((0..3).filter_map(|client| server.waits_in(client)).count(), server.waiting);
                prop_assert!(server.waiting < 3);
            }
        }
    }
}
