"""The API reference, from the docstrings."""

import inspect
import re
import textwrap

import fasp_agents
import fasp_envs
from fasp_agents import sb3

NOTICE = "<!-- Written by `make docs`. -->"
PACKAGES = {"fasp_envs": fasp_envs, "fasp_agents": fasp_agents, "fasp_agents.sb3": sb3}
# These can hold no docstring.
VALUES = {
    "NATURE": "The mover of a chance step, which `turn` may return.",
    "GameLike": "The type of a `game` argument: a game, its class, an id or a model file.",
    "PolicyLike": "The type of a `policies` argument: [any form of policy](../policies.md).",
}
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Example):\n", re.MULTILINE)


def prose(text):
    """On one line, keeping code spans and emphasis, and escaping the rest of what Markdown would take."""
    parts = " ".join(text.split()).split("`")
    return "`".join(part if place % 2 else re.sub(r"([_|<\[])", r"\\\1", part) for place, part in enumerate(parts))


def markdown(docstring):
    opening, *sections = SECTION.split(inspect.cleandoc(docstring) + "\n")
    parts = [prose(paragraph) for paragraph in opening.strip().split("\n\n")]
    for title, body in zip(sections[::2], map(textwrap.dedent, sections[1::2])):
        if title == "Example":
            parts.append(f"```pycon\n{body.strip()}\n```")
        elif title == "Returns":
            parts.append(f"**Returns.** {prose(body)}")
        else:
            items = (item.partition(": ") for item in re.split(r"\n(?=\S)", body.strip()))
            parts += [f"**{title}**", "\n".join(f"- `{name}`: {prose(text)}" for name, _, text in items)]
    return parts


def call(name, function):
    """Without annotations, which the text explains better."""
    parameters = [own for own in inspect.signature(function).parameters.values() if own.name != "self"]
    return f"{name}{inspect.Signature([own.replace(annotation=own.empty) for own in parameters])}"


def members(kind):
    """The documented methods and properties that a class has from our own code."""
    for name in dir(kind):
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        member = vars(owner).get(name)
        is_method = inspect.isroutine(member) and callable(getattr(kind, name))
        is_ours = owner.__module__.startswith("fasp_") and not name.startswith("_") and not issubclass(kind, tuple)
        if is_ours and hasattr(member, "__get__") and member.__doc__:
            title = call(name, getattr(kind, name)) if is_method else name
            yield f"- `.{title}`: {prose(inspect.cleandoc(member.__doc__).split(chr(10) * 2)[0])}"


def entry(name, export):
    if name in VALUES:
        return [f"## {name}", VALUES[name]]
    is_made = inspect.isfunction(export) or (inspect.isclass(export) and "Args:" in export.__doc__)
    parts = [f"## {name}", *([f"`{call(name, export)}`"] if is_made else []), *markdown(export.__doc__)]
    listed = "\n".join(members(export)) if inspect.isclass(export) else ""
    return parts + ["**Members**", listed] * bool(listed)


def pages():
    found, index = {}, [NOTICE, "# API reference", "`help(name)` gives the same text. `fasp` is `fasp_envs`."]
    for title, package in PACKAGES.items():
        names, file = sorted(package.__all__, key=lambda name: (name.lower(), name)), f"{title}.md"
        parts = [part for name in names for part in entry(name, getattr(package, name))]
        found[file] = "\n\n".join([NOTICE, f"# {title}", *parts]) + "\n"
        rows = ["| Name | What it is |", "| --- | --- |"]
        for place, name in enumerate(names):
            anchor = name.lower() + "-1" * (names[place - 1].lower() == name.lower())
            rows.append(
                f"| [`{name}`]({file}#{anchor}) | {VALUES.get(name) or markdown(getattr(package, name).__doc__)[0]} |"
            )
        index += [f"## {title}", "\n".join(rows)]
    return found | {"README.md": "\n\n".join(index) + "\n"}
