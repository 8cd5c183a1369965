"""Protobuf classes for the schemas in protos/, in a pool that TensorFlow's and JAX's never meet."""

from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    descriptors = (files("xcol.generated") / "descriptors.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(descriptors).file:
        pool.Add(file)
    return pool


def message_class(name: str) -> Any:
    """The class of a message, by its full name, such as `xcol.xplane.XSpace`."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))
