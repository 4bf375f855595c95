"""The benchmark's table and plot."""

from pathlib import Path

from matplotlib.figure import Figure

from .cases import CASES

RESULTS = Path("out/speed.json")
NAMES = {"bayesglm": "bayesglm", "bambi": "Bambi", "pymc": "PyMC", "rstanarm": "rstanarm"}


def cells(rows, key, pattern):
    def cell(row):
        return "" if row is None else pattern.format(row[key]) if key in row else f"over {row['limit']} s"

    return [cell(rows.get(name)) for name in NAMES]


def write_report(results):
    results = {case: results[case] for case in CASES if case in results}
    speed, cost = [], []
    for case, rows in results.items():
        peers = [row for name, row in rows.items() if name != "bayesglm" and "warm" in row]
        best = max(peers, key=lambda row: row["ess_per_second"], default=None)
        ratio = f"{rows['bayesglm']['ess_per_second'] / best['ess_per_second']:.1f}×" if best else "no peer finished"
        closest = min(peers, key=lambda row: row["mean_gap"] + row["sd_gap"], default=None)
        gap = f"{closest['mean_gap']:.2f}, {closest['sd_gap']:.0%}" if closest else ""
        speed.append([case, *cells(rows, "ess_per_second", "{:,.0f}"), ratio, f"{CASES[case].target:g}×", gap])
        both = zip(cells(rows, "first", "{:.1f} s"), cells(rows, "peak_mb", ", {:,} MB"), strict=True)
        cost.append([case, f"{rows['bayesglm']['warm']:.3f} s", *map("".join, both)])
    for header, table in (
        (["case", *NAMES.values(), "over the best peer", "target", "agreement"], speed),
        (["case", "warm fit", *NAMES.values()], cost),
    ):
        print("", *(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *table]), sep="\n")

    figure = Figure(figsize=(7, 1.2 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    for (name, label), marker in zip(NAMES.items(), "os^D", strict=True):
        speeds = [rows.get(name, {}).get("ess_per_second", float("nan")) for rows in results.values()]
        axes.plot(speeds, list(results), marker, label=label)
    axes.set(xscale="log", xlabel="Effective draws per second of the worst parameter, frame to posterior")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(RESULTS.with_suffix(".png"), dpi=130)
