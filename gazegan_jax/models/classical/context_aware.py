"""Context-aware saliency: patches that are unlike their best matches, and what lies near them."""

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.common import ClassicalModel, nearest_shape, unit
from gazegan_jax.models.classical.select import mean_of_smallest
from gazegan_jax.ops.color import to_lab
from gazegan_jax.ops.resize import apply_separable, resize
from gazegan_jax.ops.sums import add_up
from gazegan_jax.shapes import Array, Bool, Float, size_of_maps

# Scale, patch side, stride of the candidates and stride of the queries.
_SCALES = ((1, 7, 3, 3), (0.8, 5, 2, 3), (0.5, 3, 1, 2), (0.3, 3, 1, 1))
_MATCHES = 64
_LISTS = 256


def _patches(image: Float[Array, "3 h w"], side: int, stride: int) -> tuple[Array, np.ndarray]:
    """Patch vectors (n, d), and their centres (n, 2) in units of the longer side."""
    _, height, width = image.shape
    rows, columns = (np.arange(0, n - side + 1, stride) for n in (height, width))
    corners = np.stack(np.meshgrid(rows, columns, indexing="ij"), -1).reshape(-1, 2)
    pixels = jnp.moveaxis(image, 0, -1)
    vectors = jax.vmap(lambda at: jax.lax.dynamic_slice(pixels, (*at, 0), (side, side, 3)))(corners)
    return vectors.reshape(len(corners), -1), (corners + side / 2) / max(height, width)


def match_distance(
    queries: Float[Array, "q d"],
    query_places: np.ndarray,
    candidates: Float[Array, "c d"],
    candidate_places: np.ndarray,
) -> Float[Array, " q"]:
    """Each query's mean distance to its 64 best candidates, discounted by their separation.

    The candidates are dealt into 256 lists and only each list's best is kept, so a few of the 64
    give way to the next best.
    """

    def deal(values: Array | np.ndarray, filler: float = 0) -> Array:
        padding = ((0, -len(values) % _LISTS), (0, 0))
        return jnp.pad(values, padding, constant_values=filler).reshape(-1, _LISTS, values.shape[1])

    columns = queries.T
    query_norms = (queries**2).sum(1)[None]
    y, x = query_places.T[:, None].astype(np.float32)

    def keep_best(best: Array, hand: tuple[Array, Array, Array]) -> tuple[Array, None]:
        vectors, norms, places = hand
        squared = norms + query_norms - 2 * jnp.matmul(vectors, columns, precision="highest")
        apart = jnp.sqrt((places[:, :1] - y) ** 2 + (places[:, 1:] - x) ** 2)
        return jnp.minimum(best, squared / (1 + 3 * apart) ** 2), None

    norms = (candidates**2).sum(1, keepdims=True)
    hands = deal(candidates), deal(norms, jnp.inf), deal(candidate_places)
    best, _ = jax.lax.scan(keep_best, jnp.full((_LISTS, len(queries)), jnp.inf), hands)
    return mean_of_smallest(jnp.sqrt(jnp.maximum(best, 0)), _MATCHES, halvings=8)


def _interpolation(length: int, side: int, stride: int) -> np.ndarray:
    """From the queries on one axis to every pixel; zero where a patch would leave the image."""
    pixels, centres = np.arange(length), np.arange(side // 2, length - side // 2, stride)
    matrix = np.stack([np.interp(pixels, centres, hat) for hat in np.eye(len(centres))], 1)
    return matrix * (np.minimum(pixels, pixels[::-1]) >= side // 2)[:, None]


def _distinctness(lab: Array, scale: float, side: int, stride: int, query_stride: int) -> Array:
    images = [
        resize(lab, (round(share * lab.shape[1]), round(share * lab.shape[2])))
        for share in (scale, scale / 2, scale / 4)
        if share >= 0.2
    ]
    vectors, places = zip(*(_patches(image, side, stride) for image in images), strict=True)
    distance = match_distance(
        *_patches(images[0], side, query_stride), jnp.concatenate(vectors), np.concatenate(places)
    )
    rows, columns = (_interpolation(n, side, query_stride) for n in images[0].shape[1:])
    values = (1 - jnp.exp(-49 / side**2 * distance)).reshape(rows.shape[1], columns.shape[1])
    return resize(apply_separable(values, rows, columns), size_of_maps(lab))


def distance_to(foci: Bool[Array, "h w"]) -> Float[Array, "h w"]:
    """The exact Euclidean distance transform, as one min-plus product an axis."""
    squared = jnp.where(foci, 0.0, jnp.inf)
    for _ in range(2):
        steps = jnp.arange(squared.shape[1], dtype=jnp.float32)
        squared = (squared[None] + ((steps[:, None] - steps[None]) ** 2)[:, None]).min(-1)
    return jnp.sqrt(squared)


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    lab = unit(jnp.moveaxis(to_lab(rgb), -1, 0), noise=1e-3)
    lab -= lab.mean((1, 2), keepdims=True)  # Less cancels when distances come from products.
    total = add_up(_distinctness(lab, *scale) for scale in _SCALES)
    return total * (1 - unit(distance_to(total >= 0.8 * total.max())))


MODEL = ClassicalModel(
    saliency,
    nearest_shape(250),
    citation="Goferman, Zelnik-Manor and Tal 2012, Context-aware saliency detection",
    notes="After Tsai and Chang's re-implementation, since the authors' code is closed. Patches "
    "are scored on a grid and interpolated, and their 64 best matches are approximate.",
    turns_portraits=True,
)
