"""Why a picture did not solve, in words that a person can act on."""

import numpy as np

from edge_retrieval.sky import sphere
from edge_retrieval.sky.detection import Look, is_speck, is_sure
from edge_retrieval.sky.detection_kernels import LENGTH, WIDTH
from edge_retrieval.sky.hints import Hints
from edge_retrieval.sky.pack import SkyPack
from edge_retrieval.sky.refinement import Fit
from edge_retrieval.sky.stars import Stars

# With fewer stars than this, their number is the likeliest cause.
ENOUGH_STARS = 8
# A picture is overexposed if this share of it is at its brightest value.
OVEREXPOSED_SHARE = 0.25
TRAILED_RATIO = 2.5


def explain_fits(fits: list[Fit]) -> str | None:
    """For when stars were matched, and still there is no answer."""
    if not fits:
        return None
    ra, dec = sphere.ra_dec(fits[0].pairs[:, :3].mean(axis=0))
    return (
        f"stars near RA {ra:.1f}, Dec {dec:+.1f} match, but fix no one camera for the whole picture; "
        "if it is a mosaic, a panorama or mostly hidden, crop it to one part"
    )


def explain_picture(look: Look, hints: Hints, pack: SkyPack) -> str:
    sample = look.raster.pixels[::4, ::4]
    darkest, brightest = float(sample.min()), float(sample.max())
    at_the_top = np.count_nonzero(sample >= brightest - 0.01 * (brightest - darkest)) / sample.size
    if darkest == brightest and brightest not in (255, 65535):
        return "the picture is blank; is the cap on?"
    if at_the_top > OVEREXPOSED_SHARE:
        return f"overexposed: {at_the_top:.0%} of the picture is white; expose less"
    spots = look.spots[~is_speck(look.spots) & is_sure(look.spots)]
    drawn_out = spots[:20, LENGTH] > TRAILED_RATIO * spots[:20, WIDTH]
    if 2 * drawn_out.sum() > len(drawn_out) and (trail := look.trail()):
        pixels = trail[0] * look.raster.scale[0]
        return f"the stars are trailed over {pixels:.0f} pixels; expose less, or steady or track the camera"
    return _explain_count(len(spots), max(look.frame.width, look.frame.height), hints, pack)


def explain_stars(stars: Stars, hints: Hints, pack: SkyPack) -> str:
    return _explain_count(len(stars), max(stars.frame.width, stars.frame.height), hints, pack)


def _explain_count(count: int, longer_side_px: int, hints: Hints, pack: SkyPack) -> str:
    if count < ENOUGH_STARS:
        return f"too few stars: {count} found; expose longer, or check the focus"
    remedy = "use a deeper pack" if hints.ra is not None else "give --ra and --dec, or use a deeper pack"
    fov = hints.fov_range(longer_side_px)
    if fov and fov[1] < pack.narrowest_deg:
        return f"a field of {fov[1]:.2g} degrees is narrower than this pack reaches ({pack.narrowest_deg:g}); {remedy}"
    return (
        f"{count} star-like spots match no part of the sky; if they are stars, "
        f"the field may be narrower than this pack reaches ({pack.narrowest_deg:g} deg): {remedy}"
    )
