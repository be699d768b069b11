"""Every form of a recording gives the gaze that it was written from."""

import json
from itertools import groupby

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from scipy.ndimage import gaussian_filter

from gazegan_jax import InputError, load_dataset
from gazegan_jax.data import tables
from gazegan_jax.data.cells import numbers_of
from gazegan_jax.data.frames import sign_of_another_frame
from tests.recordings import (
    HEIGHT,
    PICTURES,
    SUBJECTS,
    TRUTH,
    WIDTH,
    assert_reads_as,
    write_clean,
    write_pictures,
    write_table,
)

CONTAINED = '[screen]\nsize = [1920, 1080]\nshown = "contain"\n'
VIEWINGS = [list(rows) for _, rows in groupby(TRUTH, lambda row: row[:2])]
LATER = [row for viewing in VIEWINGS for row in viewing[1:]]


def contained(x, y):
    return 240 + 18 * (x + 0.5), 18 * (y + 0.5)


def shares(x, y):
    return (x + 0.5) / WIDTH, (y + 0.5) / HEIGHT


def eyelink(root, toml=""):
    header = ["RECORDING_SESSION_LABEL", "TRIAL_INDEX", "stim", "CURRENT_FIX_INDEX"]
    header += ["CURRENT_FIX_X", "CURRENT_FIX_Y", "CURRENT_FIX_DURATION"]
    rows = [
        (s, trial, f"{p}.png", n + 1, x + 11.5, y + 8.5, 200 if n else 40)
        for trial, viewing in enumerate(VIEWINGS)
        for n, (p, s, x, y) in enumerate(viewing)
    ]
    write_table(root / "fixations.xls", [header, *rows], "\t", "utf-16")
    return write_pictures(root, toml=f"[screen]\nsize = [102, 76]\n[table]\n{toml}")


def tobii(root, toml="", name="fixations.tsv", unit="", index="Eye movement type index"):
    box = [f"Presented Media {side}{unit and ' [px]'}" for side in ("width", "height")]
    box += [f"Presented Media position {axis}{unit or ' (DACSpx)'}" for axis in "XY"]
    rows = [["Participant name", "Presented Media name", *box, "Eye movement type", index]]
    rows[0] += ["Gaze event duration", f"Fixation point X{unit}", f"Fixation point Y{unit}"]
    for viewing in VIEWINGS:
        for n, (p, s, x, y) in enumerate(viewing):
            shown = [s, f"{p}.png", 1440, 1080, 240, 0]
            rows += [[*shown, "Fixation", n, 200 if n else 40, *contained(x, y)]] * (2 + n % 3)
            rows += [[*shown, "Saccade", n, 30, "", ""]]
        rows += [[s, "cross.png", 10, 10, 955, 535, "Fixation", 98, 200, 960.0, 540.0]]
        rows += [[s, *[""] * 5, "Fixation", 99, 200, 5.0, 5.0], []]
    write_table(root / name, rows, "\t")
    return write_pictures(root, toml=f"[table]\n{toml}")


def gazepoint(root, toml="", screen=CONTAINED):
    header = ["MEDIA_ID", "MEDIA_NAME", "FPOGX", "FPOGY", "FPOGD", "FPOGID", "FPOGV", ""]
    for subject in SUBJECTS:
        rows = [header]
        for n, (p, _, x, y) in enumerate(row for row in TRUTH if row[1] == subject):
            across, down = np.divide(contained(x, y), (1920, 1080)).tolist()
            seconds = 0.2 if n % 12 else 0.04
            for shift, duration, valid in ((0.01, 0.01, 1), (0, seconds, 1), (0.3, seconds, 0)):
                rows += [[int(p), f"{p}.png", across + shift, down, duration, n, valid]]
        write_table(root / f"exports/{subject}_all_gaze.csv", rows)
    return write_pictures(root, toml=f'{screen}[table]\nfiles = "exports/*.csv"\n{toml}')


@pytest.mark.parametrize("write", [eyelink, tobii, gazepoint])
@pytest.mark.parametrize("toml", ["", "drop_first = true", "min_duration = 50"])
def test_a_trackers_export_is_read_without_describing_its_header(tmp_path, write, toml):
    assert_reads_as(write(tmp_path, toml), LATER if toml else TRUTH)


