"""YAML that users write, checked against a pydantic model, with errors that say what to change."""

import difflib
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from pi_runtime import InputError
from pi_runtime.files import read_text


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=Settings)


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for index, key in enumerate(keys):
            if key in keys[:index]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key} is given twice", problem_mark=node.value[index][0].start_mark
                )
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, source: object) -> Any:
    try:
        return yaml.load(text.expandtabs(4), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: not YAML ({error})") from None


def read_mapping(path: Path) -> dict[str, Any]:
    fields = parse_yaml(read_text(path), path)
    if not isinstance(fields, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`")
    return {str(key): value for key, value in fields.items()}


def validated(model: type[Model], fields: dict[str, Any], source: object) -> Model:
    for key in fields.keys() - model.model_fields.keys():
        nearest = difflib.get_close_matches(key.lower(), model.model_fields, n=1, cutoff=0)[0]
        raise InputError(f"{source}: unknown key {key!r}; did you mean {nearest!r}?")
    try:
        return model(**fields)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if not first["loc"]:
            raise InputError(f"{source}: {reason}") from None
        key = str(first["loc"][0])
        given = f" = {fields[key]!r}" if key in fields else ""
        raise InputError(f"{source}: {key}{given}: {reason}") from None
