"""Pictures and text of states."""

from fasp_envs.render.screen import Screen, observation_text, picture, text
