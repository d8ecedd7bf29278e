from collections.abc import Iterable

from powerzoo._types import Floats, Indices, Observation

class Stage: ...

class Pipeline:
    def __init__(self, stages: Iterable[Stage], phase: str = "step") -> None: ...
    def run(
        self,
        table: Floats,
        envs: Indices | None,
        actions: Floats | None,
        observations: Observation | None,
        report: Floats | None,
        start: int,
        stop: int,
    ) -> None: ...
