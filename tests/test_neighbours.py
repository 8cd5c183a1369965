"""TensorFlow, JAX and XProf register the same schemas in protobuf's default pool."""

import subprocess
import sys

import pytest

from tests.conftest import TRAIN

NEIGHBOUR = """
from google.protobuf import descriptor_pb2, descriptor_pool
for name in ("xplane.proto", "tensorflow.proto"):
    file = descriptor_pb2.FileDescriptorProto(name=name, package="tensorflow")
    file.message_type.add(name="NamedDevice" if name.startswith("t") else "XSpace")
    descriptor_pool.Default().Add(file)
"""
XCOL = f"""
import xcol
from xcol.protos import message_class
assert message_class("tensorflow.NamedDevice")(name="a").name == "a"
assert len(xcol.open({str(TRAIN)!r}).steps().fetchall()) == 20
"""


@pytest.mark.parametrize("script", [NEIGHBOUR + XCOL, XCOL + NEIGHBOUR], ids=["after", "before"])
def test_xcol_runs_beside_schemas_of_the_same_names(script):
    subprocess.run([sys.executable, "-c", script], check=True)
