//! Machines that the configuration does not list, on each kind of network.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rhea::config::Config;
use rhea::prelude::*;
use rhea::simulation::{Recorder, Simulation};
use rhea_system_tests::broker::Broker;
use rhea_system_tests::carrier::Carrier;
use rhea_system_tests::ports::free_port;
use rhea_system_tests::site::Site;

use super::super::fleet::Fleet;
use super::super::kit::Feed;
use super::super::real::Real;
use super::{items_of, robots, state_of, with_robots};

type Stored = Recorder<Gathered<u32>>;

/// One process's program: it gathers `own`, and what the robots hear of `orders`.
fn program(config: &Config, own: &Feed<u32>, orders: &Feed<u32>, stored: &Stored) -> Flow {
    let heard = orders.stream().broadcast("robot");
    let sink = own.stream().on_each("robot").merge(heard).gather().sink(stored.clone());
    Flow::new("members", [sink]).config(config.clone())
}

fn join_leave_and_return(fleet: &mut dyn Fleet) {
    let config = with_robots(fleet.config(&["server"]), &[]);
    let (orders, stored) = (Feed::live(), Stored::new());
    let join = |fleet: &mut dyn Fleet, name: &str, item: u32| {
        let own = Feed::live();
        own.push([item]);
        fleet.join(name, "robot", &program(&config, &own, &orders, &stored));
    };
    let has = |name: &str, item| items_of(&stored, name).contains(&item);

    join(fleet, "early", 1);
    fleet.start("server", &program(&config, &Feed::live(), &orders, &stored));
    fleet.wait("the early robot's backlog is in", |_| has("early", 1));
    join(fleet, "robot-17", 2);
    fleet.wait("the late robot's item is in", |_| has("robot-17", 2));
    orders.push([100]);
    fleet.wait("both have the order", |_| has("early", 100) && has("robot-17", 100));

    fleet.stop("robot-17");
    fleet.exit("robot-17").unwrap();
    fleet.wait("it shows", |it| state_of(&it.status("server"), "robot-17") == "stopped");
    fleet.crash("early");
    join(fleet, "robot-17", 3);
    join(fleet, "early", 4);
    fleet.wait("both are back", |_| has("robot-17", 3) && has("early", 4));
    orders.push([200]);
    fleet.wait("both have the next order", |_| has("early", 200) && has("robot-17", 200));
    assert_eq!(items_of(&stored, "robot-17"), [2, 100, 3, 200]);
    assert_eq!(state_of(&fleet.status("early"), "robot-17"), "absent");
}

#[test]
fn machines_join_leave_and_return_in_the_simulation() {
    (0..5).for_each(|seed| join_leave_and_return(&mut Simulation::new(seed)));
}

#[test]
fn machines_join_leave_and_return_over_zenoh() {
    join_leave_and_return(&mut Real::new(Carrier::zenoh()));
}

#[test]
fn machines_join_leave_and_return_over_quic() {
    join_leave_and_return(&mut Real::new(Carrier::quic()));
}

#[test]
fn machines_join_leave_and_return_over_mqtt() {
    join_leave_and_return(&mut Real::new(Carrier::mqtt(Broker::embedded())));
}

#[tokio::test]
async fn machines_join_leave_and_return_inside_one_process() {
    let stored = Recorder::new();
    let names = Stream::machine_name()
        .on_each("robot")
        .concat(Stream::<MachineName>::never().on_each("robot"));
    let flow = Flow::new("members", [names.gather().sink(stored.clone())]).config(robots(&[]));
    let running = flow.start().await.unwrap();
    let handle = running.handle();
    let has_come = async |count: usize| {
        let arrival = async {
            while stored.count() < count {
                tokio::time::sleep(millis(2)).await;
            }
        };
        tokio::time::timeout(minutes(2), arrival).await.unwrap();
    };
    for count in [2, 3] {
        handle.join("robot-17", "robot").await.unwrap();
        assert!(handle.join("robot-17", "robot").await.is_err());
        has_come(count).await;
        handle.leave("robot-17").await.unwrap();
    }
    running.stop();
    running.wait().await.unwrap();
    assert_eq!(items_of(&stored, "robot"), ["robot"]);
    assert_eq!(items_of(&stored, "robot-17"), ["robot-17"; 2]);
}