@pytest.mark.parametrize(
    "form",
    [
        {"name": "fixations.xlsx"},
        {"name": "fixations.parquet"},
        {"unit": " [DACS px]"},
        {"index": "-"},
    ],
)
def test_tobiis_other_forms(tmp_path, form):
    assert_reads_as(tobii(tmp_path, **form))


def test_a_fixation_across_two_batches_counts_once(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_LEAST_CHUNK", 100)
    assert_reads_as(tobii(tmp_path))


def test_samples_under_own_names_count_once_when_their_fixation_is_named(tmp_path):
    rows = [(p, s, n, x + shift, y) for n, (p, s, x, y) in enumerate(TRUTH) for shift in (-1, 1)]
    write_table(tmp_path / "fixations.csv", [("image", "subject", "event", "x", "y"), *rows])
    assert_reads_as(write_pictures(tmp_path, toml='[table]\nfixation = "event"'))


def test_gazepoints_two_exports_of_a_recording_count_once(tmp_path):
    for path in list((gazepoint(tmp_path) / "exports").iterdir()):
        path.with_name(path.name.replace("all_gaze", "fixations")).write_bytes(path.read_bytes())
    assert_reads_as(tmp_path)


def test_fractions_of_an_undescribed_screen_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"Gazepoint does not record where.*\[screen\]"):
        load_dataset(gazepoint(tmp_path, screen=""))


def test_pupil_cores_surfaces_named_after_their_pictures(tmp_path):
    for viewing in VIEWINGS:
        picture, subject = viewing[0][:2]
        rows = [["fixation_id", "duration", "norm_pos_x", "norm_pos_y", "on_surf"]]
        for n, (across, down) in enumerate(shares(*row[2:]) for row in viewing):
            rows += [[n, 200, across + jitter, 1 - down, True] for jitter in (-0.01, 0.01)]
        write_table(tmp_path / f"{subject}/surfaces/fixations_on_surface_{picture}.csv", rows)
    assert_reads_as(write_pictures(tmp_path, toml='[table]\nfiles = "*/surfaces/fixations*"'))


def test_pupil_clouds_folder_a_picture(tmp_path):
    header = ["recording id", "fixation id", "fixation x [normalized]", "fixation y [normalized]"]
    for picture in PICTURES:
        rows = [(s, n, *shares(x, y)) for n, (p, s, x, y) in enumerate(TRUTH) if p == picture]
        write_table(tmp_path / f"cloud/{picture}/fixations.csv", [header, *rows])
    assert_reads_as(write_pictures(tmp_path, toml='[table]\nfiles = "cloud"'))


@pytest.mark.parametrize(
    ("screen", "move"),
    [
        ('units = "fraction"\norigin = "bottom-left"', lambda u, v: (u, 1 - v)),
        ('size = [200, 100]\norigin = "center"', lambda u, v: (80 * u - 40, 30 - 60 * v)),
        ('size = [200, 100]\nshown = "stretch"', lambda u, v: (200 * u, 100 * v)),
        ('size = [200, 100]\nshown = "cover"', lambda u, v: (200 * u, 150 * v - 25)),
        ("size = [200, 100]\nshown = [40, 30]", lambda u, v: (80 + 40 * u, 35 + 30 * v)),
        ('size = [200, 120]\nunits = "height"', lambda u, v: ((u - 0.5) * 2 / 3, 0.25 - v / 2)),
        ('size = [160, 120]\nunits = "norm"', lambda u, v: (u - 0.5, 0.5 - v)),
    ],
)
def test_own_column_names_in_a_described_frame(tmp_path, screen, move):
    rows = [(n, *move(*shares(x, y)), f"{p}.png", s) for n, (p, s, x, y) in enumerate(TRUTH)]
    write_table(tmp_path / "fixations.csv", [("", "xAvg", "yAvg", "stimuliName", "name"), *rows])
    columns = 'image = "stimuliName"\nx = "xAvg"\ny = "yAvg"\nsubject = "name"'
    assert_reads_as(write_pictures(tmp_path, toml=f"[table]\n{columns}\n[screen]\n{screen}"))


@pytest.mark.parametrize("stem", ["{}", "ASD_scanpath_{}", "{}.png.gaze"])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_file_a_picture(tmp_path, stem, restarts):
    for picture in PICTURES:
        own = [row for row in TRUTH if row[0] == picture]
        lines = [f"{n % 12 if restarts else n}, {x}, {y}" for n, (_, _, x, y) in enumerate(own)]
        (tmp_path / f"{stem.format(picture)}.txt").write_text("\n".join(["Idx, x, y", *lines]))
    assert_reads_as(write_pictures(tmp_path, toml='[table]\nfiles = "*.txt"'), subjects=restarts)


