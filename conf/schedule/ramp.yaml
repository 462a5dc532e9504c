_target_: chessdiff.training.optimizers.ramp
_partial_: true
warmup: 0.02
start: 1.0  # shares of the peak rate
end: 0.0
