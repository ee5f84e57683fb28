//! Measures the extension against its alternatives. Arguments pick sections by name, and `scale` picks
//! all the runs at ten times the size, which are otherwise left out.

mod calls;
mod chart;
mod commits;
mod daily;
mod defaults;
mod editions;
mod functions;
mod import;
mod inserts;
mod lease;
mod lone;
mod measure;
mod names;
mod online;
mod planning;
mod portable;
mod procedures;
mod rate;
mod rekey;
mod report;
mod time_queries;

use report::Report;

type Section = (&'static str, fn(&mut Report));

const SECTIONS: &[Section] = &[
    ("calls", calls::run),
    ("names", names::run),
    ("functions", functions::run),
    ("defaults", defaults::run),
    ("procedures", procedures::run),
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
    ("migration-plans", planning::run),
    ("import", import::run),
    ("time-queries", time_queries::run),
    ("inserts-scale", inserts::run_scale),
    ("portable-scale", portable::run_scale),
    ("rekey-scale", rekey::run_scale),
    ("online-scale", online::run_scale),
    ("time-queries-scale", time_queries::run_scale),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let picks =
        |word: &str, name: &str| word == name || word == "scale" && name.ends_with("-scale");
    for word in &wanted {
        let names = SECTIONS.iter().map(|&(name, _)| name).collect::<Vec<_>>();
        if !names.iter().any(|name| picks(word, name)) {
            eprintln!("There is no section {word}. The sections are: {}.", names.join(", "));
            std::process::exit(2);
        }
    }
    let mut report = Report::default();
    for (name, section) in SECTIONS {
        let is_default = wanted.is_empty() && !picks("scale", name);
        if is_default || wanted.iter().any(|word| picks(word, name)) {
            println!("\n== {name} ==");
            println!("({:.0} s)", measure::seconds(|| section(&mut report)));
        }
    }
    report.finish();
}
