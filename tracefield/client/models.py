"""Which embedder a mission is read with. Vectors of two models must never meet in one field."""

from dataclasses import dataclass

from tracefield.core.errors import Conflict
from tracefield.embedding import DEFAULT_MODEL, Encoder, encoder_for


@dataclass(frozen=True)
class Models:
    """`given` is the client's embedder, if it chose one; the rest is what the mission recorded."""

    mission_id: str
    given: Encoder | None
    name: str
    dim: int
    by_name: bool
    # A server sets this to False, so that no stored name makes it download and run a model.
    may_load: bool = True

    def check(self) -> None:
        """Refuse another embedder, without loading any."""
        given = self.given
        if given is not None and (
            given.name != self.name or (not given.by_name and given.dim != self.dim)
        ):
            raise self._mismatch(given)

    def encoder(self) -> Encoder:
        """May load a model."""
        encoder = self.given
        if encoder is None:
            if not self.by_name or not (self.may_load or self.name == DEFAULT_MODEL):
                raise Conflict(
                    f"mission {self.mission_id!r} uses the embedder {self.name!r}, which cannot "
                    "be loaded by its name here; connect with that embedder"
                )
            encoder = encoder_for(self.name)
        if encoder.name != self.name or encoder.dim != self.dim:
            raise self._mismatch(encoder)
        return encoder

    def is_brief(self, text: str) -> bool:
        """Loads no model."""
        if self.given is not None:
            return self.given.is_brief(text)
        return self.by_name and self.name == DEFAULT_MODEL and encoder_for(None).is_brief(text)

    def _mismatch(self, other: Encoder) -> Conflict:
        size = f" with {other.dim} dimensions" if other.name == self.name else ""
        return Conflict(
            f"mission {self.mission_id!r} uses the embedder {self.name!r} with {self.dim} "
            f"dimensions, not {other.name!r}{size}; connect with the mission's embedder"
        )
