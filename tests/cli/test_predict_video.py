import csv
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gazegan_jax.cli import main
from gazegan_jax.data.video import Frame, read_frames, writing_video
from gazegan_jax.evaluation.prediction import predict_files
from tests.spots import Redness, blob

av = pytest.importorskip("av")
SIZE = (48, 64)
SPOTS = [(10 + 8 * number, 14) for number in range(5)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def scene(spot, size=SIZE):
    return np.uint8(90 + blob(spot, size)[..., None] * [160, 0, 0])


def film(name, frames, times=None, turn=(0, False)):
    with av.open(name, "w") as container:
        stream = container.add_stream("libx264", 10, options={"crf": "10"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 10)
        stream.set_display_rotation(turn[0], hflip=turn[1])
        for time, pixels in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


def played(name):
    with av.open(name) as container:
        frames = list(container.decode(video=0))
        return [frame.time for frame in frames], [f.to_ndarray(format="rgb24") for f in frames]


def brightest(values):
    return np.unravel_index(np.argmax(values), values.shape)[::-1]


def test_a_video_gives_videos_tables_and_a_stack_that_follow_the_spot():
    film("in/a.mp4", list(map(scene, SPOTS)), times=[0, 1, 2, 5, 9])
    Path("boxes.csv").write_text("image,name,x,y,width,height\na.mp4,left,0,0,26,48\n")
    model = Redness(blur=1)
    done = predict_files(model, "in", "out", overlays=True, peaks=1, regions="boxes.csv")
    assert (done.written, done.failures, done.notes) == ([Path("out/a.mp4")], [], [])
    predict_files(model, "in", "out", "npy", overlays=True)
    stack = np.load("out/a.npy")
    np.testing.assert_array_equal(stack, list(model.predict_video("in/a.mp4")))
    np.testing.assert_allclose(list(map(brightest, stack)), SPOTS, atol=1)
    for name in ("out/a.mp4", "out/a.overlay.mp4"):
        times, frames = played(name)
        assert times == pytest.approx([0, 0.1, 0.2, 0.5, 0.9])
        np.testing.assert_allclose([brightest(x.sum(-1)) for x in frames], SPOTS, atol=2)
    grey = 255 * stack / stack.max((1, 2), keepdims=True)
    assert abs(np.array(played("out/a.mp4")[1])[..., 1] - grey).mean() < 2
    peaks, boxes = (list(csv.DictReader(open(f"out/a.{n}.csv"))) for n in ("peaks", "regions"))  # noqa: SIM115
    np.testing.assert_allclose([(int(p["x"]), int(p["y"])) for p in peaks], SPOTS, atol=1)
    assert (boxes[3]["frame"], boxes[3]["seconds"]) == ("3", "0.500")
    shares = [float(box["attention"]) for box in boxes]
    assert shares == pytest.approx(stack[..., :26].sum((1, 2)), abs=1e-5)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phones_video_is_read_upright(degrees, mirrored):
    film("in/a.mov", [scene(SPOTS[0])], turn=(degrees, mirrored))
    upright = np.rot90(scene(SPOTS[0]), degrees // 90)[:, :: -1 if mirrored else 1]
    (frame,) = read_frames(Path("in/a.mov"))
    np.testing.assert_allclose(frame.pixels, upright, atol=25)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_of_odd_size_keeps_its_frames_and_their_times(suffix):
    first, *others = (Image.fromarray(scene(spot, (33, 47))) for spot in SPOTS[:3])
    options = {"duration": [50, 200, 700], "lossless": True}
    first.save(f"in/a.{suffix}", save_all=True, append_images=others, **options)
    predict_files(Redness(blur=1), "in", "out")
    times, frames = played("out/a.mp4")
    assert times == pytest.approx([0, 0.05, 0.25]) and frames[0].shape == (33, 47, 3)
    np.testing.assert_allclose([brightest(x.sum(-1)) for x in frames], SPOTS[:3], atol=1)
    with av.open("out/a.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(0.95)


@pytest.mark.parametrize("size", [(16, 32), (15, 31)])
@pytest.mark.parametrize("colour", [0, 255, (250, 20, 30), (10, 200, 90)])
def test_colours_survive_writing(colour, size):
    pixels = np.full(size + np.shape(colour), colour, np.uint8)
    with writing_video(Path("a.mp4")) as append:
        append(Frame(pixels, 0.0, 0.1))
    (frame,) = read_frames(Path("a.mp4"))
    np.testing.assert_allclose(frame.pixels, np.full((*size, 3), colour), atol=4)


def test_memory_does_not_grow_with_the_length():
    def peak(count):
        film(f"in/{count}.mp4", [scene(SPOTS[0], (120, 160))] * count)
        tracemalloc.start()
        predict_files(Redness(), f"in/{count}.mp4", "out", "npy", overlays=True)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    short = peak(30)
    assert peak(200) - short < 40 * 120 * 160 * 3  # Threads may be a few frames ahead.


def predict(*inputs):
    return main(["predict", *inputs, "--out", "out", "--model", "center-bias"])


def outputs():
    return sorted(path.name for path in Path("out").iterdir() if path.name != ".gazegan-outputs")


def test_what_is_no_video_is_named_and_leaves_nothing_behind(capsys):
    film("in/x.mov", [scene(SPOTS[0])])
    Image.fromarray(scene(SPOTS[0])).save("in/x.jpg")
    Path("in/cut.mp4").write_bytes(Path("in/x.mov").read_bytes()[:200])
    Path("in/list.mp4").write_text("ffconcat version 1.0\nfile x.mov\n")
    first, second = (Image.new("L", (2, 20_000), level) for level in (0, 99))
    first.save("in/long.gif", save_all=True, append_images=[second])
    assert predict("in") == 1 and outputs() == ["x.mov.mp4", "x.png"]
    long, cut, playlist = capsys.readouterr().err.splitlines()
    assert "long: a video's sides are at most" in long
    assert "cut.mp4: cannot be read" in cut and "list.mp4: cannot be read" in playlist


def test_a_video_is_never_written_over_nor_its_map_taken_for_one():
    film("in/a.mp4", [scene(SPOTS[0])])
    before, words = Path("in/a.mp4").read_bytes(), ["predict", "in", "--model", "center-bias"]
    assert main([*words, "--out", "in", "--overwrite"]) == 1
    assert main([*words, "--out", "in/maps"]) == main([*words, "--out", "in/maps"]) == 0
    assert Path("in/a.mp4").read_bytes() == before and len(list(Path("in").rglob("*.mp4"))) == 2


def test_without_the_extra_the_message_names_it(monkeypatch, capsys):
    film("in/a.mp4", [scene(SPOTS[0])])
    first, *others = (Image.fromarray(scene(spot)) for spot in SPOTS)
    first.save("in/b.gif", save_all=True, append_images=others)
    monkeypatch.setitem(sys.modules, "av", None)
    assert (predict("in/a.mp4"), predict("in/a.mp4", "in/b.gif"), predict("in")) == (1, 1, 0)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 5 and all('pip install "gazegan-jax[video]"' in line for line in lines)
    assert outputs() == ["b.png"]
