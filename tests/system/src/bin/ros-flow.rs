//! Small flows on ROS topics: `ros-flow 1|2 ROLE`. With ROS 2 it multicasts.

use std::process::ExitCode;

use rhea::msgs::geometry_msgs::Twist;
use rhea::msgs::sensor_msgs::{Image, LaserScan};
use rhea::msgs::std_srvs::SetBool;
use rhea::msgs::{Message, std_msgs};
use rhea::prelude::*;
use rhea::ros2::{Publisher, Qos};
use rhea::{Terminal, ros1, ros2};

#[derive(Clone, Copy)]
struct Ros {
    is_one: bool,
}

impl Ros {
    fn subscribe<T: Message>(self, topic: &str) -> Stream<T> {
        if self.is_one { ros1::subscribe(topic) } else { ros2::subscribe(topic) }.into()
    }

    fn publish<T: Message>(self, topic: &str) -> Publisher<T> {
        if self.is_one { ros1::publish(topic) } else { ros2::publish(topic) }
    }

    /// Passes `/in/NAME` to `/out/NAME`, and prints what it makes of each message.
    fn relay<T: Message>(self, name: &str, describe: fn(&T) -> String) -> Terminal {
        let messages = self.subscribe(&format!("/in/{name}"));
        let shown = messages.inspect(move |message| println!("{}", describe(message)));
        shown.sink(self.publish(&format!("/out/{name}")).wait_for_subscriber(minutes(2)))
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().collect();
    let ros = Ros { is_one: arguments[1] == "1" };
    let show = |texts: &Stream<std_msgs::String>| texts.for_each(|text| println!("{}", text.data));
    let hello = Stream::just(std_msgs::String { data: "hello".into() }).concat(Stream::never());
    let sinks = match arguments[2].as_str() {
        "relay" => vec![
            ros.relay("text", |text: &std_msgs::String| text.data.clone()),
            ros.relay("scan", |scan: &LaserScan| {
                format!(
                    "{} to {}: {:?}",
                    scan.header.stamp.nanosec,
                    scan.range_max,
                    &scan.ranges[718..]
                )
            }),
            ros.relay("image", |image: &Image| {
                let Image { header, width, height, data, .. } = image;
                format!("{} {width}x{height} {}", header.frame_id, data[1000])
            }),
        ],
        "listen" => vec![show(&ros.subscribe("/chatter"))],
        "demand-reliable" => {
            vec![show(&ros2::Topic::new("/chatter").qos(Qos::Reliable).subscribe())]
        }
        "demand-latched" => vec![show(&ros2::Topic::new("/chatter").qos(Qos::Latched).subscribe())],
        "latch" if ros.is_one => vec![hello.sink(ros1::Topic::new("/news").latched().publish())],
        "latch" => vec![hello.sink(ros2::Topic::new("/news").qos(Qos::Latched).publish())],
        "best-effort" => vec![hello.sink(ros2::Topic::new("/news").qos(Qos::SensorData).publish())],
        role @ ("drive" | "panic") => {
            let panics = role == "panic";
            let commands = Stream::interval(millis(20)).map(move |tick| {
                assert!(!panics || tick < 5, "the planner is lost");
                let mut command = Twist::default();
                command.linear.x = 0.5;
                command
            });
            let base = ros.publish("/cmd_vel").wait_for_subscriber(minutes(2));
            vec![commands.sink(base.on_stop(Twist::default()))]
        }
        role @ ("call" | "call-nobody") => {
            let (name, limit) =
                if role == "call" { ("/lamp", minutes(1)) } else { ("/none", millis(300)) };
            let call = if ros.is_one { ros1::call::<SetBool> } else { ros2::call::<SetBool> };
            let requests = Stream::from_iter([true, false]).map(|data| std_msgs::Bool { data });
            vec![call(&requests, name, limit).for_each(|answer| match answer {
                Ok(answer) => println!("{} {}", answer.success, answer.message),
                Err(error) => println!("{}", error.cause()),
            })]
        }
        role => panic!("there is no role `{role}`"),
    };
    Flow::new("ros", sinks).main()
}
