//! What the examples in packaging/container ask of PostgreSQL, and the warning of a copy in a
//! container. A namespace with a host name of its own stands in for the container.

use std::fs;

use harness::{
    Config, Daemon, Server, Signal, Stage, Stop, eventually, output, repository, unprivileged,
};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join("packaging/container").join(file)).unwrap()
}

/// The rest of the line that starts with `start`.
fn after<'a>(text: &'a str, start: &str) -> &'a str {
    text.lines().find_map(|line| line.trim().strip_prefix(start)).unwrap()
}

const WORKER: &str = "SELECT (snowflake_decode(snowflake_nextval())).worker_id";

#[test]
fn the_command_and_the_init_script_of_the_compose_file_give_ids() {
    let compose = read("compose.yaml");
    let arguments = after(&compose, "command: [postgres, ").trim_end_matches(']').split(", ");
    let server = arguments
        .fold(Config::default().unset("snowflake_id.worker_id"), Config::argument)
        .empty()
        .start();
    server.connect().run(&read("init.sql"));
    assert_eq!(server.connect().text(WORKER), "1");
}

const QUIET: &str = "t|";

fn stopped_before_its_first_id() -> Server {
    let mut server = Server::start();
    server.stop(Stop::Fast);
    fs::remove_file(server.data_dir().join("snowflake_id.origin")).unwrap();
    server
}

/// Runs the stopped server under this host name, draws an ID, and returns the status.
fn status_in_container(server: &Server, host_name: &str) -> String {
    let mut container = unprivileged("unshare");
    container.args(["--user", "--map-current-user", "--keep-caps", "--uts", "sh", "-c"]);
    container.arg(r#"hostname "$0" && exec "$@""#).arg(host_name);
    container.arg(Stage::current().bindir().join("postgres")).arg("-D").arg(server.data_dir());
    let log = server.dir().join("log");
    let mut container = Daemon::spawn(&mut container, &log);
    container.wait_until("the server answers", &log, || server.try_connect("").is_ok());

    let mut conn = server.connect();
    assert_eq!(
        conn.text("SELECT pg_read_file('/proc/sys/kernel/hostname', 0, 64)").trim(),
        host_name
    );
    conn.next_id();
    let status = conn.text("SELECT ready, reason FROM snowflake_status");
    container.signal(Signal::SIGINT);
    eventually("the server stops", || !server.data_dir().join("postmaster.pid").exists());
    status
}

fn edit_note(server: &Server, edit: impl FnOnce(&str) -> String) {
    let file = server.data_dir().join("snowflake_id.origin");
    let old = fs::read_to_string(&file).unwrap();
    let new = edit(&old);
    assert_ne!(old, new);
    fs::write(file, new).unwrap();
}

/// What the note looks like after a reboot, or in a snapshot of the disk on another machine.
fn forget_boot(server: &Server) {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    edit_note(server, |note| note.replace(boot.trim(), "another-boot"));
}

#[test]
fn a_container_that_is_created_again_is_no_copy_but_a_copy_of_its_volume_is() {
    let server = stopped_before_its_first_id();
    for host_name in ["3f2a9c81d0be", "b71e04c5a9d3", "09cd6e2f7a41"] {
        assert_eq!(status_in_container(&server, host_name), QUIET);
    }

    let copy = "mv data original && cp -a original data";
    output(unprivileged("sh").args(["-c", copy]).current_dir(server.dir()));
    assert!(status_in_container(&server, "5d88b2e61c07").contains("may be a copy"));
}

#[test]
fn the_compose_file_tells_a_reboot_from_a_snapshot_on_another_machine() {
    assert!(after(&read("compose.yaml"), "hostname: ").starts_with("${HOSTNAME:?"));
    let server = stopped_before_its_first_id();
    assert_eq!(status_in_container(&server, "machine"), QUIET);
    forget_boot(&server);
    assert_eq!(status_in_container(&server, "machine"), QUIET);
    forget_boot(&server);
    assert!(status_in_container(&server, "other-machine").contains("on another host"));
}

#[test]
fn a_note_of_release_1_1_0_still_opens() {
    let server = stopped_before_its_first_id();
    status_in_container(&server, "first");
    edit_note(&server, |note| format!("{}}}", note.split_once(r#","volume""#).unwrap().0));
    assert!(status_in_container(&server, "second").contains("on another host"));
    assert_eq!(status_in_container(&server, "first"), QUIET);
    assert_eq!(status_in_container(&server, "second"), QUIET);
}
