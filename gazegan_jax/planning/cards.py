"""The GPUs that can be planned for. It imports nothing heavy: the flags come from here."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Card:
    """NVIDIA's published peak rates, which no real program reaches.

    Attributes:
        description: The file that describes the card to XLA's compiler.
        memory: Bytes, without the part of its 80 GiB that the driver keeps.
        bandwidth: Bytes a second to and from its memory.
        link: Bytes a second that it can send to the other cards of its host.
        flops: Dense operations a second, by the type of the operands.
    """

    name: str
    description: str
    memory: int
    bandwidth: float
    link: float
    flops: dict[str, float]

    def target_config(self) -> str:
        return (Path(__file__).parent / "assets" / self.description).read_text()


CARDS = {
    "h100": Card(
        "NVIDIA H100 80GB HBM3",
        "h100.txtpb",
        79 * 2**30,
        3.35e12,
        450e9,
        {"bfloat16": 989e12, "float32": 67e12},
    ),
    "a100": Card(
        "NVIDIA A100-SXM4-80GB",
        "a100.txtpb",
        79 * 2**30,
        2.039e12,
        300e9,
        {"bfloat16": 312e12, "float32": 19.5e12},
    ),
}
