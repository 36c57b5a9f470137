import json

import numpy as np

from edge_retrieval.images import open_picture
from tests.sky.scenes import astropy_wcs


def test_real_frames_solve_and_frames_without_stars_do_not(solver, shared):
    folder, precise, fields = shared / "data/sky", 0, 0
    for record in json.loads((folder / "truth.json").read_text()):
        answer = solver.solve(open_picture(folder / "images" / record["file"], upright=False))
        assert bool(answer) == (record["ra"] is not None), record["file"]
        if answer:
            stars, side = np.array(record["stars"]), max(record["width"], record["height"])
            errors = np.hypot(*(astropy_wcs(answer.wcs).all_world2pix(stars[:, 2:], 0) - stars[:, :2]).T)
            assert np.median(errors) < side / 300 and answer.mirrored == (record["parity"] < 0), record["file"]
            precise += np.percentile(errors, 90) <= max(2, side / 1000, 2 * record["rms_px"])
            fields += 1
    assert precise >= 0.9 * fields
