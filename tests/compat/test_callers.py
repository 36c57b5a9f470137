"""Each program's own command line, with the result read as that program reads it."""

import re
import subprocess
import time

import numpy as np
import pytest
from astropy.io import fits

from edge_retrieval.compat.install import INDEX_FOLDER
from tests.compat.scenes import HEIGHT, WIDTH, arcsec_between, astropy_wcs, cloud, key_values, names_in, scene

EKOS = (
    "solve-field -O --no-plots --no-verify --crpix-center --match none --corr none --new-fits none --rdls none "
    "--odds-to-solve 1e+09 --odds-to-tune-up 1e+06 --backend-config B.cfg --cancel B.cancel --solved B.solved -W B.wcs"
)
EKOS_OPTIONS = "--resort --depth 1-20 --objs 50 -L 500 -H 700 -u arcminwidth -3 84 -4 -2 -5 15 -vv"
EKOS_TABLE = (
    f"--width {WIDTH} --height {HEIGHT} --x-column X_IMAGE --y-column Y_IMAGE --no-remove-lines --uniformize 0 "
    "--sort-column MAG_AUTO --sort-ascending B.xyls"
)
EKOS_IMAGE = "--fits-image --axy B.axy --keep-xylist B.xyls --downsample 2 B.fit"
SIRIL = "solve-field -C stop --temp-axy -p -O -N none -R none -M none -B none -U none -S none --crpix-center -s FLUX"
EFINDER = (
    "--overwrite --skip-solved --cpulimit 10 --downsample 4 --no-remove-lines --uniformize 0 "
    "--scale-units arcsecperpix --scale-low 50 --scale-high 60 --new-fits none --solved none --match none --corr none "
    "--rdls none"
)


def wcsinfo(call, arguments):
    result = call(f"wcsinfo {arguments}")
    assert result.returncode == 0
    assert all(line.count(" ") == 1 for line in result.stdout.splitlines())
    return key_values(result.stdout, " ")


def cd_matrix(cards):
    return np.array([[float(cards[f"CD{row}_{column}"]) for column in (1, 2)] for row in (1, 2)])


@pytest.mark.parametrize("arguments", [f"{EKOS_OPTIONS} {EKOS_TABLE}", EKOS_IMAGE])
def test_ekos_through_solve_field(call, tmp_path, arguments):
    sky = scene()
    sky.save(tmp_path / "B.fit")
    sky.save_table(tmp_path / "B.xyls", ("X_IMAGE", "Y_IMAGE", "MAG_AUTO"))
    assert call(f"{EKOS} {arguments}").returncode == 0
    assert (tmp_path / "B.solved").read_bytes() == b"\x01"
    info = wcsinfo(call, "B.wcs")
    assert sky.is_centre(info["ra_center"], info["dec_center"])
    assert float(info["orientation_center"]) == pytest.approx(30 - 180, abs=0.05)
    assert float(info["pixscale"]) == pytest.approx(sky.scale, rel=1e-3)
    assert (info["parity"], info["fieldunits"]) == ("1", "degrees")
    assert (float(info["fieldw"]), float(info["fieldh"])) == pytest.approx((10, 7.51), abs=0.02)
    assert re.fullmatch(
        r"05:35:1[12]\.\d{3} -01:4[12]:\d\d\.\d{3}", f"{info['ra_center_hms']} {info['dec_center_dms']}"
    )
    header = fits.getheader(tmp_path / "B.wcs")
    assert (header["CRPIX1"], header["CRPIX2"]) == (320.5, 240.5)
    assert sky.error_px(header) < 0.4


def test_ekos_s_parallel_solvers_leave_the_first_one_s_answer_whole(stand_ins, tmp_path):
    sky = scene()
    sky.save_table(tmp_path / "B.xyls", ("X_IMAGE", "Y_IMAGE", "MAG_AUTO"))
    lines = [f"{EKOS} --depth {first}-{first + 10} {EKOS_TABLE}".split()[1:] for first in (1, 11, 21)]
    solvers = [subprocess.Popen([stand_ins / "solve-field", *line], cwd=tmp_path) for line in lines]
    while all(solver.poll() is None for solver in solvers):
        time.sleep(0.005)
    (tmp_path / "B.cancel").touch()
    assert sky.error_px(fits.getheader(tmp_path / "B.wcs")) < 0.1
    assert [solver.wait() for solver in solvers] == [0, 0, 0]
    assert sky.error_px(fits.getheader(tmp_path / "B.wcs")) < 0.1


