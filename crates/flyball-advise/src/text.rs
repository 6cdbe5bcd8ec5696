//! The report in words.

use std::fmt;

use crate::format::{percent, rounded, threads, time};
use crate::report::WorkloadAdvice;
use crate::{Pricing, Report, settings};

const SCOPE: &str = "The gain is over one thread per task. The size is how many threads are worth keeping,\n\
                     not how many the CPUs can run at once.";

const MIN_BACKLOG_SHARE: f64 = 0.1;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pricing.is_in_seconds() {
            self.write_costs(f)?;
        }
        for entry in &self.entries {
            self.write_entry(f, entry)?;
        }
        writeln!(f, "{SCOPE}")?;
        for (zeta_index, costs) in self.costs.iter().enumerate() {
            writeln!(f, "\n# Settings for zeta = {}", rounded(costs.zeta()))?;
            settings::write(f, &self.entries, zeta_index)?;
        }
        Ok(())
    }
}

impl Report {
    fn write_costs(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let c1 = time(self.costs[0].c1());
        let c2 = time(self.costs[0].c2());
        if self.pricing == Pricing::ThisMachine {
            writeln!(f, "Costs, measured on this machine:")?;
            writeln!(f, "  c1 = {c1} to start and end a thread, beyond waking a pooled one")?;
            writeln!(f, "  c2 = {c2} to keep one, which is set to lose at most 0.5% of the gain\n")
        } else {
            writeln!(f, "Costs, as given:")?;
            writeln!(f, "  c1 = {c1} to start and end a thread")?;
            writeln!(f, "  c2 = {c2} to use a pooled one\n")
        }
    }

    fn write_entry(&self, f: &mut fmt::Formatter<'_>, entry: &WorkloadAdvice) -> fmt::Result {
        writeln!(f, "For the {}:", entry.workload.title)?;
        for advice in &entry.advice {
            let zeta = rounded(advice.zeta);
            let size = threads(advice.threads);
            let gain = if self.pricing.is_in_seconds() {
                time(advice.gain)
            } else {
                format!("{} × c1", rounded(advice.gain))
            };
            let exceeded = percent(advice.share_above);
            writeln!(
                f,
                "  zeta = {zeta}: keep {size}, for a gain of {gain}. Demand is higher {exceeded} of the time."
            )?;
            if advice.gain <= 0.0 {
                writeln!(f, "    No size gains anything here, and 1 is the least that a pool can have.")?;
            }
        }
        // Its steps only compute, so more threads than CPUs would not shorten its queue.
        let can_grow = entry.workload.name != "general";
        if can_grow && entry.workload.backlog_share >= MIN_BACKLOG_SHARE {
            let share = percent(entry.workload.backlog_share);
            writeln!(
                f,
                "  Tasks waited for a full pool for {share} of its busy time, so demand may be higher."
            )?;
            writeln!(f, "  To find out, run with more threads, or with `threads: auto`.")?;
        }
        writeln!(f)
    }
}
