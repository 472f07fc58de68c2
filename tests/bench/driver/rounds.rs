//! Runs a group's cases on every implementation in turn, round after round.

use std::{fs, path::Path, process::Command, thread, time::Duration};

use weft_tests::Cluster;

use crate::{
    Result,
    compare::{Failure, GroupResult, Measurement, Placement, Row, Sample, commonest_placement},
    groups::{Pace, Rows, Shape, Timing},
    implementation::{Implementation, Mpi, output_of},
    job, line,
    options::Options,
    plan::Plan,
    prebuilt::{self, Suite},
    program::{self, Program},
    remarks::{self, Point},
};

/// A launch is repeated within a round until this much time is spent.
const LAUNCH_BUDGET: Duration = Duration::from_millis(300);

struct Case {
    name: String,
    /// In bytes, or in a group about growth a count.
    size: Option<usize>,
    ranks: u32,
    /// One for each implementation.
    measurements: Vec<Measurement>,
}

impl Case {
    fn label(&self, rows: Rows) -> String {
        let name = &self.name;
        match self.size {
            None => name.clone(),
            Some(count) if rows == Rows::Growth => format!("{name} {count}"),
            Some(bytes) if bytes > 0 && bytes % 1_000_000 == 0 => format!("{name} {} MB", bytes / 1_000_000),
            Some(bytes) if bytes >= 1000 && bytes % 100 == 0 => format!("{name} {} KB", bytes as f64 / 1000.0),
            Some(bytes) => format!("{name} {bytes} B"),
        }
    }
}

pub struct Session<'a> {
    plan: Plan,
    /// Those of the plan, in its order.
    implementations: Vec<&'a Implementation>,
    cluster: Option<Cluster>,
    cores: [usize; 2],
    options: &'a Options,
}

impl<'a> Session<'a> {
    pub fn new(plan: Plan, installed: &'a [Implementation], cores: [usize; 2], options: &'a Options) -> Self {
        let implementations = plan.mpis.iter().flat_map(|&mpi| installed.iter().find(|each| each.mpi == mpi)).collect();
        let cluster = (plan.shape.hosts > 1).then(|| Cluster::new(plan.shape.hosts as usize));
        Self { plan, implementations, cluster, cores, options }
    }

    pub fn measure(self) -> Result<GroupResult> {
        let programs = self.prepare();
        let any = programs.iter().flatten().next();
        let any = any.ok_or_else(|| format!("{} could not be built", self.plan.group.name))?;
        let unrun = |program: &Option<_>| match program {
            Some(_) => Measurement::default(),
            None => Measurement::failed(Failure::NotBuilt),
        };
        let mut cases = self.list(any, &programs.iter().map(unrun).collect::<Vec<_>>())?;

        let Pace { rounds, extra_rounds, .. } = self.plan.pace;
        for round in 0..rounds + extra_rounds {
            // Each round starts with another implementation.
            for index in (0..programs.len()).map(|turn| (turn + round as usize) % programs.len()) {
                let is_due = |case: &&mut Case| match &case.measurements[index] {
                    measurement if round < rounds => measurement.failure.is_none(),
                    measurement => measurement.lacks(self.placement(case)),
                };
                let mut due: Vec<_> = cases.iter_mut().filter(is_due).collect();
                let Some(program) = programs[index].as_ref().filter(|_| !due.is_empty()) else { continue };
                let on = self.implementations[index];
                eprintln!("{}, round {}: {}", self.plan.title(), round + 1, on.mpi.title());
                while !due.is_empty() {
                    let measured = match self.plan.group.timing {
                        Timing::Cases => self.run_cases(on, program, &due)?,
                        Timing::Figures => self.run_cases(on, program, &due[..1])?,
                        Timing::Launches(_) => vec![self.time_launches(on, program, due[0].ranks)?],
                        Timing::Prebuilt(suite) => vec![self.run_prebuilt(suite, on, program, due[0])?],
                    };
                    for (case, new) in due.drain(..measured.len()).zip(measured) {
                        case.measurements[index].samples.extend(new.samples);
                        case.measurements[index].failure = new.failure;
                    }
                }
            }
        }
        let Plan { group, mpis, .. } = &self.plan;
        let row = |case: &Case| Row::new(case.label(group.rows), self.placement(case), mpis, &case.measurements);
        Ok(GroupResult { rows: cases.iter().map(row).collect(), remarks: self.remarks(&cases), plan: self.plan })
    }

    /// Each implementation's program, if it could be built.
    fn prepare(&self) -> Vec<Option<Program>> {
        let Self { plan, options, .. } = self;
        let prepare = |on| program::prepare(plan, on, options).inspect_err(|error| eprintln!("bench: {error}")).ok();
        thread::scope(|scope| {
            let builds: Vec<_> = self.implementations.iter().map(|on| scope.spawn(|| prepare(on))).collect();
            builds.into_iter().map(|build| build.join().ok().flatten()).collect()
        })
    }

    fn placement(&self, case: &Case) -> Option<Placement> {
        commonest_placement(&case.measurements).map(|commonest| self.options.placement.unwrap_or(commonest))
    }

