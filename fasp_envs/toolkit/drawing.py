"""Pictures and text of states."""

from fasp_envs.render.html import asset, player
from fasp_envs.render.screen import Screen, label_text, observation_text, picture, text
