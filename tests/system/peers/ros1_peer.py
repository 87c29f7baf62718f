"""A rospy node. Its first argument names what it does, and it runs until it is killed."""

import inspect
import queue
import sys
import time
from collections.abc import Callable

import geometry_msgs.msg
import nav_msgs.msg
import rospy
import sensor_msgs.msg
import std_msgs.msg
import tf2_msgs.msg
from geometry_msgs.msg import Twist
from sensor_msgs.msg import Image, LaserScan
from std_msgs.msg import Header, Int32, String
from std_srvs.srv import SetBool, SetBoolRequest


def say(line: object) -> None:
    print(line, flush=True)


def sums() -> None:
    """Prints the name and MD5 sum of each common type."""
    for package in (std_msgs, geometry_msgs, sensor_msgs, nav_msgs, tf2_msgs):
        for _, kind in inspect.getmembers(package.msg, inspect.isclass):
            say(f"{vars(kind)['_type']} {vars(kind)['_md5sum']}")


def exchange() -> None:
    """Sends messages under /in, and expects the same under /out."""
    pixels = bytes(n % 251 for n in range(640 * 480 * 3))

    def header(n: int) -> Header:
        return Header(seq=n, stamp=rospy.Time(1700000000, n), frame_id="base")

    sent = {
        "text": [String(f"grüß {n}") for n in range(2000)],
        "scan": [
            LaserScan(header=header(n), range_max=8.0, ranges=(*[n / 4] * 719, float("inf")))
            for n in range(50)
        ],
        "image": [Image(header(n), 480, 640, "rgb8", 0, 1920, pixels) for n in range(10)],
    }
    for name, messages in sent.items():
        back: queue.Queue[rospy.Message] = queue.Queue()
        subscriber = rospy.Subscriber(f"/out/{name}", type(messages[0]), back.put)
        publisher = rospy.Publisher(f"/in/{name}", type(messages[0]), queue_size=5000)
        while not (publisher.get_num_connections() and subscriber.get_num_connections()):
            time.sleep(0.01)
        for message in messages:
            publisher.publish(message)
        for number, message in enumerate(messages):
            echoed = back.get()
            if name != "text":
                # rospy counts from 1, and Rhea from 0.
                message.header.seq = number
            if name == "scan":
                message.intensities = ()
            assert echoed == message, f"{name} {number} differs"
    say("intact")


def talk() -> None:
    """Publishes on /chatter at 10 Hz: text, or a number if the argument is `wrong`."""
    message = Int32(7) if sys.argv[2:] == ["wrong"] else String("hello")
    publisher = rospy.Publisher("/chatter", type(message), queue_size=10)
    while True:
        publisher.publish(message)
        time.sleep(0.1)


def listen() -> None:
    """Prints the text on a topic."""
    rospy.Subscriber(sys.argv[2], String, lambda message: say(message.data))


def drive() -> None:
    """Prints each speed on /cmd_vel."""
    rospy.Subscriber("/cmd_vel", Twist, lambda command: say(command.linear.x))


def serve() -> None:
    """Offers /lamp."""

    def switch(request: SetBoolRequest) -> tuple[bool, str]:
        return request.data, "on" if request.data else "off"

    rospy.Service("/lamp", SetBool, switch)


def main() -> None:
    if sys.argv[1] == "sums":
        return sums()
    rospy.init_node("peer", anonymous=True, disable_rosout=True, disable_signals=True)
    roles: list[Callable[[], None]] = [exchange, talk, listen, drive, serve]
    next(role for role in roles if role.__name__ == sys.argv[1])()
    print("ready", file=sys.stderr, flush=True)
    rospy.spin()


main()
