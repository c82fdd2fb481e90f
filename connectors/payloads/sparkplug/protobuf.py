"""The fields of Sparkplug B's protobuf payload that grangerd reads. protobuf skips the others."""

import zlib
from functools import cache
from typing import Any

from connectors.payloads.values import Refusal

# For each message, its fields as (name, number, type). `*` marks a repeated one, and `=` a choice of `value`.
_MESSAGES = {
    "Payload": (
        ("timestamp", 1, "uint64"), ("*metrics", 2, "Metric"), ("seq", 3, "uint64"), ("uuid", 4, "bytes"),
        ("body", 5, "bytes"),
    ),
    "Metric": (
        ("name", 1, "bytes"), ("alias", 2, "uint64"), ("timestamp", 3, "uint64"), ("datatype", 4, "uint32"),
        ("is_historical", 5, "bool"), ("is_null", 7, "bool"), ("properties", 9, "PropertySet"),
        ("=int_value", 10, "uint32"), ("=long_value", 11, "uint64"), ("=float_value", 12, "float"),
        ("=double_value", 13, "double"), ("=boolean_value", 14, "bool"), ("=string_value", 15, "bytes"),
        ("=bytes_value", 16, "bytes"), ("=dataset_value", 17, "bytes"), ("=template_value", 18, "Template"),
    ),
    "Template": (("*metrics", 2, "Metric"), ("is_definition", 5, "bool")),
    "PropertySet": (("*keys", 1, "bytes"), ("*values", 2, "PropertyValue")),
    "PropertyValue": (("=int_value", 3, "uint32"), ("=long_value", 4, "uint64"), ("=string_value", 8, "bytes")),
}  # fmt: skip
_COMPRESSED = b"SPBV1.0_COMPRESSED"


@cache
def payload_class() -> Any:
    """Texts are left as bytes, so that one in another encoding does not cost the whole message."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if any(key.startswith("=") for key, _, _ in fields):
            message.oneof_decl.add(name="value")
        for key, number, kind in fields:
            message.field.add(
                name=key.lstrip("*="),
                number=number,
                label=field_type.LABEL_REPEATED if key.startswith("*") else field_type.LABEL_OPTIONAL,
                type=field_type.TYPE_MESSAGE if kind in _MESSAGES else getattr(field_type, f"TYPE_{kind.upper()}"),
                type_name=kind if kind in _MESSAGES else None,
                oneof_index=0 if key.startswith("=") else None,
            )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


def decode(data: bytes, max_size: int) -> Any:
    """The payload, unpacked if it is compressed. Raises Refusal."""
    from google.protobuf.message import DecodeError

    try:
        payload = payload_class().FromString(data)
        if payload.uuid != _COMPRESSED:
            return payload
        if len(data := zlib.decompressobj(wbits=47).decompress(payload.body, max_size + 1)) > max_size:  # zlib or gzip
            raise Refusal("too_large", f"max_payload is {max_size} bytes")
        return payload_class().FromString(data)
    except (DecodeError, zlib.error):
        raise Refusal("bad_sparkplug", "not a Sparkplug B payload") from None
