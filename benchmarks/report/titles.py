"""Which rows go where in the report. A pattern is that of `is_chosen`: a family, a row, or a regex."""

# The table of each family. One that is missing here comes last, under its own name.
FAMILIES = {
    "sort": "Sort",
    "ragged": "Ragged rows",
    "select": "Selection",
    "sampling": "Sampling",
    "reduce": "Reductions by key",
    "unique": "Distinct values",
    "histogram": "Histogram",
    "compact": "Compaction",
    "scan": "Prefix sum",
    "cumulative": "Scans and recurrences",
    "search": "Searches",
    "nms": "Non-maximum suppression",
    "regions": "Regions",
    "morphology": "Morphology and thresholds",
    "rank": "Median and rank filters",
    "entropy": "Local entropy",
    "image": "Images",
    "tracks": "Track finder",
    "growth": "Ten times the data",
}
# The README shows the first case with a peer in each of these rows, whether or not it is the best.
HEADLINE = (
    "sort/uint32-keys",
    "sort/rows",
    "select/serving/256-rows",
    "select/serving/one-row",
    "sampling/top-p",
    "sampling/sample",
    "reduce/sum/wide-float32",
    "unique/few-distinct",
    "histogram/uint8",
    "compact/stable",
    "scan/one-long-row",
    "cumulative/scans",
    "search/searchsorted",
    "search/isin",
    "nms",
    "regions/label",
    "regions/distance",
    "morphology",
    "rank/median-3x3",
    "entropy/5x5",
    "image/blur",
)
# Each of these is printed if one of its rows loses.
CAUSES_OF_LOSS = {
    "gradients": (
        "Our gradients go through an `autograd.Function` in Python, and torch's stay in C++. That fixed cost "
        "decides a small forward and backward pass in eager mode. With a gradient, `compact` of single "
        "numbers can also lose to `index_select` by the mask's `nonzero`."
    ),
    "reduce/sum": (
        "torch's `scatter_add` adds straight into float32. That is quick for few or narrow rows with evenly "
        "spread ids, but a large group's sum stops growing. We keep float64 totals, or sort. `accelerate` "
        "leaves most such calls to torch."
    ),
    "select": (
        "The other libraries' top-k kernels are timed with unsorted output, and keep any of the values that "
        "tie. We always give ties to the lower index."
    ),
    ".*/every-size": (
        "The host sets the pace of a small call on the GPU, so both sides are near a tie, and the ratio "
        "moves from run to run."
    ),
}
