"""Writing XML as text, and the names that the writer and the reader share."""

import re

from survforest.errors import InputError

NAMESPACE = "http://www.dmg.org/PMML-4_4"
EXTENDER = "survforest"
VERSION = 1  # of the extensions
DEEPEST_TREE = 2_000  # libxml2 reads 2,048 levels of nesting

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A parser turns bare tabs and line ends in an attribute into spaces.
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
    | {space: f"&#{ord(space)};" for space in "\t\n\r"}
)


def escaped(text: str) -> str:
    """Return text as it must stand in an element or an attribute."""
    if found := _NOT_XML.search(text):
        raise InputError(
            f"XML cannot hold the character {found[0]!a} in {text[:80]!a}. Remove it from that "
            "column name or level, and fit again."
        )
    return text.translate(_ESCAPES)


def opening(tag: str, /, **attributes: object) -> str:
    listed = "".join(f' {key}="{escaped(str(value))}"' for key, value in attributes.items())
    return f"<{tag}{listed}>"


def element(tag: str, /, *children: str, **attributes: object) -> str:
    """Return an element. Its children are markup, and its attributes are escaped here."""
    start = opening(tag, **attributes)
    return f"{start}{''.join(children)}</{tag}>" if children else f"{start[:-1]}/>"


def number_field(tag: str, name: str, /, *children: str, **attributes: object) -> str:
    return element(tag, *children, name=name, optype="continuous", dataType="double", **attributes)


def apply(function: str, *arguments: str) -> str:
    return element("Apply", *arguments, function=function)


def reference(field: str) -> str:
    return element("FieldRef", field=field)


def constant(value: float) -> str:
    return element("Constant", repr(float(value)), dataType="double")


def lookup(field: str, keys: list[str], values: list[float] | list[int]) -> str:
    """Return the number that a table has for the field, or missing. The keys are markup."""
    pairs = zip(keys, values, strict=True)
    rows = [f"<row><key>{key}</key><value>{value!r}</value></row>" for key, value in pairs]
    column = element("FieldColumnPair", field=field, column="key")
    table = element("InlineTable", *rows)
    return element("MapValues", column, table, outputColumn="value", dataType="double")
