//! With no input: three simulated robots, which lose their server and then one of their own.

use std::io::Write;
use std::time::Duration;

use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea::{RunError, config};

use super::average::{Average, flow};

const FLEET: &str = r#"
coordinator = "server"
machines.server = {}
machines.ada.skills = ["sensors"]
machines.bob.skills = ["sensors"]
machines.cy.skills = ["sensors"]
"#;

pub fn show(keep: usize, time_to_live: Duration) -> Result<(), RunError> {
    let config = config::parse(FLEET).expect("the fleet above is valid");
    let robot = |battery: f64, output: &Recorder<Average>| {
        let readings = Stream::interval(secs(1)).map(move |_| battery);
        flow(&readings, keep, time_to_live, output.clone()).config(config.clone())
    };
    let (mut fleet, ada, others) = (Simulation::new(1), Recorder::new(), Recorder::new());
    // Long enough to fill every machine's samples, and for a dead one to expire.
    let a_while = (time_to_live + secs(keep as u64 + 5)).min(hours(1));
    let watch = |fleet: &mut Simulation, event: &str| {
        fleet.run_for(a_while);
        let _ = writeln!(std::io::stderr(), "{event}; ada then prints");
        let line = serde_json::to_string(&ada.items().pop().unwrap_or_default());
        let _ = writeln!(std::io::stdout(), "{}", line.unwrap_or_default());
    };

    fleet.start("server", &robot(0.0, &others))?;
    fleet.start("ada", &robot(80.0, &ada))?;
    fleet.start("bob", &robot(60.0, &others))?;
    fleet.start("cy", &robot(10.0, &others))?;
    watch(&mut fleet, "ada, bob and cy read 80, 60 and 10");
    fleet.crash("server");
    fleet.crash("cy");
    watch(&mut fleet, "the server and cy are killed");
    fleet.start("cy", &robot(40.0, &others))?;
    watch(&mut fleet, "cy returns and reads 40");
    Ok(())
}
