"""Feed damaged model files, policy files and students' tables to their readers, under a memory cap.

Each must load, and then step or be graded, or else raise one of our own errors.
"""

import argparse
import collections
import io
import json
import random
import re
import resource
import sys
import tempfile
import time
import traceback
from pathlib import Path

import numpy as np

import fasp_envs as fasp
from fasp_agents import BAP, read_policy

SAVED = Path(__file__).parents[1] / "tests" / "saved"
MEMORY_CAP = 6 * 1024**3
MODELS = {
    "a.pomdp": "discount : 0.9 \n values : cost \n states : a b c \n actions : 2 \n observations : x y \n "
    "start include : a 2 \n T : 0 identity \n T : 1 : * reset \n T : 1 : b \n 0.5 0.25 0.25 \n O : * uniform \n "
    "O : 1 : c : x 1 \n O : 1 : c : y 0 \n R : * : a : * : y -2 \n R : 1 : b \n 1 2 3 4 5 6",
    "a.dpomdp": "agents : 2 \n states : 2 \n start : \n 0.5 0.5 \n actions : \n l r \n 3 \n observations : \n 2 \n "
    "u v \n T : * : \n uniform \n T : l * : 0 : \n 1 0 \n O : * : uniform \n O : 5 : 1 : * u : 0.5 \n "
    "O : 5 : 1 : * v : 0 \n R : r 1 : * : * : 0 v : +3 \n R : * : 1 : 0 : \n 1 2 3 4",
}
WORDS = ["0", "-1", "1e999", "999999999999", "3000", "nan", "²", "\0", "#", "\n", "", "exclude", "E", "{}"]
VALUES = [None, -1, 0, 7, 10**30, 1.5, float("nan"), True, "", "table", "player_1", [], {}, [[]], ["player_0"] * 2]


def damaged_model(folder):
    name, text = random.choice(list(MODELS.items()))
    words = text.split(" ")
    for _ in range(random.randint(1, 3)):
        place = random.randrange(len(words))
        words[place : place + random.randint(0, 2)] = random.choices(words + WORDS, k=random.randint(0, 2))
    (folder / name).write_text(" ".join(words), "utf-8")
    game = fasp.load(folder / name)
    env = fasp.batch_env(game, 4, observations="index")
    env.reset(0)
    env.step(np.zeros((4, len(game.agents)), int))


def damaged_policy(folder):
    source = random.choice(sorted(SAVED.glob("*.npz")))
    with np.load(source) as archive:
        arrays = dict(archive)
    node = header = json.loads(arrays.pop("header").tobytes())
    if (kind := random.randrange(3)) == 0:
        while isinstance(node, dict | list) and node and (node is header or random.random() < 0.8):
            parent, key = node, random.choice(list(node) if isinstance(node, dict) else range(len(node)))
            node = parent[key]
        parent[key] = random.choice(VALUES + list(arrays))
    elif kind == 1:
        array = arrays[name := random.choice(list(arrays))]
        arrays[name] = random.choice(
            [array[:-1], array.T, -array, array * np.nan, array + 9, array.sum(), array[None], array[..., :0]]
        )
    np.savez(content := io.BytesIO(), header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    raw = bytearray(content.getvalue())
    for _ in range(random.randint(1, 4) * (kind == 2)):
        raw[random.randrange(len(raw))] = random.randrange(256)
    (path := folder / "policy.npz").write_bytes(raw)
    if source.name.startswith("conventions"):
        BAP.load(path, np.eye(2), "Coordination").predict(0)
    else:
        game = {"kuhn": "KuhnPoker", "tiger": "Tiger"}.get(source.name.partition("-")[0], "Crossing")
        fasp.evaluate(game, path, horizon=3)


def damaged_table(folder):
    game, kind = fasp.game("KuhnPoker"), random.choice(["csv", "json", "npy"])
    labels = [list(label) for label in game.labels("player_0")]
    if kind == "npy":
        np.save(content := io.BytesIO(), random.choice([np.full((len(labels), 2), 0.5), np.ones(len(labels), int)]))
        pieces = re.findall(rb"\W|\w+", content.getvalue())
    elif kind == "json":
        rows = [[0.5, 0.5], {"bet": 1}, "pass", 1]
        table = random.choice([[random.choice(rows) for _ in labels], {str(tuple(own)): rows[0] for own in labels}])
        pieces = re.findall(rb"\W|\w+", json.dumps(random.choice([table, {"player_0": table}])).encode())
    else:
        lines = ["agent,observation,pass,bet", *(f'player_0,"{tuple(own)}",0.25,75%' for own in labels)]
        pieces = re.findall(rb"\W|\w+", "\n".join(lines).encode())
    for _ in range(random.randint(0, 3)):
        place = random.randrange(min(len(pieces), random.choice([60, 10**6])))
        others = [*pieces[:80], *(word.encode() for word in WORDS), b"\xff", b";", b"[" * 5000, b"9" * 5000]
        pieces[place : place + random.randint(0, 2)] = random.choices(others, k=random.randint(0, 2))
    (path := folder / f"table.{kind}").write_bytes(b"".join(pieces))
    fasp.evaluate(game, {"player_1": "random", "player_0": read_policy(game, path, ["player_0"])["player_0"]})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    end, counts, slowest = time.monotonic() + parser.parse_args().seconds, collections.Counter(), 0
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with tempfile.TemporaryDirectory() as folder:
        while (began := time.monotonic()) < end:
            random.seed(seed := counts.total())
            try:
                (damaged_model, damaged_policy, damaged_table)[seed % 3](Path(folder))
                outcome = "loaded"
            except fasp.ModelError, fasp.PolicyError, fasp.TooLargeError:
                outcome = "refused"
            except Exception as error:
                outcome = f"crashed: {type(error).__name__} at {traceback.extract_tb(error.__traceback__)[-1][:3]}"
                if outcome not in counts:
                    print(f"seed {seed}, {outcome}: {error}", flush=True)
            counts[outcome] += 1
            slowest = max(slowest, time.monotonic() - began)
    print(dict(counts), f"The slowest took {slowest:.1f} s.")
    sys.exit(counts.total() > counts["loaded"] + counts["refused"])


if __name__ == "__main__":
    main()
