//! ROS 2 topics and services, over DDS. No ROS install is needed.
//!
//! A flow is one node in the domain `ROS_DOMAIN_ID`. As any ROS 2 node does, it multicasts and
//! listens on every interface.
//!
//! ```no_run
//! # use rhea_io as rhea;
//! # use rhea_core::ops::Sink;
//! use rhea::msgs::{geometry_msgs::Twist, sensor_msgs::LaserScan};
//! use rhea::ros2;
//!
//! let commands = ros2::subscribe::<LaserScan>("/scan").map(|scan| {
//!     let mut command = Twist::default();
//!     command.linear.x = if scan.ranges.iter().any(|range| *range < 0.5) { 0.0 } else { 0.3 };
//!     command
//! });
//! let driven = commands.sink(ros2::publish("/cmd_vel").on_stop(Twist::default()));
//! ```

mod node;
mod publish;
mod qos;
mod raw;
mod service;
mod subscribe;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use rhea_core::ops::SourceStream;
use rhea_core::{Data, Result, Stream};

pub use self::node::topics;
pub use self::qos::Qos;
use crate::msgs::{Definitions, Dialect, Encoding, Message, MessageType, Service, Typing};
use crate::ros;
pub use crate::ros::Publisher;

/// Emits the messages of a topic. [`Topic`] has the details and the options.
#[track_caller]
pub fn subscribe<T: Message>(topic: impl Into<String>) -> SourceStream<T> {
    Topic::new(topic).message_type(T::message_type()).subscribe()
}

/// Publishes items reliably. [`Topic`] has the options.
pub fn publish<T: Message>(topic: impl Into<String>) -> Publisher<T> {
    Topic::new(topic).message_type(T::message_type()).publish()
}

/// Calls `service` with each request, one at a time, and emits its answer or why there is none.
///
/// - **Completion:** completes after its input, once every request has its outcome.
/// - **Errors:** a call that fails or takes longer than `limit` gives an `Err` item, and counts as
///   rejected. It is not repeated.
/// - **Backpressure:** a slow service slows its producer.
/// ```no_run
/// # use rhea_io as rhea;
/// # use rhea_core::{Stream, secs};
/// use rhea::msgs::std_srvs::Trigger;
/// let answers = rhea::ros2::call::<Trigger>(&Stream::from_iter([()]), "/dock", secs(5));
/// ```
#[track_caller]
pub fn call<S: Service>(
    requests: &Stream<S::Request>,
    service: impl Into<String>,
    limit: Duration,
) -> Stream<Result<S::Response>> {
    ros::calls::<S>(requests, service.into(), limit, Dialect::Ros2, service::caller)
}

/// A topic, to subscribe to or publish on.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topic {
    name: String,
    qos: Qos,
    typing: Typing,
}

impl Topic {
    /// The topic `name`. Its type is that of the items if they are of a built-in type, and else
    /// the one that other nodes use on it.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), qos: Qos::default(), typing: Typing::default() }
    }

    /// What it demands of publishers, or offers to subscribers.
    pub fn qos(self, qos: Qos) -> Self {
        Self { qos, ..self }
    }

    /// Its type, with the definitions.
    pub fn message_type(self, message_type: MessageType) -> Self {
        Self { typing: message_type.into(), ..self }
    }

    /// Where to find the definition of its type, which DDS does not carry.
    pub fn definitions(mut self, definitions: Definitions) -> Self {
        self.typing.definitions = definitions;
        self
    }

    /// Emits each message as a `T`: a message type, any struct with some of its fields,
    /// `serde_json::Value`, or an undecoded [`Packet`](crate::msgs::Packet).
    ///
    /// - **Completion:** never completes.
    /// - **Errors:** fails if the type's definition is not known. A message that cannot be read is
    ///   a reject, and a publisher with another type or a clashing QoS is logged.
    /// - **Backpressure:** DDS cannot be slowed. Past 8,192 messages or 32 MiB the oldest are
    ///   dropped, and counted with those that the network lost.
    #[track_caller]
    pub fn subscribe<T: Data>(self) -> SourceStream<T> {
        ros::subscription("ros2", &self.typing, move |cx, typing, inbox| {
            subscribe::start(cx, &ros::resolve(&self.name)?, self.qos, typing, inbox)
        })
    }

    /// Publishes items of any type that has the message's fields. Those it lacks get their defaults.
    pub fn publish<T: Data>(self) -> Publisher<T> {
        let (qos, definitions) = (self.qos, self.typing.definitions.clone());
        Publisher {
            skill: "ros2",
            encoding: Encoding::Cdr,
            topic: self.name,
            typing: self.typing,
            wait: Duration::from_secs(1),
            like: None,
            is_json_text: false,
            outlets: Arc::new(move |cx, topic| publish::outlet(cx, topic, qos, &definitions)),
            item: PhantomData,
        }
    }
}
