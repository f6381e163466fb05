"""ROC, precision-recall, event and calibration curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from harken.evaluation.metrics.events import TOLERANCE_S
from harken.evaluation.metrics.ranking import sweep
from harken.evaluation.metrics.trials import NEITHER, NO, YES, Trials
from harken.evaluation.results import Evaluation, Study
from harken.model.logits import probability
from harken.views.figures import BLUE, COLOURS, INK, MUTED, ORANGE, RULE, chart, shorten
from harken.views.page import Block

_POINTS, _MIN_EXAMPLES = 300, 5
_ALL = "all classes together"


def curve_blocks(study: Study) -> list[Block]:
    own, examples = study.own, study.own.assessment.examples
    judged = own.by_class.dropna(subset="roc_auc")
    if judged.empty:
        return []
    curves = {name: _curve(examples, [at]) for at, name in zip(judged.index, judged["label"], strict=True)}
    thresholds = dict(zip(judged["label"], judged["threshold"], strict=True))
    # The thresholds apply to different scores from those in the curves, so they are not drawn.
    if own.capped:
        thresholds = {}
    caption = "ROC and precision-recall curves for each class."
    caption += " A dot marks the class's threshold." * bool(thresholds)
    faint = {}
    if len(curves) > len(COLOURS):
        faint, thresholds = curves, {}
        curves = {_ALL: _curve(examples, judged.index.tolist())}
        worst = judged[judged["examples"] >= _MIN_EXAMPLES].nsmallest(3, "average_precision")["label"]
        curves |= {name: faint.pop(name) for name in worst}
        caption = (
            f"ROC and precision-recall curves. The worst classes with {_MIN_EXAMPLES} examples or more are "
            "named, and the rest are grey."
        )
    blocks = [_curve_panels("curves", caption, curves, faint, thresholds)]
    if study.views:
        shown = {f"{name} view": view for name, view in study.views.items()} | {"union": study.raw or own}
        blocks += comparison_curves("views", "Each view of the spectrogram alone, and their union.", shown)
    return blocks


def comparison_curves(name: str, caption: str, evaluations: Mapping[str, Evaluation]) -> list[Block]:
    """Draw one curve for each of several evaluations of the same audio, pooled over their classes."""
    curves: dict[str, pd.DataFrame] = {}
    for title, evaluation in evaluations.items():
        if len(judged := evaluation.by_class["roc_auc"].dropna()):
            label = f"{shorten(title, 24)} (AUC {judged.mean():.3f})"
            curves[f"{len(curves) + 1}. {label}"] = _curve(
                evaluation.assessment.examples, judged.index.tolist()
            )
    if len(evaluations[next(iter(evaluations))].classes) > 1:
        caption += " The curves pool all classes, and the AUC is a mean over them."
    return [_curve_panels(name, caption, curves, {}, {})] if curves else []


def event_blocks(own: Evaluation) -> list[Block]:
    events = own.surveyed.events
    if not events or events.judged.empty or not (seconds := events.blocks["searched_s"].sum()):
        return []
    found, hours, calls = events.judged, seconds / 3600, len(events.calls)
    scores, hits, alarms = sweep(found["score"].to_numpy(), found["hit"].to_numpy())
    columns = {
        "recall": hits / calls,
        "precision": hits / (hits + alarms),
        "false_alarms_per_hour": alarms / hours,
    }
    data = pd.DataFrame({"threshold": scores, **columns}).iloc[_thinned(hits, alarms)]
    at = {name.removeprefix("event_"): score.value for name, score in own.scores.items() if "event_" in name}

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.plot(data["recall"], data["precision"], drawstyle="steps-pre")
        left.plot(at["recall"], at.get("precision", np.nan), "o", color=ORANGE, clip_on=False)
        _unit_axes(left, "Precision and recall of events", "Recall", "Precision")
        right.plot(data["false_alarms_per_hour"], data["recall"], drawstyle="steps-post")
        right.plot(at["false_alarms_per_hour"], at["recall"], "o", color=ORANGE, clip_on=False)
        right.set_xscale("symlog", linthresh=1, linscale=0.4)
        right.xaxis.set_major_formatter("{x:,g}")
        right.set(title="What recall costs", xlabel="False alarms an hour", ylabel="Recall", ylim=(0, 1.02))
        right.set_xlim(-0.1, max(10, 1.2 * alarms[-1] / hours))
        right.grid()

    caption = (
        f"The detections that a scan would give, against {calls:,} marked calls, as one threshold for all "
        f"classes falls. The dot is the model's own thresholds. A hit lies in a call or within "
        f"{TOLERANCE_S:g} s of its middle, and a second detection of one call is a false alarm."
    )
    return [chart("events", caption, data, draw, height_in=3.4)]


def calibration_blocks(own: Evaluation) -> list[Block]:
    if (bins := own.calibration[1]).empty:
        return []
    examples = own.assessment.examples

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2)
        left.plot([0, 1], [0, 1], color=RULE, linewidth=1, linestyle="--")
        left.vlines(bins["score"], bins["low"], bins["high"], color=BLUE, linewidth=1, alpha=0.5)
        left.plot(bins["score"], bins["share_of_calls"], "o-", markersize=4, clip_on=False)
        _unit_axes(left, "Calibration", "Score", "Share that are calls")
        groups = [probability(examples.logits[examples.truth == truth]) for truth in (YES, NO)]
        right.hist(
            groups,
            np.linspace(0, 1, 21),
            color=[BLUE, ORANGE],
            label=["class present", "class absent"],
            log=True,
        )
        right.yaxis.set_major_formatter("{x:,.0f}")
        right.minorticks_off()
        right.set(title="Scores", xlabel="Score", ylabel="Examples", xlim=(0, 1), ylim=(0.6, None))
        right.legend(loc="upper center")

    caption = (
        "Whether a score is a probability here, over all classes, with 95% intervals. Points under the "
        "diagonal are overconfident, as they will be wherever calls are rarer than in training."
    )
    return [chart("calibration", caption, bins, draw, height_in=3.4)]


def _curve(trials: Trials, labels: list[int]) -> pd.DataFrame:
    truth = trials.truth[:, labels]
    logits, hits, alarms = sweep(trials.logits[:, labels][truth != NEITHER], truth[truth != NEITHER] == YES)
    columns = {
        "threshold": np.append(1, probability(logits)),
        "recall": np.append(0, hits / hits[-1]),
        "false_positive_rate": np.append(0, alarms / alarms[-1]),
        "precision": (hits / (hits + alarms))[np.append(0, np.arange(len(hits)))],
    }
    return pd.DataFrame(columns).iloc[np.append(0, 1 + _thinned(hits, alarms))]


def _thinned(hits: NDArray[np.int64], alarms: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the positions of a curve's corners, thinned to at most `_POINTS`."""
    turns = np.diff(np.diff(hits, prepend=0) > 0, append=False) | (
        np.diff(hits, prepend=0) * np.diff(alarms, prepend=0) > 0
    )
    corners = np.unique([0, *np.flatnonzero(turns), len(hits) - 1])
    return np.unique(corners[np.linspace(0, len(corners) - 1, _POINTS).round().astype(np.intp)])


