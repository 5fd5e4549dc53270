"""A program written against the release keeps working: its names, arguments, flags and routes are there."""

import dataclasses
import inspect
import json
import pkgutil
from pathlib import Path

import pytest
import typer.main
from fastapi.testclient import TestClient

import comity
from comity.cli import app
from comity.server.app import create_app
from comity.server.loading import load_served
from comity.server.settings import Settings

RELEASE = json.loads(Path(__file__).with_name("surface-0.1.0.json").read_bytes())


def resolve(name):
    if name.startswith("comity.spark"):
        pytest.importorskip("pyspark")
    return pkgutil.resolve_name(name)


def parameters(function):
    """Write a signature as a list, such as ["text", "*threads=None"]. A star marks a keyword-only one."""
    return [
        "*" * (each.kind is each.KEYWORD_ONLY)
        + each.name
        + ("" if each.default is each.empty else f"={each.default!r}")
        for each in inspect.signature(function).parameters.values()
    ]


def command_named(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    return command


def flags(command):
    options = [each for each in command.params if each.param_type_name == "option"]
    return {flag: each for each in options for flag in each.opts + each.secondary_opts}


def described(option):
    kind = "switch" if option.is_flag else "values" if option.multiple else "value"
    return " ".join([kind, *["required"] * option.required, *filter(None, [option.envvar])])


@pytest.mark.parametrize(("module", "names"), RELEASE["exports"].items())
def test_names_are_exported(module, names):
    assert set(names) <= set(resolve(module).__all__)


@pytest.mark.parametrize(("name", "released"), RELEASE["signatures"].items())
def test_calls_take_their_arguments(name, released):
    now = parameters(resolve(name))
    # An argument may gain a default.
    now = [bare if (bare := each.partition("=")[0]) in released else each for each in now]
    positional = [each for each in released if not each.startswith("*")]
    assert now[: len(positional)] == positional
    assert set(released) <= set(now)
    assert all("=" in added for added in set(now) - set(released))


@pytest.mark.parametrize(("name", "released"), RELEASE["attributes"].items())
def test_classes_have_their_attributes(name, released):
    kind = resolve(name)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    assert set(released) <= {*dir(kind), *fields}


def test_errors_are_caught_as_before():
    for error in (comity.InputError, comity.ModelError):
        assert issubclass(error, comity.ComityError)
        assert issubclass(error, ValueError)


@pytest.mark.parametrize(("name", "released"), RELEASE["commands"].items())
def test_commands_take_their_flags(name, released):
    now = {flag: described(option) for flag, option in flags(command_named(name)).items()}
    for flag, description in released.items():
        # An option may become repeatable or optional, and may gain an environment variable.
        words = set(now[flag].replace("values", "values value").split()) | {"required"}
        assert set(description.split()) <= words, flag
    assert [
        flag for flag in now if "required" in now[flag] and "required" not in released.get(flag, "")
    ] == []


def test_routes_answer(tmp_path):
    settings = Settings(feedback_db=str(tmp_path / "feedback.sqlite"))
    with TestClient(create_app(settings, load_served("fast")), "http://127.0.0.1") as client:
        assert client.get("/v1/no-such-route").status_code == 404
        statuses = {route: client.request(*route.split()).status_code for route in RELEASE["routes"]}
    # A POST with no body is refused by its own route.
    assert {route: status for route, status in statuses.items() if status not in (200, 400, 415, 422)} == {}
