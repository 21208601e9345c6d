"""A verdict's figures. This imports Matplotlib."""

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import DataSetVerdict, OverallVerdict
from pipeline.report.drawing import Chart, house_style
from pipeline.report.verdict.figures.overall import (
    cost_profile,
    error_profile,
    gains_over_baseline,
    mean_ranks,
)
from pipeline.report.verdict.figures.results import errors_by_fold, improvement, tuned_curves
from pipeline.report.verdict.figures.tuning import divergence, sensitivity, tuning_budgets


def data_set_charts(verdict: DataSetVerdict, protocol: CompareSpec, is_brief: bool) -> list[Chart]:
    with house_style():
        if is_brief:
            return [errors_by_fold(verdict, protocol)]
        return [
            errors_by_fold(verdict, protocol),
            *tuning_budgets(verdict, verdict, f"Held-out {verdict.task.error.name}", protocol),
            *improvement(verdict),
            *tuned_curves(verdict),
            *sensitivity(verdict),
            *divergence(verdict, protocol),
        ]


def overall_charts(
    verdict: OverallVerdict, protocol: CompareSpec, any_part: DataSetVerdict
) -> list[Chart]:
    with house_style():
        return [
            gains_over_baseline(verdict, protocol),
            mean_ranks(verdict),
            *tuning_budgets(verdict, any_part, "Error / that of a constant", protocol),
            error_profile(verdict),
            cost_profile(verdict),
            *improvement(verdict),
        ]
