"""Pictures and text of states."""

from fasp_envs.render.screen import Screen, label_text, observation_text, picture, text
