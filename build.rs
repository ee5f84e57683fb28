//! Gives `cargo pgrx` the SQL scripts that `make` would install. A build by `make` needs neither.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn script(arguments: &[&str]) -> String {
    let output = Command::new("scripts/sql.sh").args(arguments).output().expect("bash and sed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the SQL sources are UTF-8")
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CARGO_PGRX").is_none() {
        return;
    }
    println!("cargo::rerun-if-changed=sql");
    let install = script(&["install"]);
    let source = format!("pgrx::extension_sql!({install:?}, name = \"install\", bootstrap);");
    fs::write(Path::new(&env::var("OUT_DIR").unwrap()).join("script.rs"), source).unwrap();

    // cargo-pgrx looks for update scripts in this one folder, where git ignores them.
    for old in script(&["releases"]).lines() {
        let target = format!("sql/snowflake_id--{old}--{}.sql", env!("CARGO_PKG_VERSION"));
        let update = script(&["update", old]);
        // Writing it again would make cargo find the folder changed at every build.
        if fs::read_to_string(&target).ok().as_ref() != Some(&update) {
            fs::write(target, update).unwrap();
        }
    }
}
