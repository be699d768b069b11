"""Public datasets, fetched by name into the cache."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from gazegan_jax.errors import InputError
from gazegan_jax.files.storage import cache_dir, clear_scratch, naming_write_errors, scratch_for


@dataclass(frozen=True)
class Archive:
    """A zip file and its MD5, or that of one `member` where the archive is rebuilt on demand.

    With no MD5, only the zip file's own checksums guard it.
    """

    url: str
    md5: str | None = None
    member: str | None = None


_JUDD = "http://people.csail.mit.edu/tjudd/WherePeopleLook"
PUBLIC_SETS = {
    "osie": [
        Archive(
            "https://github.com/NUS-VIP/predicting-human-gaze-beyond-pixels/archive/master.zip",
            "8efdf6fe66f38b6e70f854c7ff45aa70",
            member="*/data/eye/fixations.mat",
        )
    ],
    "mit1003": [
        Archive(f"{_JUDD}/ALLSTIMULI.zip", "0d7df8b954ecba69b6796e77b9afe4b6"),
        Archive(f"{_JUDD}/ALLFIXATIONMAPS.zip"),
    ],
    "mit300": [
        Archive("http://saliency.mit.edu/BenchmarkIMAGES.zip", "03ed32bdf5e4289950cd28df89451260")
    ],
    "cat2000": [
        Archive("http://saliency.mit.edu/trainSet.zip", "56ad5c77e6c8f72ed9ef2901628d6e48")
    ],
    "cat2000-test": [
        Archive("http://saliency.mit.edu/testSet.zip", "903ec668df2e5a8470aef9d8654e7985")
    ],
    "toronto": [
        Archive(
            "http://www-sop.inria.fr/members/Neil.Bruce/eyetrackingdata.zip",
            "38d5c02217060d4d2d1a4649cc632af1",
        )
    ],
}


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _unpack(archive: Archive, download: Path, contents: Path) -> None:
    import pooch
    from requests import RequestException

    damaged = f"{archive.url}: the download is incomplete or has changed"
    try:
        pooch.HTTPDownloader(progressbar=True)(archive.url, str(download), None)
    except RequestException as error:
        raise InputError(
            f"{archive.url}: the download failed ({type(error).__name__}); try again, or unpack "
            "a copy yourself and pass its folder"
        ) from error
    if archive.md5 and not archive.member and _md5(download) != archive.md5:
        raise InputError(f"{damaged} (wrong checksum)")
    try:
        with zipfile.ZipFile(download) as opened:
            opened.extractall(contents)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{damaged} ({error})") from error
    if archive.member and archive.md5 not in {_md5(p) for p in contents.glob(archive.member)}:
        raise InputError(f"{damaged} (wrong checksum)")


def fetch(name: str) -> Path:
    """The folder of a public set. It appears in the cache whole or not at all."""
    folder = cache_dir("datasets") / name
    if folder.is_dir():
        return folder
    from gazegan_jax.files.locks import cache_lock  # Slow to import.

    with cache_lock(folder):
        if not folder.is_dir():  # Another process may have fetched it meanwhile.
            clear_scratch([folder])
            with naming_write_errors(folder), scratch_for(folder) as scratch:
                scratch.mkdir()
                for archive in PUBLIC_SETS[name]:
                    _unpack(archive, scratch / "archive.zip", scratch / name)
                (scratch / name).rename(folder)
    return folder


def locate(source: str | Path) -> Path:
    """A path as it is or, where nothing is there, the public set of that name."""
    path = Path(source).expanduser()
    if not path.exists() and str(source).lower() in PUBLIC_SETS:
        return fetch(str(source).lower())
    return path
