//! Measures the extension against its alternatives. Arguments pick sections by name.

mod calls;
mod chart;
mod commits;
mod daily;
mod import;
mod inserts;
mod lease;
mod lone;
mod measure;
mod names;
mod online;
mod planning;
mod portable;
mod rate;
mod rekey;
mod report;
mod time_queries;

use report::Report;

type Section = (&'static str, fn(&mut Report));

const SECTIONS: &[Section] = &[
    ("calls", calls::run),
    ("names", names::run),
    ("lone", lone::run),
    ("rate", rate::run),
    ("inserts", inserts::run),
    ("commits", commits::run),
    ("lease", lease::run),
    ("daily", daily::run),
    ("portable", portable::run),
    ("rekey", rekey::run),
    ("online", online::run),
    ("online-partitions", online::run_partitions),
    ("online-scale", online::run_scale),
    ("migration-plans", planning::run),
    ("import", import::run),
    ("time-queries", time_queries::run),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let mut report = Report::default();
    for (name, section) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            println!("\n== {name} ==");
            section(&mut report);
        }
    }
    report.finish();
}
