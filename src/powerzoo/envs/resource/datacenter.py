"""A data center whose jobs can wait."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from powerzoo._datacenter import HALL_FIELDS, HARDWARE_FIELDS, JOB_WIDTH, DataCenters
from powerzoo._stage import Stage
from powerzoo._types import Floats
from powerzoo._validate import integer, number, section
from powerzoo.envs.engine.attributes import Fixed
from powerzoo.envs.engine.model import Field, Model
from powerzoo.envs.resource import workload
from powerzoo.envs.resource.compiled import (
    MAX_RATING,
    TIME_FIELDS,
    CompiledResource,
    checked_profile,
    placed_in_time,
)

if TYPE_CHECKING:
    from powerzoo.envs.grid import GridEnv

MAX_JOBS = 10_000
CELSIUS = (-100, 200)
MIDDLE = 0.5  # the share that the kernel's requests count from

_REQUESTS = {
    "r_train": "train_request",
    "r_finetune": "finetune_request",
    "cooling_setpoint": "setpoint_request",
}


class DataCenterEnv(CompiledResource):
    """GPUs that serve inference at once, and training and fine-tuning jobs by their deadlines.

    Queued jobs start, least laxity first, while they fit the free GPUs and their class's share. A
    job whose laxity runs out starts whatever the shares are, or is missed if too few GPUs are
    free. So is one that arrives while ``max_jobs`` are queued or running. The workload is
    synthetic, and docs/tasks/datacenter.md has the equations.

    Action: the shares of all GPUs that training and fine-tuning may take, and the cooling set
        point from ``t_set_min`` to ``t_set_max``. Each is in [-1, 1], or with
        ``normalize_actions=False`` in [0, 1]. As a dict: ``r_train``, ``r_finetune`` and
        ``cooling_setpoint`` in [0, 1]. What is not given is a half.
    Observation: the shares of the GPUs in use, of the peak inference, and of the GPUs that each
        queue asks for; the first queued job's laxity; the cooling power; the zone, outdoor and
        set temperatures; the time of day.
    Costs: ``cost_sla``, the jobs missed, and ``cost_overtemp``, the kelvin hours above
        ``t_critical``. Dropped work is also money: ``operating_cost``.
    Start: with no jobs, at ``t_initial``.

    Args:
        ua_cooling, h_wall, c_thermal: in kW/K, kW/K and kWh/K.
        train_cfg, finetune_cfg: entries of ``workload.JobClass`` to change.
        cpu_profile, outdoor_temp_profile: inference as a share of ``infer_gpu_peak``, and degrees
            Celsius; one value a step, placed in time as a solar plant's ``cf_array`` is.

    >>> site = DataCenterEnv(delta_t_minutes=60)
    >>> _ = site.reset(seed=0)
    >>> status = [site.step([1, 1, 0])[4] for _ in range(24)][-1]
    >>> fates = ("finished", "running", "queued", "missed")
    >>> sum(status[f"jobs_{fate}"] for fate in fates) == status["jobs_arrived"] > 0
    True
    """

    resource_type = "datacenter"
    RECORD = HALL_FIELDS
    STATUS = (
        *("p_dc_mw", "p_it_mw", "p_cool_mw", "pue", "cop", "t_zone", "t_outdoor", "t_setpoint"),
        *("gpu_util", "infer_gpus", "train_gpus", "finetune_gpus", "dropped_gpu_hours"),
        *("jobs_arrived", "jobs_queued", "jobs_running", "jobs_finished", "jobs_missed"),
        *("stored_gain_mwh", "operating_cost", "cost_sla", "cost_overtemp"),
    )

    n_gpus = Fixed[int]()
    max_jobs = Fixed[int]()
    gpu_idle_w = Fixed[float]()
    gpu_active_w = Fixed[float]()
    p_base_mw = Fixed[float]()
    infer_gpu_peak = Fixed[float]()
    infer_gpu_eta = Fixed[float]()
    p_aux_frac = Fixed[float]()
    cop_ref = Fixed[float]()
    cop_decay = Fixed[float]()
    t_ref = Fixed[float]()
    ua_cooling = Fixed[float]()
    air_heat_fraction = Fixed[float]()
    p_cool_min_mw = Fixed[float]()
    c_thermal = Fixed[float]()
    h_wall = Fixed[float]()
    t_set_min = Fixed[float]()
    t_set_max = Fixed[float]()
    t_critical = Fixed[float]()
    t_initial = Fixed[float]()
    dropped_cost_per_gpu_hour = Fixed[float]()
    train_cfg = Fixed[workload.JobClass]()
    finetune_cfg = Fixed[workload.JobClass]()
    cpu_profile = Fixed[Floats | None]()
    outdoor_temp_profile = Fixed[Floats | None]()

    def __init__(
        self,
        n_gpus: int = 1000,
        gpu_idle_w: float = 55.0,
        gpu_active_w: float = 1100.0,
        p_base_mw: float = 0.5,
        infer_gpu_peak: float = 400,
        infer_gpu_eta: float = 0.5,
        p_aux_frac: float = 0.05,
        cop_ref: float = 5.0,
        cop_decay: float = 0.04,
        t_ref: float = 20.0,
        ua_cooling: float = 200.0,
        air_heat_fraction: float = 1.0,
        p_cool_min_mw: float = 0.05,
        c_thermal: float = 500.0,
        h_wall: float = 5.0,
        t_set_min: float = 18.0,
        t_set_max: float = 27.0,
        t_critical: float = 35.0,
        train_cfg: workload.JobClass | Mapping[str, Any] | None = None,
        finetune_cfg: workload.JobClass | Mapping[str, Any] | None = None,
        parent: GridEnv | None = None,
        bus_id: int = -1,
        delta_t_minutes: float | None = None,
        normalize_actions: bool = True,
        *,
        t_initial: float = 22.0,
        max_jobs: int = 48,
        dropped_cost_per_gpu_hour: float = 0.5,
        cpu_profile: ArrayLike | None = None,
        outdoor_temp_profile: ArrayLike | None = None,
    ) -> None:
        self.n_gpus = integer(n_gpus, "n_gpus", 1, workload.MAX_GPUS)
        self.max_jobs = integer(max_jobs, "max_jobs", 1, MAX_JOBS)
        self.gpu_idle_w = number(gpu_idle_w, "gpu_idle_w", 0, 10**6)
        self.gpu_active_w = number(gpu_active_w, "gpu_active_w", self.gpu_idle_w, 10**6)
        self.p_base_mw = number(p_base_mw, "p_base_mw", 0, MAX_RATING)
        self.infer_gpu_peak = number(infer_gpu_peak, "infer_gpu_peak", 0, self.n_gpus)
        self.infer_gpu_eta = number(infer_gpu_eta, "infer_gpu_eta", 0, 1)
        self.p_aux_frac = number(p_aux_frac, "p_aux_frac", 0, 10)
        self.cop_ref = number(cop_ref, "cop_ref", 0.01, 1000)
        self.cop_decay = number(cop_decay, "cop_decay", 0, 1)
        self.t_ref = number(t_ref, "t_ref", *CELSIUS)
        self.ua_cooling = number(ua_cooling, "ua_cooling", 1e-3, MAX_RATING)
        self.air_heat_fraction = number(air_heat_fraction, "air_heat_fraction", 0, 1)
        self.p_cool_min_mw = number(p_cool_min_mw, "p_cool_min_mw", 0, MAX_RATING)
        self.c_thermal = number(c_thermal, "c_thermal", 1e-3, MAX_RATING)
        self.h_wall = number(h_wall, "h_wall", 0, MAX_RATING)
        self.t_set_min = number(t_set_min, "t_set_min", *CELSIUS)
        self.t_set_max = number(t_set_max, "t_set_max", self.t_set_min, CELSIUS[1])
        self.t_critical = number(t_critical, "t_critical", *CELSIUS)
        self.t_initial = number(t_initial, "t_initial", *CELSIUS)
        self.dropped_cost_per_gpu_hour = number(
            dropped_cost_per_gpu_hour, "dropped_cost_per_gpu_hour", 0, MAX_RATING
        )
        self.train_cfg = workload.TRAINING.changed(train_cfg, "train_cfg")
        self.finetune_cfg = workload.FINETUNING.changed(finetune_cfg, "finetune_cfg")
        self.cpu_profile = checked_profile(cpu_profile, "cpu_profile", 0, 1)
        self.outdoor_temp_profile = checked_profile(
            outdoor_temp_profile, "outdoor_temp_profile", *CELSIUS
        )
        super().__init__(parent, bus_id, delta_t_minutes, normalize_actions)

    @classmethod
    def _kernel(cls, devices: Sequence[Any], columns: list[int], step_hours: float) -> Stage:
        minutes = round(60 * step_hours)
        profiles = [workload.usual_inference(minutes), workload.usual_weather(minutes)]
        per_day = len(profiles[0])
        ratings, n_values = [], 2 * per_day
        for site in devices:
            rating = [getattr(site, name) for name in (*HARDWARE_FIELDS, "n_gpus", "max_jobs")]
            rating.append(zlib.crc32((site.resource_id or "").encode(errors="replace")))
            rating += [*site.train_cfg.ratings(), *site.finetune_cfg.ratings()]
            for usual_at, own in ((0, site.cpu_profile), (per_day, site.outdoor_temp_profile)):
                if own is None:
                    rating += [usual_at, per_day, False]
                else:
                    series, is_dated = placed_in_time(own, site.parent)
                    rating += [n_values, len(series), is_dated]
                    profiles.append(series)
                    n_values += len(series)
            ratings.append(rating)
        return DataCenters(ratings, columns, step_hours, np.concatenate(profiles))

    def _declare(self, model: Model, prefix: str) -> int:
        column = super()._declare(model, prefix)
        model.add(f"{prefix}jobs", JOB_WIDTH * self.max_jobs)
        return column

    def _initial_record(self) -> dict[str, float]:
        return {"t_zone": self.t_initial}

    @property
    def _peak_it_mw(self) -> float:
        return self.p_base_mw + 1e-6 * self.n_gpus * self.gpu_active_w

    def _largest_mva(self) -> float:
        return self._peak_it_mw * (1 + self.p_aux_frac + 1 / self.cop_ref) + self.p_cool_min_mw

    def _action_fields(self) -> list[Field]:
        return [Field(name, source, MIDDLE, 0, -1, 1) for name, source in _REQUESTS.items()]

    def _commands(self) -> list[Field]:
        if self.normalize_actions:
            return self._action_fields()
        return [Field(name, source, 1, -MIDDLE, 0, 1) for name, source in _REQUESTS.items()]

    def _requests(self, action: Any, name: str) -> list[tuple[str, float]]:
        if not isinstance(action, Mapping):
            return super()._requests(action, name)
        shares = dict.fromkeys(_REQUESTS, MIDDLE) | section(action, name, _REQUESTS)
        return [(source, share - MIDDLE) for source, share in super()._requests(shares, name)]

    def _observation_fields(self) -> list[Field]:
        per_gpu, per_set_k = 1 / self.n_gpus, 1 / max(self.t_set_max - self.t_set_min, 1e-9)
        return [
            Field("gpu_util", "gpu_util", low=0, high=1),
            Field("infer_util", "infer_gpus", 1 / max(self.infer_gpu_peak, 1), low=0, high=1),
            Field("queue_train_fill", "queued_train_gpus", per_gpu, low=0),
            Field("queue_ft_fill", "queued_finetune_gpus", per_gpu, low=0),
            Field("queue_urgency", "queue_urgency", low=0, high=1),
            Field("cool_ratio", "p_cool_mw", self.cop_ref / max(self._peak_it_mw, 1e-9), low=0),
            Field("zone_temp_norm", "t_zone", 1 / 30, -15 / 30),
            Field("outdoor_temp_norm", "t_outdoor", 1 / 20, -10 / 20),
            Field("setpoint_norm", "t_setpoint", per_set_k, -self.t_set_min * per_set_k, 0, 1),
            *TIME_FIELDS,
        ]

    def obs(self, state: Any = None) -> Any:
        values = super().obs(state)
        return {f.name: min(max(values[f.name], f.low), f.high) for f in self._observation_fields()}
