"""Lasting faults anywhere in a record, found stretch by stretch."""
