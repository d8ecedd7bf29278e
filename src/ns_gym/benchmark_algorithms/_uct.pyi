from ns_gym.benchmark_algorithms._simulators import Simulator

MAX_EDGES: int

def search(
    simulator: Simulator, simulations: int, rollout_depth: int, c: float, gamma: float, key: int
) -> tuple[int, list[float | None]]: ...
