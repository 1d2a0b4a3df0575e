"""YAML as people and OpenCV write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from pi_runtime.errors import InputError
from pi_runtime.files import read_text


class _Loader(yaml.SafeLoader):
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
    # OpenCV's first line is not valid YAML, and `rostopic echo` ends with the start of another document.
    text = re.sub(r"\A\s*%YAML:.*|\n---\s*\Z", "", text)
    try:
        return yaml.load(text.expandtabs(4).replace("\N{NO-BREAK SPACE}", " "), _Loader)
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
