_target_: chessdiff.training.optimizers.cosine_decay
_partial_: true
warmup: 0.03
floor: 0.0  # the share of the peak rate that it ends at
