"""Adaptive whitening: how unusual a pixel's oriented energies are across scales."""

import jax
import jax.numpy as jnp
import numpy as np

from gazegan_jax.models.classical.common import ClassicalModel, nearest_shape
from gazegan_jax.ops.blur import gaussian_taps
from gazegan_jax.ops.filters import filter_separable
from gazegan_jax.ops.sums import add_up
from gazegan_jax.shapes import Array, Float

_WAVELENGTHS = 3 * 2.0 ** np.arange(7)
_COLOUR_SCALES = 5


def whiten(samples: Float[Array, "d n"]) -> Float[Array, "d n"]:
    """Principal components of unit variance, strongest first; zero where there is no variance."""
    centred = samples - samples.mean(1, keepdims=True)
    covariance = jnp.matmul(centred, centred.T, precision="highest") / samples.shape[1]
    variances, axes = jnp.linalg.eigh(covariance)
    least = 1e-6 * variances[-1] + 1e-9
    scales = jnp.where(variances > least, jax.lax.rsqrt(jnp.maximum(variances, least)), 0)
    return jnp.matmul((axes.T * scales[:, None])[::-1], centred, precision="highest")


def _periodic_spectrum(image: Float[Array, "h w"]) -> Array:
    """The spectrum less the smooth part that makes opposite borders differ (Moisan 2011)."""
    down, across = (1 - np.exp(2j * np.pi * np.fft.fftfreq(n)) for n in image.shape)
    jumps = down[:, None] * jnp.fft.fft(image[-1] - image[0])[None]
    jumps += across[None] * jnp.fft.fft(image[:, -1] - image[:, 0])[:, None]
    laplacian = jnp.maximum(2 * down.real[:, None] + 2 * across.real[None], 1e-9)
    return jnp.fft.fft2(image) + jumps / laplacian


def log_gabor(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The radial (scales, h, w) and the one-sided angular (4, h, w) transfer functions."""
    y, x = np.meshgrid(np.fft.fftfreq(height), np.fft.fftfreq(width), indexing="ij")
    octaves = np.log(np.maximum(np.hypot(y, x), 1e-30) * _WAVELENGTHS[:, None, None])
    turns = np.arctan2(y, x) - np.radians([0, 45, 90, 135])[:, None, None]
    turns = (turns + np.pi) % (2 * np.pi) - np.pi
    radial = np.exp(-0.5 * (octaves / np.log(0.55)) ** 2)
    return radial.astype(np.float32), np.exp(-0.5 * (turns / np.radians(37.5)) ** 2, dtype="f4")


def energies(spectrum: Array, transfers: Float[Array, "scales h w"]) -> Array:
    """The responses' moduli at every other pixel: a folded spectrum needs a quarter of the FFT."""
    product = spectrum[None] * transfers
    rows = sum(jnp.split(product, 2, axis=1))
    responses = jnp.fft.ifft2(sum(jnp.split(rows, 2, axis=2))) / 4
    return jnp.sqrt(responses.real**2 + responses.imag**2)


def saliency(rgb: Float[Array, "h w 3"]) -> Array:
    height, width = (n - n % 2 for n in rgb.shape[:2])
    radial, angular = log_gabor(height, width)
    components = whiten(rgb[:height, :width].reshape(-1, 3).T).reshape(3, height, width)

    def conspicuity(component: Array, scales: np.ndarray) -> Array:
        spectrum = _periodic_spectrum(component)

        def oriented(wedge: Array) -> Array:
            samples = energies(spectrum * wedge, jnp.asarray(scales)).reshape(len(scales), -1)
            return add_up(whiten(samples) ** 2)

        return add_up(jax.lax.map(oriented, angular))

    colours = jax.lax.map(lambda c: conspicuity(c, radial[-_COLOUR_SCALES:]), components[1:])
    total = (conspicuity(components[0], radial) + sum(colours)).reshape(height // 2, width // 2)
    sigma = 0.021 * max(total.shape)
    return filter_separable(total, gaussian_taps(2 * round(3 * sigma) + 1, sigma), "symmetric")


MODEL = ClassicalModel(
    saliency,
    nearest_shape(512),
    citation="Garcia-Diaz, Fdez-Vidal, Pardo and Dosil 2012, Saliency from hierarchical adaptation "
    "through decorrelation and variance normalization",
    notes="An approximation, since the authors' code is closed: the size (512 pixels), the "
    "filters' constants and the blur are our choices.",
    turns_portraits=True,
)