@pytest.mark.parametrize("name", ["fixations.csv", "fixations.xlsx"])
def test_pictures_named_by_a_number_in_their_names_and_only_some_of_them_there(tmp_path, name):
    rows = [(float(p), s, x, y) for p, s, x, y in TRUTH]
    write_table(tmp_path / name, [("image", "subject", "x", "y"), *rows])
    write_pictures(tmp_path, [f"val2014_00{picture}" for picture in PICTURES[:4]])
    assert_reads_as(tmp_path, [row for row in TRUTH if row[0] in PICTURES[:4]])


@pytest.mark.parametrize(
    "path", ["fixations/{}.png", "maps/{}.png", "maps/{}_fixPts.jpg", "fixations/{}.mat"]
)
def test_masks_are_fixations_wherever_they_are(tmp_path, path):
    masks = np.zeros((len(PICTURES), HEIGHT, WIDTH), np.uint8)
    for picture, _, x, y in TRUTH:
        masks[PICTURES.index(picture), int(y), int(x)] = 255
    for picture, mask in zip(PICTURES, masks, strict=True):
        (file := tmp_path / path.format(picture)).parent.mkdir(exist_ok=True)
        savemat(file, {"m": mask > 0}) if file.suffix == ".mat" else Image.fromarray(mask).save(
            file
        )
    for example, mask in zip(load_dataset(write_pictures(tmp_path)).examples, masks, strict=True):
        assert example.fixations.tolist() == np.argwhere(mask)[:, ::-1].tolist()
        assert example.map_path is None


def test_a_sharp_density_is_no_mask(tmp_path):
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/1001.npy", gaussian_filter(np.pad([[1.0]], 20), 0.7))
    example = load_dataset(write_pictures(tmp_path)).examples[0]
    assert example.map_path and not len(example.fixations)


@pytest.mark.parametrize("on_screen", [False, True])
def test_coco_freeview(tmp_path, on_screen):
    def move(x, y):
        return (140 + 17.5 * (x + 0.5), 17.5 * (y + 0.5)) if on_screen else (x, y)

    records = []
    for viewing in VIEWINGS:
        (picture, subject), (xs, ys) = (
            viewing[0][:2],
            zip(*(move(*r[2:]) for r in viewing), strict=True),
        )
        split = "valid" if picture == "1001" else "train"
        records.append(
            {"name": f"{picture}.jpg", "subject": subject, "split": split, "X": xs, "Y": ys}
        )
    (tmp_path / "COCOFreeView_fixations_trainval.json").write_text(json.dumps(records))
    write_pictures(tmp_path, [f"{target}/{p}" for target in ("cup", "tv") for p in [*PICTURES, 7]])
    assert_reads_as(tmp_path)
    assert load_dataset(tmp_path).splits["validation"] == {"1001"}
    assert_reads_as(write_pictures(tmp_path, [], "[table]\ndrop_first = true"), LATER)


@pytest.mark.parametrize(
    "move",
    [
        lambda x, y: (x + 11, y + 8),
        lambda x, y: (x + 20, y),
        lambda x, y: (0.3 * x, 0.3 * y),
        lambda x, y: (0.6 * x, 0.6 * y),
        lambda x, y: (1.5 * x, 1.5 * y),
        lambda x, y: (x - 40, 30 - y),
        lambda x, y: (x / 80 + 0.8 * (x % 4 == 0), y / 60),
    ],
)
def test_an_undeclared_frame_is_refused_until_the_user_has_spoken(tmp_path, move):
    with pytest.raises(InputError, match=r"fixations.csv.*\[screen\] size"):
        load_dataset(write_clean(tmp_path, move))
    for toml in ('coordinates = "picture"', "[screen]\nsize = [80, 60]"):
        assert len(load_dataset(write_clean(tmp_path, move, toml)).examples) == 6


@pytest.mark.parametrize(
    "move",
    [
        lambda x, y: (80 * (x / 80) ** 1.8, 60 * (y / 60) ** 1.8),
        lambda x, y: (0.8 * x, 0.2 * y),
        lambda x, y: (x, y + 40 * (x % 25 == 0)),
        lambda x, y: (x, y) if x % 4 else (0, 0),
        lambda x, y: (x, y) if x % 4 else (9999, 9999),
    ],
    ids=["web page", "tall page", "strays", "lost eye as zero", "lost eye as a code"],
)
def test_rightly_placed_gaze_is_not_refused(tmp_path, move):
    assert len(load_dataset(write_clean(tmp_path, move)).examples) == 6