@pytest.mark.parametrize(("options", "order"), [("-u arcsecperpix -L 50 -H 60 -l 10 -t 3", 3), ("-T", None)])
def test_siril(call, tmp_path, options, order):
    version = call("solve-field --version")
    assert (version.returncode, version.stdout) == (0, "0.93\n")
    sky = scene(mirrored=True)
    sky.save_table(tmp_path / "B.xyls", header={"IMAGEW": WIDTH, "IMAGEH": HEIGHT})
    output = call(f"{SIRIL} {options} --ra 83.8 --dec -1.7 --radius 10 B.xyls").stdout
    assert any(line.startswith("Field center: (RA,Dec)") for line in output.splitlines())
    assert names_in(tmp_path) == {"B.xyls", "B.wcs"}
    header = fits.getheader(tmp_path / "B.wcs")
    assert (header.get("A_ORDER"), header["CTYPE1"]) == (order, "RA---TAN-SIP" if order else "RA---TAN")
    assert not order or astropy_wcs(header).sip.a.any()
    assert sky.error_px(header) < 0.1


def test_siril_is_told_of_a_failure(call, tmp_path):
    cloud().save_table(tmp_path / "B.xyls", header={"IMAGEW": WIDTH, "IMAGEH": HEIGHT})
    result = call(f"{SIRIL} -T B.xyls")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Did not solve (or no WCS file was written).")


def test_efinder(call, tmp_path):
    def numbers_after(word, text):
        return [float(number) for number in re.findall(r"[-+]?\d*\.\d+", text.split(word)[1])]

    sky = scene()
    sky.save(tmp_path / "capture.jpg")
    output = call(f"solve-field {EFINDER} capture.jpg").stdout
    assert "solved" in output
    assert output.split("  The star ")[1].split()[0] == "Alnilam"
    belt = sky.xy[:2]  # Alnilam and Alnitak, which a camera may rank either way
    assert np.hypot(*(belt - tuple(fits.getdata(tmp_path / "capture.axy")[0])[:2]).T).min() < 1
    assert sky.is_centre(*numbers_after("RA,Dec", call("wcs-xy2rd -w capture.wcs -x 320.5 -y 240.5").stdout))
    pixel = numbers_after("pixel", call("wcs-rd2xy -w capture.wcs -r 83.8 -d -1.7").stdout)
    assert pixel == pytest.approx([320.5, 240.5], abs=0.2)


def test_efinder_is_not_fooled_by_the_last_frame_or_by_a_path(call, tmp_path):
    (tmp_path / "unsolved").mkdir()
    for sky, is_solved in ((scene(), True), (cloud(), False)):
        sky.save(tmp_path / "unsolved" / "capture.jpg")
        assert ("solved" in call(f"solve-field --no-plots {EFINDER} unsolved/capture.jpg").stdout) == is_solved
        assert (tmp_path / "unsolved" / "capture.wcs").exists() == is_solved


def test_photo_polar_align(call, tmp_path):
    assert call("solve-field").returncode == 0
    sky = scene(ra=37, dec=89.3)
    sky.save(tmp_path / "pole.jpg")
    assert call("solve-field -b astrometry.cfg -u app -L 50 -H 60 -z 2 -O pole.jpg").returncode == 0
    header = fits.getheader(tmp_path / "pole.wcs")
    comments = {line.split()[0]: line.split()[1] for line in header["COMMENT"]}
    assert (float(comments["scale:"]), comments["parity:"]) == (pytest.approx(sky.scale, rel=1e-3), "1")
    assert (header["IMAGEW"], header["IMAGEH"]) == (WIDTH, HEIGHT)
    assert sky.error_px(header) < 0.4


def test_panoptes_utils(call, tmp_path):
    sky = scene()
    sky.save(tmp_path / "B.fits", fits.Header({"EXPTIME": 120.0}))
    result = call(
        "solve-field --guess-scale --cpulimit 15 --no-verify --crpix-center --temp-axy --index-xyls none --solved none "
        "--match none --rdls none --corr none --downsample 4 --no-plots --overwrite --ra 83 --dec -1 --radius 15 "
        "--scale-low=5 B.fits"
    )
    assert result.returncode == 0
    assert names_in(tmp_path) == {"B.fits", "B.new", "B.wcs"}
    pixels, header = fits.getdata(tmp_path / "B.new", header=True)
    assert (pixels == fits.getdata(tmp_path / "B.fits")).all()
    assert header["EXPTIME"] == 120
    assert sky.error_px(header) < 0.4
    fits.CompImageHDU(pixels, header).writeto(tmp_path / "B.fits.fz")
    for arguments in ("B.new", "B.fits.fz -e 1"):
        info = wcsinfo(call, arguments)
        assert (info["imagew"], info["imageh"]) == ("640", "480")
        assert sky.is_centre(info["ra_center"], info["dec_center"])


