"""One TFDS builder for every layout. It writes ArrayRecord files and needs no TensorFlow."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image
from tqdm import tqdm

from gazegan_jax.data.dataset import Dataset, Example, signature
from gazegan_jax.data.loading import load_dataset
from gazegan_jax.data.pictures import read_picture
from gazegan_jax.data.targets import target_density
from gazegan_jax.errors import InputError
from gazegan_jax.files.locks import cache_lock
from gazegan_jax.files.storage import cache_dir, remove, replacing
from gazegan_jax.ops.canvas import Canvas
from gazegan_jax.runtime.threads import in_batches, ordered_map

DENSITY_PEAK = np.iinfo(np.uint16).max
# TFDS holds a shard in memory as it writes, and a file open for each as it reads.
_SMALLEST_SHARD, _MOST_SHARDS = 32, 200
_MANIFEST = "manifest.json"
_log = logging.getLogger(__name__)


class _LocalInfo(tfds.core.DatasetInfo):
    def __init__(self, builder: "Gaze", **options: Any) -> None:
        super().__init__(builder=builder, **options)
        self._is_prepared = builder.is_prepared

    def read_from_directory(self, folder: str) -> None:
        """TFDS reads this as a builder is made, and would fail on a damaged folder."""
        if self._is_prepared():
            super().read_from_directory(folder)

    def initialize_from_bucket(self) -> None:
        """TFDS would look this dataset up on Google Cloud Storage, where it never is."""


# The usual `GeneratorBasedBuilder` holds up to 1 GB in memory, and needs TensorFlow beyond that.
class Gaze(tfds.core.ShardBasedBuilder):
    """Pictures with `fixations` as zero-based (x, y), their `subjects` and a `density`.

    The density is uint16 with its peak at 65535, and `subjects` is -1 where unknown. Its folder's
    name is a hash of the content, so a source that has changed is prepared again.

    Args:
        dataset: Or whatever `load_dataset` takes.
        canvas: Where to place every example. Pictures are then stored raw, to be read quickly.
        splits: The examples of each split; by default, the dataset's own, or all as `train`.
    """

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        dataset: Dataset | str | Path,
        canvas: Canvas | None = None,
        splits: Mapping[str, Sequence[Example]] | None = None,
    ) -> None:
        self._dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
        self._canvas = canvas
        own = {name: self._dataset.split(name) for name in self._dataset.splits}
        self._splits = splits or own or {"train": self._dataset.examples}
        content = {name: signature(examples) for name, examples in self._splits.items()}
        name = hashlib.sha256(repr((content, canvas, self._dataset.sigma)).encode()).hexdigest()
        self._home = cache_dir("tfds") / name[:20]
        super().__init__(data_dir=self._home, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        tensor, raw = tfds.features.Tensor, tfds.features.Encoding.BYTES
        if self._canvas:
            image = tensor(shape=(*self._canvas.size, 3), dtype=np.uint8, encoding=raw)
            density = tensor(shape=self._canvas.size, dtype=np.uint16, encoding=raw)
        else:
            image = tfds.features.Image(encoding_format="png")
            density = tensor(shape=(None, None), dtype=np.uint16, encoding=raw)
        features = {
            "name": tfds.features.Text(),
            "image": image,
            "density": density,
            "fixations": tensor(shape=(None, 2), dtype=np.float32),
            "subjects": tensor(shape=(None,), dtype=np.int32),
        }
        return _LocalInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _shard_iterators_per_split(self, _: object) -> dict[str, list[Callable[[], Iterator]]]:
        def shards(examples: Sequence[Example]) -> list[Callable[[], Iterator]]:
            each = max(_SMALLEST_SHARD, -(-len(examples) // _MOST_SHARDS))
            starts = range(0, len(examples), each)
            return [partial(self._records, examples[start : start + each]) for start in starts]

        return {name: shards(examples) for name, examples in self._splits.items()}

    def _record(self, example: Example) -> dict[str, Any]:
        canvas = self._canvas or Canvas(example.size)
        pixels = canvas.place_picture(read_picture(example.path))
        density = np.zeros(canvas.size)
        if example.has_gaze:
            density = target_density(example, self._dataset, canvas)
        unknown = np.full(len(example.fixations), -1, np.int32)
        return {
            "name": example.name.encode(errors="replace"),
            "image": pixels if self._canvas else Image.fromarray(pixels),
            "density": np.rint(density * DENSITY_PEAK).astype(np.uint16),
            "fixations": canvas.place_points(example.fixations, example.size),
            "subjects": unknown if example.subjects is None else example.subjects,
        }

    def _records(self, examples: Sequence[Example]) -> Iterator[tuple[int, dict]]:
        batches = in_batches(examples, lambda example: example.size)
        records = chain.from_iterable(ordered_map(self._record, batch) for batch in batches)
        for key, record in enumerate(records):
            self._bar.update()
            yield key, record

    def _stamps(self) -> dict[str, list[int]]:
        files = {path.name: path.stat() for path in Path(self.data_dir).iterdir()}
        return {name: [status.st_size, status.st_mtime_ns] for name, status in files.items()}

    def is_prepared(self) -> bool:
        """Whether every file is as it was written. TFDS asks only whether the folder exists."""
        with suppress(OSError, ValueError):
            return json.loads((self._home / _MANIFEST).read_bytes()) == self._stamps()
        return False

    def _prepare(self) -> None:
        _log.info("Preparing %s", self._dataset.root)
        remove(self._home)  # Damaged files, or what a killed process left.
        total = sum(map(len, self._splits.values()))
        self._bar = tqdm(total=total, unit="image", leave=False, delay=1)
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        try:
            with self._bar, open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
                self.download_and_prepare(download_config=offline)
        except (OSError, RuntimeError) as error:  # ArrayRecord reports a full disk as the latter.
            cause = " ".join(str(error).split())
            raise InputError(
                f"{self._home}: cannot prepare {self._dataset.root} here ({cause}); "
                "GAZEGAN_CACHE chooses another folder"
            ) from error
        with replacing(self._home / _MANIFEST) as scratch:
            scratch.write_text(json.dumps(self._stamps()))

    def prepared(self) -> "Gaze":
        """This builder, its files written if they are missing or damaged."""
        if not self.is_prepared():
            with cache_lock(self._home):
                if not self.is_prepared():  # Another process may have done it meanwhile.
                    self._prepare()
        self.info.read_from_directory(self.data_dir)
        return self
