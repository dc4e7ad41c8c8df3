"""Why an entry of the table is empty. The words before the colon are what its row shows."""

FIXED = "fixed: its bounds are equal, as an offset's are, so it was not estimated."
AT_BOUND = (
    "at a bound: the estimate is not normally distributed there. The other errors are those of "
    "the model with this coefficient fixed."
)
BETWEEN_BOUNDS = (
    "restrained: a feature's coefficients reach both of its bounds, which ties the classes' "
    "contrasts together. Fit with wider bounds, or with none."
)
ALIASED = (
    "aliased: the column is zero, or linearly dependent on others, so other values fit as well. "
    'Drop redundant columns, as make_table_encoder(drop="first") does.'
)
PENALISED = (
    "penalised: the estimate is biased towards zero by an unknown amount. Fit with no penalty "
    "(C=np.inf, or alpha=0), on columns that were not chosen with these rows."
)
BESIDE_PENALISED = (
    "beside a penalty: the estimate takes up what the penalty removed from correlated columns, so "
    "it is biased too."
)
LEARNT_FROM_Y = (
    "chosen with y: a step of the pipeline used y to make the columns, which flatters them. Fit "
    "that step on other rows, and wrap it in FrozenEstimator."
)
NO_FREEDOM = (
    "no degrees of freedom: there are as many coefficients as rows, so no residual is left."
)
PERFECT_FIT = "perfect fit: the residuals are only rounding, and say nothing about noise."
FEW_CLUSTERS = (
    "too few clusters: sandwich errors need at least {least} here, and there are {count}. Each "
    "row is a cluster if there are no groups."
)
ONE_CLUSTER = (
    "no spread: the estimate rests on one row or cluster, or on rows that are fitted exactly, so "
    "residuals cannot show its variance."
)
