"""Reads rustdoc's JSON of several crates, and follows re-exports from one into another."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FACADE = "rhea"
INNER = ("rhea_core", "rhea_io", "rhea_optimizers", "rhea_strategies")
FORMAT_VERSION = 57

Json = Any
# An item's kind and the path of its definition, which are the same in every crate's JSON.
Key = tuple[str, tuple[str, ...]]


def tagged(value: Json) -> tuple[str, Json]:
    """The variant and the content of a Rust enum, as serde writes it."""
    if isinstance(value, str):
        return value, None
    [(variant, content)] = value.items()
    return variant, content


class Crate:
    def __init__(self, file: Path) -> None:
        self.json: Json = json.loads(file.read_text())
        if (found := self.json["format_version"]) != FORMAT_VERSION:
            raise SystemExit(
                f"{file} has format {found}, and api/ reads format {FORMAT_VERSION} (Rust 1.95)\n"
                "help: use that toolchain, or adapt api/*.py and raise FORMAT_VERSION"
            )

    def key(self, number: int | None) -> Key | None:
        summary = self.json["paths"].get(str(number))
        return (summary["kind"], tuple(summary["path"])) if summary else None

    def items(self, numbers: list[int | None]) -> list["Item"]:
        """Those of the items that are documented here, which leaves out the hidden ones."""
        index = self.json["index"]
        return [Item(self, index[str(number)]) for number in numbers if str(number) in index]

    def own_items(self) -> Iterator["Item"]:
        return (Item(self, item) for item in self.json["index"].values() if item["crate_id"] == 0)


@dataclass(frozen=True)
class Item:
    crate: Crate
    json: Json

    @property
    def name(self) -> str:
        return str(self.json["name"])

    @property
    def kind(self) -> str:
        return tagged(self.json["inner"])[0]

    @property
    def inner(self) -> Json:
        return tagged(self.json["inner"])[1]

    @property
    def key(self) -> Key | None:
        return self.crate.key(self.json["id"])


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.crates = [Crate(directory / f"{name}.json") for name in (FACADE, *INNER)]
        self.items = [item for crate in self.crates for item in crate.own_items()]
        self.defined = {item.key: item for item in self.items if item.key}

    def exports(self) -> Iterator[tuple[str, Key]]:
        """Every documented path below the facade's root, with what it names."""
        facade = self.crates[0]
        [root] = facade.items([facade.json["root"]])
        return self._below(root, "")

    def _below(self, module: Item, prefix: str) -> Iterator[tuple[str, Key]]:
        for item in module.crate.items(module.inner["items"]):
            is_use = item.kind == "use"
            key = module.crate.key(item.inner["id"]) if is_use else item.key
            if key is None or (is_ours(key) and key not in self.defined):
                continue
            if is_use and item.inner["is_glob"]:
                yield from self._below(self.defined[key], prefix)
                continue
            path = prefix + (item.inner["name"] if is_use else item.name)
            yield path, key
            # The prelude's modules are listed under their own paths.
            if key[0] == "module" and is_ours(key) and prefix != "prelude::":
                yield from self._below(self.defined[key], f"{path}::")


def is_ours(key: Key) -> bool:
    return key[1][0] in (FACADE, *INNER)
