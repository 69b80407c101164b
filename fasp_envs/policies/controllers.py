"""Controllers as arrays: from users' functions, and from mixtures."""

from collections.abc import Sequence

import numpy as np

from fasp_envs.model.distributions import outcomes
from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.types import Array, Label
from fasp_envs.policies.behaviours import Memory, Table
from fasp_envs.policies.forms import Controller, checked_rows

NODE_LIMIT = 10_000


def compile_controller(controller: Controller, game: Game, seat: int) -> Memory:
    """Find the memories that can occur, whatever is observed."""
    labels, actions = game.labels(game.agents[seat]), game.action_labels[seat]
    opening = dict(outcomes(controller.initial))
    memories = list(opening)
    numbers = {memory: node for node, memory in enumerate(memories)}
    slots: list[dict[int, int]] = []
    cells = []
    for node, memory in enumerate(memories):  # the list grows as memories are found
        if node == NODE_LIMIT:
            raise PolicyError(f"the controller has over {NODE_LIMIT:,} memories; `update` must keep them finite")
        rows = [controller.act(memory, label) for label in labels]
        table = checked_rows(rows, (len(labels), len(actions)), f"`act` with memory {memory!r}", labels.__getitem__)
        slots.append({})
        for seen, action in np.argwhere(table).tolist():
            following: Label
            for following, share in outcomes(controller.update(memory, labels[seen], actions[action])):
                if following not in numbers:
                    numbers[following] = len(memories)
                    memories.append(following)
                slot = slots[node].setdefault(numbers[following], len(slots[node]))
                cells.append((node, seen, action, slot, table[seen, action] * share))
    memory = blank_memory(len(memories), len(labels), len(actions), max(map(len, slots)))
    memory.initial[: len(opening)] = list(opening.values())
    for node, used in enumerate(slots):
        memory.successors[node, : len(used)] = list(used)
    *where, shares = zip(*cells)
    memory.choices[tuple(where)] = shares
    return memory


def blank_memory(nodes: int, observations: int, actions: int, fan_out: int) -> Memory:
    limits.check("entries", nodes * observations * actions * fan_out, "the controller needs {} entries")
    successors = np.repeat(np.arange(nodes)[:, None], fan_out, axis=1)
    return Memory(np.zeros(nodes), successors, np.zeros((nodes, observations, actions, fan_out)))


def mix(members: Sequence[Table | Memory], weights: Array, observations: int) -> Memory:
    """A mixture is a controller whose members never lead to one another."""
    parts = [
        Memory(np.ones(1), np.zeros((1, 1), int), member.probabilities[None, :, :, None])
        if isinstance(member, Table)
        else member
        for member in members
    ]
    fan_out = max(part.successors.shape[1] for part in parts)
    mixed = blank_memory(sum(len(part.initial) for part in parts), observations, parts[0].choices.shape[2], fan_out)
    first = 0
    for part, weight in zip(parts, weights):
        nodes, used = slice(first, first + len(part.initial)), part.successors.shape[1]
        mixed.initial[nodes] = weight * part.initial
        mixed.successors[nodes, :used] = first + part.successors
        mixed.choices[nodes, :, :, :used] = part.choices
        first = nodes.stop
    return mixed
