"""What the user has settled about reading a source."""

from dataclasses import dataclass

from ..errors import InputError
from .pixels import Shape


@dataclass(frozen=True)
class ReadOptions:
    """The options of `load`, which describes them."""

    image_shape: Shape | None = None
    pattern: str | None = None
    label_column: str | int | None = None
    data_key: tuple[str, ...] = ()
    label_key: tuple[str, ...] = ()
    drop: tuple[str | int, ...] | None = None
    pixel_order: str | None = None
    encoding: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.pixel_order not in (None, "row", "column"):
            raise InputError(f"pixel_order must be 'row' or 'column': got {self.pixel_order!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',': got {self.decimal!r}.")
        if max(len(self.data_key), len(self.label_key)) > 2:
            raise InputError("data_key and label_key take one name, or two: to train and to test.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"There is no encoding {self.encoding!r}. Try cp1252.") from error

    @property
    def keeps_every_feature(self) -> bool:
        """An empty `drop` says that a feature which looks like a row counter is meant."""
        return self.drop == ()
