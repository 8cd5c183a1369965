"""JSON, YAML and protobuf text, as people save them, handed to the libraries that parse them.

Those libraries quote the input in their errors, and job files hold passwords. So an error here
gives a line number or a field's name, and never the library's own words.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, text_format

from xcol.attach.placeholders import PLACEHOLDER, refuse_placeholder
from xcol.errors import TraceError
from xcol.protos import message_class

STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
STRING_OR_COMMENT = re.compile(rf"{STRING}|#.*")
GAP = r"(?:\s|#.*+)*+"
TEXT_FIELD = re.compile(
    rf"{STRING}|#.*|\b(?P<name>[a-z]\w*+)(?={GAP}(?:[:{{<]|(?P<list>\[){GAP}[{{<\]]))"
)
JSON_COMMENT = r"(?:#|(?<!:)//)[^\n]*+|/\*(?s:.*?)\*/"
JSON_START = re.compile(rf"(?:\s|{JSON_COMMENT})*+[{{\[]")
NOT_JSON = re.compile(
    rf"(?P<string>{STRING})|(?P<placeholder>{PLACEHOLDER.pattern})|{JSON_COMMENT}"
    rf"|,(?=(?:\s|{JSON_COMMENT})*+[}}\]])"
)
# A key whose value is a mapping or a list without brackets, which protobuf text never has.
YAML_BLOCK = re.compile(r"^(---|[ -]*\w+:[ \t]*\n\s*(- |\w+:))", re.MULTILINE)


class Document(NamedTuple):
    keys: set[str]  # at its top, in snake_case
    fill: Callable[[Any], None]  # reads it into a message, leaving out the fields that that lacks


def read_documents(content: bytes, name: str) -> list[Document]:
    """Several where the file is a list, or YAML with `---` between its parts."""
    try:
        text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise TraceError(f"is not UTF-8 text, at line {line}. Save it as UTF-8.") from None
    code = STRING_OR_COMMENT.sub(lambda match: "" if match[0][0] == "#" else '""', text)
    if text.lstrip().startswith("```"):
        raise TraceError("starts with a Markdown fence. Remove the lines of backticks.")
    if name.lower().endswith(".json") or JSON_START.match(text):
        trees = _json_trees(text)
    elif name.lower().endswith((".yaml", ".yml")) or YAML_BLOCK.search(code):
        trees = _yaml_trees(text, "YAML")
    elif code.strip():
        return [Document(_top_level_words(code), partial(_fill_from_text, text, code))]
    else:
        trees = []
    if not (items := [item for tree in trees for item in _as_list(tree)]):
        raise TraceError("is empty. Check the command that wrote it.")
    if not all(isinstance(item, dict) for item in items):
        raise TraceError("does not hold keys and values. Check that it is the right file.")
    return [Document(set(map(_field_name, item)), partial(_fill, item, "")) for item in items]


def _json_trees(text: str) -> list[Any]:
    def as_json(match: re.Match[str]) -> str:
        if match["placeholder"]:
            return json.dumps(match[0])
        return match["string"] or "\n" * match[0].count("\n")

    text = NOT_JSON.sub(as_json, text)
    with suppress(ValueError, RecursionError):
        return [json.loads(text, strict=False)]
    # gcloud reads a job's JSON as YAML, so files with bare keys or single quotes are in use.
    return _yaml_trees(text.expandtabs(), "JSON")


def _yaml_trees(text: str, syntax: str) -> list[Any]:
    try:
        return list(yaml.safe_load_all(text))
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise _syntax_error(text, syntax, mark.line + 1 if mark else None) from None


def _syntax_error(text: str, syntax: str, line: int | None) -> TraceError:
    if line is None:
        return TraceError(f"is not valid {syntax}. Correct it, and attach it again.")
    lines, place = dict(enumerate(text.split("\n"), 1)), f"at line {line}"
    refuse_placeholder(lines.get(line, ""), place)
    # A parser may only stumble on the line after the cause.
    unseen = [(at, c) for at in (line, line - 1) for c in lines.get(at, "") if not c.isprintable()]
    for at, character in unseen:
        if character != "\t" or syntax == "YAML":
            what = "a tab" if character == "\t" else f"an unseen U+{ord(character):04X}"
            place = f"at line {at}, which has {what}"
            break
    return TraceError(f"is not valid {syntax}, {place}. Correct it, and attach it again.")


def _as_list(value: Any) -> list[Any]:
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _field_name(key: Any) -> str:
    """Google's Python client writes `type_` for `type`."""
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", str(key).strip()).lower().rstrip("_")


