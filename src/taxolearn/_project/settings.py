"""Checks the settings that a user gives a project."""

import os
import secrets
from dataclasses import replace
from pathlib import Path

from taxolearn._opinions.language_model import LanguageModel
from taxolearn._project.facts import ACCURACY, PRECISION, ProjectSettings, Target
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_share, check_whole
from taxolearn._trust.certificate import CONFIDENCE_LEVEL
from taxolearn._workflows.presets import preset_named


def default_settings() -> ProjectSettings:
    """Return the settings of a new project, with a random key of its own."""
    target = Target(PRECISION, 0.95, CONFIDENCE_LEVEL)
    return ProjectSettings(target, preset="default", seed=0, key=secrets.token_hex(16))


def changed_settings(
    settings: ProjectSettings,
    *,
    precision: float | None,
    accuracy: float | None,
    confidence_level: float | None,
    preset: str | None,
    double_code: float | None,
    encoder: Place | None,
    llm: str | None,
    llm_url: str | None,
    llm_rows: int | None,
    random_state: int | None,
) -> ProjectSettings:
    """Check the arguments of `Project.set`, and return the settings with them. None keeps the old value."""
    target = _changed_target(settings.target, precision, accuracy, confidence_level)
    settings = replace(settings, target=target)
    if preset is not None:
        preset_named(preset)  # refuses an unknown name
        settings = replace(settings, preset=preset)
    if double_code is not None:
        if double_code not in (0, 1):
            double_code = check_share("double_code", double_code)
        settings = replace(settings, double_code=float(double_code))
    if random_state is not None:
        settings = replace(settings, seed=check_whole("random_state", random_state, 0))
    if encoder is not None:
        settings = replace(settings, encoder=_encoder_name(encoder))
    return _with_language_model(settings, llm, llm_url, llm_rows)


def _changed_target(
    target: Target, precision: float | None, accuracy: float | None, confidence_level: float | None
) -> Target:
    """Return the target with those of the levels that are given, once they are checked."""
    if precision is not None and accuracy is not None:
        raise InputError("A project has one target. Give either --precision or --accuracy.")
    for measure, level in ((PRECISION, precision), (ACCURACY, accuracy)):
        if level is not None:
            target = replace(target, measure=measure, level=check_share(measure, level))
    if confidence_level is not None:
        target = replace(target, confidence_level=check_share("confidence_level", confidence_level))
    return target


def _encoder_name(encoder: Place) -> str | None:
    """Return an encoder as it is stored: its name, its folder's absolute path, or None for ""."""
    if encoder == "":
        return None
    if Path(encoder).exists():  # later runs may start in another folder
        encoder = Path(encoder).resolve()
    return os.fspath(encoder)


def _with_language_model(
    settings: ProjectSettings, name: str | None, url: str | None, rows: int | None
) -> ProjectSettings:
    """Return the settings with a language model's checked name, address and budget. A name of "" drops it."""
    if name == "":
        return replace(settings, llm=None, llm_url=None, llm_rows=None)
    if name is None and url is None and rows is None:
        return settings
    checked = LanguageModel(name or settings.llm or "", url or settings.llm_url or "")
    budget = settings.llm_rows if rows is None else check_whole("llm_rows", rows, 0)
    return replace(settings, llm=checked.name, llm_url=checked.url, llm_rows=budget)
