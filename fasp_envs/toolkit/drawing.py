"""Pictures and text of states."""

from fasp_envs.render.html import asset, player
from fasp_envs.render.screen import Screen, label_text, observation_text, picture, text
from fasp_envs.reports.explanation_page import EXPLANATION_TITLE, worst_rows