def _fill(tree: Any, path: str, message: Any) -> None:
    """Field by field, so that a lone value can stand for a list and an error can name its field."""
    if not isinstance(tree, dict):
        raise _wrong_value(tree, path, "keys and values")
    seen: dict[str, Any] = {}
    for key, value in tree.items():
        field = message.DESCRIPTOR.fields_by_name.get(_field_name(key))
        if field is None or value is None:
            continue
        place = f"{path}.{key}".lstrip(".")
        if field.name in seen:
            if seen[field.name] != value:
                raise TraceError(f"gives {place} twice, in two spellings. Keep one.")
            continue
        seen[field.name] = value
        target, inner = getattr(message, field.name), field.message_type
        is_list = hasattr(target, "append")
        if inner is None or inner.full_name == "google.protobuf.Duration":
            _set(message, field, _as_list(value) if is_list else value, place)
        elif inner.GetOptions().map_entry:
            _fill_map(value, place, target, inner)
        elif is_list:
            for index, item in enumerate(_as_list(value)):
                _fill(item, f"{place}[{index}]", target.add())
        else:
            target.SetInParent()
            _fill(value, place, target)


def _fill_map(tree: Any, path: str, target: Any, entry_type: Any) -> None:
    if not isinstance(tree, dict):
        raise _wrong_value(tree, path, "keys and values")
    for key, value in tree.items():
        _fill({"key": key, "value": value}, path, entry := target.GetEntryClass()())
        if entry_type.fields_by_name["value"].message_type:
            target[entry.key].CopyFrom(entry.value)
        else:
            target[entry.key] = entry.value


def _set(message: Any, field: Any, value: Any, place: str) -> None:
    if field.type == field.TYPE_STRING and type(value) in (int, float):
        value = str(value)  # YAML takes `7.0` for a number
    elif field.type == field.TYPE_BOOL and isinstance(value, str):
        value = {"true": True, "false": False}.get(value.lower(), value)
    elif field.enum_type and isinstance(value, str) and value.strip().isidentifier():
        value = value.strip().upper()
    try:
        json_format.ParseDict({field.name: value}, message)
    except (json_format.ParseError, OverflowError):
        raise _wrong_value(value, place, _expected(field)) from None


def _expected(field: Any) -> str:
    if field.enum_type:
        return f"one of {', '.join(value.name for value in field.enum_type.values)}"
    return {
        field.TYPE_STRING: "text",
        field.TYPE_BYTES: "base64 text",
        field.TYPE_BOOL: "true or false",
        field.TYPE_FLOAT: "a number",
        field.TYPE_MESSAGE: "seconds, as in 1.5s",
    }.get(field.type, "a whole number in its range")


def _wrong_value(value: Any, place: str, expected: str) -> TraceError:
    for item in _as_list(value):
        if isinstance(item, str):
            refuse_placeholder(item, f"in {place}")
    return TraceError(f"has a wrong value in {place}. Give {expected}.")


def _top_level_words(code: str) -> set[str]:
    words, depth = set(), 0
    for token in re.findall(r"\w+|[{}<>]", code):
        depth += (token in "{<") - (token in "}>")
        if depth == 0:
            words.add(_field_name(token))
    return words


class _AnyTypes:
    """Lets protobuf read the text of an Any of any type: one that xcol lacks has no fields."""

    def FindMessageTypeByName(self, name: str) -> Any:
        with suppress(KeyError):
            return message_class(name).DESCRIPTOR
        package, _, short = name.rpartition(".")
        file = descriptor_pb2.FileDescriptorProto(name="any_type.proto", package=package)
        file.message_type.add(name=short)
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        return pool.FindMessageTypeByName(name)


def _fill_from_text(text: str, code: str, message: Any) -> None:
    """`code` is the text without its comments and the insides of its strings."""

    def respelled(match: re.Match[str]) -> str:
        # Protobuf can skip an unknown list of messages only after a colon, which is optional.
        return _field_name(match["name"]) + ":" * bool(match["list"]) if match["name"] else match[0]

    if bare := PLACEHOLDER.search(code):
        raise _syntax_error(code, "protobuf text", code.count("\n", 0, bare.start()) + 1)
    types: Any = _AnyTypes()
    spelled = TEXT_FIELD.sub(respelled, text)
    try:
        text_format.Parse(spelled, message, allow_unknown_field=True, descriptor_pool=types)
    except (text_format.ParseError, ValueError, TypeError, RecursionError) as error:
        line = error.GetLine() if isinstance(error, text_format.ParseError) else None
        raise _syntax_error(text, "protobuf text", line) from None
