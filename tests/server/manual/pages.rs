//! Runs the SQL of the README and of every page in docs/.
//!
//! A page's `sql` blocks go through one psql session on a new server, in order. A comment before a
//! block may say `fails: SQLSTATE`, or `run by: TEST` where the block needs more than a server.

use std::fs;
use std::process::Command;

use harness::{Config, blocks_of, output, repository};

fn run_page(page: &str) {
    let mut script = String::new();
    for block in blocks_of(page).iter().filter(|block| block.language == "sql") {
        if let Some(test) = block.note.strip_prefix("run by: ") {
            let mut grep = Command::new("grep");
            output(grep.args(["-rq", &format!("fn {test}(")]).arg(repository().join("tests")));
        } else if let Some(sql_state) = block.note.strip_prefix("fails: ") {
            script += &format!(
                "\\set ON_ERROR_STOP off\n{}\n\\set ON_ERROR_STOP on\n\
                 SELECT 1 / (:'SQLSTATE' = '{sql_state}')::int;\n",
                block.code
            );
        } else {
            script += &format!("{}\n", block.code);
            if block.code.contains("pg_reload_conf") {
                // A reader takes longer to reach the next block than a reload does.
                script += "SELECT pg_sleep(0.5);\n";
            }
        }
    }
    if script.is_empty() {
        return;
    }
    let config = Config::default();
    let creates_it = script.trim_start().starts_with("CREATE EXTENSION snowflake_id");
    let config = if creates_it { config.empty().unset("snowflake_id.worker_id") } else { config };
    let server = config.start();
    let file = page.replace('/', "-");
    fs::write(server.dir().join(&file), script).unwrap();
    output(server.tool("psql").args(["-X", "-q", "-v", "ON_ERROR_STOP=1", "-f", &file]));
}

#[test]
fn the_sql_of_every_page_runs() {
    let mut find = Command::new("find");
    let pages = output(find.args(["README.md", "docs", "-name", "*.md"]).current_dir(repository()));
    pages.lines().for_each(run_page);
}
