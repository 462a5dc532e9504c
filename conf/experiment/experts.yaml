# @package _global_
# `experiment=trunk` with io-chess's four routed experts, and the three phases that train them.
defaults:
  - trunk

model:
  embedders:
    pieces: {global_features: true, experts: true}
curriculum:
  shares: [0.6, 0.2, 0.2]  # of the steps: one shared body, the experts alone, and everything
  rates: [1.0, 0.3, 0.3]  # each phase's peak learning rate, as a share of optimizer.lr
