//! The cost of one call, beside the alternatives and beside the least that is possible.

use crate::editions::start_with_peers;
use crate::measure::{call_costs, create_yardsticks};
use crate::report::Report;
use crate::report::Target::AtMost;

const SET_UP: &str = "
    CREATE SEQUENCE cached CACHE 1000;
    CREATE FUNCTION plpgsql_id() RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        tick bigint := date_part('epoch', clock_timestamp()) * 1000 - 1288834974657;
    BEGIN
        RETURN tick << 22 | 1 << 12 | nextval('plain') % 4096;
    END $$";

pub fn run(report: &mut Report) {
    let (server, peers) = start_with_peers();
    let mut conn = server.connect();
    conn.run(SET_UP);
    create_yardsticks(&server);
    let mut calls = vec![
        "snowflake_nextval()",
        "snowflake_nextval('pgedge')",
        "floor_call()",
        "nextval('plain')",
        "nextval('cached')",
        "plpgsql_id()",
        "gen_random_uuid()",
    ];
    calls.extend((conn.major_version() >= 18).then_some("uuidv7()"));
    calls.extend(peers.iter().map(|peer| peer.draw));
    let costs = call_costs(&mut [conn], &calls.iter().map(|&call| (0, call)).collect::<Vec<_>>());
    for (call, cost) in calls.iter().zip(&costs) {
        report.figure(call, *cost, &format!("ns, {:.1} times ours", cost / costs[0]));
    }
    report.check("a call / nextval", costs[0] / costs[3], AtMost(1.0 / 7.0));
    report.check("a call / the floor", costs[0] / costs[2], AtMost(1.2));
    report.check("a call with a layout / one without", costs[1] / costs[0], AtMost(1.2));
}