def _curve_panels(
    name: str,
    caption: str,
    curves: Mapping[str, pd.DataFrame],
    faint: Mapping[str, pd.DataFrame],
    thresholds: Mapping[str, float],
) -> Block:
    """Draw ROC and precision-recall panels. `faint` curves are grey, and `thresholds` are drawn as dots."""

    def draw(figure: Figure) -> None:
        roc, precision = figure.subplots(1, 2)
        roc.plot([0, 1], [0, 1], color=MUTED, linewidth=0.6, linestyle="--")
        for axes, x, y, style in (
            (roc, "false_positive_rate", "recall", "default"),
            (precision, "recall", "precision", "steps-pre"),
        ):
            for curve in faint.values():
                axes.plot(
                    curve[x],
                    curve[y],
                    color=RULE,
                    linewidth=0.7,
                    alpha=min(1, 5 / len(faint) ** 0.5),
                    drawstyle=style,
                )
            lines = []
            for colour, (label, curve) in zip(COLOURS, curves.items(), strict=False):
                colour, layer = (INK, 4) if label == _ALL else (colour, 3)
                lines += axes.plot(curve[x], curve[y], color=colour, drawstyle=style, zorder=layer)
                if label in thresholds:
                    point = curve[curve["threshold"] >= thresholds[label]].iloc[-1]
                    axes.plot(point[x], point[y], "o", color=colour, markersize=5, clip_on=False, zorder=5)
        _unit_axes(roc, "ROC", "False positive rate", "Recall")
        _unit_axes(precision, "Precision and recall", "Recall", "Precision")
        roc.legend(lines, [shorten(label, 40) for label in curves], loc="lower right")

    data = pd.concat({**curves, **faint}, names=["curve"]).reset_index("curve").round(5)
    return chart(name, caption, data, draw, height_in=3.8)


def _unit_axes(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y, xlim=(-0.01, 1.01), ylim=(0, 1.02))
    axes.grid()
