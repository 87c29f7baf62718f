//! Plays a plant's sensors to a program, and checks each alarm that comes back.

use std::process::Command;
use std::time::{Duration, Instant};

use rumqttc::{AsyncClient, Event, EventLoop, Packet, QoS};

use crate::process::Process;
use crate::relay::{UNDER_WAY, client};

const MB_A_MIB: f64 = 1.048_576;

#[derive(Clone, Copy)]
pub struct Load {
    pub messages: usize,
    pub sensors: usize,
}

/// What one run of a program took.
pub struct Cost {
    pub first_result_ms: f64,
    pub peak_mb: f64,
    /// After its first result.
    pub cpu_micros_a_message: f64,
}

struct Reading {
    sensor: usize,
    celsius: f64,
}

impl Reading {
    fn send(&self, client: &AsyncClient, retain: bool) {
        let topic = format!("plant/s{}/temperature", self.sensor);
        let payload = format!(r#"{{"celsius":{:.1}}}"#, self.celsius);
        client.try_publish(topic, QoS::AtLeastOnce, retain, payload).expect("the queue has room");
    }
}

/// One in 20 is out of range, and one in 10 of the others is hot. The first is neither.
fn readings(Load { messages, sensors }: Load) -> Vec<Reading> {
    let mut noise = fastrand::Rng::with_seed(1);
    let reading = |number| {
        let celsius = match noise.u8(..20) {
            _ if number == 0 => 20.0,
            0 => 999.0,
            _ => f64::from(noise.u16(..1000)) / 10.0,
        };
        Reading { sensor: number % sensors, celsius }
    };
    (0..messages).map(reading).collect()
}

/// The topic and payload of each alarm, with the number of the reading that causes it.
fn alarms(readings: &[Reading], sensors: usize) -> Vec<(usize, (String, String))> {
    let mut was_hot = vec![None; sensors];
    let valid = readings.iter().enumerate().filter(|(_, reading)| reading.celsius <= 150.0);
    let alarms = valid.filter_map(|(number, Reading { sensor, celsius })| {
        let is_hot = *celsius > 90.0;
        let has_changed = was_hot[*sensor].replace(is_hot) != Some(is_hot);
        has_changed.then(|| (number, (format!("alarms/s{sensor}"), is_hot.to_string())))
    });
    alarms.collect()
}

async fn next<T>(events: &mut EventLoop, pick: impl Fn(Packet) -> Option<T>) -> T {
    loop {
        let event = tokio::time::timeout(Duration::from_secs(30), events.poll()).await;
        if let Event::Incoming(packet) = event.expect("no alarm is lost").expect("a broker")
            && let Some(picked) = pick(packet)
        {
            return picked;
        }
    }
}

fn alarm(packet: Packet) -> Option<(String, String)> {
    let Packet::Publish(message) = packet else { return None };
    Some((message.topic, String::from_utf8_lossy(&message.payload).into_owned()))
}

pub async fn play(program: &mut Command, broker_port: u16, load: Load) -> Cost {
    let readings = readings(load);
    let mut alarms = alarms(&readings, load.sensors).into_iter();
    let (client, mut events) = client(broker_port);
    client.try_subscribe("alarms/#", QoS::AtLeastOnce).expect("the queue has room");
    // Retained, so that the program has it as soon as it subscribes.
    readings[0].send(&client, true);
    next(&mut events, |packet| matches!(packet, Packet::PubAck(_)).then_some(())).await;

    let start = Instant::now();
    let process = Process::start(program);
    assert_eq!(Some((0, next(&mut events, alarm).await)), alarms.next());
    let (first_result, cpu_to_start) = (start.elapsed(), process.cpu_time());

    let mut sent = 1;
    for (cause, expected) in alarms {
        while sent < load.messages.min(cause + UNDER_WAY as usize) {
            readings[sent].send(&client, false);
            sent += 1;
        }
        assert_eq!(next(&mut events, alarm).await, expected, "the alarm of reading {cause}");
    }
    Cost {
        first_result_ms: first_result.as_secs_f64() * 1e3,
        peak_mb: process.peak_mib().expect("it still runs") * MB_A_MIB,
        cpu_micros_a_message: (process.cpu_time() - cpu_to_start).as_secs_f64() * 1e6 / sent as f64,
    }
}