@pytest.mark.parametrize("name", ["osie", "mit1003", "figrim", "salicon-sample"])
def test_subsets_of_real_sets_are_not_refused(real_data, name):
    gaze = [(e.fixations, e.size) for e in load_dataset(real_data / name).examples]
    random = np.random.default_rng(0)
    subsets = [random.permutation(len(gaze))[:count] for count in (6, 6, 6, 30) * 50]
    assert not any(
        sign_of_another_frame([gaze[n] for n in own]) for own in [*subsets, range(len(gaze))]
    )


def test_the_screens_centimetres_give_a_degree_in_the_pictures_pixels(tmp_path):
    # At 57.3 cm a degree is a centimetre: 36 of the screen's pixels, and 2 of the picture's.
    measures = "width_cm = 53.333\ndistance_cm = 57.29\n"
    assert load_dataset(gazepoint(tmp_path / "a", screen=CONTAINED + measures)).sigma == 2
    assert (
        load_dataset(tobii(tmp_path / "b", f"[screen]\nsize = [1920, 1080]\n{measures}")).sigma == 2
    )


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("sigma = 3\n[screeen]\nsize = [8, 6]", "it sets 'screeen'"),
        ("sigma = 3\nsize = [8, 6]", "it sets 'size'"),
        ("[screen]\nsize = 1920", r"size is \[width, height\]"),
        ('[screen]\nunits = "degrees"', "units is one of"),
        ('[screen]\nshown = "contain"', "size .* is missing"),
        ("[table]\nsigma = 3", "move sigma to the top"),
        ('[table]\nsubject = "who"', "names the column 'who', but the columns are image, subject"),
        ('[table]\nfiles = "exports/*.csv"', "no file .* matches"),
        ("[table]\nmin_duration = 50", "needs a column"),
        ('coordinates = "picture"\n[screen]', "either"),
    ],
)
def test_a_mistake_in_the_description_is_named(tmp_path, toml, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(write_clean(tmp_path, toml=toml))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04 cut short", "not a whole workbook"),
        (b"PAR1 cut short", "not a whole Parquet"),
        (b"image,x,y\n\xe9,1,2", "not UTF-8"),
        (b'image,x,y,note\n1001,1,2,"open\n1001,3,4,\n', "line 2: a quotation mark"),
        (b"image,x,y\n1001,1,\n", "no row has numbers"),
        (b"FPOGX,FPOGY,FPOGV\n0.5,0.5,0\n", "no row is a valid fixation"),
        (b"image,x,y\n1001,1,2\n,3,4\n", "line 3: it names no picture"),
    ],
)
def test_a_damaged_table_is_named(tmp_path, content, cause):
    (tmp_path / "fixations.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"fixations.csv.*{cause}"):
        load_dataset(write_pictures(tmp_path))


def test_thousands_separators_that_read_only_one_way(tmp_path):
    (tmp_path / "t").write_text(
        "x;y\n1,293.5;1.293,5\n1\xa0293,5;\N{MINUS SIGN}7", encoding="utf-8"
    )
    found = numbers_of(list(tables.read_table(tmp_path / "t", "xy").values()))
    assert np.ravel(found).tolist() == [1293.5, 1293.5, 1293.5, -7]


@pytest.mark.parametrize("seed", range(10))
def test_any_text_table_reads_back_cell_for_cell(tmp_path, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(tables, "_LEAST_CHUNK", 50)
    letters = list('ab,;"é\n'[: 7 - seed % 2])
    names = [f"a{''.join(random.choice(letters, 3))}z" for _ in range(60)]
    values = random.normal(0, 1000, 60)
    texts = [repr(value).replace(".", ",."[seed % 2]) for value in values.tolist()]
    rows = [["A title"], [], ["Name", "Size [px]"], *zip(names, texts, strict=True)]
    write_table(tmp_path / "t", rows, ",;\t| "[seed % 5], ["utf-8-sig", "utf-16"][seed % 3 == 0])
    columns = tables.read_table(tmp_path / "t", ["name", "size"])
    assert columns["name"].texts() == names
    np.testing.assert_array_equal(numbers_of([columns["size"]])[0], values)
