"""Beside the programs that are stood in for, and under one that calls them. A test skips without its program."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from PIL import Image

from tests.compat.scenes import HEIGHT, WIDTH, arcsec_between, astropy_wcs, key_values, scene

# The picture, and its width in degrees, which spares the real program a long search.
FIELDS = {
    "JPEG": ("apod-02.jpg", 4.5),
    "PNG": ("finder-pifinder-02.png", 10.2),
    "FITS": ("tracker-tetra-01.tiff", 11.4),
    "mirrored": ("dslr-panoptes-01.fits.fz", 2.0),
    "table": ("tracker-tetra-02.tiff", 11.4),
}


def real(name, *args):
    """From the system's folders, where no stand-in is."""
    if not (program := shutil.which(name, path=os.defpath)):
        pytest.skip(f"the real {name} is not installed")
    return subprocess.run(
        [os.path.realpath(program), *map(str, args)], capture_output=True, text=True, check=True
    ).stdout


def real_field(shared, kind):
    """The last arguments of the command line."""
    source = shared / "data" / "sky" / "images" / FIELDS[kind][0]
    if kind in ("JPEG", "PNG"):
        return source
    pixels = fits.getdata(source) if kind == "mirrored" else np.asarray(Image.open(source).convert("F"))
    fits.writeto("field.fits", pixels)
    if kind != "table":
        return "field.fits"
    real("image2xy", "-o", "field.xy", "field.fits")
    return "-s FLUX field.xy"


@pytest.mark.parametrize("kind", FIELDS)
def test_both_solvers_put_every_pixel_in_the_same_place(run, shared, kind):
    if not list(Path("/usr/share/astrometry").glob("index-tycho2-07*")):
        pytest.skip("Astrometry.net's Tycho-2 index is not installed")
    width = FIELDS[kind][1]
    flags = f"-p -N none -l 20 -L {0.9 * width} -H {1.1 * width} -o field {real_field(shared, kind)}"
    their_lines = real("solve-field", "-D", "theirs", *flags.split()).splitlines()
    parity = next(line for line in run(f"solve-field -D ours {flags}").stdout.splitlines() if "parity" in line)
    assert parity == f"Field parity: {'pos' if kind == 'mirrored' else 'neg'}" and parity in their_lines
    header, info = fits.getheader("ours/field.wcs"), key_values(real("wcsinfo", "ours/field.wcs"), " ")
    x, y = np.meshgrid(np.linspace(1, header["IMAGEW"], 9), np.linspace(1, header["IMAGEH"], 9))
    places = (astropy_wcs(each).all_pix2world(x, y, 1) for each in (header, fits.getheader("theirs/field.wcs")))
    assert arcsec_between(*places).max() < float(info["pixscale"])
    assert (
        arcsec_between((float(info["ra_center"]), float(info["dec_center"])), (header["CRVAL1"], header["CRVAL2"]))
        < 0.01
    )


@pytest.mark.parametrize("view", [{}, {"mirrored": True}, {"ra": 0.5, "dec": 60.0, "fov": 1.2}])
def test_the_companions_print_what_the_real_ones_print(run, tmp_path, view):
    sky = scene(**view)
    sky.save(tmp_path / "p.png")
    run("solve-field --crpix-x 100 --crpix-y 100 p.png")
    ours, theirs = key_values(run("wcsinfo p.wcs").stdout, " "), key_values(real("wcsinfo", "p.wcs"), " ")
    assert list(ours) == list(theirs)
    for key, value in theirs.items():
        assert ours[key] == value or float(ours[key]) == pytest.approx(float(value), rel=1e-4, abs=1e-5), key
    for line in ("wcs-xy2rd -w p.wcs -x 20 -y 400 -s", f"wcs-rd2xy -t -w p.wcs -r {sky.view.ra} -d {sky.view.dec}"):
        ours, theirs = run(line).stdout, real(*line.split())
        assert len(ours) == len(theirs) and ours[:-4] == theirs[:-4]


@pytest.mark.parametrize("name", ["p.png", "p.tiff", "p.fits"])
def test_the_real_astap_counts_pixels_as_ours_does(run, tmp_path, name):
    if name == "p.fits":
        scene().save(tmp_path / name)
    else:
        Image.fromarray(scene().pixels).convert("RGB").save(name)
    real("astap_cli", "-f", name, "-extract", 40)
    theirs = np.loadtxt("p.csv", delimiter=",", skiprows=1)
    run(f"astap_cli -f {name} -extract 5")
    ours = np.loadtxt("p.csv", delimiter=",", skiprows=1)
    distances = np.linalg.norm(theirs[:, None, :2] - ours[:, :2], axis=2)
    assert len(theirs) > 10 and np.median(distances.min(axis=1)) < 0.2
    assert np.median(ours[distances.argmin(axis=1), 2] / theirs[:, 2]) == pytest.approx(1, abs=0.2)


@pytest.fixture(scope="session")
def stellarsolver(tmp_path_factory):
    try:
        flags = real("pkg-config", "--cflags", "--libs", "stellarsolver", "Qt5Core").split()
    except subprocess.CalledProcessError:
        pytest.skip("libstellarsolver-dev and qtbase5-dev are not installed")
    program = tmp_path_factory.mktemp("stellarsolver") / "driver"
    real("g++", "-fPIC", "-w", Path(__file__).with_name("stellarsolver_driver.cpp"), "-o", program, *flags)
    return program


@pytest.mark.parametrize("route", ["astrometry table", "astrometry image", "astrometry parallel", "astap image"])
def test_stellarsolver_solves_through_the_stand_ins(stellarsolver, stand_ins, tmp_path, route):
    sky = scene()
    sky.pixels.tofile(tmp_path / "pixels")
    sky.save(tmp_path / "pixels.fits")
    command = [stellarsolver, stand_ins, tmp_path, tmp_path / "pixels", str(WIDTH), str(HEIGHT), *route.split()]
    result = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    ra, dec, scale, orientation, width_arcmin, *corner = map(float, result.stdout.split())
    assert sky.is_centre(ra, dec)
    # Its releases differ in whether they negate ASTAP's CROTA.
    orientation = -abs(orientation) if "astap" in route else orientation
    assert (scale, orientation, width_arcmin) == pytest.approx((sky.scale, 30 - 180, 600), rel=0.005)
    assert arcsec_between(corner, (ra, dec)) / sky.scale == pytest.approx(np.hypot(WIDTH, HEIGHT) / 2, rel=0.01)
