"""A study in which nothing has changed is published again as it was, without loading torch."""

from contextlib import closing
from pathlib import Path
from uuid import uuid4

from pipeline.config.settings import is_weights_file
from pipeline.core.cache import Cache, file_digest, folder_digest, is_intact, load, store
from pipeline.remedies.planning import Remedies, identity
from pipeline.store.reader import Run
from pipeline.store.schema import TABLES
from pipeline.store.tables import Tables, meta
from pipeline.store.writer import Draft
from pipeline.study.study import Study


def memo_of(study: Study, remedies: Remedies, design: Tables, device: str, cache: Cache) -> Path:
    """The cache's entry for a whole run, under everything that went into it."""
    names = [*study.settings.weights.model_dump().values()]
    names += [value for options in study.settings.remedy.values() for value in options.values()]
    files = [study.path.parent / name for name in names if isinstance(name, str) and is_weights_file(name)]
    weights = [file.is_file() and file_digest(file) for file in files]
    code = [identity(part) for parts in remedies.values() for part in parts]
    # A user's model can change in ways that only running it shows, so a study with one is never passed over.
    code += [uuid4().hex] if study.file.models else []
    return cache.place(
        "runs", design, [photograph.digest for photograph in study.photographs.values()], weights, code, device
    )


def remember(memo: Path, run: Path) -> None:
    store(memo, (run.name, folder_digest(run)))


def remembered_run(memo: Path, out: Path) -> Path | None:
    """The run that `memo` names, unless it has been deleted or damaged since."""
    if not is_intact(memo):
        return None
    name, content = load(memo)
    return out / name if folder_digest(out / name) == content else None


def publish_again(earlier: Path, draft: Draft) -> Path:
    with closing(Run(earlier)) as run:
        description = Tables(meta=run.rows("meta")) + meta(same_as=earlier.name)
    draft.carry_over(earlier, TABLES.keys() - {"meta"})
    return draft.publish(description)
