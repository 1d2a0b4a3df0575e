"""YAML as people and OpenCV write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from pi_runtime.errors import InputError
from pi_runtime.files import MAX_SETTINGS_BYTES, read_text

_LEAST_ENTRY_BYTES = 2


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases can make a few lines stand for gigabytes, or for a list that holds itself."""
        room, pending = 2 * MAX_SETTINGS_BYTES, [node]
        while pending:
            value = pending.pop().value
            room -= len(value) if isinstance(value, str) else _LEAST_ENTRY_BYTES * len(value)
            if room < 0:
                raise yaml.MarkedYAMLError(problem="its aliases (*name) repeat too much, or refer to themselves")
            if not isinstance(value, str):
                pending += [part for entry in value for part in (entry if isinstance(entry, tuple) else (entry,))]
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        """PyYAML would let the last of two equal keys win silently."""
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _decimal(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """YAML 1.1 reads a folder called 010 as the octal 8, and 10:30 as 630."""
    return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)", node.value) else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _Loader.construct_mapping)


def parse_yaml(text: str, source: object) -> Any:
    first, *others = parse_documents(text, source) or [None]
    if others:
        raise InputError(f"{source}: it holds {1 + len(others)} documents, parted by ---, where one is expected")
    return first


def parse_documents(text: str, source: object) -> list[Any]:
    """Those that are not empty."""
    # OpenCV's version line is not valid YAML, and it needs no space after a key's colon.
    text, is_opencv = re.subn(r"(?m)^\s*%YAML:.*", "", text)
    text = re.sub(r"(?m)^([\w.]+):(?=\S)", r"\1: ", text) if is_opencv else text
    try:
        documents = yaml.load_all(text.expandtabs(4).replace("\N{NO-BREAK SPACE}", " "), _Loader)
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {' '.join(filter(None, (error.context, error.problem)))}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not YAML ({error})") from None


def read_mapping(path: Path) -> dict[str, Any]:
    fields = parse_yaml(read_text(path), path)
    if not isinstance(fields, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`")
    return {str(key): value for key, value in fields.items()}
