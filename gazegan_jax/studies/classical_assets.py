"""Learning the classical models' small assets. This needs scikit-learn and pyrtools."""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from tqdm import tqdm

from gazegan_jax.data.dataset import Example
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.models.classical import aim, judd, sparse_rarity
from gazegan_jax.models.classical.common import ClassicalModel
from gazegan_jax.models.classical.lasso import lasso
from gazegan_jax.ops import compiling
from gazegan_jax.ops.blur import gaussian
from gazegan_jax.ops.host_resize import resize_picture
from gazegan_jax.shapes import Array

Asset = dict[str, np.ndarray]


def _pictures(examples: Sequence[Example], model: ClassicalModel) -> Iterator[np.ndarray]:
    for example in tqdm(examples, unit="picture", disable=None):
        pixels = resize_picture(read_picture(example.path), model.working_size(example.size))
        yield pixels / np.float32(255)


def steerable_filters() -> Asset:
    """The taps of the four-orientation steerable pyramid, from its authors' package."""
    import pyrtools

    filters = pyrtools.steerable_filters("sp3_filters")
    return {
        "highpass": filters["hi0filt"],
        "first_lowpass": filters["lo0filt"],
        "lowpass": filters["lofilt"],
        "bands": filters["bfilts"].T.reshape(4, 9, 9).swapaxes(1, 2),
    }


def learn_aim(examples: Sequence[Example], patches: int = 100_000, seed: int = 0) -> Asset:
    """Independent components of random colour patches, with responses of unit variance."""
    from sklearn.decomposition import PCA, FastICA

    random, each = np.random.default_rng(seed), -(-patches // len(examples))
    shape, drawn = (aim.PATCH, aim.PATCH, 3), []
    for picture in _pictures(examples, aim.MODEL):
        windows = sliding_window_view(picture, shape)
        rows, columns = (random.integers(n, size=each) for n in windows.shape[:2])
        drawn.append(windows[rows, columns].reshape(each, -1))
    pca = PCA(aim.FILTERS, whiten=True, svd_solver="covariance_eigh")
    whitened = pca.fit_transform(np.concatenate(drawn)).astype(np.float64)
    ica = FastICA(whiten=False, max_iter=500, random_state=seed).fit(whitened)
    filters = ica.components_ @ (pca.components_ / np.sqrt(pca.explained_variance_)[:, None])
    return {"filters": filters.T.reshape(*shape, aim.FILTERS).astype(np.float32)}


@jax.jit
def _improve_dictionary(dictionary: Array, signals: Array) -> Array:
    """Code the signals, then refit the atoms. The ridge leaves an unused atom where it is."""
    codes = lasso(dictionary, signals, sparse_rarity.PENALTY)
    gram = codes @ codes.T + 0.01 * jnp.eye(len(codes))
    atoms = jnp.linalg.solve(gram, codes @ signals.T + 0.01 * dictionary.T).T
    return atoms / jnp.linalg.norm(atoms, axis=0, keepdims=True)


def learn_dictionaries(
    examples: Sequence[Example], rounds: int = 25, batch: int = 20_000, seed: int = 0
) -> Asset:
    """A dictionary for each of six channels, each round using a fresh batch of patches."""
    random, each = np.random.default_rng(seed), -(-rounds * batch // len(examples))
    cut = jax.jit(sparse_rarity.patches)
    drawn = [
        random.choice(np.asarray(cut(picture)), each, axis=2)
        for picture in _pictures(examples, sparse_rarity.LOCAL)
    ]
    dictionaries = []
    for channel in np.concatenate(drawn, axis=2):
        norms = np.linalg.norm(channel, axis=0).astype(np.float64)
        first = random.choice(len(norms), sparse_rarity.ATOMS, replace=False, p=norms / norms.sum())
        dictionary = channel[:, first] / norms[None, first]
        for chosen in random.permutation(len(norms))[: rounds * batch].reshape(rounds, batch):
            dictionary = _improve_dictionary(dictionary, channel[:, chosen])
        dictionaries.append(dictionary)
    return {"dictionaries": np.array(dictionaries, np.float16)}


def _judd_samples(
    example: Example, sigma: float, random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Rows and columns of ten cells in the gaze map's top 5 %, then ten outside its top 30 %."""
    rows, columns = (
        gaussian(np.subtract.outer((np.arange(n) + 0.5) * full / n - 0.5, at), sigma)
        for n, full, at in zip(judd.SIZE, example.size, example.fixations.T[::-1], strict=True)
    )
    gaze = (rows @ columns.T)[5:-5, 5:-5]
    ranked = np.argsort(-gaze.ravel())
    pools = ranked[: gaze.size // 20], ranked[3 * gaze.size // 10 :]
    cells = np.concatenate([random.choice(pool, 10, replace=False) for pool in pools])
    return tuple(index + 5 for index in np.unravel_index(cells, gaze.shape))


def learn_judd(examples: Sequence[Example], sigma: float, seed: int = 0) -> Asset:
    """The linear SVM, on standardised features and without a bias."""
    from sklearn.svm import LinearSVC

    random, drawn = np.random.default_rng(seed), []
    features = jax.jit(judd.features, compiler_options=compiling.options())
    for example, picture in zip(examples, _pictures(examples, judd.MODEL), strict=True):
        maps = np.asarray(features(picture, example.size[1] / example.size[0]))
        rows, columns = _judd_samples(example, sigma, random)
        drawn.append(maps[:, rows, columns].T)
    samples = np.concatenate(drawn).astype(np.float64)
    deviations = np.maximum(samples.std(0), 1e-9)
    labels = np.tile(np.repeat([1, -1], 10), len(examples))
    svm = LinearSVC(C=1, fit_intercept=False, dual=False)
    svm.fit((samples - samples.mean(0)) / deviations, labels)
    return {
        "weights": svm.coef_[0].astype(np.float32),
        "deviations": deviations.astype(np.float32),
        "trained_on": np.array([example.fingerprint for example in examples]),
    }
