"""Frames, lines of text and the window."""

import math
import time
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_simplegrid._board import MAX_CELLS
from gym_simplegrid.grid import GridModel

Frame: TypeAlias = NDArray[np.uint8]

TILE_PX = 32
MAX_FRAME_PIXELS = MAX_CELLS  # the largest map still gets a pixel a cell
MAX_WINDOW_PIXELS = 1024 * 1024
MIN_LINED_TILE_PX = 4

FREE, WALL, START, GOAL = range(4)
TILE_RGB = [(255, 255, 255), (0, 0, 0), (255, 0, 0), (0, 200, 0)]
LINE_RGB = (170, 170, 170)
AGENT_RGB = (255, 205, 0)
AGENT_RADIUS_TILES = 0.31


@cache
def _tiles(tile_px: int) -> tuple[Frame, Frame]:
    """Each kind of tile as ``(kind, y, x, rgb)``: empty, and with the agent on it."""
    empty = np.empty((len(TILE_RGB), tile_px, tile_px, 3), np.uint8)
    empty[:] = np.array(TILE_RGB)[:, None, None]
    if tile_px >= MIN_LINED_TILE_PX:
        empty[:, 0] = empty[:, :, 0] = LINE_RGB
    from_centre_px = np.arange(tile_px) + 0.5 - tile_px / 2
    beyond_px = np.hypot(from_centre_px[:, None], from_centre_px) - AGENT_RADIUS_TILES * tile_px
    # A pixel on the rim is partly covered, which smooths the disc.
    cover = np.clip(0.5 - beyond_px, 0, 1)[..., None] if tile_px >= MIN_LINED_TILE_PX else 1.0
    return empty, np.rint(empty + cover * (np.array(AGENT_RGB) - empty)).astype(np.uint8)


class Painter:
    """Draws frames of one map. Tiles shrink when a frame would exceed ``max_pixels``."""

    def __init__(self, model: GridModel, max_pixels: int = MAX_FRAME_PIXELS) -> None:
        self._model = model
        self._tile_px = max(1, min(TILE_PX, math.isqrt(max_pixels // model.n_cells)))
        self._background: Frame | None = None
        self.frame_bytes = 3 * model.n_cells * self._tile_px**2

    def frame(self, agent: int, start: int, goal: int) -> Frame:
        model, size = self._model, self._tile_px
        empty, occupied = _tiles(size)
        if self._background is None:
            tiled = empty[model.grid].transpose(0, 2, 1, 3, 4)
            self._background = tiled.reshape(model.nrow * size, model.ncol * size, 3)
        frame = self._background.copy()
        under_agent = FREE if model.is_free(*model.to_xy(agent)) else WALL
        for cell, kind in {agent: under_agent, start: START, goal: GOAL}.items():
            if cell >= 0:
                row, col = model.to_xy(cell)
                tile = (occupied if cell == agent else empty)[kind]
                frame[row * size : (row + 1) * size, col * size : (col + 1) * size] = tile
        return frame

    def __deepcopy__(self, memo: dict[int, object]) -> "Painter":
        return self

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_background": None}


def text_line(steps: int, x: int, y: int, reward: float, done: bool, action: int | None) -> str:
    return f"{steps},{x},{y},{reward},{done},{action}\n"


class Window:
    """A Matplotlib figure. Without a display it holds the latest frame and never waits."""

    def __init__(self, frame: Frame) -> None:
        from matplotlib import pyplot

        inches = np.array(frame.shape[1::-1]) * 6 / max(frame.shape[:2])
        self._figure = pyplot.figure(figsize=tuple(np.maximum(inches, 1)))
        axes = self._figure.add_axes((0.02, 0.02, 0.96, 0.96), xticks=[], yticks=[])
        self._image = axes.imshow(frame)
        self._on_screen = self._figure.canvas.required_interactive_framework is not None
        self._shown_at_s = -math.inf
        if self._on_screen:
            self._figure.show()

    def show(self, frame: Frame, fps: float) -> None:
        from matplotlib import pyplot

        canvas = self._figure.canvas
        visible = self._on_screen and pyplot.fignum_exists(self._figure.number)
        if visible and (wait_s := self._shown_at_s + 1 / fps - time.monotonic()) > 0:
            canvas.start_event_loop(wait_s)
        self._shown_at_s = time.monotonic()
        self._image.set_data(frame)
        # The user may have closed the window during the wait.
        if visible and pyplot.fignum_exists(self._figure.number):
            canvas.draw_idle()
            canvas.flush_events()

    def close(self) -> None:
        from matplotlib import pyplot

        pyplot.close(self._figure)
