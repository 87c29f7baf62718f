"""Writes rustdoc's types, bounds and generics as Rust, and notes the types that they name."""

from collections.abc import Iterable

from crates import Crate, Json, Key, is_ours, tagged

STANDARD = ("alloc", "core", "std")
AMBIGUOUS = ("Context", "Error", "Result")


def enclosed(before: str, parts: Iterable[str], after: str = "") -> str:
    """The parts as a list between two marks, or nothing if there are none."""
    text = ", ".join(parts)
    return f"{before}{text}{after}" if text else ""


class Syntax:
    def __init__(self, crate: Crate, public: dict[Key, str]) -> None:
        self.crate = crate
        self.public = public
        # Our own types and traits that were named, and that have no public path.
        self.unreachable: set[str] = set()
        self.dependencies: set[str] = set()

    def name(self, path: Json) -> str:
        key = self.crate.key(path["id"])
        if key is None or (is_ours(key) and key not in self.public):
            name: str = path["path"].split("::")[-1]
            self.unreachable.add(name)
            return name
        if is_ours(key):
            return self.public[key]
        crate, name = key[1][0], key[1][-1]
        if crate in STANDARD:
            return f"{key[1][1]}::{name}" if name in AMBIGUOUS else name
        # Users depend on `serde` and `clap`, which re-export these.
        crate = crate.removesuffix("_core").removesuffix("_builder")
        self.dependencies.add(crate)
        return f"{crate}::{name}"

    def path(self, path: Json) -> str:
        return self.name(path) + self.arguments(path["args"])

    def arguments(self, arguments: Json) -> str:
        if arguments is None:
            return ""
        kind, it = tagged(arguments)
        if kind == "parenthesized":
            return f"({', '.join(map(self.type, it['inputs']))}){self.returns(it['output'])}"
        parts = [*map(self.term, it["args"]), *map(self.constraint, it["constraints"])]
        return enclosed("<", parts, ">")

    def term(self, term: Json) -> str:
        kind, it = tagged(term)
        return self.type(it) if kind == "type" else str(it if kind == "lifetime" else it["expr"])

    def constraint(self, constraint: Json) -> str:
        kind, it = tagged(constraint["binding"])
        value = f" = {self.term(it)}" if kind == "equality" else self.bounded(it)
        return f"{constraint['name']}{value}"

    def returns(self, output: Json) -> str:
        return f" -> {self.type(output)}" if output else ""

    def type(self, type_: Json) -> str:
        kind, it = tagged(type_)
        match kind:
            case "resolved_path":
                return self.path(it)
            case "generic" | "primitive":
                return str(it)
            case "tuple":
                return f"({', '.join(map(self.type, it))}{',' * (len(it) == 1)})"
            case "slice":
                return f"[{self.type(it)}]"
            case "array":
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref":
                lifetime = f"{it['lifetime']} " if it["lifetime"] else ""
                return f"&{lifetime}{'mut ' * it['is_mutable']}{self.type(it['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(it)}"
            case "dyn_trait":
                parts = [*map(self.trait, it["traits"]), it["lifetime"]]
                return f"dyn {' + '.join(filter(None, parts))}"
            case "function_pointer":
                inputs = ", ".join(self.type(input_) for _, input_ in it["sig"]["inputs"])
                return f"fn({inputs}){self.returns(it['sig']['output'])}"
            case "qualified_path":
                owner = self.type(it["self_type"])
                if it["trait"] and it["trait"]["path"]:
                    owner = f"<{owner} as {self.path(it['trait'])}>"
                return f"{owner}::{it['name']}{self.arguments(it['args'])}"
        raise SystemExit(f"api/syntax.py cannot write a type of the kind `{kind}`")

    def binder(self, bound: Json) -> str:
        return enclosed("for<", map(self.parameter, bound["generic_params"]), "> ")

    def trait(self, bound: Json) -> str:
        maybe = "?" if bound.get("modifier") == "maybe" else ""
        return self.binder(bound) + maybe + self.path(bound["trait"])

    def bound(self, bound: Json) -> str:
        kind, it = tagged(bound)
        if kind == "use":
            return f"use<{', '.join(tagged(captured)[1] for captured in it)}>"
        return self.trait(it) if kind == "trait_bound" else str(it)

    def bounds(self, bounds: Json) -> str:
        return " + ".join(map(self.bound, bounds))

    def bounded(self, bounds: Json) -> str:
        return f": {self.bounds(bounds)}" if bounds else ""

    def parameter(self, parameter: Json) -> str:
        name: str = parameter["name"]
        kind, it = tagged(parameter["kind"])
        if kind == "lifetime":
            return name + enclosed(": ", it["outlives"])
        if kind == "const":
            return f"const {name}: {self.type(it['type'])}"
        default = f" = {self.type(it['default'])}" if it["default"] else ""
        return name + self.bounded(it["bounds"]) + default

    def parameters(self, generics: Json) -> str:
        written = (it for it in generics["params"] if not it["name"].startswith("impl "))
        return enclosed("<", map(self.parameter, written), ">")

    def predicate(self, predicate: Json) -> str:
        kind, it = tagged(predicate)
        if kind == "lifetime_predicate":
            return f"{it['lifetime']}: {' + '.join(it['outlives'])}"
        return self.binder(it) + self.type(it["type"]) + self.bounded(it["bounds"])

    def where(self, generics: Json) -> str:
        return enclosed(" where ", map(self.predicate, generics["where_predicates"]))

    def function(self, name: str, function: Json) -> str:
        marks = [mark for mark in ("const", "async", "unsafe") if function["header"][f"is_{mark}"]]
        signature, generics = function["sig"], function["generics"]
        inputs = ", ".join(self.input(*input_) for input_ in signature["inputs"])
        head = " ".join([*marks, "fn", name]) + self.parameters(generics)
        return f"{head}({inputs}){self.returns(signature['output'])}{self.where(generics)}"

    def input(self, name: str, type_: Json) -> str:
        text = self.type(type_)
        if name == "self" and text.endswith("Self"):
            return text.removesuffix("Self") + "self"
        return f"{name.lstrip('_') or '_'}: {text}"
