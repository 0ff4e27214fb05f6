"""What a model notes of the files of labels that it has learned."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict


class Followed(BaseModel):
    """`versions` has the last version that it learned of each file, by the file's id.

    `classes` are those that only the files' answers made, and that go with their last row.
    `descriptions` were typed on the labelling page, and are kept to be shown there.
    """

    model_config = ConfigDict(frozen=True)

    versions: dict[str, int] = {}
    classes: tuple[str, ...] = ()
    descriptions: dict[str, str] = {}

    def renamed(self, names: Mapping[str, str]) -> "Followed":
        """`names` has the new name of every class that stays."""
        return self.but(
            classes=tuple(names[name] for name in self.classes if name in names),
            descriptions={names[n]: text for n, text in self.descriptions.items() if n in names},
        )

    def but(self, **changes: object) -> "Followed":
        return self.model_copy(update=changes)
