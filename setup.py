"""Builds what is derived: field tables from protos/, and the compiled decoder."""

import os
import re
import sys
from importlib.resources import files
from pathlib import Path
from pprint import pformat

from Cython.Build import cythonize
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from grpc_tools import protoc
from setuptools import Extension, setup

GENERATED = Path("xcol/generated")
NATIVE = Path("xcol/decode/native")
# In dependency order. They compile as one unit, so that the C compiler inlines across them.
NATIVE_MODULES = [
    "memory",
    "wire",
    "read_posix" if os.name == "posix" else "read_other",
    "window",
    "messages",
    "xevent",
    "skim",
    "outline",
    "intern",
    "kinds",
    "patterns",
    "rows",
    "finder",
    "events",
    "nesting",
    "merge",
    "highway",
]
DECODED_PACKAGES = ("xcol.xplane", "xcol.dataset", "xcol.hlo")
WIRE_TYPES = {"double": 1, "string": 2, "bytes": 2}


def compile_protos() -> FileDescriptorSet:
    target = GENERATED / "descriptors.binpb"
    sources = sorted(path.name for path in Path("protos").glob("*.proto"))
    includes = ["-Iprotos", f"-I{files('grpc_tools') / '_proto'}", "--include_imports"]
    if protoc.main(["protoc", *includes, f"--descriptor_set_out={target}", *sources]):
        sys.exit("protos/ does not compile")
    return FileDescriptorSet.FromString(target.read_bytes())


def field_tables(descriptors: FileDescriptorSet) -> dict[str, list[tuple]]:
    """For each message that the decoder reads: (name, number, type, repeated, oneof) a field."""
    tables = {}

    def visit(message, name):
        tables[name] = [
            (
                field.name,
                field.number,
                field.type_name.split(".", 3)[-1]
                or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower(),
                field.label == field.LABEL_REPEATED,
                field.oneof_index + 1 if field.HasField("oneof_index") else 0,
            )
            for field in message.field
        ]
        for nested in message.nested_type:
            visit(nested, f"{name}.{nested.name}")

    for file in descriptors.file:
        if file.package in DECODED_PACKAGES:
            for message in file.message_type:
                visit(message, message.name)
    # XPlane cut down to one dictionary, so that each can be read without the other.
    for field in tables["XPlane"]:
        if field[2].endswith("Entry"):
            tables[field[2].removeprefix("XPlane.").replace("Entry", "Map")] = [field]
    return tables


def wire_tags(tables: dict[str, list[tuple]]) -> dict[str, int]:
    """XEvent.duration_ps becomes XEVENT_DURATION_PS."""
    return {
        f"{message}_{name}".upper(): number << 3
        | (2 if kind in tables else WIRE_TYPES.get(kind, 0))
        for message, fields in tables.items()
        if "." not in message
        for name, number, kind, _, _ in fields
    }


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def native_source(tags: dict[str, int]) -> str:
    """The native modules end to end, with the tags as C constants in place of their imports."""
    own_import = re.compile(
        r"^from xcol\.(decode\.native|generated)\S* import (\([^)]*\)|.*)", re.M
    )
    constants = "cdef enum:\n" + "".join(f"    {name} = {tag}\n" for name, tag in tags.items())
    modules = [(NATIVE / f"{name}.py").read_text(encoding="utf-8") for name in NATIVE_MODULES]
    source = own_import.sub("", "\n".join(modules))
    # A Python global could not be read without the GIL, so what is Final becomes a C constant.
    source = re.sub(r"^(\w+): Final = ", r"cpdef enum: \1 = ", source, flags=re.M)
    source = re.sub(
        r"^(\w+): Final\[uint64_t\] = (\w+)", r"cdef const uint64_t \1 = \2ULL", source, flags=re.M
    )
    return constants + source


tables = field_tables(compile_protos())
tags = wire_tags(tables)
write_if_changed(
    GENERATED / "fields.py",
    '"""Written from protos/ by setup.py."""\n\n'
    f"MESSAGES: dict[str, list[tuple[str, int, str, bool, int]]] = {pformat(tables)}\n"
    + "".join(f"{name} = {tag}\n" for name, tag in tags.items()),
)
write_if_changed(Path("build/_native.pyx"), native_source(tags))
setup(
    ext_modules=cythonize(
        Extension(
            "xcol.decode._native",
            ["build/_native.pyx"],
            # Merging neighbouring stores into vectors stalls the loads that follow them.
            extra_compile_args=[]
            if os.name == "nt"
            else [
                "-O3",
                "-fno-tree-slp-vectorize",
                "-DCYTHON_INLINE=inline __attribute__((always_inline))",
            ],
        ),
        compiler_directives={"language_level": 3, "cdivision": True},
    )
)
