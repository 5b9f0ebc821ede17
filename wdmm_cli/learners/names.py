"""The methods by name. Nothing heavy is imported here, since the command line's help lists them."""

TRANSPORT = "transport"  # the paper's choice: exact and entropic transport, with the weight cross-validated

# name -> (learner, metric)
METHODS = {
    "wdmm-linear": ("wdmm-linear", TRANSPORT),
    "wdmm-gaussian": ("wdmm-gaussian", TRANSPORT),
    "smm": ("svm", "mmd"),
    "sw-krr": ("krr", "sliced"),
    "wdmm-kl": ("wdmm-linear", "kl"),
    "mean-baseline": ("krr", "mean"),
    "auto": ("auto", None),
}
PAPER_METHODS = ("wdmm-linear", "wdmm-gaussian", "smm", "sw-krr")
BASELINE = "mean-baseline"
SCALES = ("auto", "standard", "none")