    fn remarks(&self, cases: &[Case]) -> Vec<String> {
        let rows = self.plan.group.rows;
        let remark = match rows {
            Rows::Growth => remarks::growth,
            _ if self.options.sweep.is_empty() => return Vec::new(),
            _ => remarks::step_down,
        };
        let weft = self.plan.mpis.iter().position(|&mpi| mpi == Mpi::Weft);
        let point = |index: usize| {
            let case = &cases[index];
            Some(Point { label: case.label(rows), size: case.size?, measurement: &case.measurements[weft?] })
        };
        let steps = (1..cases.len()).filter(|&index| cases[index - 1].name == cases[index].name);
        steps.filter_map(|index| remark(&point(index - 1)?, &point(index)?)).collect()
    }

    fn list(&self, program: &Program, unrun: &[Measurement]) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        let mut add = |name: &str, usual: &[usize], ranks: u32| {
            for size in self.options.sizes_of(name, usual) {
                let ranks = size.filter(|_| name == "ranks").map_or(ranks, |count| count as u32);
                cases.push(Case { name: name.into(), size, ranks, measurements: unrun.to_vec() });
            }
        };
        let Plan { group, shape, .. } = self.plan;
        match group.timing {
            Timing::Launches(counts) if group.rows == Rows::Growth => {
                add("ranks", &counts.iter().map(|&count| count as usize).collect::<Vec<_>>(), shape.ranks);
            }
            Timing::Launches(counts) => counts.iter().for_each(|&ranks| add(&format!("{ranks}-ranks"), &[], ranks)),
            Timing::Prebuilt(suite) => suite.cases().iter().for_each(|name| add(name, &prebuilt::SIZES, shape.ranks)),
            Timing::Cases | Timing::Figures => {
                for line in output_of(Command::new(&program[0]).args(&program[1..]).arg("--list"))?.lines() {
                    let (name, sizes) = line.split_once(' ').unwrap_or((line, ""));
                    add(name, &sizes.split(' ').flat_map(str::parse).collect::<Vec<_>>(), shape.ranks);
                }
            }
        }
        Ok(cases)
    }

    fn launcher(&self, on: &Implementation, ranks: u32) -> Command {
        on.launcher(Shape { ranks, ..self.plan.shape }, self.plan.group.network, self.cluster.as_ref(), self.options)
    }

    /// For a job that does not watch itself.
    fn deadline(&self) -> Duration {
        Duration::from_secs(2 * u64::from(self.options.patience))
    }

    /// Measures the first few of `cases`, at least one: a job ends at the case that crashes or hangs.
    fn run_cases(&self, on: &Implementation, program: &Program, cases: &[&mut Case]) -> Result<Vec<Measurement>> {
        let millis = self.plan.pace.millis;
        let patience = self.options.patience + millis / 500;
        let folder = tempfile::tempdir()?;
        let mut command = self.launcher(on, cases[0].ranks);
        command.args(program).arg(folder.path()).args([millis, patience].map(|number| number.to_string()));
        command.args(self.cores.map(|core| core.to_string()));
        command.args(cases.iter().map(|case| format!("{}:{}", case.name, case.size.unwrap_or(0))));
        // The ranks watch each case themselves. This is for a launcher that outlives them.
        let deadline = Duration::from_secs(2 * u64::from(patience))
            + Duration::from_millis(500 + 2 * u64::from(millis)) * cases.len() as u32;
        let outcome = job::run(command, folder.path(), deadline, self.options.verbose)?;

        let report = fs::read_to_string(folder.path().join("report")).unwrap_or_default();
        let mut measured = job::read_report(&report);
        if measured.is_empty() {
            let failure =
                if report.contains("hung") { Failure::Hung } else { outcome.err().unwrap_or(Failure::Crashed) };
            measured.resize(cases.len(), Measurement::failed(failure));
        }
        if let (Err(Failure::Hung), Some(Measurement { failure: Some(failure), .. })) = (outcome, measured.last_mut()) {
            *failure = Failure::Hung;
        }
        Ok(measured)
    }

    fn time_launches(&self, on: &Implementation, program: &Program, ranks: u32) -> Result<Measurement> {
        let folder = tempfile::tempdir()?;
        let (mut measurement, mut spent) = (Measurement::default(), Duration::ZERO);
        while spent < LAUNCH_BUDGET && measurement.failure.is_none() {
            let mut command = self.launcher(on, ranks);
            command.args(program).arg(ranks.to_string());
            match job::run(command, folder.path(), self.deadline(), self.options.verbose)? {
                Ok(took) => {
                    spent += took;
                    measurement.samples.push(Sample { microseconds: took.as_secs_f64() * 1e6, placement: None });
                }
                Err(failure) => measurement.failure = Some(failure),
            }
        }
        Ok(measurement)
    }

    fn run_prebuilt(&self, suite: Suite, on: &Implementation, home: &Program, case: &Case) -> Result<Measurement> {
        let folder = tempfile::tempdir()?;
        let wanted = (case.name.as_str(), case.size.unwrap_or(0));
        let mut command = self.launcher(on, case.ranks);
        suite.add_case(&mut command, Path::new(&home[0]), wanted, self.plan.pace.millis, folder.path())?;
        let line_before = line::probe(self.cores)?;
        let outcome = job::run(command, folder.path(), self.deadline(), self.options.verbose)?;
        let line_after = line::probe(self.cores)?;
        let output = fs::read(folder.path().join("output"))?;
        let time =
            outcome.and_then(|_| suite.time_in(&String::from_utf8_lossy(&output), wanted).ok_or(Failure::Crashed));
        let measured = |time| Measurement { samples: vec![Sample::new(time, line_before, line_after)], failure: None };
        Ok(time.map_or_else(Measurement::failed, measured))
    }
}
