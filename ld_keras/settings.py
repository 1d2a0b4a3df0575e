"""YAML that users write, checked against a pydantic model, with errors that say what to change."""

import difflib
from typing import Any, TypeVar

import pydantic

from pi_runtime import InputError


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


Model = TypeVar("Model", bound=Settings)


def validated(model: type[Model], fields: dict[str, Any], source: object) -> Model:
    for key in fields.keys() - model.model_fields.keys():
        nearest = difflib.get_close_matches(key.lower(), model.model_fields, n=1, cutoff=0.55)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"the keys are {', '.join(model.model_fields)}"
        raise InputError(f"{source}: unknown key {key!r}; {hint}")
    try:
        return model(**fields)
    except pydantic.ValidationError as error:
        first = max(error.errors(), key=lambda each: len(each["loc"]))  # Of a union's, the one that got furthest.
        key = str(first["loc"][0])
        given = f" = {fields[key]!r}" if key in fields else ""
        raise InputError(f"{source}: {key}{given}: {first['msg']}") from None
