from PIL import Image

from gazegan_jax.studies.demo import run_demo


def test_the_demo_learns_pop_out(tmp_path):
    (model, prior), picture = run_demo(tmp_path)
    assert model.split == "test" and model.mean["nss"] > prior.mean["nss"] + 2
    assert Image.open(picture).size[0] > 3 * 128
