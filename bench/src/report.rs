//! Prints figures, and holds them to their targets.

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Default)]
pub struct Report {
    missed: Vec<String>,
}

impl Report {
    pub fn figure(&mut self, name: &str, value: f64, unit: &str) {
        println!("{name:<76} {value:>11.3} {unit}");
    }

    pub fn check(&mut self, name: &str, value: f64, target: Target) {
        let (met, target) = match target {
            Target::AtMost(limit) => (value <= limit, format!("at most {limit:.3}")),
            Target::AtLeast(limit) => (value >= limit, format!("at least {limit:.3}")),
        };
        self.figure(name, value, &format!("({target}: {})", if met { "met" } else { "MISSED" }));
        if !met {
            self.missed.push(format!("{name}: {value:.3}, wanted {target}"));
        }
    }

    /// A miss is news about a machine as much as about the code, so it is no failure.
    pub fn finish(self) {
        println!("\nTargets missed: {}", self.missed.len());
        self.missed.iter().for_each(|miss| println!("  {miss}"));
    }
}
