"""The users' games that the files here were saved for. Like those files, their rules never change."""

import fasp_envs as fasp


class Stall(fasp.SMAFASP):
    """A seller restocks or sells, and a buyer waits or buys. The rules also say what a masked action does."""

    discount: float = 0.9
    agents = ("seller", "buyer")
    actions = {"seller": ("restock", "sell", "dump"), "buyer": ("wait", "buy")}
    initial = 0

    def allowed(self, stock, agent):
        if stock == 0:
            return self.actions[agent][:1]
        return self.actions[agent][agent == "seller" and stock == 2 :]

    def transition(self, stock, actions):
        if actions[0] == "restock":
            return fasp.chance(0.8, min(stock + 1, 2), otherwise=stock)
        return 0 if actions[0] == "dump" else max(stock - (actions[1] == "buy"), 0)

    def transition_measures(self, stock, actions, next_stock):
        sold = actions == ("sell", "buy")
        return {"seller": 3 * sold - (actions[0] == "restock"), "buyer": sold - 0.25 * (actions[1] == "wait")}


class Pile(fasp.AMAFASP):
    """Players take one or two stones, and the last stone wins. Taking more than there are forfeits the turn."""

    discount: float = 1.0
    agents = ("first", "second")
    actions = (1, 2)
    initial = (5, 0)

    def turn(self, state):
        return self.agents[state[1]]

    def allowed(self, state, agent):
        return [take for take in self.actions if take <= max(state[0], 1)]

    def transition(self, state, agent, take):
        stones, mover = state
        return stones - take * (take <= stones), 1 - mover

    def terminal(self, state):
        return state[0] == 0

    def measures(self, state):
        won = (state[0] == 0) * (2 * state[1] - 1)
        return {"first": won, "second": -won}


class Cellar(fasp.FASP):
    """Only a masked action leads to the cellar, which has the first row of a released file."""

    actions, initial, discount = ("up", "down"), 0, 0.5

    def allowed(self, floor, agent):
        return self.actions if floor > 0 else ["up"]

    def transition(self, floor, action):
        return max(-1, min(1, floor + (1 if action == "up" else -1)))

    def measures(self, floor):
        return floor
