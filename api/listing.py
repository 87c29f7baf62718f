"""Prints the public API of `rhea`, given the directory that holds rustdoc's JSON.

It fails if a signature names a type of ours that has no public path, or a type lacks `Debug`.
"""

import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from crates import Item, Json, Key, Workspace, is_ours, tagged
from syntax import Syntax, enclosed

HEADER = """\
# The public API of `rhea` with all features. `.ci/api` checks it, and `.ci/api --write` renews it.
# Paths start at `rhea::`. `..` stands for fields that are not public, `{ .. }` for a default,
# and `_` for an associated type of which only its trait is promised.
"""
PROMISED_AUTO_TRAITS = ("Send", "Sync")
# What the compiler implements beside a derive.
UNSTABLE_TRAITS = ("StructuralPartialEq", "TrivialClone")
INDENT = "    "


def marks(item: Item) -> str:
    names = [tagged(attribute)[0] for attribute in item.json["attrs"]]
    names += ["deprecated"] * bool(item.json["deprecation"])
    return "".join(
        f"#[{it}] " for it in ("deprecated", "must_use", "non_exhaustive") if it in names
    )


def indented(lines: list[str]) -> list[str]:
    return [INDENT + line for line in lines]


class Listing:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.exports = sorted(workspace.exports())
        self.public: dict[Key, str] = {}
        for path, key in sorted(self.exports, key=lambda it: precedence(it[0])):
            self.public.setdefault(key, path)
        self.faults: list[str] = []
        self.dependencies: set[str] = set()
        self.impls: dict[Key | None, list[Item]] = defaultdict(list)
        for item in workspace.items:
            if item.kind == "impl" and not item.inner["blanket_impl"]:
                self.impls[self.owner(item)].append(item)

    def owner(self, impl: Item) -> Key | None:
        """Where an impl is listed: with its type if that is ours, and else with its trait."""
        paths = (impl.inner["for"].get("resolved_path"), impl.inner["trait"])
        keys = [impl.crate.key(path["id"]) for path in paths if path]
        ours = [key for key in keys if key and is_ours(key)]
        return ours[0] if ours else None

    def lines(self) -> list[str]:
        lines = []
        for path, key in self.exports:
            if not is_ours(key):
                self.dependencies.add(key[1][0])
                lines.append(f"use {path} = ::{'::'.join(key[1])}")
            elif path != self.public[key]:
                lines.append(f"use {path} = {self.public[key]}")
            else:
                item = self.workspace.defined[key]
                lines += self.declaration(path, item) + indented(self.impls_of(path, key))
        return lines + self.trait_impls(self.impls[None])

    def declaration(self, path: str, item: Item) -> list[str]:
        syntax = Syntax(item.crate, self.public)
        head, *members = describe(syntax, path, item)
        self.note(path, syntax)
        return [marks(item) + head, *indented(members)]

    def note(self, place: str, syntax: Syntax) -> None:
        self.dependencies |= syntax.dependencies
        for name in sorted(syntax.unreachable):
            self.faults.append(f"`{place}` names `{name}`, which has no public path")

    def impls_of(self, path: str, key: Key) -> list[str]:
        impls = self.impls[key]
        methods: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for impl in (impl for impl in impls if not impl.inner["trait"]):
            syntax = Syntax(impl.crate, self.public)
            for member in impl.crate.items(impl.inner["items"]):
                head = f"impl{impl_head(syntax, impl.inner, '')}"
                lines = self.declaration(f"{path}::{member.name}", member)
                methods[head].append((member.name, [lines[0].replace(f"{path}::", "", 1)]))
            self.note(path, syntax)
        lines = []
        for head, members in sorted(methods.items()):
            lines += [head, *indented([line for _, it in sorted(members) for line in it])]
        traits = [impl for impl in impls if impl.inner["trait"]]
        names = {impl.inner["trait"]["path"].split("::")[-1] for impl in traits}
        if key[0] in ("enum", "struct") and "Debug" not in names:
            self.faults.append(f"`{path}` does not implement `Debug`")
        return lines + self.trait_impls(traits)

    def trait_impls(self, impls: list[Item]) -> list[str]:
        """A line for each impl. Those that differ only in their trait share one."""
        shared: dict[tuple[str, str], list[str]] = defaultdict(list)
        for impl in impls:
            it, syntax = impl.inner, Syntax(impl.crate, self.public)
            if not it["trait"]:
                continue
            trait, head = syntax.path(it["trait"]), impl_head(syntax, it, "{} for ")
            unpromised = it["is_synthetic"] and trait not in PROMISED_AUTO_TRAITS
            if syntax.unreachable or unpromised or it["is_negative"] or trait in UNSTABLE_TRAITS:
                continue
            shared[head, enclosed(" { ", self.associated_types(impl), " }")].append(trait)
            self.dependencies |= syntax.dependencies
        return sorted(
            "impl" + head.replace("{}", " + ".join(sorted(traits))) + types
            for (head, types), traits in shared.items()
        )

    def associated_types(self, impl: Item) -> Iterator[str]:
        for member in impl.crate.items(impl.inner["items"]):
            if member.kind == "assoc_type":
                syntax = Syntax(impl.crate, self.public)
                type_ = syntax.type(member.inner["type"])
                self.dependencies |= syntax.dependencies
                yield f"type {member.name} = {'_' if syntax.unreachable else type_}"


