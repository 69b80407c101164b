"""Time `solve` on public POMDP and Dec-POMDP files, which are not part of this project. It fails below a floor."""

import argparse
import math
import sys
from pathlib import Path

from timing import TARGETS, check, once

import fasp_envs as fasp

# The gap that SARSOP reaches, and its seconds on one core, or 0.5 where it needs less.
POMDPS = {
    "Tiger.pomdp": (1e-4, 0.5),
    "tiger_aaai.POMDP": (1e-4, 0.5),
    "1d.pomdp": (6e-5, 0.5),
    "loadunload.pomdp": (6e-5, 0.5),
    "cheese.pomdp": (9e-5, 0.5),
    "shuttle_95.POMDP": (1e-4, 0.5),
    "4x3.pomdp": (1e-4, 2.1),
    "Hallway.pomdp": (0.2498, 10),
    "TagAvoid.pomdp": (5.055, 10),
}
# Undiscounted optima by horizon, from MADP's database. The first of each has a floor, and the second only a goal.
DEC_POMDPS = {
    "dectiger.dpomdp": {5: 7.026451, 6: 10.381625},
    "recycling.dpomdp": {10: 31.863889, 70: 216.47929},
    "broadcastChannel.dpomdp": {25: 22.881523, 900: 814.709393},
    "GridSmall.dpomdp": {4: 2.2415766, 6: 3.7171682},
    "boxPushingUAI07.dpomdp": {3: 66.081, 4: 98.593613},
    "Grid3x3corners.dpomdp": {3: 0.1332, 5: 0.895656},
}


def timed(game, **effort):
    found = []
    return once(lambda: found.append(fasp.solve(game, **effort))), found[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"it holds {', '.join([*POMDPS, *DEC_POMDPS])}")
    folder = parser.parse_args().folder
    fasp.solve("Tiger"), fasp.solve("DecTiger")  # this loads the compiled code
    for name, (gap, allowed) in POMDPS.items():
        seconds, found = timed(fasp.load(folder / name), gap=gap, seconds=3 * allowed)
        is_tight = found.upper - found.lower <= gap
        check(f"Seconds for SARSOP's gap, {name}", seconds if is_tight else math.inf, allowed, allowed / 4)
    for name, optima in DEC_POMDPS.items():
        for horizon, optimum in optima.items():
            seconds, found = timed(fasp.load(folder / name).replace(discount=1), horizon=horizon, gap=0, seconds=60)
            is_right = max(abs(found.lower - optimum), abs(found.upper - optimum)) < 1e-5
            marks = (30, 30) if horizon == min(optima) else (math.inf, 60)
            check(f"Seconds for {horizon} steps of {name}", seconds if is_right else math.inf, *marks)
    sys.exit(any(not target.reaches(target.floor) for target in TARGETS))


if __name__ == "__main__":
    main()
