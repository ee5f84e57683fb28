//! Timing that holds up on a noisy machine: contenders take turns, round after round.

use std::time::{Duration, Instant};

use harness::{Config, Conn, Server};

/// A server that writes and caches as one in production does.
pub fn production() -> Config {
    Config::default()
        .set("fsync", "on")
        .set("shared_buffers", "2GB")
        .set("max_wal_size", "16GB")
        .set("checkpoint_timeout", "1h")
        .set("jit", "off")
}

/// Creates the functions of `floor.c`.
pub fn create_yardsticks(server: &Server) {
    let library = server.compile_extension("bench/floor.c");
    let library = library.display();
    server.connect().run(&format!(
        "CREATE FUNCTION floor_call() RETURNS bigint AS '{library}' LANGUAGE c;
         CREATE FUNCTION time_call(regprocedure, oid) RETURNS bigint AS '{library}' LANGUAGE c"
    ));
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The process's own memory, without the shared buffers that it has touched.
pub fn private_kb(pid: i32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Every sample of each of `contenders`, after a round to warm up. The order turns each round.
pub fn interleave(
    rounds: usize,
    contenders: usize,
    mut sample: impl FnMut(usize) -> f64,
) -> Vec<Vec<f64>> {
    let mut samples = vec![Vec::new(); contenders];
    for round in 0..=rounds {
        for contender in (0..contenders).map(|turn| (turn + round) % contenders) {
            let value = sample(contender);
            samples[contender].extend((round > 0).then_some(value));
        }
    }
    samples
}

pub fn least(samples: &[f64]) -> f64 {
    samples.iter().copied().fold(f64::INFINITY, f64::min)
}

pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: &[f64]) -> f64 {
    quantile(samples, 0.5)
}

/// Nanoseconds per call of each expression, less the query around it. Each names its connection
/// by position, so that differently configured servers can take turns too.
pub fn call_costs(conns: &mut [Conn], calls: &[(usize, &str)]) -> Vec<f64> {
    const ROWS: u32 = 250_000;
    // On a shared core, whole seconds run at half speed. Each contender needs a round that does not.
    const ROUNDS: usize = 24;
    let samples = interleave(ROUNDS, calls.len() + 1, |contender| {
        let (conn, call) = calls.get(contender).copied().unwrap_or((0, "1"));
        let sql = format!("SELECT count({call}) FROM (SELECT generate_series(1, {ROWS})) g");
        let took = seconds(|| conns[conn].run(&sql));
        if call.contains("snowflake_") {
            // The burst ran ahead of the clock. Rest, or the next would measure the layout's rate.
            std::thread::sleep(Duration::from_millis(u64::from(ROWS) / 4096));
        }
        took * 1e9 / f64::from(ROWS)
    });
    let query = least(&samples[calls.len()]);
    samples[..calls.len()].iter().map(|samples| least(samples) - query).collect()
}
