"""A Cyclone DDS participant that speaks as ROS 2 does.

Its first argument names what it does, and it runs until it is killed. It multicasts, so run it
only inside a network namespace.
"""

# Without the types of Cyclone DDS, mypy does not know `typename`.
# mypy: disable-error-code="call-arg"

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cyclonedds.core import Policy, Qos
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import (
    array,
    float32,
    float64,
    int32,
    int64,
    sequence,
    uint8,
    uint32,
    uint64,
)
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from cyclonedds.util import duration


@dataclass
class String(IdlStruct, typename="std_msgs::msg::dds_::String_"):
    data: str


@dataclass
class Int32(IdlStruct, typename="std_msgs::msg::dds_::Int32_"):
    data: int32


@dataclass
class Header(IdlStruct):
    sec: int32
    nanosec: uint32
    frame_id: str


@dataclass
class LaserScan(IdlStruct, typename="sensor_msgs::msg::dds_::LaserScan_"):
    header: Header
    limits: array[float32, 7]
    ranges: sequence[float32]
    intensities: sequence[float32]


@dataclass
class Image(IdlStruct, typename="sensor_msgs::msg::dds_::Image_"):
    header: Header
    height: uint32
    width: uint32
    encoding: str
    is_bigendian: uint8
    step: uint32
    data: sequence[uint8]


@dataclass
class Twist(IdlStruct, typename="geometry_msgs::msg::dds_::Twist_"):
    speeds: array[float64, 6]


@dataclass
class Gid(IdlStruct):
    data: array[uint8, 16]


@dataclass
class Node(IdlStruct):
    namespace: str
    name: str
    readers: sequence[Gid]
    writers: sequence[Gid]


@dataclass
class Entities(IdlStruct, typename="rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_"):
    gid: Gid
    nodes: sequence[Node]


@dataclass
class Request(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Request_"):
    client: uint64
    number: int64
    data: bool


@dataclass
class Response(IdlStruct, typename="std_srvs::srv::dds_::SetBool_Response_"):
    client: uint64
    number: int64
    success: bool
    message: str


PLAIN = Qos(Policy.History.KeepAll, Policy.DataRepresentation(use_cdrv0_representation=True))
RELIABLE = Qos(Policy.Reliability.Reliable(duration(seconds=60)), base=PLAIN)
BEST_EFFORT = Qos(Policy.Reliability.BestEffort, base=PLAIN)
LATCHED = Qos(Policy.Durability.TransientLocal, base=RELIABLE)
QOS = {"reliable": RELIABLE, "best-effort": BEST_EFFORT, "latched": LATCHED, "wrong": RELIABLE}
PARTICIPANT = DomainParticipant(0)


def say(line: object) -> None:
    print(line, flush=True)


def writer(name: str, kind: type, qos: Qos = RELIABLE) -> DataWriter:
    return DataWriter(PARTICIPANT, Topic(PARTICIPANT, name, kind), qos)


def reader(name: str, kind: type, qos: Qos = RELIABLE) -> DataReader:
    return DataReader(PARTICIPANT, Topic(PARTICIPANT, name, kind), qos)


def samples(source: DataReader) -> Iterator[IdlStruct]:
    print("ready", file=sys.stderr, flush=True)
    for sample in source.take_iter():
        if sample.sample_info.valid_data:
            yield sample


def exchange() -> None:
    """Sends messages under /in, and expects the same under /out."""
    pixels = [n % 251 for n in range(640 * 480 * 3)]
    headers = [Header(1700000000, n, "base") for n in range(50)]
    sent: dict[str, list[IdlStruct]] = {
        "text": [String(f"grüß {n}") for n in range(2000)],
        "scan": [
            LaserScan(header, [0.0] * 6 + [8.0], [n / 4] * 719 + [float("inf")], [])
            for n, header in enumerate(headers)
        ],
        "image": [Image(header, 480, 640, "rgb8", 0, 1920, pixels) for header in headers[:10]],
    }
    for name, messages in sent.items():
        back = reader(f"rt/out/{name}", type(messages[0]))
        forth = writer(f"rt/in/{name}", type(messages[0]))
        while not (forth.get_matched_subscriptions() and back.get_matched_publications()):
            time.sleep(0.01)
        for message in messages:
            forth.write(message)
        for number, (message, echoed) in enumerate(zip(messages, samples(back), strict=False)):
            assert echoed == message, f"{name} {number} differs"
    say("intact")


def talk() -> None:
    """Publishes on /chatter: at 10 Hz, or once if latched. `wrong` publishes a number."""
    how = sys.argv[2]
    message = Int32(7) if how == "wrong" else String("hello")
    chatter = writer("rt/chatter", type(message), QOS[how])
    chatter.write(message)
    print("ready", file=sys.stderr, flush=True)
    while True:
        time.sleep(0.1)
        if how != "latched":
            chatter.write(message)


def listen() -> None:
    """Prints the text on a topic, with a QoS."""
    for message in samples(reader(f"rt{sys.argv[2]}", String, QOS[sys.argv[3]])):
        say(message.data)


def drive() -> None:
    """Prints each speed on /cmd_vel."""
    for command in samples(reader("rt/cmd_vel", Twist)):
        say(command.speeds[0])


def graph() -> None:
    """Prints each node, with its numbers of readers and writers."""
    for entities in samples(reader("ros_discovery_info", Entities, LATCHED)):
        for node in entities.nodes:
            say(f"{node.namespace} {node.name} {len(node.readers)} {len(node.writers)}")


def serve() -> None:
    """Offers /lamp."""
    responses = writer("rr/lampReply", Response)
    for request in samples(reader("rq/lampRequest", Request)):
        # As if for another client, which must not be mistaken for the answer.
        responses.write(Response(request.client ^ 1, request.number, False, "other"))
        state = "on" if request.data else "off"
        responses.write(Response(request.client, request.number, request.data, state))


ROLES: list[Callable[[], None]] = [exchange, talk, listen, drive, graph, serve]
next(role for role in ROLES if role.__name__ == sys.argv[1])()
