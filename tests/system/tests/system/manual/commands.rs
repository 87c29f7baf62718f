//! Each page's commands, with the files and servers that it speaks of, and what must come of them.

use std::fs;
use std::os::unix::fs::symlink;

use rhea_system_tests::computer::Computer;
use rhea_system_tests::influx;
use rhea_system_tests::network::{Network, Side};
use rhea_system_tests::parts::{checkout, helper, installed};
use rhea_system_tests::process::Process;
use rhea_system_tests::shared::shared;

use super::desk::{Desk, interrupt, succeeds};
use super::page::{Block, Page};

macro_rules! readers {
    ($($reader:ident: $path:literal),* $(,)?) => {
        const FOLLOWED: &[&str] = &[$($path),*];

        mod following {
            $(#[test]
            fn $reader() {
                super::Desk::follow(super::Page::read($path), super::$reader);
            })*
        }
    };
}

readers! {
    readme: "README.md",
    dashboard: "docs/dashboard.md",
    deployment: "docs/deployment.md",
    endpoints: "docs/endpoints.md",
    examples: "docs/examples.md",
    fleets: "docs/fleets.md",
    http: "docs/http.md",
    mcap: "docs/mcap.md",
    ros: "docs/ros.md",
    scale_out: "docs/scale-out.md",
    security: "docs/security.md",
    setup: "docs/setup.md",
}

#[test]
fn the_commands_of_every_other_page_succeed() {
    let pages = Page::all().into_iter().filter(|page| !FOLLOWED.contains(&&*page.path));
    for page in pages.filter(|page| page.blocks.iter().any(Block::needs_desk)) {
        Desk::follow(page, |desk| {
            while desk.next_place().is_some() {
                desk.run();
            }
            Some(())
        });
    }
}

/// Two windows of ten minutes, whose means are 21 and 30.
const ROWS: &str = "1709287200000,7,20\n1709287260000,7,22\n1709287800000,7,30\n";

fn broker(desk: &Desk) -> Process {
    desk.serve(&format!("'{}' 127.0.0.1:1883", helper("broker").display()), 1883)
}

fn ros_master(desk: &Desk) -> Option<Process> {
    installed("rosmaster")?;
    Some(desk.serve("ROS_IP=127.0.0.1 rosmaster --core", 11311))
}

/// Publishes `message` ten times a second.
fn publisher(desk: &Desk, message: &str, arguments: &str) -> Process {
    desk.shell(&format!("while echo '{message}'; do sleep 0.1; done | rhea topic pub {arguments}"))
}

/// How many results a new project has printed.
fn means(printed: &str) -> usize {
    printed.lines().filter(|line| line.parse::<f64>().is_ok()).count()
}