def test_mountwizzard_through_solve_field(call, tmp_path, stand_ins):
    assert list((stand_ins / INDEX_FOLDER).glob("*.fits"))
    sky = scene()
    sky.save(tmp_path / "image.fits")
    assert call("image2xy -O -o temp.xy image.fits").returncode == 0
    result = call(
        "solve-field --overwrite --no-remove-lines --no-plots --no-verify-uniformize --uniformize 0 --sort-column FLUX "
        "--scale-units app --crpix-center --cpulimit 30 --config astrometry.cfg temp.xy --scale-low 50 --scale-high 60 "
        "--ra 05:35:12 --dec -01:42:00 --radius 20 --no-fits2fits"
    )
    assert result.returncode == 0
    header = fits.getheader(tmp_path / "temp.wcs")
    assert sky.is_centre(header["CRVAL1"], header["CRVAL2"])
    assert 3600 * np.linalg.det(cd_matrix(header)) ** 0.5 == pytest.approx(sky.scale, rel=1e-3)


def test_nina_through_solve_field(call, tmp_path):
    sky = scene()
    sky.save(tmp_path / "frame.fits")
    call(
        "solve-field --overwrite --index-xyls none --corr none --rdls none --match none --new-fits none -center "
        "--objs 500 --no-plots --resort --downsample 2 --scale-units arcsecperpix -L 56.2 -H 56.6 "
        "--ra 83.8 --dec -1.7 --radius 30 frame.fits"
    )
    info = wcsinfo(call, "frame.wcs")
    assert sky.is_centre(info["ra_center"], info["dec_center"])
    header = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"})
    for axis in (1, 2):
        header.update({f"{name.upper()}{axis}": float(info[f"{name}{axis - 1}"]) for name in ("crval", "crpix")})
        header.update({f"CD{axis}_{column}": float(info[f"cd{axis}{column}"]) for column in (1, 2)})
    assert sky.error_px(header) < 0.5


@pytest.mark.parametrize("search", ["-r 30 -ra 5.5867 -spd 88.3", "-r 180"])
def test_nina_through_astap(stand_ins, tmp_path, search):
    sky = scene()
    arguments = ["-f", sky.save(tmp_path / "frame.fits"), *f"-fov 7.5 -z 0 -s 500 {search}".split()]
    # It pipes the output and never reads it.
    with subprocess.Popen([stand_ins / "astap", *arguments], stdout=subprocess.PIPE, env={}) as astap:
        astap.wait(timeout=60)
    ini = key_values((tmp_path / "frame.ini").read_text(), "=")
    assert ini.pop("PLTSOLVD") == "T"
    assert ini.keys().isdisjoint({"WARNING", "ERROR"})
    assert sky.is_centre(ini["CRVAL1"], ini["CRVAL2"])
    cards = {key: float(value) for key, value in ini.items() if key.startswith(("CRVAL", "CRPIX", "CD1", "CD2"))}
    assert sky.error_px(fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", **cards})) < 0.4


@pytest.mark.parametrize("mirrored", [False, True])
def test_ekos_through_astap(call, tmp_path, mirrored):
    sky = scene(mirrored=True) if mirrored else scene()
    sky.save(tmp_path / "B.fit")
    assert call("astap -o B.ini -speed auto -f B.fit -wcs -z 2 -fov 7.5 -ra 5.6 -spd 88 -r 15 -log").returncode == 0
    text = (tmp_path / "B.ini").read_text()
    assert text.startswith("PLTSOLVD=T\n")
    ini, sign = key_values(text, "="), -1 if mirrored else 1
    assert arcsec_between((float(ini["CRVAL1"]), float(ini["CRVAL2"])), (83.8, -1.7)) < 10
    assert 3600 * float(ini["CDELT1"]) == pytest.approx(sign * sky.scale, rel=1e-3)
    assert -float(ini["CROTA1"]) == pytest.approx(30 - 180, abs=0.05)
    assert np.sign(np.linalg.det(cd_matrix(ini))) == sign
    assert sky.error_px(fits.getheader(tmp_path / "B.wcs")) < 0.4
    assert "Solution found" in (tmp_path / "B.log").read_text()


def test_mountwizzard_through_astap(call, tmp_path, stand_ins):
    assert list((stand_ins / INDEX_FOLDER).glob("d50*.1476"))
    sky = scene()
    sky.save(tmp_path / "image.fits", fits.Header({"RA": 83.0, "DEC": -2.0, "FOCALLEN": 16.0, "XPIXSZ": 4.4}))
    assert call("astap -f image.fits -o temp -wcs -r 20 -t 0.005 -z 0 -d /nowhere").returncode == 0
    header = fits.getheader(tmp_path / "temp.wcs")
    assert sky.is_centre(header["CRVAL1"], header["CRVAL2"])
    assert 3600 * np.linalg.det(cd_matrix(header)) ** 0.5 == pytest.approx(sky.scale, rel=1e-3)
