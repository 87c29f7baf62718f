"""Prints each message of a recording as a line of JSON, as the `mcap` package decodes it."""

import base64
import json
import math
import sys

from mcap.reader import make_reader
from mcap_ros1.decoder import DecoderFactory as Ros1
from mcap_ros2.decoder import DecoderFactory as Ros2


def plain(value: object) -> object:
    """Spells a decoded value as Rhea's JSON does."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    if isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [plain(element) for element in value]
    renamed = {"secs": "sec", "nsecs": "nanosec"}
    fields: list[str] = getattr(value, "__slots__", [])
    return {renamed.get(name, name): plain(getattr(value, name)) for name in fields}


def main() -> None:
    factories = {"ros1": Ros1(), "cdr": Ros2()}
    with open(sys.argv[1], "rb") as file:
        reader = make_reader(file, validate_crcs=True)
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            encoding = channel.message_encoding
            if encoding == "json":
                value = json.loads(message.data)
            else:
                decode = factories[encoding].decoder_for(encoding, schema)
                assert decode is not None
                value = plain(decode(message.data))
            print(json.dumps([channel.topic, message.log_time, value]))


main()