fn readme(desk: &Desk) -> Option<()> {
    assert!(desk.run().stdout.contains("mean"));

    let mut demo = desk.start();
    demo.wait_for_stderr("http://127.0.0.1:7878/");
    demo.wait_until("a mean", |demo| means(&demo.stdout()) > 0);
    assert!(succeeds(desk.shell("cd ../demo; rhea status")).stdout.contains("thermometer"));
    interrupt(demo);

    desk.write("readings.csv", &format!("time,sensor,celsius\n{ROWS}"));
    assert!(desk.run().stdout.contains(r#""count":2,"mean":21.0"#));
    Some(())
}

fn setup(desk: &Desk) -> Option<()> {
    assert_eq!(means(&desk.run().stdout), 2);
    Some(())
}

fn examples(desk: &Desk) -> Option<()> {
    symlink(shared("data/mcap/ros2-walkers.mcap")?, desk.path("run.mcap")).unwrap();
    desk.write("motes.csv", &format!("time_ms,mote,temperature\n{ROWS}"));
    desk.write("mouse.csv", "t,kind,x,y\n0,down,0,0\n0.1,move,3,4\n0.2,up,3,4\n");
    let _broker = broker(desk);

    desk.compare(&desk.run().stdout);

    let (mut sensors, mut at) = (desk.start(), 0);
    sensors.wait_until("a result", |sensors| {
        at += 60;
        let message = format!(r#"{{"at":{at},"celsius":20}}"#);
        succeeds(
            desk.shell(&format!("echo '{message}' | rhea topic pub mqtt://127.0.0.1/plant/a/air")),
        );
        sensors.stdout().contains(r#""key":"a""#)
    });
    interrupt(sensors);

    let near = r#"{"beacon":"e78f135624ce","rssi":-61}"#;
    let (guide, _beacon) = (desk.start(), publisher(desk, near, "mqtt://127.0.0.1/ble"));
    let mut base = desk.shell("rhea topic echo ros2:/cmd_vel");
    let is_halt = |command: &str| command.contains(r#""linear":{"x":0.0,"#);
    base.wait_until("a speed", |base| !base.stdout().lines().all(is_halt));
    interrupt(guide);
    interrupt(base);

    desk.compare(&desk.run().stdout);

    let mut panel = desk.start();
    let _battery = publisher(desk, "{}", "ros2:/battery_state --type sensor_msgs/BatteryState");
    panel.wait_for_stdout("battery.txt");
    interrupt(panel);

    let mut average = desk.start();
    average.wait_for_stdout(r#""mean":24.0"#);
    desk.compare(&interrupt(average).stdout);

    assert!(desk.run().stdout.starts_with(r#"{"t":0.1,"x":3"#));
    Some(())
}

fn endpoints(desk: &Desk) -> Option<()> {
    installed("mosquitto")?;
    let _broker = desk.serve("mosquitto", 1883);
    let printed = desk.run().stdout;
    assert!(printed.contains("plant/air") && printed.contains("21.5"), "{printed}");
    Some(())
}

fn http(desk: &Desk) -> Option<()> {
    installed("influxd").and(installed("curl"))?;
    desk.write("influx.conf", &influx::configuration("127.0.0.1:8086"));
    desk.write("readings.csv", &format!("time,sensor,celsius\n{ROWS}"));
    let _influx = desk.serve("influxd -config influx.conf", 8086);
    desk.run();
    let query =
        "curl --data 'q=SELECT mean FROM temperature' 'http://127.0.0.1:8086/query?db=plant'";
    let stored = succeeds(desk.shell(query)).stdout;
    assert!(stored.contains(",21]") && stored.contains(",30]"), "{stored}");
    Some(())
}

fn ros(desk: &Desk) -> Option<()> {
    let _master = ros_master(desk)?;
    desk.write("src/my_msgs/msg/Wheel.msg", "int32 rpm\n");
    let wheel = |ros| format!("{ros}:/wheel --type my_msgs/Wheel --msg src/my_msgs");
    let _publishers = [
        publisher(desk, "{}", "ros2:/scan --type sensor_msgs/LaserScan"),
        publisher(desk, r#"{"rpm":2}"#, &wheel("ros2")),
        publisher(desk, r#"{"rpm":1}"#, &wheel("ros1")),
    ];
    let listener = desk.shell("rhea topic echo ros1:/chatter --count 1");
    let printed = desk.run().stdout;
    assert!(
        printed.ends_with(
            "\"ranges\":[],\"scan_time\":0.0,\"time_increment\":0.0}\n{\"rpm\":2}\n{\"rpm\":1}\n"
        ),
        "{printed}"
    );
    assert_eq!(succeeds(listener).stdout, "{\"data\":\"hello\"}\n");
    Some(())
}

fn mcap(desk: &Desk) -> Option<()> {
    let _master = ros_master(desk)?;
    let _laser = publisher(desk, "{}", "ros2:/scan --type sensor_msgs/LaserScan");
    let listener = desk.shell("rhea topic echo ros1:/old_scan --count 1");
    assert!(desk.run().stdout.contains("20 messages recorded"));
    assert!(succeeds(listener).stdout.contains("ranges"));
    Some(())
}

fn fleets(desk: &Desk) -> Option<()> {
    symlink(helper("applications"), desk.path("motors")).unwrap();
    let mut fleet = desk.start();
    fleet.wait_for_stdout("robot-17");
    interrupt(fleet);
    Some(())
}

fn scale_out(desk: &Desk) -> Option<()> {
    assert!(desk.run().stdout.contains("mean"));
    Some(())
}

fn security(desk: &Desk) -> Option<()> {
    desk.run();
    for machine in ["server", "robot", "robot-17"] {
        assert!(desk.path(&format!("certs/machines/{machine}.key")).exists(), "{machine}");
    }
    Some(())
}

fn dashboard(desk: &Desk) -> Option<()> {
    installed("curl").and(installed("openssl")).and(installed("promtool"))?;
    let mut panel = desk.start();
    panel.wait_for_stderr("http://127.0.0.1:7878/");
    panel.wait_for_stdout("battery.txt");
    interrupt(panel);

    let mut camera = desk.start();
    camera.wait_for_stdout("motion");
    assert!(desk.run().stdout.contains(r#""surveillance""#));
    interrupt(camera);

    desk.write("prometheus.yml", &desk.take("yaml"));
    succeeds(desk.shell("promtool check config prometheus.yml"));
    Some(())
}

fn deployment(desk: &Desk) -> Option<()> {
    let mut rack = Computer::new(&desk.network, Side::Left)?;
    let mut rover = Computer::new(&desk.network, Side::Right)?;
    desk.write("../ssh_config", &(rack.entry("rack") + &rover.entry("rover")));
    let (ssh, hosts) = (installed("ssh")?, desk.path("../ssh_config"));
    desk.install("ssh", &format!("exec '{}' -F '{}' \"$@\"", ssh.display(), hosts.display()));
    succeeds(desk.shell("ip address add 10.0.0.5/32 dev cable; rhea new ../work"));
    let mut route = desk.network.command(Side::Right, installed("ip")?);
    assert!(
        route.args(["route", "add", "10.0.0.5", "via", Network::LEFT]).status().unwrap().success()
    );
    rack.switch_on();
    rover.switch_on();

    // A deployed program is not told by its name which flow to be.
    let (first, page) = (desk.take("sh"), fs::read_to_string(desk.path("rhea.toml")).unwrap());
    let configure = |edition| {
        desk.write(
            "rhea.toml",
            &format!("deploy.env = {{ TEST_FLOW = 'template', EDITION = '{edition}' }}\n{page}"),
        );
    };
    configure(1);
    assert!(succeeds(desk.shell(&first)).stdout.contains("thermometer"));
    configure(2);
    desk.run();
    let deployed = fs::read_to_string(rover.home().join("rhea/work/edge/rhea.toml")).unwrap();
    assert!(deployed.contains("EDITION = '1'"), "{deployed}");

    let cross_build = fs::read_to_string(checkout().join(".ci/aarch64")).unwrap();
    let commands = desk.take("sh");
    for package in commands.lines().flat_map(|line| line.split(' ').skip(3)) {
        assert!(cross_build.contains(package), ".ci/aarch64 does not install {package}");
    }
    Some(())
}
