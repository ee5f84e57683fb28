//! Three servers compete for two numbers, at full speed and under random faults.
//!
//! `make soak` sets `SOAK_SECONDS` and `SOAK_IDS`. `SOAK_SEED` picks the faults.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{
    Config, Load, Proxy, Server, Signal, Stop, Store, assert_unique, eventually, signal,
};

harness::on_stores!([on_redis Redis, on_zookeeper ZooKeeper, on_postgresql PostgresStore, on_etcd Etcd,
    on_kubernetes Kubernetes]: random_faults_cause_no_duplicate);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    CutOff,
    FreezeWorker,
    TerminateWorker,
    LoseReply,
    Restart,
    Kill,
    MoveClock,
    PauseStore,
    EmptyStore,
    OldSnapshot,
}

const FAULTS: [Fault; 10] = {
    use Fault::*;
    [
        CutOff,
        FreezeWorker,
        TerminateWorker,
        LoseReply,
        Restart,
        Kill,
        MoveClock,
        PauseStore,
        EmptyStore,
        OldSnapshot,
    ]
};

struct Fleet<S> {
    servers: [Server; 3],
    proxies: [Proxy; 3],
    store: S,
}

impl<S: Store> Fleet<S> {
    fn start() -> Self {
        let store = S::start();
        let proxies = [(); 3].map(|()| Proxy::to(store.port()));
        let servers = [0, 1, 2].map(|n| {
            let config = Config::leased(&store.url_at(proxies[n].port())).pool(2);
            // Only one, as a clock that can be moved is slow to read.
            if n == 0 { config.clock("+0") } else { config }.start()
        });
        Self { servers, proxies, store }
    }

    fn suffer(&mut self, fault: Fault, rng: &mut Rng) {
        let victim = rng.usize(..self.servers.len());
        let (server, proxy) = (&mut self.servers[victim], &self.proxies[victim]);
        // Some outages are shorter than the lease, and some longer.
        let outage = Duration::from_millis(rng.u64(300..4000));
        match fault {
            Fault::CutOff => {
                proxy.cut();
                sleep(outage);
                proxy.heal();
            }
            Fault::FreezeWorker => {
                let pid = server.lease_worker_pid();
                signal(pid, Signal::SIGSTOP);
                sleep(outage);
                signal(pid, Signal::SIGCONT);
            }
            Fault::TerminateWorker => server.replace_lease_worker(),
            Fault::LoseReply => proxy.lose_reply_to(S::is_lease_write),
            Fault::Restart => server.restart(Stop::Fast),
            Fault::Kill => server.restart(Stop::Kill),
            // Within the TTL, which the promise asks for once a store has lost data.
            Fault::MoveClock => {
                self.servers[0].move_clock(&format!("{:+.3}", rng.f64() * 1.8 - 0.9))
            }
            Fault::PauseStore => {
                self.store.pause();
                sleep(outage);
                self.store.resume();
            }
            // The victim cannot claim its number again, and goes on to the end of its lease.
            Fault::EmptyStore | Fault::OldSnapshot => {
                proxy.cut();
                if fault == Fault::EmptyStore {
                    self.store.restart_empty();
                } else {
                    self.store.restart_from_snapshot();
                }
                sleep(outage);
                proxy.heal();
            }
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn random_faults_cause_no_duplicate<S: Store>() {
    let (seconds, ids) = (setting("SOAK_SECONDS", 0), setting("SOAK_IDS", 1_000_000));
    let seed = setting("SOAK_SEED", 1);
    let mut rng = Rng::with_seed(seed);
    let mut fleet = Fleet::<S>::start();
    let loads = fleet.servers.each_ref().map(|server| Load::flood(&server.conninfo()));
    let drawn = || loads.iter().map(Load::drawn).sum::<u64>();
    let recover = || {
        let before = drawn();
        eventually("the fleet generates", || drawn() > before + 100_000);
    };
    recover();

    let (start, mut suffered) = (Instant::now(), BTreeMap::<Fault, u32>::new());
    while suffered.is_empty() || start.elapsed().as_secs() < seconds || drawn() < ids {
        fleet.store.take_snapshot();
        let mut faults = FAULTS;
        rng.shuffle(&mut faults);
        for fault in faults {
            fleet.suffer(fault, &mut rng);
            *suffered.entry(fault).or_default() += 1;
            recover();
        }
    }

    let leases: usize =
        fleet.servers.iter().map(|server| server.log().matches("leased worker ID").count()).sum();
    let shares = loads.each_ref().map(Load::drawn);
    let unique = assert_unique(loads);
    let (store, took) = (std::any::type_name::<S>(), start.elapsed().as_secs());
    println!(
        "{store}, seed {seed}: {unique} IDs {shares:?} in {took} s, {leases} leases, {suffered:?}"
    );
    assert!(leases > fleet.servers.len(), "the numbers never changed hands");
}
