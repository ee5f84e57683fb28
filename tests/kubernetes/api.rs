//! Kubernetes' service accounts, rights and paged lists.

use harness::{Config, Kubernetes, Load, Store, assert_unique, eventually, repository};

/// A new server with this TTL would wait for two hours after any sign of lost data.
fn patient(url: &str) -> Config {
    Config::leased(url).set("snowflake_id.lease_ttl", "1h")
}

#[test]
fn a_pod_finds_its_api_server_and_follows_its_token() {
    let kubernetes = Kubernetes::start();
    let config = Config::leased(&format!("kubernetes:///shop?{}", kubernetes.url_options()))
        .variable("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .variable("KUBERNETES_SERVICE_PORT", &kubernetes.port().to_string());
    let server = config.set("cluster_name", "orders").start_accepting();
    assert_eq!(server.leased_worker(), 0);
    assert!(kubernetes.kubectl("get lease snowflake-id.default.0.0").contains("(orders)"));

    // A new account of the same name does not take the old one's tokens.
    kubernetes.kubectl("delete serviceaccount snowflake-id");
    kubernetes.kubectl("create serviceaccount snowflake-id");
    server.shows_lease_error("refused the token");
    kubernetes.renew_token();
    server.leased_worker();
}

#[test]
fn every_verb_of_the_shipped_role_is_needed() {
    let (kubernetes, verbs) = (Kubernetes::start(), ["list", "create", "update"]);
    for lacking in verbs {
        let others: Vec<_> = verbs.into_iter().filter(|&verb| verb != lacking).collect();
        let rbac = Kubernetes::shipped_rbac().replace(&verbs.join(", "), &others.join(", "));
        kubernetes.submit("apply", &rbac);
        let server = Config::leased(&kubernetes.url()).set("snowflake_id.lease_namespace", lacking);
        server.start().wait_for_reason(&format!("cannot {lacking} resource"));
    }
}

#[test]
fn a_pool_of_several_pages_is_read_whole() {
    let kubernetes = Kubernetes::start();
    let held = |worker: u32| {
        let record = r#"{"version":1,"owner":"x","label":"x","floor":0,"ceiling":0,"expires":9000000000000,"writes":1}"#;
        format!(
            "apiVersion: coordination.k8s.io/v1\nkind: Lease\nmetadata:\n  \
             name: snowflake-id.default.0.{worker}\n  \
             labels: {{snowflake-id/pool: default.0, snowflake-id/worker: '{worker}'}}\n  \
             annotations: {{snowflake-id/record: '{record}'}}\n---\n"
        )
    };
    // By name, 99 is the last of these, and only the pool's object comes after it.
    kubernetes.submit("create", &(0..300).map(held).collect::<String>());
    let server = patient(&kubernetes.url()).pool(1024).start_accepting();
    let worker = "SELECT worker_id FROM snowflake_status";
    eventually("the next number is leased", || server.connect().text(worker) == "300");
}

#[test]
fn objects_that_a_backup_tool_brings_back_are_waited_out() {
    let mut kubernetes = Kubernetes::start();
    let _holder = patient(&kubernetes.url()).start_accepting();
    let backup = kubernetes.kubectl("get leases -o yaml");
    kubernetes.lose_everything();
    let is_assigned =
        |line: &&str| ["uid:", "resourceVersion:"].iter().any(|n| line.trim().starts_with(n));
    let lines: Vec<_> = backup.lines().filter(|line| !is_assigned(line)).collect();
    kubernetes.submit("create", &lines.join("\n"));
    patient(&kubernetes.url()).start().wait_for_reason("waiting out a store");
}

/// The operator is not run. It names the pods' service account after the cluster.
#[test]
fn the_instances_of_the_cloudnative_pg_example_never_share_a_number() {
    let example = repository().join("packaging/container/cloudnative-pg.yaml");
    let example = std::fs::read_to_string(example).unwrap();
    let (cluster, binding) = example.split_once("\n---\n").unwrap();
    let value = |key: &str| cluster.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap();

    let kubernetes = Kubernetes::start();
    kubernetes.kubectl(&format!("create serviceaccount {}", value("name: ")));
    kubernetes.submit("create", binding);
    kubernetes.use_account(value("name: "));
    let url = format!("{}?{}", value("snowflake_id.lease_url: "), kubernetes.url_options());
    let config = Config::default()
        .unset("snowflake_id.worker_id")
        .set(
            "shared_preload_libraries",
            value("shared_preload_libraries: ").trim_matches(['[', ']']),
        )
        .set("snowflake_id.lease_url", &url)
        .variable("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .variable("KUBERNETES_SERVICE_PORT", &kubernetes.port().to_string());
    let primary = config.clone().empty().start();
    primary.connect().run(value("- "));
    primary.accept_store();

    // The operator promotes one standby. The other stands for a cluster restored from a backup.
    let standbys = [(); 2].map(|()| config.clone().start_standby_of(&primary));
    let servers = [&primary, &standbys[0], &standbys[1]];
    let mut workers = vec![primary.leased_worker()];
    for standby in &standbys {
        standby.promote();
        workers.push(standby.leased_worker());
        assert_eq!(standby.connect().text("SELECT ready, reason FROM snowflake_status"), "t|");
    }
    assert_eq!(workers, [0, 1, 2]);
    let loads = servers.map(|server| Load::trickle(&server.conninfo()));
    loads.iter().for_each(Load::flows);
    assert_unique(loads);
}
