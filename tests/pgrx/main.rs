//! The manual's way to install with cargo-pgrx, run into a private copy of PostgreSQL.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use harness::{Config, Conn, Redis, Server, Stage, blocks_of, output, repository};

/// The manual's commands, aimed at `pg_config`.
fn commands_of_the_manual(pg_config: &Path) -> String {
    let mut blocks = blocks_of("docs/installing.md").into_iter().map(|block| block.code);
    let code = blocks.find(|code| code.contains("cargo pgrx install")).expect("the commands");
    assert!(code.contains("/path/to/pg_config"), "they would install into a real PostgreSQL");
    let code = code.replace("/path/to/pg_config", pg_config.to_str().unwrap());
    if env::var("PROFILE").as_deref() != Ok("dev") {
        return code;
    }
    code.replace("cargo install", "cargo install --debug")
        .replace(" --release", "")
        .replace("cargo pgrx package", "cargo pgrx package --debug")
}

fn ask(pg_config: &Path, option: &str) -> PathBuf {
    output(Command::new(pg_config).arg(option)).trim().into()
}

/// A copy with none of the extension's files. Its path is fixed, so that cargo can reuse its work.
fn new_copy_of_postgresql() -> Stage {
    let original = PathBuf::from(env::var_os("PG_CONFIG").expect("run this through make"));
    let root = Path::new(&env::var_os("SNOWFLAKE_STAGE").unwrap()).join("pgrx");
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    output(
        Command::new(repository().join("scripts/stage.sh")).arg("create").args([&original, &root]),
    );

    let stage = Stage::at(root);
    let copy = stage.bindir().join("pg_config");
    assert_ne!(ask(&copy, "--pkglibdir"), ask(&original, "--pkglibdir"));
    // Debian's pg_config looks for the headers relative to itself.
    let headers = ask(&copy, "--includedir-server");
    if !headers.exists() {
        fs::create_dir_all(headers.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(ask(&original, "--includedir-server"), headers).unwrap();
    }
    stage
}

fn catalog(conn: &mut Conn) -> Vec<String> {
    let objects = include_str!("../server/install/catalog.sql");
    conn.column(&format!("SELECT objects::text FROM ({objects}) AS objects"))
}

#[test]
fn cargo_pgrx_installs_what_make_does() {
    let stage = new_copy_of_postgresql();
    // A folder of its own keeps cargo-pgrx out of the user's programs, and other builds intact.
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pgrx");
    let path = format!("{}:{}", work.join("bin").display(), env::var("PATH").unwrap());
    let headers = format!("-idirafter {}", repository().join("scripts/include").display());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &commands_of_the_manual(&stage.bindir().join("pg_config"))]);
    shell.current_dir(repository()).env("PATH", path).env("BINDGEN_EXTRA_CLANG_ARGS", headers);
    shell.env("CARGO_INSTALL_ROOT", &work).env("CARGO_TARGET_DIR", work.join("target"));
    let changes = || {
        output(Command::new("git").current_dir(repository()).args([
            "status",
            "--short",
            "--ignored",
        ]))
    };
    let before = changes();
    assert!(shell.status().unwrap().success());
    assert_eq!(changes(), before, "the build has written into the sources");

    let by_make = Server::start();
    let redis = Redis::start();
    let by_pgrx = Config::leased(&redis.url()).stage(stage.clone()).start();
    let mut conn = by_pgrx.connect();
    assert_eq!(catalog(&mut conn), catalog(&mut by_make.connect()));
    let mut owner = by_pgrx.create_owned_database("shop");
    owner.run("CREATE EXTENSION snowflake_id");
    let [by_make_files, by_pgrx_files] = [Stage::current(), stage]
        .map(|stage| ask(&stage.bindir().join("pg_config"), "--sharedir").join("extension"));
    let version = conn.text("SELECT extversion FROM pg_extension WHERE extname = 'snowflake_id'");
    let updates = ["1.0.0", "1.1.0"].map(|old| format!("snowflake_id--{old}--{version}.sql"));
    for name in updates.iter().map(String::as_str).chain(["snowflake_id.control"]) {
        let read = |folder: &Path| fs::read(folder.join(name)).expect(name);
        assert!(read(&by_pgrx_files) == read(&by_make_files), "{name} differs");
    }

    // cargo-pgrx installs no program, so this shows that the library carries its own copy.
    by_pgrx.leased_worker();
    assert!(conn.next_id() > 0);
}
