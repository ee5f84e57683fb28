use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn redis(text: &str) -> RedisUrl {
    text.parse().unwrap()
}

fn zookeeper(text: &str) -> ZooKeeperUrl {
    match text.parse() {
        Ok(StoreUrl::ZooKeeper(url)) => url,
        other => panic!("{text} gave {other:?}"),
    }
}

fn login(user: &str, password: &str) -> Option<Login> {
    Some(Login { user: user.into(), password: Password::Typed(password.into()) })
}

#[test]
fn spellings_of_one_url_are_equal() {
    let plain = redis("redis://cache:6379/0");
    for text in ["redis://cache", " REDIS://Cache/ ", "valkey://cache:6379", "redis://:@cache"] {
        assert_eq!(redis(text), plain, "{text}");
    }
    let plain = zookeeper("zookeeper://a:2181,b:2181/ids/prod");
    for text in ["zk://a,b/ids/prod/", "ZooKeeper://a, b//ids//prod", "zk://a,b/%69ds/prod"] {
        assert_eq!(zookeeper(text), plain, "{text}");
    }
}

#[test]
fn every_part_is_read() {
    let url = redis("rediss://app:p%40ss@[::1]:7000/3?cacert=/ca.pem&cert=/c.pem&key=/k%20.pem");
    assert_eq!(url.login, login("app", "p@ss"));
    assert_eq!((url.address.to_string().as_str(), url.database), ("[::1]:7000", 3));
    let identity = Some(("/c.pem".into(), "/k .pem".into()));
    assert_eq!(url.tls, Some(TlsFiles { cacert: Some("/ca.pem".into()), identity }));
    assert_eq!(redis("redis://secret@cache").login, login("", "secret"));

    let url = zookeeper("zookeeper://app:secret@a:1,[::1]/ids");
    assert_eq!((url.login, url.path.as_str()), (login("app", "secret"), "/ids"));
    let ensemble: Vec<_> = url.ensemble.iter().map(Address::to_string).collect();
    assert_eq!(ensemble, ["a:1", "[::1]:2181"]);
    assert_eq!(zookeeper("zookeeper://a").path, "/snowflake_id");
}

#[test]
fn a_password_may_be_in_a_file() {
    let in_file =
        |user: &str| Some(Login { user: user.into(), password: Password::File("/f".into()) });
    assert_eq!(redis("redis://cache?password_file=/f").login, in_file(""));
    assert_eq!(redis("redis://app@cache/0?password_file=/f").login, in_file("app"));
    assert_eq!(zookeeper("zk://app:@a?Password-File=/f").login, in_file("app"));
    let Ok(StoreUrl::Etcd(etcd)) = "etcds://app@a,b:1?password_file=/f".parse() else { panic!() };
    assert_eq!((etcd.login, etcd.endpoints[0].port), (in_file("app"), 2379));
}

#[test]
fn postgresql_uris_are_read_as_libpq_reads_them() {
    let read = |text: &str| match text.parse() {
        Ok(StoreUrl::Postgres(url)) => {
            let hosts = url.hosts.iter().map(|host| format!("{}:{}", host.name, host.port));
            let hosts = hosts.collect::<Vec<_>>().join(",");
            format!("{} {hosts} {} {:?}", url.user, url.database, url.ssl_mode)
        }
        other => panic!("{text} gave {other:?}"),
    };
    for (text, meaning) in [
        ("postgresql://app@db", "app db:5432 app Prefer"),
        ("Postgres://app:p%2Fw@a:1,[::1]/ids?ssl=true", "app a:1,::1:5432 ids Require"),
        ("postgresql:///ids?host=a,b&port=7&user=me@shop", "me@shop a:7,b:7 ids Prefer"),
        ("postgresql://app@%2Frun%2Fpg/ids?sslmode=disable", "app /run/pg:5432 ids Disable"),
        ("postgresql://app@:9/x?host=/run/pg&dbname=ids", "app /run/pg:9 ids Prefer"),
        ("postgresql://app@?hostaddr=127.0.0.1&connect_timeout=3", "app 127.0.0.1:5432 app Prefer"),
        ("postgresql://app@db?sslmode=require&sslrootcert=/ca", "app db:5432 app VerifyCa"),
        ("postgresql://app@db?sslrootcert=system", "app db:5432 app VerifyFull"),
    ] {
        assert_eq!(read(text), meaning, "{text}");
    }
}

