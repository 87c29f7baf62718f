//! ROS 1 topics and services, over TCPROS. No ROS install is needed.
//!
//! A flow is one node of the master at `ROS_MASTER_URI`. It listens on loopback, unless `ROS_IP`
//! or `ROS_HOSTNAME` says otherwise.
//!
//! ```no_run
//! # use rhea_io as rhea;
//! use rhea::msgs::{sensor_msgs::BatteryState, std_msgs::Bool};
//! use rhea::ros1::{self, Topic};
//!
//! let low = ros1::subscribe::<BatteryState>("/battery").map(|b| Bool { data: b.percentage < 0.2 });
//! let told = low.sink(Topic::new("/battery_low").latched().publish());
//! ```

mod md5;
mod node;
mod publish;
mod rpc;
mod service;
mod subscribe;
mod tcpros;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use rhea_core::ops::SourceStream;
use rhea_core::{Data, Result, Stream};

pub use self::node::topics;
use crate::msgs::{Definitions, Dialect, Encoding, Message, MessageType, Service, Typing};
use crate::ros;
pub use crate::ros::Publisher;

/// Emits the messages of a topic. [`Topic`] has the details and the options.
#[track_caller]
pub fn subscribe<T: Message>(topic: impl Into<String>) -> SourceStream<T> {
    Topic::new(topic).message_type(T::message_type()).subscribe()
}

/// Publishes items. [`Topic`] has the details and the options.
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
/// let answers = rhea::ros1::call::<Trigger>(&Stream::from_iter([()]), "/dock", secs(5));
/// ```
#[track_caller]
pub fn call<S: Service>(
    requests: &Stream<S::Request>,
    service: impl Into<String>,
    limit: Duration,
) -> Stream<Result<S::Response>> {
    ros::calls::<S>(requests, service.into(), limit, Dialect::Ros1, service::caller)
}

/// The MD5 sum by which ROS 1 tells versions of a type apart.
///
/// ```
/// # use rhea_io as rhea;
/// use rhea::msgs::{Message, std_msgs};
/// let sum = rhea::ros1::md5sum(&std_msgs::String::message_type())?;
/// assert_eq!(sum, "992ce8a1687cec8c8bd883ec73ca41d1");
/// # Ok::<(), rhea_core::Error>(())
/// ```
#[doc(hidden)]
pub fn md5sum(message_type: &MessageType) -> Result<String> {
    Ok(md5::sum(&[message_type.layout(Dialect::Ros1)?]))
}

/// A topic, to subscribe to or publish on.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topic {
    name: String,
    is_latched: bool,
    patience: Option<Duration>,
    typing: Typing,
}

impl Topic {
    /// The topic `name`. Its type is that of the items if they are of a built-in type, and else
    /// the one that other nodes use on it.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), is_latched: false, patience: None, typing: Typing::default() }
    }

    /// As a publisher, gives the last message to each subscriber that comes later.
    pub fn latched(self) -> Self {
        Self { is_latched: true, ..self }
    }

    /// Fails the stream once the master has been absent for this long. By default it tries for ever.
    pub fn give_up_after(self, limit: impl Into<Option<Duration>>) -> Self {
        Self { patience: limit.into(), ..self }
    }

    /// Its type, with the definitions.
    pub fn message_type(self, message_type: MessageType) -> Self {
        Self { typing: message_type.into(), ..self }
    }

    /// Where a publisher finds the definition of its type. A subscriber is sent it.
    pub fn definitions(mut self, definitions: Definitions) -> Self {
        self.typing.definitions = definitions;
        self
    }

    /// Emits each message as a `T`: a message type, any struct with some of its fields,
    /// `serde_json::Value`, or an undecoded [`Packet`](crate::msgs::Packet).
    ///
    /// - **Completion:** never completes.
    /// - **Errors:** a message that cannot be read, or has another type, is a reject. An absent
    ///   master or publisher is logged and tried again.
    /// - **Backpressure:** past 8,192 messages or 32 MiB it stops reading, which slows a publisher
    ///   or makes it drop.
    #[track_caller]
    pub fn subscribe<T: Data>(self) -> SourceStream<T> {
        ros::subscription("ros1", &self.typing, move |cx, typing, inbox| {
            subscribe::start(cx, &ros::resolve(&self.name)?, typing, self.patience, inbox)
        })
    }

    /// Publishes items of any type that has the message's fields. Those it lacks get their defaults.
    ///
    /// A subscriber that is 8,192 messages or 32 MiB behind slows the stream. If it takes nothing
    /// for a second, it loses its oldest messages instead, and they are counted.
    pub fn publish<T: Data>(self) -> Publisher<T> {
        Publisher {
            skill: "ros1",
            encoding: Encoding::Ros1,
            topic: self.name,
            typing: self.typing,
            wait: Duration::from_secs(1),
            like: None,
            is_json_text: false,
            outlets: Arc::new(move |cx, topic| {
                publish::outlet(cx, topic, self.is_latched, self.patience)
            }),
            item: PhantomData,
        }
    }
}
