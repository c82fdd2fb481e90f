"""A Sparkplug edge node made with pysparkplug, which pins an older paho and so runs in a process of its own.

It takes the broker's port, and then a step for each line of its input. It prints each command that it gets.
"""

import dataclasses
import gzip
import sys
import time

import pysparkplug as psp
from pysparkplug._protobuf.sparkplug_b_pb2 import Payload

TYPES = psp.DataType
KILN = {
    "Zone 1/Temperature": (TYPES.FLOAT, 4.2), "trim": (TYPES.INT8, -3), "offset": (TYPES.INT32, -70_000),
    "balance": (TYPES.INT64, -5), "count": (TYPES.UINT32, 4_000_000_000), "door": (TYPES.BOOLEAN, True),
    "phase": (TYPES.STRING, "firing"), "amps": (TYPES.INT16_ARRAY, (-1, 2)), "file": (TYPES.BYTES, b"x"),
    "valves": (TYPES.BOOLEAN_ARRAY, (True, False)),
}  # fmt: skip


def metric(name, datatype, value, **more):
    return psp.Metric(timestamp=psp.get_current_timestamp(), name=name, datatype=datatype, value=value, **more)


def send(payload):
    """What pysparkplug's own classes cannot say, in its copy of the Eclipse Tahu schema."""
    payload.seq = node._seq
    client._client.publish("spBv1.0/works/DDATA/edge/kiln", payload.SerializeToString())


def by_alias(**fields):
    payload = Payload(timestamp=psp.get_current_timestamp())
    return payload, payload.metrics.add(**fields)


def aliases():
    payload, _ = by_alias(alias=2, int_value=2**32 - 9)
    payload.metrics.add(alias=1, float_value=3.5, is_historical=True, timestamp=1_600_000_000_000)
    send(payload)


def quality():
    payload, one = by_alias(alias=1, float_value=999)
    one.properties.keys.extend(["engUnit", "Quality"])
    one.properties.values.add(type=12, string_value="°C")
    one.properties.values.add(type=3, int_value=500)
    send(payload)


def template():
    payload, one = by_alias(name="motor", datatype=19)
    one.template_value.metrics.add(name="rpm", datatype=10, double_value=1450)
    send(Payload(uuid="SPBV1.0_COMPRESSED", body=gzip.compress(payload.SerializeToString())))


def on_command(_, message):
    print(*(f"{one.name}={one.value}" for one in message.payload.metrics), flush=True)


client = psp.Client()
node = psp.EdgeNode("works", "edge", [metric("supply", TYPES.DOUBLE, 24.0)], client, on_command)
metrics = [dataclasses.replace(metric(name, *KILN[name]), alias=at) for at, name in enumerate(KILN, 1)]
steps = {
    "register": lambda: node.register(psp.Device("kiln", metrics)),
    "update": lambda: node.update([metric("supply", TYPES.DOUBLE, 23.5)]),
    "deregister": lambda: node.deregister("kiln"),
    "aliases": aliases,
    "quality": quality,
    "template": template,
}
node.connect("127.0.0.1", port=int(sys.argv[1]))
while not node._connected:
    time.sleep(0.01)
for line in sys.stdin:
    time.sleep(0.02)  # so that no two steps share a stamp
    steps[line.strip()]()
