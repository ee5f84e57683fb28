//! Reloads and shutdowns, whatever the store does.

use std::fs;
use std::process::Command;

use harness::{Member, Signal, Stop, Store, assert_no_duplicate, eventually, output};

on_every_store!(two_hundred_reloads_do_no_harm, a_fast_shutdown_does_not_wait_for_the_store);

/// The kernel may give a signal to any of these, and PostgreSQL's handlers bear only the main one.
fn threads_that_take(pid: i32, signal: Signal) -> Vec<String> {
    let takes_it = |thread: &fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).unwrap_or_default();
        let blocked = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t"));
        blocked.is_some_and(|mask| {
            u64::from_str_radix(mask, 16).unwrap() >> (signal as u32 - 1) & 1 == 0
        })
    };
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().filter(takes_it);
    threads.map(|thread| thread.file_name().into_string().unwrap()).collect()
}

fn two_hundred_reloads_do_no_harm<S: Store>() {
    let store = S::start();
    let member = Member::start_with(&store, |config| config.pool(8));
    member.load.flows();
    let (server, pid) = (&member.server, member.server.lease_worker_pid());
    let open = |what| fs::read_dir(format!("/proc/{pid}/{what}")).map_or(0, Iterator::count);
    let (threads, files) = (open("task"), open("fd"));
    let programs = || output(Command::new("pgrep").args(["-P", &pid.to_string()])).lines().count();
    assert!(threads > 1);
    assert_eq!(threads_that_take(pid, Signal::SIGHUP), [pid.to_string()]);

    for reload in 0..200 {
        // Every fifth starts a new lease, with a new client.
        match reload % 10 {
            0 => server.set("snowflake_id.lease_workers", "9"),
            5 => server.set("snowflake_id.lease_workers", "8"),
            _ => server.reload(),
        }
    }
    member.load.flows();
    assert!(server.log().matches("leased worker ID").count() > 1);
    assert_eq!(server.lease_worker_pid(), pid);
    eventually("the old clients are gone", || {
        open("task") <= threads + 1 && open("fd") <= files + 1 && programs() == 1
    });
    assert_no_duplicate([member]);
}

fn a_fast_shutdown_does_not_wait_for_the_store<S: Store>() {
    let store = S::start();
    let mut member = Member::start(&store);
    member.load.flows();

    store.pause();
    eventually("the store hangs", || member.server.log().contains("store unreachable"));
    member.server.stop(Stop::Fast);
    assert!(member.server.log().contains("database system is shut down"));
}
