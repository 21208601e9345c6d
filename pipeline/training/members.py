"""The runs whose average has learnt from every row that is not a test row."""

from dataclasses import replace

from pipeline.datasets import Source
from pipeline.training.spec import Job, RunSpec

MEMBERS = 5


def member_jobs(spec: RunSpec, source: Source, members: int = MEMBERS) -> list[Job]:
    """Jobs with one setting, each with its own seed and its own validation rows.

    The first is the ordinary run of this setting. A table of very few groups gives fewer jobs.
    """
    return [
        Job(
            replace(spec, seed=(spec.seed + at) % 2**32),
            source.dataset(spec.model.scaling, spec.model.takes_tokens, split),
        )
        for at, split in enumerate(source.validation_splits(members))
    ]
