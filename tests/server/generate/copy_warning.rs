//! A server with a fixed worker ID warns when it may be a copy, and goes on generating.

use harness::{Config, Server, Stop};

const STATUS: &str = "SELECT ready, reason FROM snowflake_status";

fn warnings(server: &Server) -> usize {
    server.log().matches("LOG:  this server may be a copy").count()
}

#[test]
fn a_clone_warns_until_it_has_its_own_worker_id() {
    // The origin has never generated, like an image that servers are made from.
    let mut origin = Server::start();
    let mut clone = Config::default().start_clone_of(&origin);
    for _ in 0..3 {
        clone.connect().next_id();
    }
    let warned = "t|this server may be a copy: worker ID 1 was in use in another data directory";
    assert_eq!((clone.connect().text(STATUS).as_str(), warnings(&clone)), (warned, 1));
    assert!(clone.log().contains(&origin.data_dir().display().to_string()));

    clone.restart(Stop::Fast);
    assert_eq!((clone.connect().text(STATUS).as_str(), warnings(&clone)), (warned, 2));
    clone.set("snowflake_id.worker_id", "2");
    assert_eq!(clone.connect().text(STATUS), "t|");

    origin.restart(Stop::Immediate);
    assert_eq!((origin.connect().text(STATUS).as_str(), warnings(&origin)), ("t|", 0));
}

#[test]
fn a_promoted_standby_warns_until_a_superuser_accepts_its_worker_id() {
    let primary = Server::start();
    primary.connect().run("CREATE ROLE app LOGIN");
    let own_number =
        Config::default().set("snowflake_id.worker_id", "2").start_standby_of(&primary);
    let mut heir = Config::default().start_standby_of(&primary);
    own_number.promote();
    heir.promote();
    assert_eq!(own_number.connect().text(STATUS), "t|");
    assert!(heir.connect().text(STATUS).contains("may be a copy"));

    let accept = "SELECT snowflake_accept_worker_id()";
    assert_eq!(heir.connect_with("user=app").fails(accept).code().code(), "42501");
    heir.connect().run(accept);
    heir.restart(Stop::Fast);
    assert_eq!(heir.connect().text(STATUS), "t|");

    heir.set("snowflake_id.worker_id", "-1");
    heir.connect().refuses(accept, "55000", "no fixed worker ID");
}
