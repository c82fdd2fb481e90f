"""Turns MQTT messages into readings. Nothing here touches a socket or a clock."""