/// The robot's certificate is made while the others run, and the gathering machine is relayed.
#[test]
fn a_machine_joins_with_a_new_certificate() {
    for mut carrier in [Carrier::zenoh(), Carrier::quic(), Carrier::mqtt(Broker::embedded())] {
        let (mut config, port) = (carrier.config(&["server"], &["store"]), free_port());
        config.mqtt.broker = format!("mqtts://127.0.0.1:{port}");
        let site = Site::new(&format!(
            "coordinator = 'server'\nmqtt.broker = '{}'\nmachines.server.address = '{}'\n\
             [machines.store]\n[machines.robot]\ntemplate = true",
            config.mqtt.broker,
            config.machines["server"].address.as_ref().unwrap(),
        ));
        site.certs(&[]);
        config.security.certs = Some(site.path("certs"));
        if carrier.broker.is_some() {
            let settings = std::fs::read_to_string(site.path("certs/mosquitto.conf")).unwrap();
            let Some(broker) = Broker::mosquitto_from(port, &settings) else { continue };
            carrier.broker = Some(broker);
        }
        let stored = Stored::new();
        let sink = Stream::just(7u32).on_each("robot").gather().sink(stored.clone()).on("store");
        let flow = Flow::new("members", [sink]).config(with_robots(config, &[]));
        let fleet: &mut dyn Fleet = &mut Real::new(carrier);
        fleet.start_all(&["server", "store"], &flow);
        fleet.wait("the store has its plan", |it| it.status("store").epoch == 1);
        site.certs(&["--add", "robot-17"]);
        fleet.join("robot-17", "robot", &flow);
        fleet.wait("its item is in", |_| items_of(&stored, "robot-17") == [7]);
    }
}

fn ticking(config: Config, stored: &Recorder<Gathered<u64>>) -> Flow {
    let ticks = Stream::interval(secs(1)).on_each("robot");
    Flow::new("members", [ticks.gather().sink(stored.clone())]).config(config)
}

#[test]
fn past_the_cap_a_machine_is_refused_until_another_leaves() {
    let (mut config, stored, mut fleet) = (robots(&[]), Recorder::new(), Simulation::new(1));
    config.limits.max_machines = 1;
    let flow = ticking(config, &stored);
    fleet.start("server", &flow).unwrap();
    for name in ["a", "b"] {
        fleet.join(name, "robot", &flow).unwrap();
        fleet.run_for(secs(5));
    }
    let refusal = fleet.outcome("b").unwrap().unwrap_err();
    assert!(refusal.is_refusal() && refusal.to_string().contains("`max_machines`"), "{refusal}");
    fleet.stop("a");
    fleet.run_for(secs(1));
    fleet.restart("b").unwrap();
    fleet.run_for(secs(5));
    assert_eq!(items_of(&stored, "b")[..3], [0, 1, 2]);
    assert_eq!(state_of(&fleet.status("server"), "a"), "absent");
}

#[test]
fn a_wrong_name_or_table_is_refused_with_the_fix() {
    let (flow, mut fleet) = (ticking(robots(&[]), &Recorder::new()), Simulation::new(1));
    for (outcome, words) in [
        (fleet.start("robot", &flow), "--like robot"),
        (fleet.start("robot-17", &flow), "--like robot"),
        (fleet.join("server", "robot", &flow), "leave out `--like`"),
        (fleet.join("robot-17", "server", &flow), "the choices for `--like` are: robot"),
        (fleet.join("each:robot", "robot", &flow), "cannot be a machine's name"),
    ] {
        let refusal = outcome.unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn three_hundred_machines_talk_only_to_the_server_and_fill_one_window() {
    const ROBOTS: u64 = 300;
    let counts = Recorder::new();
    let seconds = Stream::interval(secs(1)).on_each("robot").take(4);
    let windows = (seconds.event_time(|&n| Timestamp::from_secs(n as i64), secs(0)).gather())
        .window(Window::tumbling(secs(2)))
        .aggregate(agg::count());
    let flow = Flow::new("members", [windows.map(|window| window.value).sink(counts.clone())]);
    let (flow, mut fleet) = (flow.config(robots(&[])), Simulation::new(1));
    let pairs = Arc::new(Mutex::new(BTreeSet::new()));
    let seen = pairs.clone();
    fleet.meddle(move |from, to, frame| {
        seen.lock().unwrap().insert((from.to_owned(), to.to_owned()));
        vec![frame]
    });
    fleet.start("server", &flow).unwrap();
    (0..ROBOTS).for_each(|n| fleet.join(&format!("robot-{n}"), "robot", &flow).unwrap());
    assert!(fleet.run_until(secs(20), |_| counts.count() > 0));
    assert_eq!(counts.items(), [2 * ROBOTS]);
    assert_eq!(pairs.lock().unwrap().len() as u64, 2 * ROBOTS);
    assert_eq!(fleet.status("server").links.len() as u64, ROBOTS);
}
