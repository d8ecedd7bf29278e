"""Draws an episode so far: the network against its limits, the devices, the price and the costs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from powerzoo._types import Floats
from powerzoo._validate import choice
from powerzoo.envs.engine.recording import RecordingSimulator
from powerzoo.envs.engine.simulator import Simulator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from powerzoo.envs.grid import GridEnv

RENDER_METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 8}
_MAX_LABELLED = 5
_WIDTH_INCHES, _ROW_INCHES, _DPI = 10, 2.08, 100  # which gives the even sizes that video needs
_LIMIT_COLOUR = "#c0392b"
_ABOVE_THE_AXES = {
    "loc": "lower right",
    "bbox_to_anchor": (1.02, 0.98),
    "frameon": False,
    "fontsize": 7,
    "handlelength": 0.9,
    "handletextpad": 0.1,
    "columnspacing": 0.6,
}


class Panel(NamedTuple):
    """``kind`` is "level" (after each step), "rate" (during it), "sum" or "largest" (of rates)."""

    title: str
    curves: dict[str, int]  # columns by label
    kind: str
    limits: tuple[float, ...] = ()


def checked_render_mode(mode: Any, *others: str) -> str | None:
    known = [*RENDER_METADATA["render_modes"], *others]
    return None if mode is None else choice(mode, "render_mode", known)


def recording(simulator: Simulator, grid: GridEnv) -> Simulator:
    """The simulator itself, or if the grid renders one that also remembers what is drawn."""
    if grid.render_mode is None or isinstance(simulator, RecordingSimulator):
        return simulator
    columns = {c for panel in _panels(simulator, grid) for c in panel.curves.values()}
    return RecordingSimulator(simulator, sorted(columns), grid.max_episode_steps)


def frame(simulator: Simulator, grid: GridEnv, env: int) -> NDArray[np.uint8]:
    """The figure as ``(height, width, 3)`` pixels."""
    canvas: Any = figure(simulator, grid, env).canvas
    canvas.draw()
    return np.array(np.asarray(canvas.buffer_rgba())[..., :3])


def figure(simulator: Simulator, grid: GridEnv, env: int) -> Figure:
    """A Matplotlib figure of its own, which needs no display and which pyplot never sees."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    if not isinstance(simulator, RecordingSimulator):
        raise ValueError("this env keeps no history: build it with render_mode='rgb_array'")
    model, row = simulator.model, simulator.table[env]
    if not (row[model["running"]] or row[model["episode_step"]]):
        raise gym.error.ResetNeeded("call reset() before render()")
    panels, history = _panels(simulator, grid), simulator.episode(env)
    n_rows, hours = -(-len(panels) // 2), grid.max_episode_steps * model.step_hours
    height = n_rows * _ROW_INCHES + 0.8
    # Names come from users, and a dollar sign in one is no formula.
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        drawing = Figure((_WIDTH_INCHES, height), _DPI)
        FigureCanvasAgg(drawing)
        drawing.subplots_adjust(0.06, 0.5 / height, 0.98, 1 - 0.7 / height, 0.14, 0.38)
        name = getattr(grid._owner, "name", type(grid).__name__)
        day = grid.days[int(row[model["start_day_id"]])]
        drawing.suptitle(f"{name} on {grid.case.name}, {day}", y=1 - 0.1 / height, fontsize=11)
        for k, panel in enumerate(panels):
            axes = drawing.add_subplot(n_rows, 2, k + 1)
            _draw(axes, panel, history, model.step_hours)
            axes.set_xlim(0, hours)
            axes.locator_params("x", nbins=8, steps=[1, 1.2, 2.4, 3, 6, 10])
            axes.set_xlabel("hours" if k >= len(panels) - 2 else "")
    return drawing


def _draw(axes: Any, panel: Panel, history: dict[int, Floats], step_hours: float) -> None:
    labels = list(panel.curves)
    values = np.array([history[column] for column in panel.curves.values()])
    if panel.kind == "largest":
        labels, values = labels[:1], np.abs(values).max(axis=0, keepdims=True)
    if panel.kind == "sum":
        values = np.cumsum(values, axis=1).round(9)  # or rounding errors would fill the axes
    elif panel.kind != "level":
        values[:, 0] = values[:, min(1, values.shape[1] - 1)]  # the reset is no step
    style = "default" if panel.kind in ("level", "sum") else "steps-pre"
    times = step_hours * np.arange(values.shape[1])
    lines = axes.plot(times, values.T, drawstyle=style, linewidth=1.4)
    for limit in panel.limits:
        axes.axhline(limit, color=_LIMIT_COLOUR, linestyle="--", linewidth=1)
    if 1 < len(labels) <= _MAX_LABELLED:
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        names = [f" {label[:12]}" for label in labels]
        axes.legend(lines, names, ncols=len(names), **_ABOVE_THE_AXES)
    axes.set_title(panel.title, loc="left", fontsize=9, y=1)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _panels(simulator: Simulator, grid: GridEnv) -> list[Panel]:
    model = simulator.model

    def of_devices(quantity: str) -> dict[str, int]:
        keys = {name: f"{name}/{quantity}" for name in grid.sub_resources}
        return {name: model[key] for name, key in keys.items() if key in model.spans}

    def each(name: str, stem: str = "") -> dict[str, int]:
        columns = model.columns(name) if name in model.spans else ()
        return {f"{stem}_{k}": column for k, column in enumerate(columns)}

    floats = model.info.floats
    band = getattr(grid, "band_pu", None) or getattr(getattr(grid, "system", None), "band_pu", None)
    shared_pu = tuple(float(side[0]) for side in band or () if (side == side[0]).all())
    extremes = {"lowest": "v_min_pu", "highest": "v_max_pu"}
    voltages = {label: floats[key] for label, key in extremes.items() if key in floats}
    units = each("unit_power_mw", "unit")
    price = {"price": floats["price"]} if "price_day_mean" in model.spans else {}
    nodal = {f"bus {k}": c for k, c in zip(grid.case.bus_ids, each("lmp").values(), strict=False)}
    load = {"load": floats["total_load_mw"]} if "total_load_mw" in floats else {}
    devices = grid.sub_resources.values()
    too_hot = tuple({device.t_critical for device in devices if hasattr(device, "t_critical")})
    threshold = getattr(grid._owner, "cost_threshold", None)
    budget = () if threshold is None else (threshold,)
    reward = model["team_reward" if model.agents else "reward"]
    panels = [
        Panel("Voltage and its band, pu", voltages, "rate", shared_pu),
        Panel("Highest line loading", each("line_loading"), "largest", (1,)),
        Panel("Price, per MWh", price, "rate"),
        Panel("Prices, per MWh", nodal, "rate"),
        Panel("Load, MW", load, "rate"),
        Panel("Output, MW", units, "rate"),
        Panel("State of charge", of_devices("soc"), "level"),
        Panel("Temperature of the hall, °C", of_devices("t_zone"), "level", too_hot),
        Panel("Injection, MW", of_devices("p_mw"), "rate"),
        Panel("Return so far", {"return": reward}, "sum"),
        Panel("Safety cost so far", {"cost": model["cost"]}, "sum", budget),
    ]
    return [panel for panel in panels if panel.curves]
