//! Runs each group's cases on every implementation in turn, round after round.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    Result,
    compare::{Failure, GroupResult, Measurement, Placement, Row, Sample, commonest_placement},
    groups::{GROUPS, Group, Timing},
    implementation::{Implementation, output_of},
    job,
    options::Options,
};

/// A launch is repeated within a round until this much time is spent.
const LAUNCH_BUDGET: Duration = Duration::from_millis(300);

struct Case {
    name: String,
    bytes: Option<usize>,
    ranks: u32,
    /// One for each implementation.
    measurements: Vec<Measurement>,
}

impl Case {
    fn label(&self) -> String {
        let name = &self.name;
        match self.bytes {
            None => name.clone(),
            Some(bytes) if bytes > 0 && bytes % 1_000_000 == 0 => format!("{name} {} MB", bytes / 1_000_000),
            Some(bytes) if bytes >= 1000 && bytes % 100 == 0 => format!("{name} {} KB", bytes as f64 / 1000.0),
            Some(bytes) => format!("{name} {bytes} B"),
        }
    }
}

pub struct Session<'a> {
    pub options: &'a Options,
    pub implementations: &'a [Implementation],
    pub cores: [usize; 2],
}

impl Session<'_> {
    pub fn measure(&self) -> Result<Vec<GroupResult>> {
        let wanted = &self.options.groups;
        let mut results = Vec::new();
        for group in GROUPS.iter().filter(|group| wanted.is_empty() || wanted.iter().any(|name| name == group.name)) {
            let rows = self.measure_group(group)?;
            if !rows.is_empty() {
                results.push(GroupResult { group, rows });
            }
        }
        if results.is_empty() {
            return Err(format!("the chosen groups have no case named {}", self.options.cases.join(" or ")).into());
        }
        Ok(results)
    }

    fn measure_group(&self, group: &Group) -> Result<Vec<Row>> {
        let build = |each: &Implementation| each.build(group).inspect_err(|error| eprintln!("bench: {error}")).ok();
        let programs: Vec<Option<PathBuf>> = self.implementations.iter().map(build).collect();
        let any = programs.iter().flatten().next().ok_or_else(|| format!("{} could not be built", group.source))?;
        let unrun = |program: &Option<_>| Measurement {
            samples: Vec::new(),
            failure: program.is_none().then_some(Failure::NotBuilt),
        };
        let mut cases = self.list(group, any, &programs.iter().map(unrun).collect::<Vec<_>>())?;

        for round in 0..self.options.rounds + self.options.extra_rounds {
            // Each round starts with another implementation.
            for index in (0..programs.len()).map(|turn| (turn + round as usize) % programs.len()) {
                let is_due = |case: &&mut Case| match &case.measurements[index] {
                    measurement if round < self.options.rounds => measurement.failure.is_none(),
                    measurement => measurement.lacks(self.placement(case)),
                };
                let mut due: Vec<_> = cases.iter_mut().filter(is_due).collect();
                let Some(program) = programs[index].as_ref().filter(|_| !due.is_empty()) else { continue };
                eprintln!("{}, round {}: {}", group.name, round + 1, self.implementations[index].mpi.title());
                while !due.is_empty() {
                    let measured = match group.timing {
                        Timing::Cases { .. } => self.run_cases(group, &self.implementations[index], program, &due)?,
                        Timing::Launches(_) => {
                            vec![self.time_launches(group, &self.implementations[index], program, due[0].ranks)?]
                        }
                    };
                    for (case, new) in due.drain(..measured.len()).zip(measured) {
                        case.measurements[index].samples.extend(new.samples);
                        case.measurements[index].failure = new.failure;
                    }
                }
            }
        }
        let row = |case: &Case| Row::new(case.label(), self.placement(case), &self.options.only, &case.measurements);
        Ok(cases.iter().map(row).collect())
    }

    fn placement(&self, case: &Case) -> Option<Placement> {
        commonest_placement(&case.measurements).map(|commonest| self.options.placement.unwrap_or(commonest))
    }

    fn list(&self, group: &Group, program: &Path, unrun: &[Measurement]) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        let mut add = |name: &str, usual: &[usize], ranks| {
            let case = |bytes| Case { name: name.into(), bytes, ranks, measurements: unrun.to_vec() };
            cases.extend(self.options.sizes_of(name, usual).into_iter().map(case));
        };
        match group.timing {
            Timing::Launches(counts) => counts.iter().for_each(|&ranks| add(&format!("{ranks}-ranks"), &[], ranks)),
            Timing::Cases { ranks } => {
                for line in output_of(Command::new(program).arg("--list"))?.lines() {
                    let (name, sizes) = line.split_once(' ').unwrap_or((line, ""));
                    add(name, &sizes.split(' ').flat_map(str::parse).collect::<Vec<_>>(), ranks);
                }
            }
        }
        Ok(cases)
    }

    /// Measures the first few of `cases`, at least one: a job ends at the case that crashes or hangs.
    fn run_cases(
        &self,
        group: &Group,
        on: &Implementation,
        program: &Path,
        cases: &[&mut Case],
    ) -> Result<Vec<Measurement>> {
        let Options { millis, patience, verbose, .. } = *self.options;
        let patience = patience + millis / 500;
        let folder = tempfile::tempdir()?;
        let mut command = on.launcher(cases[0].ranks, group.network, self.options);
        command.arg(program).arg(folder.path()).args([millis, patience].map(|number| number.to_string()));
        command.args(self.cores.map(|core| core.to_string()));
        command.args(cases.iter().map(|case| format!("{}:{}", case.name, case.bytes.unwrap_or(0))));
        // The ranks watch each case themselves. This is for a launcher that outlives them.
        let deadline = Duration::from_secs(2 * u64::from(patience))
            + Duration::from_millis(500 + 2 * u64::from(millis)) * cases.len() as u32;
        let outcome = job::run(command, folder.path(), deadline, verbose)?;

        let report = fs::read_to_string(folder.path().join("report")).unwrap_or_default();
        let mut measured = job::read_report(&report);
        if measured.is_empty() {
            let failure =
                if report.contains("hung") { Failure::Hung } else { outcome.err().unwrap_or(Failure::Crashed) };
            measured.resize(cases.len(), Measurement { samples: Vec::new(), failure: Some(failure) });
        }
        if let (Err(Failure::Hung), Some(Measurement { failure: Some(failure), .. })) = (outcome, measured.last_mut()) {
            *failure = Failure::Hung;
        }
        Ok(measured)
    }

    fn time_launches(&self, group: &Group, on: &Implementation, program: &Path, ranks: u32) -> Result<Measurement> {
        let folder = tempfile::tempdir()?;
        let deadline = Duration::from_secs(2 * u64::from(self.options.patience));
        let (mut measurement, mut spent) = (Measurement::default(), Duration::ZERO);
        while spent < LAUNCH_BUDGET && measurement.failure.is_none() {
            let mut command = on.launcher(ranks, group.network, self.options);
            command.arg(program).arg(ranks.to_string());
            match job::run(command, folder.path(), deadline, self.options.verbose)? {
                Ok(took) => {
                    spent += took;
                    measurement.samples.push(Sample { microseconds: took.as_secs_f64() * 1e6, placement: None });
                }
                Err(failure) => measurement.failure = Some(failure),
            }
        }
        Ok(measurement)
    }
}
