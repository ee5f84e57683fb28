//! Builds what the library carries besides its own code: the program with the stores' clients and,
//! for `cargo pgrx`, the SQL scripts.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

fn main() {
    // The library finds its own functions at once, and not by a search of the whole process as it is loaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    let out = PathBuf::from(variable("OUT_DIR"));
    build_stores_program(&out);
    if env::var_os("CARGO_FEATURE_SCRIPTS").is_some() {
        join_scripts(&out);
    }
}

/// Stable cargo cannot depend on another package's program, so this runs cargo again. The outer cargo
/// has locked its own folder, so the inner one gets the folder `stores` beside `debug` and `release`.
fn build_stores_program(out: &Path) {
    println!("cargo::rerun-if-changed=crates\ncargo::rerun-if-changed=Cargo.lock");
    let (profile, target) = (variable("PROFILE"), variable("TARGET"));
    let mut folder =
        out.ancestors().nth(4).expect("OUT_DIR lies in the target folder").join("stores");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--package", "snowflake_id_stores", "--target-dir"]).arg(&folder);
    cargo.args((profile == "release").then_some("--release"));
    if target != variable("HOST") {
        cargo.args(["--target", &target]);
        folder.push(target);
    }
    // Hide what the outer cargo has set for this script, or the inner one would compile crates anew.
    let prefixes = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "CARGO_PKG_", "OUT_DIR"];
    for (name, _) in env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    run(cargo.env_remove("RUSTC").env_remove("RUSTC_WORKSPACE_WRAPPER"));
    let program = folder.join(profile).join("snowflake_id_stores");
    // The file changes with the compiler's flags too, and is gone once the checkout has been moved.
    println!("cargo::rerun-if-changed={}", program.display());
    println!("cargo::rustc-env=STORES_PROGRAM={}", program.display());
}

/// `cargo pgrx` reads the install script from the library. It copies the update scripts from `sql/`,
/// where links lead to the files that the Makefile writes into `target/`.
fn join_scripts(out: &Path) {
    println!("cargo::rerun-if-changed=sql");
    run(Command::new("make").args(["scripts", "TARGET_DIR=target"]));
    let install = format!("target/snowflake_id--{}.sql", env!("CARGO_PKG_VERSION"));
    let install = fs::read_to_string(install).expect("make has written the script");
    let source = format!("pgrx::extension_sql!({install:?}, name = \"install\", bootstrap);");
    fs::write(out.join("install_script.rs"), source).expect("OUT_DIR can be written");
}

fn variable(name: &str) -> String {
    env::var(name).expect("cargo sets it")
}

fn run(command: &mut Command) {
    let status = command.stdout(Stdio::null()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?}: {status:?}");
}
