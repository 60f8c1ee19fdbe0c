"""A case file to a `Case`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from certify.case.build import build
from certify.case.case import Case
from certify.case.dependencies import recording
from certify.case.events import WithEvents
from certify.case.files import Files
from certify.case.keys import Keys
from certify.case.limits import ARRAY_SIZE, CASE_BYTES, DATA_BYTES
from certify.case.messages import located, unknown
from certify.case.opaque import Opaque
from certify.case.sampler import WithSampler
from certify.case.schema import DataEntry, Document, validate, with_questions
from certify.case.scope import Definition
from certify.case.script import load_script
from certify.case.settings import with_settings
from certify.case.tables import read_columns
from certify.core import Floats, InputError
from certify.core.model import Chain


def _document(text: str, questions: Mapping[str, type[Keys]]) -> Document:
    try:
        entries = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"this is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply") from None
    return validate(with_questions(Document, questions), entries)


def _columns(entry: DataEntry) -> list[str]:
    """The columns that the entry names, whether to take them or to leave them out."""
    if (entry.columns is None) == (entry.omitted is None):
        raise InputError("give exactly one of columns and except")
    key, given = ("except", entry.omitted) if entry.columns is None else ("columns", entry.columns)
    columns = [given] if isinstance(given, str) else given
    listed = isinstance(columns, list) and (columns or key == "except")
    if not listed or not all(isinstance(column, str) and column.strip() for column in columns):
        raise InputError(f"{key} must be a name or a list of names, not {given!r:.60}")
    return columns


def _data(entries: Mapping[str, DataEntry], files: Files) -> dict[str, Floats]:
    with_commas = {Path(entry.file) for entry in entries.values() if entry.decimal == ","}
    data: dict[str, Floats] = {}
    for name, entry in entries.items():
        with located(f"[data] {name}"):
            columns = _columns(entry)
            with located(entry.file):
                matrix = read_columns(
                    files.read(entry.file, DATA_BYTES),
                    columns,
                    entry.decimal,
                    others=entry.columns is None,
                    expect_commas=Path(entry.file) in with_commas,
                    check_summaries=entry.check_summaries,
                    room=ARRAY_SIZE - sum(array.size for array in data.values()),
                )
        data[name] = matrix[:, 0] if isinstance(entry.columns, str) else matrix
    return data


def _overridden(
    params: Mapping[str, Any], changes: Mapping[str, Any], place: str
) -> dict[str, Any]:
    for name in changes:
        if name not in params:
            raise InputError(f"{place}: {unknown('param', name, params)}")
    return {**params, **changes}


def _refuse_beside(document: Document, tables: Sequence[str], other: str) -> None:
    for table in tables:
        if table in document.model_fields_set:
            named = "`python`" if table == "python" else f"[{table}]"
            raise InputError(f"{named} cannot be used with {other}")


def _definition(document: Document, files: Files) -> tuple[Definition, str]:
    """The chain, and what the case's own text leaves out of its source."""
    data = _data(document.data, files)
    shared: dict[str, Any] = {key: getattr(document, key) for key in ("state", "params", "let")}
    if document.python is None and document.events is not None:
        _refuse_beside(document, ("noise", "sampler", "step"), "[events], which gives the dynamics")
        return WithEvents(document.events, data=data, **shared), ""
    if document.sampler is not None:
        _refuse_beside(document, ("noise", "python", "step"), "[sampler], which gives the step")
        return WithSampler(**vars(document.sampler), data=data, **shared), ""
    if document.python is None:
        return Definition(document.step, noise=document.noise, data=data, **shared), ""
    tables = ("state", "noise", "let", "step", "events")
    _refuse_beside(document, tables, "`python`, which gives the whole chain")
    with located("python"):
        chain, text = load_script(document.python, files)
    params = _overridden(chain.params, document.params, "[params]")
    quoted = "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines())
    chain = replace(chain, params=params, data={**chain.data, **data})
    return chain, f"\n# {document.python}\n{quoted}"


def _try_simulator(definition: Definition, chain: Chain) -> None:
    """Take one step, so that the files which a simulator reads only when it runs are recorded.

    A Numba function can read none. Any error is left for the run, which starts from other states.
    """
    if isinstance(chain, Opaque) and not hasattr(definition.step, "py_func"):
        state = np.clip(0, chain.low, chain.high)[:, None]
        with suppress(InputError), np.errstate(all="ignore"):
            chain.run(state, np.random.default_rng(0))


def read_case(
    path: str | os.PathLike[str], overrides: Mapping[str, str], questions: Mapping[str, type[Keys]]
) -> Case:
    """Read, validate and trace a case. Each override replaces a param by an expression."""
    file = Path(path)
    files = Files(file.parent)
    with located(str(file)), ExitStack() as stack:
        text = files.read(file.name, CASE_BYTES)
        document = _document(text, questions)
        if document.python is not None:
            stack.enter_context(recording(files))
        definition, script = _definition(document, files)
        definition = replace(
            definition,
            params=_overridden(definition.params, overrides, "--set"),
            title=document.title or definition.title or file.stem,
        )
        source = text.replace("\r\n", "\n").rstrip() + "\n" + script
        if overrides:
            source += "\n# These replace the params above:\n"
            source += "".join(f"# {name} = {value!r}\n" for name, value in overrides.items())
        case = build(definition, document, questions)
        _try_simulator(definition, case.chain)
    case = replace(case, source=source, inputs=files.hashes)
    tuning = document.tuning.model_dump() if document.tuning else {}
    return with_settings(case, seed=document.seed, confidence=document.confidence, **tuning)
