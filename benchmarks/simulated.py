"""The alerts on simulated networks: false ones against the budget, and changes of parents that are caught and named."""

from report import Figure, main

# isort: split
from connectors.core.times import MINUTE, WEEK
from monitor.engine.replay import replay
from monitor.engine.settings import EngineSettings
from monitor.simulate import mixed_network, station_network

STEP = 10 * MINUTE
ROWS_A_WEEK = WEEK // STEP


def measure(quick: bool) -> list[Figure]:
    weeks, seeds = (2, range(500, 501)) if quick else (8, range(500, 503))
    rows = (1 + weeks) * ROWS_A_WEEK
    healthy = {
        "100 healthy series of mixed families": lambda seed: mixed_network(rows, 100, step=STEP, seed=seed),
        "100 healthy weather series": lambda seed: station_network(rows, step=STEP, stations=20, seed=seed),
    }
    figures = []
    for case, network in healthy.items():
        alerts = sum(len(replay(network(seed), EngineSettings(), train=ROWS_A_WEEK).alerts) for seed in seeds)
        figures.append(
            Figure(f"{case}, {weeks * len(seeds)} weeks", f"{alerts / weeks / len(seeds):.2f} alerts a week")
        )
    trials = range(600, 603 if quick else 630)
    for family in ("gaussian", "poisson", "gamma", "bernoulli"):
        named = others = 0
        for seed in trials:
            readings = mixed_network(3000, 10, step=STEP, seed=seed, families=[family], rewire={2000: seed % 10})
            alerts = replay(readings, EngineSettings(), train=2000).alerts
            named += any(alert.series == f"s{seed % 10}" for alert in alerts)
            others += sum(alert.series != f"s{seed % 10}" for alert in alerts)
        case = f"one of 10 {family} series changes parents, for 1,000 rows"
        figures.append(Figure(case, f"{named} of {len(trials)} named; {others} alerts on other series"))
    return figures


if __name__ == "__main__":
    main(measure)
