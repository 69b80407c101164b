"""Pictures and text of every game."""

import numpy as np
from support import (
    every_id,
)
from views import Parallel, trace


@every_id
def test_frames_are_drawn_without_a_display(name, capsys):
    frames, texts = Parallel(name, render_mode="rgb_array"), Parallel(name, render_mode="ansi")
    states, pictures, words = set(), set(), set()
    for seed in range(6):
        for env in (frames, texts):
            env.reset(seed)
            trace(env, seed, seed)
        frame = frames.env.render()
        assert frame.dtype == np.uint8 and frame.shape[2] == 3 and frame.std() > 10
        (
            states.add(frames.env.get_state().labels[0]),
            pictures.add(frame.tobytes()),
            words.add(texts.env.render()),
        )
    assert (len(pictures) > 1) == (len(words) > 1) == (len(states) > 1)
    Parallel(name, render_mode="human").reset(5)
    assert capsys.readouterr().out
