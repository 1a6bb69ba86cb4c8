"""The chart of coord's speed against the fastest peer's."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.results import Outcome
from bench.settings import FAR, LOOPBACK, TITLES

COLOURS = {True: "#2b7bba", False: "#e08a2e", None: "#999999"}


def draw(outcomes: list[Outcome], path: Path) -> None:
    shown = [each for each in outcomes if each.target and each.times and each.row.metric != "use"]
    titles = list(dict.fromkeys(each.row.title for each in shown))
    ratios = [1, *(each.times for each in shown), *(each.target.times or 1 for each in shown)]
    left, right = min(ratios) / 1.3, max(ratios) * 4
    figure = Figure(figsize=(12, 1.6 + 0.34 * len(titles)), dpi=110, layout="constrained")
    for axes, setting in zip(figure.subplots(1, 2, sharey=True), (FAR, LOOPBACK), strict=True):
        for each in (each for each in shown if each.setting == setting):
            place, goal = titles.index(each.row.title), each.target.times
            axes.barh(place, each.times - 1, 0.65, 1, color=COLOURS[each.met])
            if goal:
                axes.scatter(goal, place, marker="|", s=260, color="black", zorder=3)
            label = f"{each.times:.2f}x {each.peers[0].contender}"
            axes.text(max(each.times, goal or 1, 1) * 1.06, place, label, va="center", fontsize=8)
        axes.axvline(1, color="grey", linewidth=0.8)
        axes.set(title=TITLES[setting], xscale="log", xlim=(left, right), ylim=(len(titles) - 0.4, -0.6))
        ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50) if left <= tick <= right]
        axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
        axes.set_yticks(range(len(titles)), [title.replace("`", "") for title in titles], fontsize=9)
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("coord's speed as a multiple of the fastest peer's. A tick marks a target for it.", fontsize=10)
    handles = [Patch(color=COLOURS[True], label="target met"), Patch(color=COLOURS[False], label="target missed")]
    figure.legend(handles=handles, loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path)
