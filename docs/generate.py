"""Write the API reference, and a page and a picture for each game."""

import inspect
from pathlib import Path

import reference
from reference import NOTICE

import fasp_envs as fasp
from fasp_agents.reports import Table
from fasp_envs.toolkit.basics import description
from fasp_envs.toolkit.drawing import picture
from fasp_envs.toolkit.games import spec_of

DOCS = Path(__file__).parent
RULES = {"Soccer": "[Soccer](../soccer.md)", "Navigation": "[Coordination](../coordination.md#the-navigation-games)"}


def short(game):
    return game.id.removeprefix("fasp/")


def page(game):
    spec = spec_of(game)
    facts = {
        "Agents": ", ".join(game.agents),
        "Moves": "one at a time" if game.turn_taking else "all at once",
        "Actions": ", ".join(
            f"{index} {label}" if index != label else str(label) for index, label in enumerate(game.action_labels[0])
        ),
        "Observations": f"{game.observation_counts[0]:,}" if spec.has_finite_observations else "continuous",
        "Features": spec.feature_widths[0],
        "Measures": ", ".join(game.measure_names),
        "Named policies": ", ".join(["random", *game.policies()]),
        "max_cycles": game.max_cycles,
    }
    parts = [NOTICE, f"# {game.id}", f"![{short(game)}]({short(game)}.png)", inspect.getdoc(game)]
    parts += [f"The full rules and options are under {link}." for word, link in RULES.items() if word in game.id]
    parts += [Table("", ["By default", ""], list(facts.items())).markdown().strip()]
    parts += [
        Table("", ["Option", "Default"], [(name, repr(value)) for name, value in game.options.items()])
        .markdown()
        .strip()
    ]
    return "\n\n".join(parts) + "\n"


def pages():
    games = [fasp.game(name) for name in fasp.ids() if name.startswith("fasp/")]
    rows = [
        f'| [{game.id}]({short(game)}.md) | <img src="{short(game)}.png" height="70" alt=""> | {description(game)} |\n'
        for game in games
    ]
    index = f"{NOTICE}\n\n# The games\n\n| Id | | What it is |\n| --- | --- | --- |\n{''.join(rows)}"
    found = {"games/README.md": index} | {f"games/{short(game)}.md": page(game) for game in games}
    return found | {f"api/{name}": text for name, text in reference.pages().items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).parent.mkdir(exist_ok=True)
        (DOCS / name).write_text(text, "utf-8")
    for game in map(fasp.game, fasp.ids()):
        picture(game, fasp.replay(game, "random", steps=2, seed=5).states[-1]).quantize(128).save(
            DOCS / "games" / f"{short(game)}.png"
        )
    names = ("cooperate", "defect", "tit-for-tat", "grim", "random")
    fasp.cross_play("PrisonersDilemma", {name: name for name in names}).picture().save(DOCS / "cross-play.png")
    fasp.replay("SyncSoccer", "optimal", steps=45).save(DOCS / "soccer.gif", width=440)
