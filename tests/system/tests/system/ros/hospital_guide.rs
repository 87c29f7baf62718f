//! `hospital_guide` as two processes, from readings on mosquitto to a rospy subscriber.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use rhea_system_tests::broker::Broker;
use rhea_system_tests::network::Side;
use rhea_system_tests::parts::{helper, installed};
use rhea_system_tests::ports::free_address;
use rhea_system_tests::process::{Process, Signal};

use super::Ros;

/// So long that only what a test does can halt the robot.
const NEVER_LOST: &str = "1h";

struct Ward {
    station: Process,
    robot: Process,
    base: Process,
    phone: Process,
    _parts: (Ros, Broker),
}

impl Ward {
    /// One whose robot is at full speed.
    fn new(program: &str, lost_after: &str) -> Option<Self> {
        let (ros, broker, publish) =
            (Ros::one()?, Broker::mosquitto()?, installed("mosquitto_pub")?);
        let configuration = format!(
            "coordinator = 'station'\nstrategies.distribution = 'zenoh'\n\
             machines.robot.skills = ['base']\n\
             machines.station = {{ address = '{}', skills = ['beacons'] }}",
            free_address()
        );
        std::fs::write(ros.home.path().join("rhea.toml"), configuration).unwrap();
        let base = ros.ready_peer(&["drive"]);
        let [station, robot] = ["station", "robot"].map(|machine| {
            let mut command = ros.command(Side::Left, helper("applications"));
            command.arg0(program).args(["--machine", machine, "--lost-after", lost_after]);
            command.args(["--ble", &format!("{}/ble", broker.url()), "--cmd", "ros1:/cmd_vel"]);
            Process::start(command.args(["--beacon", "patient"]))
        });
        let mut phone = ros.command(Side::Left, publish);
        phone.args(["-h", "127.0.0.1", "-p", &broker.port().to_string(), "-t", "ble", "-l"]);
        let phone = Process::start(&mut phone);
        let mut ward = Self { station, robot, base, phone, _parts: (ros, broker) };
        ward.until("0.8", "patient", -50);
        Some(ward)
    }

    fn hear(phone: &mut Process, beacon: &str, rssi: i32) {
        phone.send(&format!("{{\"beacon\":\"{beacon}\",\"rssi\":{rssi}}}\n"));
    }

    /// Keeps a beacon sending until a new command has this speed.
    #[track_caller]
    fn until(&mut self, speed: &str, beacon: &str, rssi: i32) {
        let before = self.base.stdout().len();
        self.base.wait_until(speed, |base| {
            for machine in [&mut self.station, &mut self.robot] {
                assert!(!machine.has_exited(), "{}", machine.stderr());
            }
            Self::hear(&mut self.phone, beacon, rssi);
            // The beacon's own pace.
            std::thread::sleep(Duration::from_millis(50));
            base.stdout()[before..].lines().any(|line| line == speed)
        });
    }
}

fn wait_for_halt(base: &mut Process) {
    base.wait_until("a halt", |base| base.stdout().ends_with("0.8\n0.0\n"));
}

fn wait_for_lasting_halt(base: &mut Process) {
    base.wait_until("a lasting halt", |base| base.stdout().ends_with(&"0.0\n".repeat(10)));
}

#[test]
fn it_keeps_the_patients_pace_and_halts_while_the_beacon_or_the_link_is_silent() {
    let Some(mut ward) = Ward::new("hospital_guide", "2s") else { return };
    ward.phone.send("not a reading\n");
    ward.until("0.1", "patient", -85);
    ward.until("0.8", "patient", -50);

    ward.until("0.0", "stranger", -50);
    ward.until("0.8", "patient", -50);

    // A frozen station closes no socket, so the robot learns of it only by the silence.
    ward.station.signal(Signal::STOP);
    ward.until("0.0", "patient", -50);
    ward.station.signal(Signal::CONT);
    ward.until("0.8", "patient", -50);
    assert!(ward.station.stderr().contains("rejected"), "{}", ward.station.stderr());

    ward.station.signal(Signal::KILL);
    wait_for_lasting_halt(&mut ward.base);
}

#[test]
fn sigterm_on_the_robot_halts_it() {
    let Some(mut ward) = Ward::new("hospital_guide", NEVER_LOST) else { return };
    ward.robot.signal(Signal::TERM);
    ward.robot.wait().assert(0, &[]);
    wait_for_halt(&mut ward.base);
}

/// A stop is no end of the stream, so it is the watchdog that halts the robot.
#[test]
fn sigterm_on_the_station_halts_the_robot() {
    let Some(mut ward) = Ward::new("hospital_guide", "2s") else { return };
    ward.station.signal(Signal::TERM);
    ward.station.wait().assert(0, &[]);
    wait_for_lasting_halt(&mut ward.base);
}

#[test]
fn a_panic_halts_the_robot() {
    let Some(mut ward) = Ward::new("faulty_guide", NEVER_LOST) else { return };
    Ward::hear(&mut ward.phone, "fault", -50);
    ward.robot.wait().assert(1, &["a bug in the guide"]);
    wait_for_halt(&mut ward.base);
}
