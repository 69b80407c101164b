"""Which agents' rewards are equal, and which are opposed. Each reward is compared beside its own size."""

from fasp_envs.util.types import Array


def group_sides(rewards: Array, sizes: Array) -> tuple[tuple[int, ...], ...]:
    """The columns of (reward ids, agents) rewards, grouped by equality. `sizes` are those of the terms in each."""
    groups: list[list[int]] = []
    for seat, own in enumerate(rewards.T):
        match = next((group for group in groups if _same(rewards[:, group[0]], own, sizes[:, seat])), None)
        if match is None:
            groups.append([seat])
        else:
            match.append(seat)
    return tuple(map(tuple, groups))


def are_opposed(first: Array, second: Array, sizes: Array) -> bool:
    """Whether the second column of rewards, whose terms have these sizes, is a negative multiple of the first."""
    return bool(first.any() and second.any()) and _same(-first * (abs(second).max() / abs(first).max()), second, sizes)


def _same(first: Array, second: Array, sizes: Array) -> bool:
    return bool((abs(first - second) <= 1e-14 * sizes).all())
