"""Turns MQTT messages into readings. Nothing here touches a socket or a clock.

`parser` finds a topic's `conventions`, has its payload read by `decoding` or `sparkplug`, gives each value its series
in `tracking`, and each record its time in `timing`.
"""
