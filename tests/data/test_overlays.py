import numpy as np

from gazegan_jax.data.overlays import overlay, side_by_side


def test_an_overlay_is_brightest_at_the_peak_of_a_smaller_map():
    saliency = np.zeros((5, 5), np.float32)
    saliency[1, 3] = 1e-6
    shown = overlay(np.full((25, 25, 3), 100, np.uint8), saliency)
    assert (shown.shape, shown.dtype) == ((25, 25, 3), np.uint8)
    assert np.unravel_index(shown.sum(-1).argmax(), (25, 25)) == (7, 17)


def test_a_sheet_places_pictures_and_maps():
    picture, saliency = np.full((2, 3, 3), 7, np.uint8), np.array([[0.0, 0.2]])
    sheet = np.asarray(side_by_side([[picture, saliency], [picture]], gap=1))
    assert sheet.shape == (5, 7, 3)
    assert sheet[0, :6, 0].tolist() == [7, 7, 7, 255, 0, 255] and sheet[3, 0, 0] == 7
