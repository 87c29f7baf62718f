//! What an endpoint's string cannot say.

use std::time::Duration;

use crate::Payload;

/// Settings for reading or writing an [`Endpoint`](crate::Endpoint). Each applies only to the
/// protocols that have such a thing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EndpointOptions {
    /// MQTT and Zenoh: the format of payloads.
    pub payload: Payload,
    /// MQTT: has the broker retain what is written. ROS: latches it.
    pub retain: bool,
    /// Zenoh: listens at the endpoint's address, in place of connecting to it.
    pub listen: bool,
    /// MQTT, Zenoh, HTTP and ROS 1: fails once the other side has been away for this long.
    pub give_up_after: Option<Duration>,
    /// ROS: how long the first message waits for a subscriber, in place of 1 s.
    pub wait_for_subscriber: Option<Duration>,
    /// ROS: writes each item as JSON in a `std_msgs/String`.
    pub json_text: bool,
    /// ROS and MCAP: the type of messages, such as `std_msgs/String`.
    #[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
    pub message_type: Option<String>,
    /// ROS and MCAP: the definitions of types that are not built in.
    #[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
    pub definitions: crate::msgs::Definitions,
}

#[cfg(any(feature = "mcap", feature = "ros1", feature = "ros2"))]
impl EndpointOptions {
    /// Gives `builder` the type, if one is named.
    pub(super) fn typed<B>(&self, builder: B, set: fn(B, crate::msgs::MessageType) -> B) -> B {
        match &self.message_type {
            Some(name) => {
                set(builder, crate::msgs::MessageType::new(name, self.definitions.clone()))
            }
            None => builder,
        }
    }

    #[cfg(feature = "mcap")]
    pub(super) fn mcap(&self, path: &std::path::Path, topic: Option<&str>) -> crate::mcap::Reader {
        let reader = crate::mcap::Reader::new(path).definitions(self.definitions.clone());
        topic.into_iter().fold(reader, |reader, topic| reader.topic(topic))
    }

    #[cfg(feature = "ros1")]
    pub(super) fn ros1(&self, topic: &str) -> crate::ros1::Topic {
        let topic = crate::ros1::Topic::new(topic)
            .definitions(self.definitions.clone())
            .give_up_after(self.give_up_after);
        self.typed(
            if self.retain { topic.latched() } else { topic },
            crate::ros1::Topic::message_type,
        )
    }

    #[cfg(feature = "ros2")]
    pub(super) fn ros2(&self, topic: &str) -> crate::ros2::Topic {
        let topic = crate::ros2::Topic::new(topic).definitions(self.definitions.clone());
        let topic = if self.retain { topic.qos(crate::ros2::Qos::Latched) } else { topic };
        self.typed(topic, crate::ros2::Topic::message_type)
    }

    #[cfg(any(feature = "ros1", feature = "ros2"))]
    pub(super) fn publisher<T>(&self, sink: crate::ros::Publisher<T>) -> crate::ros::Publisher<T> {
        let sink = if self.json_text { sink.json_text() } else { sink };
        self.wait_for_subscriber.into_iter().fold(sink, crate::ros::Publisher::wait_for_subscriber)
    }
}

#[cfg(feature = "mqtt")]
impl EndpointOptions {
    pub(super) fn broker(&self, url: &str) -> crate::mqtt::Broker {
        crate::mqtt::Broker::new(url).give_up_after(self.give_up_after)
    }

    pub(super) fn mqtt(&self, url: &str, filter: &str) -> crate::mqtt::Subscription {
        crate::mqtt::Subscription::new(filter).broker(self.broker(url)).payload(self.payload)
    }
}

#[cfg(feature = "zenoh")]
impl EndpointOptions {
    pub(super) fn session(&self, address: &str) -> crate::zenoh::Session {
        use crate::zenoh::Session;
        let session =
            if self.listen { Session::listen(address) } else { Session::connect(address) };
        session.give_up_after(self.give_up_after)
    }

    pub(super) fn zenoh(&self, address: &str, key: &str) -> crate::zenoh::Subscription {
        crate::zenoh::Subscription::new(key).session(self.session(address)).payload(self.payload)
    }
}
