# @package _global_
# Go on from a bundle, on a few thousand puzzles of any scale. `init=` with no experiment means this one.
init: lite
data:
  holdout: 0.1
  batch_size: 128
objective:
  retain: 1.0
optimizer:
  lr: 5e-4
trainer:
  max_epochs: 3
