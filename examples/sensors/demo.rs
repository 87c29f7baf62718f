//! With no input: generates one, and shows what placement does for it.

use std::error::Error;
use std::fmt::Write;
use std::process::ExitCode;

use rhea::files::Columns;
use rhea::{Args, Endpoint, ExplainFormat, Flow, RunError, Status, Timestamp, config, secs};

use crate::options::Options;
use crate::{TWO_MACHINES, flow, note, run};

pub fn main(options: &Options) -> ExitCode {
    match show(options).map_err(|error| error.downcast::<RunError>()) {
        Ok(code) => code,
        Err(Ok(error)) => error.report(),
        Err(Err(error)) => {
            note(format!("error: cannot generate an input: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn show(options: &Options) -> Result<ExitCode, Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("readings.csv");
    std::fs::write(&path, a_day_of_readings())?;
    let columns = Columns::new("time", "celsius").key("sensor");
    let readings = options.reader(&Endpoint::Table(path.clone())).readings(columns.clone());
    let placed = flow(&readings, options);
    if let Some(machine) = &options.rhea.machine
        && options.rhea.explain.is_none()
        && reads_on(&placed, machine)?
    {
        // The other machines would take generated readings for real ones.
        if options.names_columns() {
            note(format!(
                "error: machine `{machine}` reads the input, and has none\n\
                 help: give it the --input that has these columns"
            ));
            return Ok(ExitCode::from(2));
        }
        note(format!("machine `{machine}` has no --input, so it reads generated readings"));
    }
    if options.rhea.explain.is_some() || options.rhea.machine.is_some() {
        return Ok(run(placed).map(|_| ExitCode::SUCCESS)?);
    }
    note(placed.explain(ExplainFormat::Text)?);
    let status = run(placed)?;
    if status.output_closed || status.node("input").is_none_or(|input| input.items_out < ROWS) {
        return Ok(ExitCode::SUCCESS);
    }

    // The same again with no pass, which leaves every free node on the server.
    let mut naive = config::parse(TWO_MACHINES)?;
    naive.strategies.optimizers.clear();
    let mut aside = options.clone();
    (aside.output, aside.rhea) =
        (Endpoint::JsonLines(directory.path().join("out.jsonl")), Args::default());
    let readings = rhea::files::Reader::csv(path).readings(columns);
    let (with, without) =
        (link_bytes(&status), link_bytes(&flow(&readings, &aside).config(naive).run()?));
    let saved = 100.0 * (1.0 - with as f64 / without as f64);
    note(format!(
        "the link carried {with} bytes, against {without} bytes in a run without placement: {saved:.2}% saved"
    ));
    Ok(ExitCode::SUCCESS)
}

fn reads_on(flow: &Flow, machine: &str) -> Result<bool, RunError> {
    let planned = flow.planned()?;
    let mut places = planned.plan.assignments.iter();
    Ok(places.any(|(&id, place)| planned.graph[id].name == "input" && place.machine == machine))
}

fn link_bytes(status: &Status) -> u64 {
    status.links.iter().map(|link| link.bytes).sum()
}

const SENSORS: [(&str, f64); 3] = [("boiler", 71.0), ("cellar", 12.0), ("greenhouse", 23.0)];
/// A reading each ten seconds.
const STEPS: u64 = 8640;
const ROWS: u64 = STEPS * SENSORS.len() as u64;

fn a_day_of_readings() -> String {
    let midnight = Timestamp::from_secs(1_709_251_200);
    let (mut csv, mut noise) = (String::from("time,sensor,celsius\n"), fastrand::Rng::with_seed(1));
    for step in 0..STEPS {
        let time = midnight + secs(step * 10);
        let warmth = -4.0 * (step as f64 / STEPS as f64 * std::f64::consts::TAU).cos();
        for (sensor, usual) in SENSORS {
            let celsius = usual + warmth + noise.f64() - 0.5;
            writeln!(csv, "{time},{sensor},{celsius:.2}").expect("a string takes any text");
        }
    }
    csv
}
