"""Which agents' rewards are equal, and which are opposed."""

from fasp_envs.util.types import Array


def group_sides(rewards: Array) -> tuple[tuple[int, ...], ...]:
    """The columns of (reward ids, agents) rewards, grouped by equality."""
    groups: list[list[int]] = []
    for seat, own in enumerate(rewards.T):
        match = next((group for group in groups if _same(rewards[:, group[0]], own)), None)
        if match is None:
            groups.append([seat])
        else:
            match.append(seat)
    return tuple(map(tuple, groups))


def are_opposed(first: Array, second: Array) -> bool:
    """Whether one column of rewards is a negative multiple of the other."""
    return bool(first.any() and second.any()) and _same(first / abs(first).max(), -second / abs(second).max())


def _same(first: Array, second: Array) -> bool:
    return bool(abs(first - second).max() <= 1e-12 * abs(first).max())
