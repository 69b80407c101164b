"""A whole turn-taking game. Try: fasp solve examples/tug_of_war.py:TugOfWar -o grip=0.9"""

import fasp_envs as fasp


class TugOfWar(fasp.AMAFASP):
    grip: float = 0.8

    agents = ("red", "blue")
    actions = ("pull", "heave")
    initial = 0

    def turn(self, flag):
        return fasp.chance(0.5 - 0.1 * flag, "red", otherwise="blue")

    def transition(self, flag, agent, action):
        way = 1 if agent == "red" else -1
        if action == "pull":
            return fasp.chance(self.grip, flag + way, otherwise=flag)
        return fasp.chance(0.6, max(-3, min(3, flag + 2 * way)), otherwise=flag - way)

    def terminal(self, flag):
        return abs(flag) == 3

    def measures(self, flag):
        won = int(flag / 3)
        return {"red": won, "blue": -won}
