"""The speed-ups as a bar chart."""

from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
GROUP_STYLES = {
    "kernel": {"label": "kernel SVM", "color": "#0072B2"},
    "family": {"label": "SVR, nu and one-class SVMs", "color": "#56B4E9"},
    "linear": {"label": "linear models", "color": "#E69F00"},
    "classes": {"label": "many classes", "color": "#D55E00"},
    "gram": {"label": "Gram matrices and kernel methods", "color": "#009E73"},
    "shapes": {"label": "other SVM shapes", "color": "#CC79A7"},
}


def save_chart(standings_by_group, cpu, path):
    n_bars = sum(map(len, standings_by_group.values()))
    figure = Figure(figsize=(8, 1.8 + 0.26 * n_bars), layout="constrained")
    axes = figure.subplots()
    for group, standings in standings_by_group.items():
        speed_ups = {s.workload.name: s.speed_up for s in standings if s.speed_up}
        # Bars start at a tie, so a loss points left.
        widths = [speed_up.factor - 1 for speed_up in speed_ups.values()]
        bars = axes.barh(list(speed_ups), widths, left=1, **GROUP_STYLES[group])
        axes.bar_label(bars, list(map(str, speed_ups.values())), padding=3, fontsize="small")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.margins(x=0.15, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"Speed-up over the fastest peer\n{cpu}")
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(path, dpi=130)