#[test]
fn the_pods_own_token_goes_only_to_its_own_cluster() {
    let token_of = |text: &str| match text.parse() {
        Ok(StoreUrl::Kubernetes(url)) => (url.token_file, url.tls.cacert),
        other => panic!("{text} gave {other:?}"),
    };
    let own = |file| Some(Path::new("/var/run/secrets/kubernetes.io/serviceaccount").join(file));
    assert_eq!(token_of("kubernetes:///shop"), (own("token"), own("ca.crt")));
    assert_eq!(token_of("kubernetes://api:6443/shop"), (None, None));
    assert_eq!(token_of("k8s://api/Shop/?token_file=/t"), (Some("/t".into()), None));
}

#[test]
fn a_bad_url_is_refused_with_its_cause() {
    let long = format!("redis://{}", "a".repeat(MAX_BYTES));
    for (text, cause) in [
        ("cache:6379", "must start with"),
        ("http://cache", "must start with"),
        ("redis://", "a host must be"),
        ("redis://::1", "a host must be"),
        ("redis://cache:70000", "a port must be"),
        ("redis://a,b", "one host"),
        ("redis://cache/ids", "database's number"),
        ("redis://cache?cacert=x", "only rediss://"),
        ("rediss://cache?insecure", "the options are"),
        ("rediss://cache?cert=x", "go together"),
        ("redis://:%ff@cache", "%25"),
        ("zookeeper://a,,b", "a host must be"),
        ("zookeeper://secret@a", "a user and a password"),
        ("zookeeper://a/ids/../x", "the path may hold no"),
        ("redis://:a@cache?password_file=/f", "not both"),
        ("etcd://a?cacert=x", "only etcds://"),
        ("etcd://a?password_file=/f", "a user and a password"),
        ("kubernetes://shop", "kubernetes:///NAMESPACE"),
        ("kubernetes:///shop/../secrets", "must be a namespace"),
        ("kubernetes://u:p@api/shop", "token_file"),
        ("postgresql://db/leases", "name a role"),
        ("postgresql://app@/leases", "name a host"),
        ("postgresql://app:12/3@db/leases", "%2F"),
        ("postgresql://app@a,b/x?port=1,2,3", "each host"),
        ("postgresql://app@db?sslmode=on", "sslmode must be"),
        ("postgresql://app@db?sslmode=verify-ca", "needs sslrootcert"),
        ("postgresql://app@db?sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("postgresql://app@db?sslmode=disable&ssl=true", "need sslmode=require"),
        ("postgresql://app@db?sslnegotiation=direct", "need sslmode=require"),
        ("postgresql://app@db?ssl=1", "ssl must be"),
        ("postgresql://app@db?sslcrl=/f", "the options are"),
        (&long, "longer than"),
    ] {
        let error = text.parse::<StoreUrl>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    assert!("zookeeper://a".parse::<RedisUrl>().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_password_is_read_as_typed(password in "[^%]{1,30}") {
        let url = redis(&format!("redis://app:{password}@cache/1"));
        prop_assert_eq!(url.login, login("app", &password));
        prop_assert_eq!(url.address.host, "cache");
    }

    #[test]
    fn no_text_panics_or_shows_its_password(
        scheme in "redis|rediss|zookeeper|etcds|kubernetes|.{0,3}",
        before in "[]\\[:/@?&=,%#a1é]{0,6}",
        after in "([]\\[:/@?&=,%#a1é .]|cert=|key=|%2F|::1){0,12}",
    ) {
        let parsed = format!("{scheme}://app:{before}SECRET{before}@{after}").parse::<StoreUrl>();
        let shown = format!("{parsed:?}");
        prop_assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
        let as_uri = format!("postgresql://app:{before}SECRET{before}@{after}").parse::<StoreUrl>();
        let shown = format!("{:?}", as_uri.err());
        prop_assert!(!shown.to_uppercase().contains("SECRET"), "{shown}");
    }
}