def precedence(path: str) -> tuple[bool, int, str]:
    """An item with several paths is listed under the first in this order."""
    return path.startswith("prelude::"), path.count("::"), path


def impl_head(syntax: Syntax, impl: Json, trait: str) -> str:
    generics = impl["generics"]
    return (
        f"{syntax.parameters(generics)} {trait}{syntax.type(impl['for'])}{syntax.where(generics)}"
    )


def describe(syntax: Syntax, path: str, item: Item) -> Iterator[str]:
    """The item's own line, and then those of its fields, variants or trait items."""
    it = item.inner
    match item.kind:
        case "module":
            yield f"mod {path}"
        case "macro":
            yield f"macro {path}"
        case "function":
            yield syntax.function(path, it)
        case "constant" | "assoc_const":
            yield f"const {path}: {syntax.type(it['type'])}"
        case "type_alias":
            yield f"type {path}{syntax.parameters(it['generics'])} = {syntax.type(it['type'])}"
        case "assoc_type":
            yield f"type {path}{syntax.parameters(it['generics'])}{syntax.bounded(it['bounds'])}"
        case "struct":
            yield f"struct {path}{syntax.parameters(it['generics'])}{syntax.where(it['generics'])}"
            yield from fields(syntax, item)
        case "enum":
            yield f"enum {path}{syntax.parameters(it['generics'])}{syntax.where(it['generics'])}"
            for variant in item.crate.items(it["variants"]):
                yield marks(variant) + variant.name + enclosed(" { ", fields(syntax, variant), " }")
        case "trait":
            supertraits = syntax.bounded(it["bounds"])
            while syntax.unreachable:
                supertraits = supertraits.replace(syntax.unreachable.pop(), "Sealed")
            head = f"trait {path}{syntax.parameters(it['generics'])}{supertraits}"
            yield "dyn-compatible " * it["is_dyn_compatible"] + head + syntax.where(it["generics"])
            for member in sorted(item.crate.items(it["items"]), key=lambda member: member.name):
                [line] = describe(syntax, member.name, member)
                has_default = member.inner.get("has_body") or member.inner.get("value")
                yield marks(member) + line + " { .. }" * bool(has_default)
        case kind:
            raise SystemExit(f"api/listing.py cannot describe `{path}`, of the kind `{kind}`")


def fields(syntax: Syntax, item: Item) -> Iterator[str]:
    shape, it = tagged(item.inner["kind"])
    if it is None:
        return
    is_tuple = shape == "tuple"
    for field in item.crate.items(it if is_tuple else it["fields"]):
        yield f"{field.name}: {syntax.type(field.inner)}"
    if None in it if is_tuple else it["has_stripped_fields"]:
        yield ".."


def features() -> list[str]:
    manifest = tomllib.loads((Path(__file__).parents[1] / "Cargo.toml").read_text())["features"]
    default = manifest.pop("default")
    return [f"feature {name}{' (default)' * (name in default)}" for name in sorted(manifest)]


def main() -> None:
    listing = Listing(Workspace(Path(sys.argv[1])))
    lines = listing.lines()
    dependencies = [f"names types of {name}" for name in sorted(listing.dependencies)]
    print(HEADER, *features(), *dependencies, "", *lines, sep="\n")
    if listing.faults:
        raise SystemExit("\n".join(f"error: {fault}" for fault in listing.faults))


if __name__ == "__main__":
    main()
