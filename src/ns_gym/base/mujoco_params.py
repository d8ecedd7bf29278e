"""How to read and write the parameters of Gymnasium's MuJoCo envs. MuJoCo loads on first write."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from ns_gym._copying import Constant

Accessors = tuple[Callable[[Any], Any], Callable[[Any, Any], None]]


def _named(kind: str, **values: float) -> dict[str, Any]:
    return {f"{part}_{kind}": value for part, value in values.items()}


def _both_sides(kind: str, **values: float) -> dict[str, Any]:
    one_side = _named(kind, **values).items()
    return {f"{side}_{name}": value for side in ("right", "left") for name, value in one_side}


_EARTH = {"gravity": np.array([0.0, 0.0, -9.81])}
_HUMANOID = (
    _EARTH
    | _named("mass", torso=8.907462370478262, lwaist=2.261946710584651, pelvis=6.616194128460103)
    | _both_sides("mass", thigh=4.751750928806242, shin=2.7556961671836424)
    | _both_sides("mass", foot=1.7671458676442586)
    | _both_sides("mass", upper_arm=1.6610804848382084, lower_arm=1.2295401928310803)
    | _both_sides("damping", knee=1.0, elbow=1.0)
)

MUJOCO_STOCK: dict[str, dict[str, Any]] = {
    "AntEnv": _EARTH | _named("mass", torso=0.32724923474893675),
    "HalfCheetahEnv": _EARTH
    | _named("mass", torso=6.25020920502092)
    | _named("mass", bthigh=1.5435146443514645, bshin=1.5874476987447697, bfoot=1.0953974895397491)
    | _named("mass", fthigh=1.4380753138075317, fshin=1.200836820083682, ffeet=0.8845188284518829)
    | _named("damping", bthigh=6.0, bshin=4.5, bfoot=3.0, fthigh=4.5, fshin=3.0, ffeet=1.5)
    | {"floor_friction": 0.4},
    "HopperEnv": _EARTH
    | _named("mass", torso=3.6651914291880923, thigh=4.057890510886818)
    | _named("mass", leg=2.7813566959781637, foot=5.315574769873931)
    | _named("damping", thigh_joint=1.0, leg_joint=1.0, foot_joint=1.0)
    | {"floor_friction": 1.0},
    "HumanoidEnv": _HUMANOID,
    "HumanoidStandupEnv": dict(_HUMANOID),
    "InvertedPendulumEnv": _EARTH | _named("mass", pole=5.018591641363306, cart=10.47197551196598),
    "InvertedDoublePendulumEnv": {"gravity": np.array([1e-5, 0.0, -9.81])}
    | _named("mass", cart=10.47197551196598, pole1=4.1987385815227585, pole2=4.1987385815227585)
    | _named("damping", slider=0.05, hinge1=0.05, hinge2=0.05),
    "ReacherEnv": _named("mass", body0=0.03560471674068432, body1=0.03560471674068432)
    | _named("damping", joint0=1.0, joint1=1.0),
    "SwimmerEnv": _named("mass", body_mid=35.604716740684324),
    "PusherEnv": {"gravity": np.zeros(3)}
    | _named("mass", r_shoulder_pan_link=7.293521504574065, r_shoulder_lift_link=3.141592653589794)
    | _named("mass", r_upper_arm_link=1.6286016316209488, r_forearm_link=0.8427322293254622)
    | _named("damping", r_shoulder_pan_joint=1.0, r_shoulder_lift_joint=1.0)
    | _named("damping", r_elbow_flex_joint=0.1),
}
# Where a parameter's name is not that of its body or joint in the model.
_MODEL_NAMES = {"ffeet": "ffoot", "pole1": "pole", "hinge1": "hinge", "body_mid": "mid"}


def _as_built(env: Any) -> Constant[Any]:
    """Masses, inertias and frictions before any write. Scaling from these restores exactly."""
    if not hasattr(env, "_as_built"):
        fields = env.model.body_mass, env.model.body_inertia, env.model.geom_friction[:, 0]
        env._as_built = Constant(field.copy() for field in fields)
    built: Constant[Any] = env._as_built
    return built


class _Scratch:
    """Data for ``mj_setConst`` to overwrite. It is slow to make, and no part of a copy."""

    data: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


def _get_gravity(env: Any) -> Any:
    return env.model.opt.gravity.copy()


def _set_gravity(env: Any, vector: Any) -> None:
    env.model.opt.gravity[:] = np.reshape(vector, 3)


def _get_mass(body: str, env: Any) -> float:
    return float(env.model.body(body).mass[0])


def _set_mass(body: str, env: Any, mass_kg: float) -> None:
    """The body gets denser or lighter throughout, so its inertia scales with its mass."""
    mujoco, model, index = import_module("mujoco"), env.model, env.model.body(body).id
    built_mass_kg, built_inertia, _ = _as_built(env)
    model.body_mass[index] = mass_kg
    model.body_inertia[index] = built_inertia[index] * (mass_kg / built_mass_kg[index])
    scratch = vars(env).setdefault("_scratch", _Scratch())
    scratch.data = scratch.data or mujoco.MjData(model)
    mujoco.mj_setConst(model, scratch.data)


def _get_damping(joint: str, env: Any) -> float:
    return float(env.model.dof_damping[env.model.joint(joint).dofadr[0]])


def _set_damping(joint: str, env: Any, damping: float) -> None:
    env.model.dof_damping[env.model.joint(joint).dofadr[0]] = damping


def _get_friction(env: Any) -> float:
    return float(env.model.geom("floor").friction[0])


def _set_friction(env: Any, friction: float) -> None:
    """A contact takes the larger friction of its two sides, so the robot's scales along."""
    built, floor = _as_built(env)[2], env.model.geom("floor").id
    env.model.geom_friction[:, 0] = built * (friction / built[floor])
    env.model.geom_friction[floor, 0] = friction


def _accessors(name: str) -> Accessors:
    part, _, kind = name.rpartition("_")
    part = _MODEL_NAMES.get(part, part)
    if kind == "mass":
        return partial(_get_mass, part), partial(_set_mass, part)
    if kind == "damping":
        return partial(_get_damping, part), partial(_set_damping, part)
    return (_get_friction, _set_friction) if kind == "friction" else (_get_gravity, _set_gravity)


MUJOCO_GETTERS = {
    class_name: {name: _accessors(name) for name in values}
    for class_name, values in MUJOCO_STOCK.items()
}
SUPPORTED_MUJOCO_ENV_IDS = [f"{class_name.removesuffix('Env')}-v5" for class_name in MUJOCO_STOCK]
