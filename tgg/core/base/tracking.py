"""A stage may read only the params that DVC tracks for it, or a change would go unseen."""

from pathlib import Path
from typing import Any, TypeVar

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import PARAMS, read_yaml
from tgg.core.base.pipeline_file import entry_names
from tgg.core.base.settings import Group, Settings

Params = TypeVar("Params", bound=Group)
OF_THE_MACHINE = {"device"}  # It says where work runs, not what comes of it.


def tracked_only(settings: Settings, address: str) -> Settings:
    """The settings for the stage at DVC's `address`, such as studies/dvc.yaml:trials."""
    file, _, name = address.rpartition(":")
    path, name = Path(file or "dvc.yaml"), name.partition("@")[0]
    stages = read_yaml(path).get("stages", {}) if path.is_file() else {}
    if not (stage := stages.get(name, {})) or (stage := stage.get("do", stage)).get(
        "always_changed"
    ):
        return settings
    if "train" in stages and layout.LOSS_FILES.as_posix() not in str(stages["train"]):
        if settings.train.losses:
            raise TggError(
                f'{path}: stage "train" does not depend on {layout.LOSS_FILES}, so edits to your '
                "losses would go unseen. Bring the project up to date with: tgg run"
            )
        return settings  # A project of an earlier release runs as it did.
    entries = (entry for item in stage.get("params") or [] for entry in entry_names(item))
    tracked = {entry.removeprefix(f"{PARAMS}:") for entry in entries} | OF_THE_MACHINE
    return (
        settings
        if str(PARAMS) in tracked
        else _guarded(settings, tracked, "", f'{path}: stage "{name}"')
    )


def _guarded(group: Params, tracked: set[str], prefix: str, place: str) -> Params:
    kind = type(group)

    def read(self: Params, name: str) -> Any:
        value, param = kind.__getattribute__(self, name), prefix + name
        if name not in fields or param in tracked:
            return value
        if any(entry.startswith(f"{param}.") for entry in tracked):
            return (
                _guarded(value, tracked, f"{param}.", place) if isinstance(value, Group) else value
            )
        raise TggError(
            f"{place} reads {param}, which is not among its params, so DVC would not rerun it when "
            f"that changes. Add {param} to the stage's params."
        )

    fields = set(kind.model_fields)
    members = {"__getattribute__": read, "__module__": __name__}
    guarded: Any = type(kind.__name__, (kind,), members)
    return guarded.model_construct(**vars(group))
