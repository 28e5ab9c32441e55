"""Reads `config.yaml`, and gives each problem its line. No message repeats a value: it may be a key."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import BaseModel, ValidationError

from elroi.config import BUILT_IN_PROVIDERS, Config, McpServer, Price, ProviderConfig, Timeouts
from elroi.decoding import decode
from elroi.errors import InputError, SettingsError
from elroi.redaction import remember_key

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

Place = tuple[str | int, ...]

_MAX_BYTES = 1024 * 1024
_MAX_VALUES = 50_000
_MAX_DEPTH = 12
_SECTIONS: dict[str | int, type[BaseModel]] = {
    "providers": ProviderConfig,
    "prices": Price,
    "timeouts": Timeouts,
    "mcp_servers": McpServer,
}
_CURES = {
    "missing": "add it",
    "dict_type": "write `name: value` lines under it",
    "model_type": "write `name: value` lines under it",
    "tuple_type": "write a list, such as [a, b]",
    "string_type": "write one piece of text, in quotes if it starts with a bracket",
    "string_too_short": "give it a value",
    "int_parsing": "write a whole number",
    "float_parsing": "write a plain number, such as 2.5",
    "bool_parsing": "write true or false",
}
_INDENT = re.compile(r"^[ \t\xa0]+", re.MULTILINE)
_SECRET_NAME = re.compile("key|token|secret|password|authorization", re.IGNORECASE)


def read_config(path: Path) -> Config:
    document = _Document(path)
    data = document.read()
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        problems = [(details["loc"], _explain(details)) for details in error.errors()]
    else:
        problems = list(_conflicts(config))
    if problems:
        problems.sort(key=lambda problem: document.line(problem[0]))
        raise SettingsError("\n".join(document.describe(*problem) for problem in problems[:20]))
    _remember_secrets(config)
    return config


class _Document:
    """The file as mappings, lists and text. The schema gives the types, so `no` and `007` stay as typed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {}
        self._values = 0

    def read(self) -> Any:
        text = self._text()
        try:
            try:
                root = yaml.compose(text, yaml.SafeLoader)
            except yaml.MarkedYAMLError:
                root = yaml.compose(
                    re.sub(r"(?<=[:-])\t+|\t+(?=#|$)", " ", text, flags=re.M), yaml.SafeLoader
                )
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
            raise self._error(
                mark.line + 1 if mark else 1,
                f"this is not valid YAML ({error.problem}). Check the indentation, and put text that holds "
                "a colon or a backslash in single quotes",
            ) from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._error(line, "there is a control character here. Remove it") from None
        except RecursionError:
            raise self._error(1, "the settings are nested too deeply. Remove the extra levels") from None
        return {} if root is None or _is_null(root) else self._plain(root, ())

    def line(self, place: Place) -> int:
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def describe(self, place: Place, cure: str) -> str:
        name = ".".join(map(str, place)) or "the file holds no settings"
        return str(self._error(self.line(place), f"{name}: {cure}"))

    def _error(self, line: int, message: str) -> SettingsError:
        return SettingsError(f"{self._path}, line {line}: {message}{'' if message[-1] == '?' else '.'}")

    def _text(self) -> str:
        with self._path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise SettingsError(f"{self._path} is over the limit of 1 MB. Keep only settings in it.")
        try:
            text = decode(data, str(self._path))
        except InputError as error:
            raise SettingsError(str(error)) from None
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\x00")
        # Editors indent with tabs, and web pages with no-break spaces. YAML takes neither.
        text = _INDENT.sub(lambda match: match[0].replace("\xa0", " ").expandtabs(4), text)
        return re.sub("(?<=[:-])\xa0", " ", text)

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > _MAX_VALUES or len(place) > _MAX_DEPTH:
            raise self._error(
                node.start_mark.line + 1, "the settings nest or repeat without end. Flatten them"
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        return node.value if node.style else node.value.strip()

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen: set[str] = set()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(line, "a name is missing here. Put text with brackets in quotes")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode) or source is node:
                        raise self._error(line, "`<<` needs the alias of other settings. Write `<<: *name`")
                    merged = self._plain(source, (*place, "<<")) | merged
                continue
            name = key.value.strip()
            if name in seen:
                first = self._lines[(*place, name)]
                raise self._error(line, f"{name} is already on line {first}. Join the two, or remove one")
            seen.add(name)
            self._lines[(*place, name)] = line
            if not _is_null(value):
                own[name] = self._plain(value, (*place, name))
            elif place in (("providers",), ("prices",), ("mcp_servers",)):
                own[name] = {}
        return merged | own


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _explain(details: "ErrorDetails") -> str:
    place = details["loc"]
    if details["type"] == "extra_forbidden":
        known = list((_SECTIONS[place[0]] if len(place) > 1 else Config).model_fields)
        typed = str(place[-1]).lower()
        likely = difflib.get_close_matches(typed, known, 1) or [name for name in known if typed in name]
        return "unknown setting. " + (f"Did you mean {likely[0]}?" if likely else f"Use {', '.join(known)}")
    message = details["msg"].removeprefix("Value error, ").replace("Input should be", "make it")
    return _CURES.get(details["type"], message)


def _conflicts(config: Config) -> Iterator[tuple[Place, str]]:
    taken = {"simulated"}
    for name, provider in config.providers.items():
        if not re.fullmatch(r"[^\s/=]+", name) or name.lower() in taken:
            yield ("providers", name), "this name is taken, or holds a space, `/` or `=`. Choose another"
        elif provider.base_url is None and name.lower() not in BUILT_IN_PROVIDERS:
            yield ("providers", name), "add its base_url, such as http://localhost:11434/v1"
        taken.add(name.lower())
    aliases = {name.lower(): target.lower() for name, target in config.aliases.items()}
    for name in config.aliases:
        seen, current = set(), name.lower()
        while current in aliases and current not in seen:
            seen.add(current)
            current = aliases[current]
        if current in seen:
            yield ("aliases", name), "these aliases go round in a circle. Point one at a provider/model"


def _remember_secrets(config: Config) -> None:
    for provider in config.providers.values():
        if provider.api_key:
            remember_key(provider.api_key.get_secret_value())
    for server in config.mcp_servers.values():
        for name, value in (server.env | server.headers).items():
            if _SECRET_NAME.search(name) and "${" not in value:
                remember_key(value.rpartition(" ")[2])
