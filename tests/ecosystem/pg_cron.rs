//! Jobs of the real pg_cron, such as the scheduling recipe of docs/partitions.md.

use harness::{Config, Redis, Stop, blocks_run_by, eventually};

const PAGE: &str = "docs/partitions.md";

#[test]
fn pg_cron_keeps_partitions_ahead() {
    // Jobs run as background workers, so they open no connection.
    let mut server = Config::default()
        .set("shared_preload_libraries", "pg_cron")
        .set("cron.use_background_workers", "on")
        .start();
    let mut conn = server.connect();
    conn.run(
        "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_nextval())
             PARTITION BY RANGE (id);
         CREATE TABLE expired PARTITION OF events
             FOR VALUES FROM (0) TO (snowflake_min_id('2020-01-01Z'));
         INSERT INTO events VALUES (snowflake_min_id('2019-01-01Z'))",
    );
    let insert = "INSERT INTO events VALUES (DEFAULT), (snowflake_min_id(now() + '3 months'))";
    assert!(conn.fails(insert).message().contains("no partition"));

    for recipe in blocks_run_by(PAGE, "pg_cron_keeps_partitions_ahead") {
        conn.run(&recipe);
    }
    // Rather than wait up to an hour, make the job due at the next start.
    conn.run("SELECT cron.alter_job(jobid, schedule => '@reboot') FROM cron.job");
    server.restart(Stop::Fast);

    let mut conn = server.connect();
    let outcome = "SELECT status FROM cron.job_run_details
                   WHERE end_time IS NOT NULL ORDER BY runid DESC LIMIT 1";
    eventually("the job has run", || !conn.text(outcome).is_empty());
    assert_eq!(conn.text(outcome), "succeeded");
    conn.run(insert);
    assert_eq!(conn.text("SELECT count(*) FROM events; SELECT count(*) FROM expired"), "2\n1");
}

#[test]
fn a_job_that_never_hears_of_a_reload_does_not_bring_the_old_settings_back() {
    let redis = Redis::start();
    let mut server = Config::default()
        .set("shared_preload_libraries", "pg_cron, snowflake_id")
        .set("cron.use_background_workers", "on")
        .start();
    server.connect().run(
        "CREATE EXTENSION pg_cron; CREATE TABLE go (); CREATE TABLE drawn (url text, id bigint);
         SELECT cron.schedule('@reboot', $job$
             DO $$ BEGIN WHILE NOT EXISTS (TABLE go) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$;
             INSERT INTO drawn SELECT current_setting('snowflake_id.counter_url'), snowflake_nextval()
             WHERE snowflake_daily_nextval('order') > 0
         $job$)",
    );
    server.restart(Stop::Fast);
    let mut conn = server.connect();
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("the job has begun", || conn.text(waiting) == "1");

    server.set("snowflake_id.worker_id", "7");
    server.set("snowflake_id.counter_url", &redis.url());
    conn.run("SELECT pg_sleep(1.5); INSERT INTO go DEFAULT VALUES");
    let drawn = "SELECT url, (snowflake_decode(id)).worker_id FROM drawn";
    eventually("the job has drawn", || !conn.text(drawn).is_empty());
    assert_eq!(conn.text(drawn), "|7", "the job has the old settings, and goes by the new");
    assert!(redis.command(&["KEYS", "*"]).contains("id:counter:order:"));
}
